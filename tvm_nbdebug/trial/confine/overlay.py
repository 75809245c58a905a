"""Gives a process a mount namespace in which the user's folders are overlays, and all else is read-only.

Any program can then write there, and read it back. The changes are held in memory, and end with the process.
"""

import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tvm_nbdebug.trial.confine import nvidia, quota
from tvm_nbdebug.trial.confine.linux import allowed_devices, call

_NEW_MOUNTS, _NEW_USER = 0x2_0000, 0x1000_0000
_BIND, _RECURSIVE, _PRIVATE, _DETACH = 0x1000, 0x4000, 0x4_0000, 2
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY, _NO_DEVICES = 442, -100, 0x8000, 1, 4
_DROP_CAPABILITY, _SYS_ADMIN = 24, 21

#: The overlays of this process or of the trial that it is inside, and last that trial's own folder.
_mounted: list[Path] = []


def enter(folder: Path) -> list[Path] | None:
    """The folders that are now overlays. `folder` stays writable, and real. None if the system does not allow this."""
    if not (_mounted or _is_allowed(folder)):
        return None
    _enter(folder)
    return _mounted[:-1]


def let_threads_be_named() -> None:
    """In each process that is inside an overlay, since each has a folder of its own for that."""
    if _mounted and nvidia.is_installed():
        with suppress(OSError):  # Landlock forbids mounting
            _reopen(nvidia.THREADS, nvidia.THREADS, _READ_ONLY)


def _is_allowed(folder: Path) -> bool:
    """Tried in a fork, since a system may refuse any step, and none can be undone. Ubuntu refuses the second."""
    if pid := os.fork():
        return not os.waitpid(pid, 0)[1]
    try:
        _enter(folder)
        os._exit(0)
    finally:
        os._exit(1)


def _enter(folder: Path) -> None:
    directory = Path.cwd()
    _unshare()
    # Overlays do not stack deeply, and a cell must not see what the search that tries it has written.
    while _mounted:
        call("umount2", _mounted.pop(), _DETACH)
    _set_attributes(Path("/"), add=_READ_ONLY | _NO_DEVICES)
    for device in allowed_devices():
        _reopen(device, device, _NO_DEVICES)
    _mount_overlays(folder, directory)
    with suppress(OSError):  # only an enclosing trial had made it
        os.chdir(directory)
    call("prctl", _DROP_CAPABILITY, _SYS_ADMIN, 0, 0, 0)  # or a program that root starts could mount things again


def _unshare() -> None:
    try:
        call("unshare", _NEW_MOUNTS)
    except PermissionError:  # only root can do without a user namespace, in which it could not read others' files
        maps = {"setgroups": "deny", "uid_map": f"{os.geteuid()} " * 2 + "1", "gid_map": f"{os.getegid()} " * 2 + "1"}
        call("unshare", _NEW_USER | _NEW_MOUNTS)
        for name, text in maps.items():
            Path("/proc/self", name).write_text(text)
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)  # so that no later mount shows outside


def _mount_overlays(folder: Path, directory: Path) -> None:
    places = _places(directory)
    with _held(folder) as real:
        call("mount", "tmpfs", folder, "tmpfs", 0, f"size={quota.overlay_bytes()}")
        with _held(folder) as layers:
            for place in places:
                if not any(map(place.is_relative_to, _mounted)):
                    _mount_overlay(place, layers)
            call("umount2", layers, _DETACH)  # the overlays keep it
        _reopen(real, folder, _READ_ONLY)
    _mounted.append(folder)


def _mount_overlay(place: Path, layers: Path) -> None:
    upper, work = (tempfile.mkdtemp(dir=layers) for _ in range(2))
    with suppress(OSError), _held(place) as lower:  # or it stays read-only
        call("mount", "overlay", place, "overlay", 0, f"lowerdir={lower},upperdir={upper},workdir={work},userxattr")
        _mounted.append(place)


def _places(directory: Path) -> list[Path]:
    """Where a cell is likely to write, outermost first. An overlay would hide the mounts inside a folder."""
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    mounts = [Path(os.fsdecode(line.split()[4].decode("unicode_escape").encode("latin-1"))) for line in lines]
    wanted = {Path(os.path.realpath(path)) for path in (directory, os.path.expanduser("~"), "/tmp", "/dev/shm")}  # noqa: PTH111
    return sorted(place for place in wanted if not any(place in mount.parents for mount in mounts))


@contextmanager
def _held(folder: Path) -> Iterator[Path]:
    """A name for a folder that no later mount hides, and that has no comma to break a mount's options."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _reopen(source: Path, place: Path, restriction: int) -> None:
    """Mount `source` at `place` without this restriction."""
    call("mount", source, place, None, _BIND, None)
    _set_attributes(place, remove=restriction)


def _set_attributes(place: Path, *, add: int = 0, remove: int = 0) -> None:
    attributes = struct.pack("4Q", add, remove, 0, 0)
    call("syscall", _MOUNT_SETATTR, _AT_CWD, place, _AT_RECURSIVE, attributes, len(attributes))
