"""The state of one watch, and which watch each thread is under."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from traceback import walk_stack
from types import FrameType, TracebackType
from typing import Any

from tvm_nbdebug.probe.instrument import PassTracker
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.recording import Recording, Stall
from tvm_nbdebug.trial.job import Job

#: Ctrl-C after a stage has taken this long leaves a report.
LONG_SECONDS = 5.0


class Watcher:
    def __init__(self, observer: Observer, keep_ir: bool) -> None:
        self.recording, self.observer = Recording(), observer
        self.passes = PassTracker(self.recording, observer, keep_ir)
        self.is_compiling = self.is_in_stage = False
        #: Of the constants in `recording.made`, since it was last pruned.
        self.constant_bytes = 0
        #: The latest call of a kernel from each place.
        self.kernel_calls: dict[object, Any] = {}
        self.stages = 0
        self._stage_started = 0.0

    @property
    def seconds_in_stage(self) -> float:
        return perf_counter() - self._stage_started if self.is_in_stage else 0.0

    def note_stall(self, frame: FrameType | None, at_least: float = LONG_SECONDS) -> Stall | None:
        """Record what is going on now, at this frame, if that has taken so long. Another thread may call it."""
        recording = self.recording
        if self.is_in_stage and (seconds := self.seconds_in_stage) >= at_least and not recording.stall:
            stack = None
            for outer, line in walk_stack(frame) if frame else ():
                stack = TracebackType(stack, outer, outer.f_lasti, line)
            recording.stall = Stall(self.stages, self._stage_started, seconds, self.passes.kernels, stack)
            recording.failed_passes = recording.running.copy()
        return recording.stall

    @contextmanager
    def stage(self, job: Job | None) -> Iterator[None]:
        """Around the last stage of a job. What that stage does inside, such as an importer's passes, is none."""
        if not job or self.is_in_stage:
            yield
            return
        self.recording.job, self.recording.job_error, self.is_in_stage = job, None, True
        self.stages += 1
        self._stage_started, self.recording.stall, self.passes.kernels = perf_counter(), None, ()
        try:
            self.observer.stage_changed(self.stages)
            yield
        except Exception as error:
            self.recording.job_error = error
            raise
        except KeyboardInterrupt:
            self.note_stall(None)
            raise
        finally:
            with self.passes.gate:
                self.is_in_stage = False
            self.observer.stage_changed(0)

    @contextmanager
    def keeping_interrupt(self, *, waits: bool) -> Iterator[None]:
        """Ctrl-C inside a callback becomes another error or is lost, so raise it outside.

        If it `waits`, the work is stopped at the next pass. A second Ctrl-C only waits for native code to
        return, as Python always does.
        """
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def on_interrupt(number: int, frame: FrameType | None) -> None:
            is_second, self.passes.interrupted = self.passes.interrupted, True
            self.note_stall(frame)
            if is_second or not waits:
                signal.default_int_handler(number, frame)

        signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if self.passes.interrupted:
                self.passes.interrupted = False
                raise KeyboardInterrupt from None


class _Thread(threading.local):
    def __init__(self) -> None:
        #: The innermost is last.
        self.watchers: list[Watcher] = []


this_thread = _Thread()


@contextmanager
def unwatched() -> Iterator[None]:
    """Hide our own use of TVM from any watch that is running."""
    watchers, this_thread.watchers = this_thread.watchers, []
    try:
        yield
    finally:
        this_thread.watchers = watchers
