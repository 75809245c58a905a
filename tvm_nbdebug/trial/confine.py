"""Makes a forked process, and all that it starts, unable to change the user's files or to reach a board.

Landlock refuses writes outside one folder, seccomp refuses sockets, and whatever was open already is cut loose.
"""

import ctypes
import mmap
import os
import platform
import stat
import struct
import sys
from collections.abc import Container
from contextlib import suppress
from errno import EACCES
from functools import cache
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
#: Landlock's rights. Version 2 added moving a file, and version 3 truncating one.
_WRITE_FILE, _MAKE_AND_REMOVE, _MOVE, _TRUNCATE = 1 << 1, 0b1_1111_1111 << 4, 1 << 13, 1 << 14
#: A trial may run a model on this machine's own GPU.
_DEVICES = ("null", "zero", "nvidia*", "dri", "kfd", "dxg", "mali*", "kgsl*")
#: For each processor: its name in seccomp, the calls to refuse (socket, truncate), and those to skip. The last change
#: a file's mode, owner, times or attributes, which Landlock allows. Refusing them would fail every `shutil.copy`.
_CALLS = {
    "x86_64": (0xC000003E, (41, 76), (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280)),
    "aarch64": (0xC00000B7, (198, 45), (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88)),
}
_FCHMODAT2 = 452
_SET_SECCOMP, _NO_NEW_PRIVILEGES, _FILTER = 22, 38, 2
_MAP_FIXED = 0x10


@cache
def can_confine() -> bool:
    """It is for good, and so only for a process that is forked for one trial."""
    return hasattr(os, "fork") and sys.platform == "linux" and platform.machine() in _CALLS and _landlock_version() > 0


def confine(folder: Path, keep: Container[int]) -> None:
    """For good. Call it while the process has one thread. `keep` are the descriptors that stay as they are."""
    _cut_descriptors(keep)
    if can_confine():
        _unshare_mapped_files()
        _check(_libc().prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
        _refuse_writes(folder)
        _refuse_calls()


def _cut_descriptors(keep: Container[int]) -> None:
    """An open log, an RPC session or a serial line now leads nowhere. A file being read gets a position of its own."""
    import fcntl

    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(entry.name) for entry in Path("/dev/fd").iterdir()}:
        with suppress(OSError):  # that of the listing is closed by now
            mode = os.fstat(descriptor).st_mode
            if descriptor in keep or stat.S_ISDIR(mode):
                continue
            if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY or stat.S_ISFIFO(mode):
                os.dup2(nothing, descriptor)
            elif stat.S_ISREG(mode):
                with Path(f"/dev/fd/{descriptor}").open("rb", buffering=0) as again:
                    again.seek(os.lseek(descriptor, 0, os.SEEK_CUR))
                    os.dup2(again.fileno(), descriptor)


def _unshare_mapped_files() -> None:
    """Writing to an `np.memmap` takes no system call."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, rights, offset, _, _, *name = line.split(maxsplit=5)
        if rights.startswith(b"rw") and rights.endswith(b"s") and name:
            start, end = (int(address, 16) for address in addresses.split(b"-"))
            where = ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.PROT_READ | mmap.PROT_WRITE
            try:
                with Path(os.fsdecode(name[0])).open("rb") as file:
                    _libc().mmap(*where, mmap.MAP_PRIVATE | _MAP_FIXED, file.fileno(), ctypes.c_long(int(offset, 16)))
            except OSError:  # it has no name any more, as with the semaphore of any `multiprocessing` lock
                contents = ctypes.string_at(start, end - start)
                _libc().mmap(*where, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED, -1, ctypes.c_long(0))
                ctypes.memmove(start, contents, len(contents))


def _refuse_writes(folder: Path) -> None:
    version = _landlock_version()
    rights = _WRITE_FILE | _MAKE_AND_REMOVE | _MOVE * (version >= 2) | _TRUNCATE * (version >= 3)
    ruleset = _check(_libc().syscall(_CREATE_RULESET, struct.pack("Q", rights), ctypes.c_size_t(8), 0))
    devices = (device for pattern in _DEVICES for device in Path("/dev").glob(pattern))
    for path, allowed in [(folder, rights), *((device, _WRITE_FILE) for device in devices)]:
        descriptor = os.open(path, os.O_PATH)
        _check(_libc().syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0))
        os.close(descriptor)
    _check(_libc().syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _refuse_calls() -> None:
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    fail_with, allow = 0x0005_0000, 0x7FFF_0000
    processor, refused, skipped = _CALLS[platform.machine()]
    program = [(load, 0, 0, 4), (jump_if_equal, 1, 0, processor), (answer, 0, 0, fail_with | EACCES), (load, 0, 0, 0)]
    for call, error in (dict.fromkeys(refused, EACCES) | dict.fromkeys((*skipped, _FCHMODAT2), 0)).items():
        program += [(jump_if_equal, 0, 1, call), (answer, 0, 0, fail_with | error)]
    code = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *step) for step in [*program, (answer, 0, 0, allow)])
    )
    _check(_libc().prctl(_SET_SECCOMP, _FILTER, struct.pack("HP", len(program) + 1, ctypes.addressof(code)), 0, 0))


def _landlock_version() -> int:
    return int(_libc().syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1))


def _check(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), "the trial could not be confined")
    return result


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
