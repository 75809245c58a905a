"""A forked copy of this process, which sends values back and never outlives its parent."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NoReturn

from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.confine import confine, quota
from tvm_nbdebug.trial.confine.signals import is_protected
from tvm_nbdebug.trial.crash.signals import SignalStack
from tvm_nbdebug.trial.guardian import fork_under_guard, kill_descendants, kill_group
from tvm_nbdebug.trial.messages import Child, Work, child_folder, ignore, telling
from tvm_nbdebug.trial.shadow import is_in_trial

#: A process that has one of these open has started a GPU driver, whose threads and mappings a fork does not copy.
GPU_DEVICES = ("/dev/nvidia-uvm", "/dev/kfd", "/dev/dri/render", "/dev/mali", "/dev/kgsl", "/dev/dxg")
_POLL_SECONDS = 0.1
#: Between two looks at the size of a child's folder.
_MEASURING_SECONDS = 0.5


class ForkedChild(Child):
    """Runs `work` in a fork, as `start_child` says. A worker gives it the `folder` that its own parent will read."""

    def __init__(
        self,
        work: Work,
        seconds: float,
        *,
        visible: bool = False,
        overlay: bool = False,
        tick: Callable[[], None] = ignore,
        folder: Path | None = None,
    ) -> None:
        self._work, self._visible, self._overlay, self._tick, self._given_folder = work, visible, overlay, tick, folder
        self._deadline = time.monotonic() + seconds
        #: The id is that of the guardian, if there is one.
        self._forking, self._pid = threading.Lock(), 0
        self._guardian: Connection | None = None

    def __enter__(self) -> "ForkedChild":
        _check_forkable()
        sys.stdout.flush()
        sys.stderr.flush()
        with ExitStack() as undo:
            self.folder = self._given_folder or undo.enter_context(child_folder())
            self._connection, theirs = Pipe()
            self._guardian, guardians = (None, None) if is_in_trial() else Pipe()
            undo.callback(self._end)
            # TVM's thread pool belongs to a thread, and a child that inherits one waits for its workers forever.
            with theirs, guardians or nullcontext(), ThreadPoolExecutor(1) as new_thread, warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # for forking a process that has threads
                new_thread.submit(self._fork, theirs, guardians, SignalStack()).result()
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def __iter__(self) -> Iterator[Any]:
        # A trial inside a search has less room than the search, so that the search outlives it.
        room, measured = quota.disk_bytes(self.folder) * (2 if self._guardian else 1), time.monotonic()
        while self.status is not None or time.monotonic() < self._deadline:
            self._tick()
            if not self._visible and time.monotonic() > measured + _MEASURING_SECONDS:
                measured = time.monotonic()
                if quota.bytes_in(self.folder) > room:
                    self._end()
                    self.status = -signal.SIGXFSZ
                    return
            try:
                if self._connection.poll(_POLL_SECONDS if self.status is None else 0):
                    yield from self.results_in(self._connection.recv())
                    continue
            except (EOFError, OSError):
                time.sleep(0.001)  # it is exiting
            if self.status is not None:
                return
            self.status = self._exit_status()

    def allow(self, seconds: float) -> None:
        """Give it this long from now, in place of the time that it had left."""
        self._deadline = time.monotonic() + seconds

    def _exit_status(self) -> int | None:
        if not self._guardian:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            return os.waitstatus_to_exitcode(status) if pid else None
        try:
            return int(self._guardian.recv()) if self._guardian.poll() else None
        except EOFError:  # the guardian itself was killed
            return -signal.SIGKILL

    def _end(self) -> None:
        with self._forking:  # after an interrupt, the fork has either been made or never will be
            self._connection.close()
        pid, self._pid = self._pid, 0
        if self._guardian:
            with self._guardian, suppress(OSError):
                self._guardian.send("end")
        elif pid:
            if time.monotonic() > self._deadline and self.status is None:
                kill_descendants(pid)  # a trial of its own may be what hangs
            kill_group(pid)
            if self.status is not None:
                return
            os.kill(pid, signal.SIGKILL)
        if pid:
            os.waitpid(pid, 0)

    def _fork(self, connection: Connection, guardians: Connection | None, signal_stack: SignalStack) -> None:
        with self._forking:
            if not self._connection.closed:
                self._pid = _fork_killable() or self._be_the_child(connection, guardians, signal_stack)

    def _be_the_child(self, connection: Connection, guardians: Connection | None, stack: SignalStack) -> NoReturn:
        lock = threading.Lock()

        def send(message: Any) -> None:
            with lock:
                connection.send(message)

        try:
            with telling(send, visible=self._visible):
                self._connection.close()
                if self._guardian and guardians:
                    self._guardian.close()
                    fork_under_guard(guardians, self.folder, connection)
                    quota.go_first_when_memory_runs_out()
                os.setpgid(0, 0)
                stack.adopt()
                if not self._visible:
                    confine(self.folder, keep=[connection.fileno()], with_overlay=self._overlay)
                nothing = os.open(os.devnull, os.O_RDWR)
                for descriptor in (0,) if self._visible else (0, 1, 2):
                    os.dup2(nothing, descriptor)
                self._work(send, self.folder)
        finally:
            os._exit(0)


def _fork_killable() -> int:
    """As `os.fork`. A trial could not end a child that got the id of a protected process which has ended since."""
    while is_protected((pid := os.fork()) or os.getpid()):
        if not pid:
            os._exit(0)
        os.waitpid(pid, 0)
    return pid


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
