"""The processes that a trial may not signal: those that were running when it started."""

import os
from contextlib import suppress

import psutil

#: A signal to -1 goes to every process.
_EVERYONE = 1
_protected: set[int] = set()


def protect_running() -> frozenset[int]:
    """Note every other process and process group that there is now, and give those not noted before."""
    found = {_EVERYONE, *psutil.pids()}
    for pid in found.copy() if os.name == "posix" else ():
        with suppress(OSError):  # it has ended
            found.add(os.getpgid(pid))
    new = frozenset(found - _protected - {0, os.getpid()})
    _protected.update(new)
    return new


def is_protected(pid: int) -> bool:
    """A negative number stands for a group, as in `os.kill`."""
    return abs(pid) in _protected
