"""Cuts a fork loose from what its parent had open or mapped."""

import ctypes
import mmap
import os
import re
import stat
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from tvm_nbdebug.trial.confine.linux import call

_WRITABLE, _MAP_FIXED, _MAP_NO_RESERVE, _MOVE_TO = 3, 0x10, 0x4000, 3
_SHARED_MAPPING = re.compile(rb"\n(\w+)-(\w+) rw.s (\w+) \S+ (\d+) *(.*)")


def cut_descriptors(keep: Container[int]) -> None:
    """An open log, an RPC session or a serial line now leads nowhere. A file being read gets a position of its own."""
    import fcntl

    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor, link in _descriptors():
        with suppress(OSError):  # that of the listing is closed by now
            mode = os.fstat(descriptor).st_mode
            if descriptor in keep:
                continue
            if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY or stat.S_ISFIFO(mode):
                os.dup2(nothing, descriptor)
            elif stat.S_ISREG(mode):
                with link.open("rb", buffering=0) as again:
                    again.seek(os.lseek(descriptor, 0, os.SEEK_CUR))
                    os.dup2(again.fileno(), descriptor)
            elif stat.S_ISDIR(mode):  # by its name, or it would lead round an overlay
                folder = os.open(link.readlink(), os.O_RDONLY)
                os.dup2(folder, descriptor)
                os.close(folder)


def unshare_mappings() -> None:
    """Make each shared mapping private: writing to an `np.memmap` takes no system call that could be refused."""
    maps = Path("/proc/self/maps")
    listing = b"\n" + maps.read_bytes() if maps.exists() else b""
    for start, end, offset, inode, name in _SHARED_MAPPING.findall(listing):
        address, size = int(start, 16), int(end, 16) - int(start, 16)
        try:
            with _file_behind(os.fsdecode(name), int(inode)).open("rb") as file:
                flags = mmap.MAP_PRIVATE | _MAP_FIXED | _MAP_NO_RESERVE
                call("mmap", address, size, _WRITABLE, flags, file.fileno(), int(offset, 16))
        except OSError:
            if name.endswith((b"(deleted)", b"]")) or not name.startswith(b"/dev/"):  # a driver's memory is left alone
                _replace_by_copy(address, size, is_in_memory=name.startswith((b"/dev/zero", b"/dev/shm", b"[")))


def _descriptors() -> Iterator[tuple[int, Path]]:
    return ((int(link.name), link) for link in list(Path("/dev/fd").iterdir()))


def _file_behind(name: str, inode: int) -> Path:
    """A file that has been deleted may still be open."""
    for _, link in _descriptors() if name.endswith("(deleted)") else ():
        with suppress(OSError):
            if link.stat().st_ino == inode and str(link.readlink()) == name:
                return link
    return Path(name)


def _replace_by_copy(address: int, size: int, *, is_in_memory: bool) -> None:
    """Reading a page that was never written would make the parent hold it too, so those are left out where known."""
    in_use = ctypes.create_string_buffer(b"\1" * (size // mmap.PAGESIZE))
    if is_in_memory and not psutil.swap_memory().used:
        call("mincore", address, size, in_use)
    copy = call("mmap", None, size, _WRITABLE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NO_RESERVE, -1, 0)
    for pages in re.finditer(rb"[^\0]+", in_use.raw):
        start, end = (page * mmap.PAGESIZE for page in pages.span())
        ctypes.memmove(copy + start, address + start, end - start)
    call("mremap", copy, size, size, _MOVE_TO, address)
