"""Makes `faulthandler` write the Python stack of a crash, alongside TVM's own handler."""

import ctypes
import faulthandler
import os
import signal
import sys
from functools import cache

#: Larger than `stack_t` and `struct sigaction` anywhere. Both are only read and written back, so their layout is moot.
_STRUCT_BYTES = 256


class SignalStack:
    """This thread's spare stack, on which a stack overflow is reported. Python sets one up for one thread only."""

    def __init__(self) -> None:
        self._stack = ctypes.create_string_buffer(_STRUCT_BYTES)
        _libc().sigaltstack(None, self._stack)

    def adopt(self) -> None:
        """Use it in a child that was forked from another thread."""
        _libc().sigaltstack(self._stack, None)


class StackDump:
    """From its creation until `close`, a fatal signal writes the crashing thread's Python stack to a file."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._was_enabled = faulthandler.is_enabled()
        self._enable()

    def go_first(self) -> None:
        """Importing tvm-ffi replaces the handler of SIGSEGV. Run ours, and then that one, which prints C++ frames."""
        theirs = _segfault_action()
        if _handler(theirs) != self._ours:
            faulthandler.disable()
            _libc().sigaction(signal.SIGSEGV, theirs, None)
            self._enable()

    def close(self) -> None:
        self.go_first()  # so that a handler which was installed meanwhile stays
        if self._was_enabled:
            faulthandler.enable(2)
        else:
            faulthandler.disable()

    def _enable(self) -> None:
        faulthandler.enable(self._descriptor, all_threads=False)
        self._ours = _handler(_segfault_action())


def _segfault_action() -> "ctypes.Array[ctypes.c_char]":
    action = ctypes.create_string_buffer(_STRUCT_BYTES)
    if os.name == "posix":  # on Windows `faulthandler` goes first anyway
        _libc().sigaction(signal.SIGSEGV, None, action)
    return action


def _handler(action: "ctypes.Array[ctypes.c_char]") -> int:
    """The first field, on Linux and macOS."""
    return int.from_bytes(action.raw[: ctypes.sizeof(ctypes.c_void_p)], sys.byteorder)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
