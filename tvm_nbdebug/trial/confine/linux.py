"""System calls that Python does not wrap."""

import ctypes
import os
from functools import cache
from pathlib import Path
from typing import Any

#: A trial may run a model on this machine's own GPU.
_DEVICES = ("null", "zero", "random", "urandom", "nvidia*", "nvidia*/*", "dri/*", "kfd", "dxg", "mali*", "kgsl*")


def call(function: str, *args: Any) -> int:
    """Call a function of the C library, and raise `OSError` if it fails."""
    words = [
        ctypes.c_long(arg) if isinstance(arg, int) else os.fsencode(arg) if isinstance(arg, str | Path) else arg
        for arg in args
    ]
    target = getattr(_libc(), function)
    target.restype = ctypes.c_long if function in ("syscall", "mmap", "mremap") else ctypes.c_int
    if (result := target(*words)) == -1:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return int(result)


@cache
def allowed_devices() -> list[Path]:
    return [device for pattern in _DEVICES for device in Path("/dev").glob(pattern) if device.is_char_device()]


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
