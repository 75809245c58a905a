"""Keeps a copy of what native code writes to file descriptor 2, and still shows it once."""

import codecs
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TextIO

if sys.platform != "win32":
    import fcntl

#: The end of the output is what explains a failure.
KEPT_CHARACTERS = 20_000
_POLL_SECONDS = 0.1


class NativeStderr:
    """Points descriptor 2 at a file, which unlike a pipe cannot fill up and outlives a crash, and relays that file."""

    def __init__(self, path: Path) -> None:
        self._text = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._lock = threading.Lock()
        self._released = threading.Event()
        writer = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._reader = path.open("rb", buffering=0)
        if sys.platform != "win32":
            fcntl.flock(writer, fcntl.LOCK_EX)  # held for as long as any process has this descriptor
        self._original = os.fdopen(os.dup(2), "w", encoding="utf-8")
        self._destination = self._original if _writes_to_descriptor_2(sys.stderr) else sys.stderr
        self._thread = threading.Thread(target=self._follow, name="tvm_nbdebug stderr", daemon=True)
        self._thread.start()
        os.dup2(writer, 2)
        os.close(writer)

    def read(self) -> str:
        """Relay whatever is new, and return the end of all that was written."""
        with self._lock:
            if not self._reader.closed and (text := self._decoder.decode(self._reader.read())):
                self._text = (self._text + text)[-KEPT_CHARACTERS:]
                self._destination.write(text)
                self._destination.flush()
            return self._text

    def release(self) -> None:
        """Restore the descriptor."""
        os.dup2(self._original.fileno(), 2)
        self.read()
        self._released.set()

    def _follow(self) -> None:
        while not self._released.wait(_POLL_SECONDS):
            self.read()
        # A process that the cell started, such as an RPC server, goes on writing to the file.
        while _has_writers(self._reader):
            self.read()
            time.sleep(_POLL_SECONDS)
        self.read()
        with self._lock:
            self._reader.close()
            self._original.close()


def _writes_to_descriptor_2(stream: TextIO) -> bool:
    with suppress(OSError, AttributeError):
        return stream.fileno() == 2
    return False


def _has_writers(file: BinaryIO) -> bool:
    try:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
