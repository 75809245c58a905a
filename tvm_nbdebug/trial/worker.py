"""A fresh Python that is sent work, where this one cannot fork: after a GPU driver has started, or on Windows.

It is started once. If it can fork, it does no more than that. If not, it does the work itself, and is replaced after a
crash or a time-out.
"""

import logging
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple

from tvm_nbdebug.trial import UNSENT, TrialError
from tvm_nbdebug.trial.confine import confine_python
from tvm_nbdebug.trial.fork import ForkedChild, has_fork
from tvm_nbdebug.trial.messages import Child, Send, Work, child_folder, ignore, telling
from tvm_nbdebug.trial.shadow import shadows

_POLL_SECONDS = 0.1
#: For work that has given its result to come to its end.
_ENDING_SECONDS = 2
#: Imported by the worker, if this process has them, so that no search pays for that again.
_SLOW_IMPORTS = ("tvm", "tvm.relay", "tvm.relax", "onnx", "tvm_nbdebug.debugger.sending")


class _Request(NamedTuple):
    work: Work
    seconds: float
    overlay: bool
    #: Those of the trials that this one is inside, and last its own.
    folders: list[Path]
    directory: Path
    variables: dict[str, str]
    log_level: int


class _Ended(NamedTuple):
    status: int | None
    fault: str | None = None


class _StoppedError(Exception):
    pass


class _Channel:
    """Pickles over two pipes. A thread reads them, since Windows cannot wait for a pipe with a time limit."""

    def __init__(self, source: IO[bytes], sink: IO[bytes], on_close: Callable[[], None] = ignore) -> None:
        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self._sink, self._lock = sink, threading.Lock()
        threading.Thread(target=self._read, args=[source, on_close], daemon=True).start()

    def send(self, message: Any) -> None:
        data = pickle.dumps(message)
        with self._lock, suppress(OSError):  # the reader tells of that
            self._sink.write(data)
            self._sink.flush()

    def _read(self, source: IO[bytes], on_close: Callable[[], None]) -> None:
        try:
            with source, suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    self.inbox.put(pickle.load(source))
        finally:
            self.inbox.put(EOFError)
            on_close()


class _Worker(NamedTuple):
    process: "subprocess.Popen[bytes]"
    channel: _Channel


class WorkerChild(Child):
    """Runs `work` in a worker, as `start_child` says. A `fresh` one has a worker to itself."""

    _shared: _Worker | None = None

    def __init__(
        self, work: Work, seconds: float, *, fresh: bool, overlay: bool, spoils: bool, tick: Callable[[], None]
    ) -> None:
        from tvm_nbdebug.trial import pickling

        try:
            self._work = partial(_unpickled, pickling.dumps(work, {}))
        except Exception as error:  # an object's own `__reduce__` may raise anything
            raise TrialError(f"a trial's values {UNSENT} ({error})") from error
        self._seconds, self._tick, self._fresh, self._overlay = seconds, tick, fresh, overlay
        self._is_last = fresh or (spoils and not has_fork())
        self._worker: _Worker | None = None

    def __enter__(self) -> "WorkerChild":
        self._undo = ExitStack()
        self.folder, self._is_running = self._undo.enter_context(child_folder()), True
        directory = Path(tempfile.mkdtemp(dir=self.folder)) if self._fresh else Path.cwd()
        folders = [self.folder] if self._fresh else [*shadows(), self.folder]
        try:
            self._process, self._channel = self._ready_worker(directory)
            surroundings = directory, dict(os.environ), logging.getLogger("tvm_nbdebug").getEffectiveLevel()
            self._channel.send(_Request(self._work, self._seconds, self._overlay, folders, *surroundings))
        except BaseException:
            self.__exit__(KeyboardInterrupt)
            raise
        self._deadline = time.monotonic() + self._seconds
        return self

    def _ready_worker(self, directory: Path) -> _Worker:
        self._worker = None if self._fresh else WorkerChild._shared
        if not self._worker or self._worker.process.poll() is not None:
            self._worker = _start(directory, fresh=self._fresh)
            if not self._fresh:
                WorkerChild._shared = self._worker
            if self._worker.channel.inbox.get() is EOFError:  # its start is no part of the work's time
                raise TrialError("the fresh process that was to run the trials could not start")
        return self._worker

    def __exit__(self, kind: type | None, *_: object) -> None:
        with self._undo:
            if self._is_running and kind is not KeyboardInterrupt:
                self._channel.send(None)
                self._deadline = time.monotonic() + _ENDING_SECONDS
                list(self)
            if (self._is_running or self._is_last) and self._worker:
                self._worker.process.kill()  # its children end when it does
                self._worker.process.wait()

    def __iter__(self) -> Iterator[Any]:
        while self._is_running and time.monotonic() < self._deadline:
            self._tick()
            with suppress(Empty):
                message = self._channel.inbox.get(timeout=_POLL_SECONDS)
                if message is EOFError:
                    message = _Ended(self._process.wait())
                if isinstance(message, _Ended):
                    self._is_running, self.status, self.fault = False, message.status, message.fault or self.fault
                else:
                    yield from self.results_in(message)


def _unpickled(data: bytes, send: Send, folder: Path) -> None:
    from tvm_nbdebug.trial import pickling

    pickling.loads(data, {})(send, folder)


def _start(directory: Path, *, fresh: bool) -> _Worker:
    imports = [] if fresh else [name for name in _SLOW_IMPORTS if name in sys.modules]
    folders = [folder for path in sys.path if (folder := Path(path).resolve()) != Path.cwd() or not fresh]
    paths = os.pathsep.join(map(str, [*folders, Path(__file__).parents[2]]))
    process = subprocess.Popen(
        [sys.executable, "-c", f"from {__name__} import serve; serve({imports})"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=directory,
        env=os.environ | {"PYTHONPATH": paths},
        start_new_session=True,
    )
    assert process.stdin and process.stdout  # noqa: PT018
    return _Worker(process, _Channel(process.stdout, process.stdin))


def serve(imports: list[str]) -> None:
    """Until the other end is closed. None asks for the work to be stopped."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    for name in imports:
        import_module(name)
    channel = _Channel(source, sink, _leave)
    channel.send("ready")
    for request in filter(None, iter(channel.inbox.get, EOFError)):
        os.chdir(request.directory)
        os.environ.update(request.variables)
        logging.getLogger("tvm_nbdebug").setLevel(request.log_level)
        ended = _Ended(0)
        with telling(channel.send):
            if has_fork():
                ended = _in_a_fork(request, channel)
            else:
                confine_python(request.folders, [])
                request.work(channel.send, request.folders[-1])
        channel.send(ended)


def _leave() -> None:
    """The parent has died. Where there is a fork, its guardian removes the trial's folder."""
    for folder in shadows()[-1:]:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _in_a_fork(request: _Request, channel: _Channel) -> _Ended:
    def listen() -> None:
        if not channel.inbox.empty():
            raise _StoppedError

    child = ForkedChild(request.work, request.seconds, overlay=request.overlay, tick=listen, folder=request.folders[-1])
    with suppress(_StoppedError), child:
        for message in child:
            channel.send(message)
    return _Ended(child.status, child.fault)
