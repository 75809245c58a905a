"""Follows passes with a PassInstrument, without disturbing the user's own instruments."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from time import perf_counter
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import meta_schedule
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.patches import Patches
from tvm_nbdebug.probe.recording import ATTRIBUTES, PassRun, Recording
from tvm_nbdebug.trial.job import Checkpoint

#: A cell that compiles in a loop keeps only about this many of its latest passes.
MOST_PASSES = 20_000


class _Thread(threading.local):
    """As TVM's own stack of contexts is, these are each thread's own."""

    def __init__(self) -> None:
        self.tracking: list[PassTracker] = []
        #: Contexts that were entered as a copy, with the copy.
        self.copies: list[tuple[Any, Any]] = []


_thread = _Thread()


class PassTracker:
    """Keeps `recording.passes` and `recording.running`."""

    def __init__(self, recording: Recording, observer: Observer, keep_ir: bool) -> None:
        self._recording, self._observer, self._keep_ir = recording, observer, keep_ir
        #: The passes that were running at the failure.
        self.abandoned: list[PassRun] = []
        self.interrupted = False
        #: The user has called a pass, as opposed to a build.
        self.is_in_step = False
        #: The names of the current build's kernels, once they have been lowered.
        self.kernels: tuple[str, ...] = ()
        #: While another thread holds it, the watched one stops at its next pass.
        self.gate = threading.Lock()

    @contextmanager
    def tracking(self) -> Iterator[Any]:
        """Follow the passes that run in the current context, which is yielded. Never entered inside a pass."""
        context = sys.modules["tvm.ir.transform"].PassContext.current()
        running, borrowed = self._recording.running, not len(context.instruments)
        _thread.tracking.append(self)
        if borrowed:
            context.override_instruments([_instrument()])
        try:
            yield context
        finally:
            if borrowed:
                context.override_instruments([])
            _thread.tracking.pop()
            # TVM does not tell an instrument about a pass that failed.
            if running:
                self.abandoned = running.copy()
                for run in running:
                    run.ended = perf_counter()
            running.clear()

    def stop_if_interrupted(self) -> None:
        """Stop the build after Ctrl-C, with an ordinary exception, which TVM carries out of C++ intact."""
        if self.interrupted:
            with self.gate:
                raise RuntimeError("interrupted")

    def before_pass(self, module: Any, info: Any) -> None:
        self.stop_if_interrupted()
        self.abandoned = []  # that failure was caught
        passes, running = self._recording.passes, self._recording.running
        if not running and len(passes) > MOST_PASSES:
            del passes[: -MOST_PASSES // 2]
        run = PassRun(str(info.name), len(running), perf_counter(), module, info.opt_level)
        run.before = self._functions(module)
        if self.is_in_step and _may_be_the_users(run.name):
            run.module = dialects.current().copy(module)
        passes.append(run)
        running.append(run)
        self._observer.passes_changed(running)

    def after_pass(self, module: Any, name: str) -> None:
        running = self._recording.running
        if name.endswith(".SplitHostDevice"):
            self._recording.kernels |= (kernels := _by_name(module))
            self.kernels = tuple(kernels)
        elif name == "MetaScheduleApplyDatabase" and (package := meta_schedule()):
            self._recording.applied_database = package.Database.current(), _by_name(module)
        while running:  # C++ may have caught the failure of an inner pass
            run = running.pop()
            before, run.ended, run.module = run.module, perf_counter(), None
            if run.name == name:
                if self.is_in_step and _may_be_the_users(name):
                    ledger.checkpoints.append(Checkpoint(name, before, dialects.current().copy(module)))
                run.after = self._functions(module)
                break
        self._observer.passes_changed(running)

    def _functions(self, module: Any) -> dict[str, Any] | None:
        if not self._keep_ir:
            return None
        attributes = {} if module.attrs is None else {ATTRIBUTES: module.attrs}
        return _by_name(module) | attributes


@lru_cache(maxsize=1024)
def _may_be_the_users(name: str) -> bool:
    homes = (sys.modules.get(f"tvm.{home}.transform") for home in ("relay", "relax", "tir", "tirx"))
    return name != "sequential" and "." not in name and not any(hasattr(home, name) for home in homes)


def _by_name(module: Any) -> dict[str, Any]:
    # Later passes change a module in place, but not its functions.
    return {var.name_hint: function for var, function in module.functions.items()}


def join_instruments(patches: Patches, context_class: Any, is_watched: Callable[[], bool]) -> None:
    """Replacing a context's instruments restarts them, so one that has any is entered as a copy that has ours."""

    def enter(original: Callable[..., Any], context: Any) -> Any:
        instruments = list(context.instruments) if is_watched() else []
        if instruments and not any(map(_instrument().same_as, instruments)) and not getattr(context, "trace_stack", ()):
            passes = list(context.required_pass), list(context.disabled_pass)
            copy = type(context)(int(context.opt_level), *passes, [*instruments, _instrument()], dict(context.config))
            original(copy)
            _thread.copies.append((context, copy))
            return context
        return original(context)

    def leave(original: Callable[..., Any], context: Any, *error: Any) -> Any:
        if _thread.copies and _thread.copies[-1][0].same_as(context):
            context = _thread.copies.pop()[1]
        return original(context, *error)

    def override(original: Callable[..., Any], context: Any, instruments: Any) -> Any:
        copy = next((copy for entered, copy in reversed(_thread.copies) if entered.same_as(context)), None)
        return original(context, instruments) if copy is None else original(copy, [*instruments, _instrument()])

    patches.wrap(context_class.__enter__, enter)
    patches.wrap(context_class.__exit__, leave)
    patches.wrap(context_class.override_instruments, override)


@cache
def _instrument() -> Any:
    """One for the process: C++ holds an instrument's methods, so it is never collected."""

    def run_before_pass(_: object, module: Any, info: Any) -> None:
        if _thread.tracking:
            _thread.tracking[-1].before_pass(module, info)

    def run_after_pass(_: object, module: Any, info: Any) -> None:
        if _thread.tracking:
            _thread.tracking[-1].after_pass(module, str(info.name))

    methods = {"run_before_pass": run_before_pass, "run_after_pass": run_after_pass}
    return type("tvm_nbdebug", (sys.modules["tvm.ir.instrument"].PassInstrument,), methods)()
