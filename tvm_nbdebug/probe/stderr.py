"""Keeps a copy of what native code writes to file descriptor 2, and still shows it once."""

import codecs
import contextvars
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, update_wrapper
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, BinaryIO, TextIO

from tvm_nbdebug.trial.crash.record import KEPT_CHARACTERS

if sys.platform != "win32":
    import fcntl

_POLL_SECONDS = 0.1


class NativeStderr:
    """Points a descriptor at a file, which unlike a pipe cannot fill up and outlives a crash, and relays that file."""

    def __init__(self, path: Path, descriptor: int = 2) -> None:
        self._text, self._descriptor = "", descriptor
        #: How many characters have been relayed.
        self.length = 0
        self._size = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._lock = threading.RLock()
        self._is_released = False
        writer = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._reader = path.open("rb", buffering=0)
        if sys.platform != "win32":
            fcntl.flock(writer, fcntl.LOCK_EX)  # held for as long as any process has this descriptor
        self._original = os.fdopen(os.dup(descriptor), "w", encoding="utf-8")
        stream = sys.stdout if descriptor == 1 else sys.stderr
        self._destination = self._original if _writes_to(stream, descriptor) else stream
        self._context = contextvars.copy_context()  # which tells ipykernel the cell that output belongs to
        _relay(os.getpid()).add(self)
        os.dup2(writer, descriptor)
        os.close(writer)

    @property
    def is_unused(self) -> bool:
        return self._reader.closed and not self.length and not self._size

    def read(self, start: int = 0) -> str:
        """Relay whatever is new, and return the end of all that was written since `length` was `start`."""
        with self._lock:
            if not self._reader.closed and (unread := self._unread()):
                text = self._decoder.decode(unread)
                self._text, self.length = (self._text + text)[-KEPT_CHARACTERS:], self.length + len(text)
                self._context.run(self._destination.write, text)
                self._destination.flush()
            return self._text[max(len(self._text) - self.length + start, 0) :]

    def bypass(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Start a process with the descriptor as it was: its `> /dev/stderr` would empty our file.

        TVM's own workers keep our file, since one that dies in a tuning trial says why only there.
        """
        if self._is_released or _starts_worker(args):
            return function(*args, **kwargs)
        self.read()
        ours = os.dup(2)
        os.dup2(self._original.fileno(), 2)
        try:
            return function(*args, **kwargs)
        finally:
            os.dup2(self._original.fileno() if self._is_released else ours, 2)
            os.close(ours)

    def _unread(self) -> bytes:
        size = os.lseek(self._reader.fileno(), 0, os.SEEK_END)
        start, self._size = self._size if self._size <= size else 0, size  # opening it anew empties it
        if start == size:
            return b""
        self._reader.seek(start)
        return self._reader.read(size - start)

    def release(self) -> None:
        """Restore the descriptor."""
        os.dup2(self._original.fileno(), self._descriptor)
        self._is_released = True
        self.poll()

    def poll(self) -> None:
        """Relay what is new. A process that the cell started, such as an RPC server, may write long after `release`."""
        with self._lock:
            is_finished = self._is_released and not self._reader.closed and not _has_writers(self._reader)
            self.read()
            if is_finished:
                _relay(os.getpid()).captures.discard(self)
                self._reader.close()
                self._original.close()


def _starts_worker(args: tuple[Any, ...]) -> bool:
    return any(isinstance(command, list) and "tvm.exec.popen_worker" in command for command in args)


class System:
    """Stands for `os.system` during a capture. A name that was bound to it meanwhile works on, and it pickles."""

    def __init__(self, capture: NativeStderr) -> None:
        self._capture, self._real = capture, os.system
        update_wrapper(self, os.system, updated=())

    def __call__(self, command: Any) -> Any:
        return self._capture.bypass(self._real, command)

    def __reduce__(self) -> tuple[Callable[[str], Any], tuple[str]]:
        return resolve_name, ("os:system",)

    def __repr__(self) -> str:
        return repr(self._real)


@contextmanager
def without_lines(words: str) -> Iterator[None]:
    """Pass on what is written meanwhile, but for the lines that hold these words."""
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as original:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)
            held.seek(0)
            original.writelines(line for line in held if words.encode() not in line)


class _Relay(threading.Thread):
    """Polls the open captures, and sleeps while there are none. A thread for each cell would cost too much."""

    def __init__(self) -> None:
        super().__init__(name="tvm_nbdebug stderr", daemon=True)
        self.captures: set[NativeStderr] = set()
        self._has_work = threading.Event()
        self.start()

    def add(self, capture: NativeStderr) -> None:
        self.captures.add(capture)
        self._has_work.set()

    def run(self) -> None:
        while self.captures or self._has_work.wait():
            time.sleep(_POLL_SECONDS)
            self._has_work.clear()
            for capture in self.captures.copy():
                with suppress(OSError, ValueError):  # its destination has been closed
                    capture.poll()


@cache
def _relay(process: int) -> _Relay:
    """One for each process: a fork has no threads."""
    return _Relay()


def _writes_to(stream: TextIO, descriptor: int) -> bool:
    with suppress(OSError, AttributeError):
        return stream.fileno() == descriptor
    return False


def _has_writers(file: BinaryIO) -> bool:
    try:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
