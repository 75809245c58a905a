"""A forked copy of this process, which sends values back and never outlives its parent."""

import os
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NoReturn

from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.confine import confine
from tvm_nbdebug.trial.crash.signals import SignalStack
from tvm_nbdebug.trial.messages import Child, Work, ignore, telling
from tvm_nbdebug.trial.shadow import cast_shadow, is_in_trial

#: A process that has one of these open has started a GPU driver, whose threads and mappings a fork does not copy.
GPU_DEVICES = ("/dev/nvidia-uvm", "/dev/kfd", "/dev/dri/render", "/dev/mali", "/dev/kgsl", "/dev/dxg")
_POLL_SECONDS = 0.1


class ForkedChild(Child):
    """Runs `work` in a fork, as `start_child` says. A worker gives it the `folder` that its own parent will read."""

    def __init__(
        self,
        work: Work,
        seconds: float,
        *,
        visible: bool = False,
        tick: Callable[[], None] = ignore,
        folder: Path | None = None,
    ) -> None:
        self._work, self._visible, self._tick, self._given_folder = work, visible, tick, folder
        self._deadline = time.monotonic() + seconds
        self._forking, self._pid = threading.Lock(), 0

    def __enter__(self) -> "ForkedChild":
        _check_forkable()
        sys.stdout.flush()
        sys.stderr.flush()
        self._folder = tempfile.TemporaryDirectory(prefix="tvm-nbdebug-", ignore_cleanup_errors=True)
        self.folder = self._given_folder or Path(self._folder.name)
        self._connection, theirs = Pipe()
        # TVM's thread pool belongs to a thread, and a child that inherits one waits for its workers forever.
        try:
            with theirs, ThreadPoolExecutor(1) as new_thread, warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # for forking a process that has threads
                new_thread.submit(self._fork, theirs, SignalStack()).result()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._folder:
            self._end()

    def _end(self) -> None:
        with self._forking:  # after an interrupt, the fork has either been made or never will be
            self._connection.close()
        if not self._pid:
            return
        # The group goes first: if this process is killed in between, nobody else would end it.
        with suppress(ProcessLookupError, PermissionError):  # it is empty, or not made yet
            os.killpg(self._pid, signal.SIGKILL)
        if self.status is None:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)

    def __iter__(self) -> Iterator[Any]:
        while self.status is not None or time.monotonic() < self._deadline:
            self._tick()
            try:
                if self._connection.poll(_POLL_SECONDS if self.status is None else 0):
                    yield from self.results_in(self._connection.recv())
                    continue
            except (EOFError, OSError):
                time.sleep(0.001)  # it is exiting
            if self.status is not None:
                return
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            self.status = os.waitstatus_to_exitcode(status) if pid else None

    def _fork(self, connection: Connection, signal_stack: SignalStack) -> None:
        with self._forking:
            if not self._connection.closed:
                self._pid = os.fork() or self._be_the_child(connection, signal_stack)

    def _be_the_child(self, connection: Connection, signal_stack: SignalStack) -> NoReturn:
        lock = threading.Lock()

        def send(message: Any) -> None:
            with lock:
                connection.send(message)

        try:
            with telling(send, visible=self._visible):
                os.setpgid(0, 0)
                self._connection.close()
                signal_stack.adopt()
                if not self._visible:
                    confine(self.folder, keep=[connection.fileno()])
                    cast_shadow([self.folder])
                threading.Thread(target=_end_with_parent, args=[connection], daemon=True).start()
                nothing = os.open(os.devnull, os.O_RDWR)
                for descriptor in (0,) if self._visible else (0, 1, 2):
                    os.dup2(nothing, descriptor)
                self._work(send, self.folder)
        finally:
            os._exit(0)


def open_gpu() -> str | None:
    """The device of a GPU driver that this process has started."""
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):  # closed meanwhile
            if (device := str(link.readlink())).startswith(GPU_DEVICES):
                return device
    return None


def has_fork() -> bool:
    return hasattr(os, "fork")


def can_fork() -> bool:
    """A trial that has used the GPU forks only to work on the CPU."""
    return has_fork() and (is_in_trial() or not open_gpu())


def _check_forkable() -> None:
    if not has_fork():
        raise TrialError("this needs a forked copy of the kernel, and Windows cannot fork")
    if not can_fork():
        raise TrialError(
            f"this kernel has started a GPU driver ({open_gpu()}), which a forked copy cannot use safely: "
            "restart the kernel, and do this before anything runs on the GPU"
        )


def _end_with_parent(connection: Connection) -> None:
    """The parent sends nothing, so this wakes only when its end closes."""
    connection.poll(None)
    os.killpg(0, signal.SIGKILL)
