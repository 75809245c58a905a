"""What a child process says besides its results: its output, its log and its own fault."""

import io
import logging
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

Send = Callable[[Any], None]
#: It is given a folder that it may write to, and that its parent can read after a crash.
Work = Callable[[Send, Path], None]


def ignore(*_: object) -> None:
    """The callback of a caller that has no use for one."""


@contextmanager
def telling(send: Send, *, visible: bool = False) -> Iterator[None]:
    """Around a child's work. What it prints is dropped, unless it is `visible`."""
    sys.stdout, sys.stderr = (_Stream(name, send if visible else ignore) for name in ("stdout", "stderr"))
    ours = logging.getLogger("tvm_nbdebug")
    ours.handlers, ours.propagate = [_Forward(send)], False
    try:
        yield
    except BaseException as error:
        send(_Fault(f"{type(error).__name__}: {error}", traceback.format_exc()))


@contextmanager
def child_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tvm-nbdebug-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


class Child(AbstractContextManager["Child"], Iterable[Any]):
    """The parent's side of a child process. Leaving the `with` block ends all that the child started."""

    #: It lasts as long as the child's `with` block.
    folder: Path
    #: As in `subprocess`: the exit code, or minus the signal. None if the time ran out first.
    status: int | None = None
    #: The exception that the work raised, as text.
    fault: str | None = None

    def results_in(self, message: Any) -> Iterator[Any]:
        if isinstance(message, _Printed):
            getattr(sys, message.stream).write(message.text)
        elif isinstance(message, _Fault):
            self.fault = message.text
            logging.getLogger(__name__).debug("a trial's own code failed\n%s", message.traceback)
        elif isinstance(message, _Logged):
            logging.getLogger(__name__).debug("%s", message.text)
        else:
            yield message


class _Fault(NamedTuple):
    text: str
    traceback: str


class _Logged(NamedTuple):
    text: str


class _Printed(NamedTuple):
    stream: str
    text: str


class _Forward(logging.Handler):
    """A fault of ours is logged by the parent, whose handlers can still write."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(_Logged(self.format(record)))


class _Stream(io.TextIOBase):
    """Unbuffered, so that a crash loses nothing."""

    encoding = "utf-8"

    def __init__(self, name: str, send: Send) -> None:
        self._name, self._send = name, send

    def write(self, text: str) -> int:
        self._send(_Printed(self._name, text))
        return len(text)
