"""A fresh Python that forks in place of this one, once a GPU driver has made that unsafe here.

It is started once, and itself never does more than import TVM and fork.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.fork import Child, Send, ignore

_POLL_SECONDS = 0.1
#: Imported by the worker, if this process has them, so that no search pays for that again.
_SLOW_IMPORTS = ("tvm", "tvm.relay", "tvm.relax", "onnx", "tvm_nbdebug.debugger.sending")


class _Request(NamedTuple):
    work: Callable[[Send], None]
    seconds: float
    folder: Path
    variables: dict[str, str]


class _Ended(NamedTuple):
    status: int | None
    fault: str | None


class _StoppedError(Exception):
    pass


class RemoteChild:
    """As `Child`, for work that can be pickled."""

    _worker: "tuple[subprocess.Popen[bytes], Connection] | None" = None

    def __init__(self, work: Callable[[Send], None], seconds: float, *, tick: Callable[[], None] = ignore) -> None:
        self._request, self._tick = _Request(work, seconds, Path.cwd(), dict(os.environ)), tick
        self._is_running = False
        self.status: int | None = None
        self.fault: str | None = None

    def __enter__(self) -> "RemoteChild":
        if not RemoteChild._worker or RemoteChild._worker[0].poll() is not None:
            RemoteChild._worker = _start()
        self._connection = RemoteChild._worker[1]
        try:
            self._connection.send(self._request)
        except BaseException:
            self._dismiss()
            raise
        self._is_running = True
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if self._is_running and kind is KeyboardInterrupt:  # which may have cut a message in two
            self._dismiss()
        elif self._is_running:
            self._connection.send(None)
            list(self)

    def __iter__(self) -> Iterator[Any]:
        while self._is_running:
            self._tick()
            try:
                if not self._connection.poll(_POLL_SECONDS):
                    continue
                message = self._connection.recv()
            except (EOFError, OSError):
                self._dismiss()
                raise TrialError("the fresh process that was to run the trials has ended") from None
            if isinstance(message, _Ended):
                self._is_running, (self.status, self.fault) = False, message
            else:
                yield message

    def _dismiss(self) -> None:
        """Its children end when it does."""
        self._is_running = False
        if worker := RemoteChild._worker:
            RemoteChild._worker = None
            worker[1].close()
            worker[0].kill()
            worker[0].wait()


def _start() -> "tuple[subprocess.Popen[bytes], Connection]":
    ours, theirs = Pipe()
    imports = [name for name in _SLOW_IMPORTS if name in sys.modules]
    paths = os.pathsep.join([*(path or str(Path.cwd()) for path in sys.path), str(Path(__file__).parents[2])])
    with theirs:
        command = [sys.executable, "-c", f"from {__name__} import serve; serve({theirs.fileno()}, {imports})"]
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        environment = os.environ | {"PYTHONPATH": paths}
        return subprocess.Popen(
            command, pass_fds=[theirs.fileno()], env=environment, start_new_session=True, **quiet
        ), ours


def serve(descriptor: int, imports: list[str]) -> None:
    """Until the other end is closed. None asks for the work to be stopped."""
    connection = Connection(descriptor)

    def listen() -> None:
        if connection.poll():
            raise _StoppedError

    for name in imports:
        import_module(name)
    with suppress(EOFError, OSError):
        while True:
            if request := connection.recv():
                os.chdir(request.folder)
                os.environ.update(request.variables)
                with suppress(_StoppedError), Child(request.work, request.seconds, tick=listen) as child:
                    for message in child:
                        connection.send(message)
                connection.send(_Ended(child.status, child.fault))
