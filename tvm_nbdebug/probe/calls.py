"""Wrappers that record the user's calls into TVM."""

import logging
from collections.abc import Callable
from functools import partial, wraps
from operator import attrgetter
from types import ModuleType
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.probe.instrument import PassTracker
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.made import Constructors, construct
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.patches import Patches
from tvm_nbdebug.probe.recording import Call, Recording, user_site
from tvm_nbdebug.probe.watcher import Watcher, this_thread
from tvm_nbdebug.trial.shadow import is_in_trial

#: That a fix's trial keeps, to find the one that stands for the build that failed.
_MOST_BUILDS = 16


class Probe:
    """What the module for each TVM generation is given, to say what to watch."""

    def __init__(self) -> None:
        self.patches = Patches()

    def is_watched_thread(self) -> bool:
        """Other threads, such as a tuner's, run their own builds and are left alone."""
        return bool(this_thread.watchers)

    @property
    def watcher(self) -> Watcher:
        """This thread's watcher. An unwatched thread gets a dummy."""
        return this_thread.watchers[-1] if this_thread.watchers else Watcher(Observer(), False)

    @property
    def recording(self) -> Recording:
        return self.watcher.recording

    @property
    def passes(self) -> PassTracker:
        return self.watcher.passes

    def imports(self, name: str, module: str, function: str, package: str) -> None:
        """Record an importer, which users know as `package.function`."""
        self.wrap(module, function, partial(self._import, name, f"{package}.{function}"))

    def compiles(self, name: str, module: str, path: str) -> None:
        """Record a function that runs passes, and the passes too."""
        self.wrap(module, path, partial(self.compile, name))

    def notes(self, name: str, module: str, path: str) -> None:
        """Record a function's arguments."""
        self.wrap(module, path, partial(self.note, name))

    def makes_operators(self, owner: ModuleType, name: str) -> None:
        """Record where calls are made through `owner.name`, a module of C++ constructors."""
        self.patches.set(owner, name, Constructors(getattr(owner, name)))

    def makes_operator(self, module: str, path: str) -> None:
        """Record where a function makes a call."""
        self.wrap(module, path, construct)

    def makes_schedules(self, schedule_class: Any) -> None:
        """Record what each TIR schedule starts from. Its `__init__` is a closure, which cannot be wrapped in place."""
        original = schedule_class.__init__

        @wraps(original)
        def make(schedule: Any, mod: Any, *args: Any, **kwargs: Any) -> None:
            original(schedule, mod, *args, **kwargs)
            if self.is_watched_thread() and not self.watcher.is_in_stage:
                ledger.schedules.append((schedule, dialects.current().copy(mod)))

        self.patches.set(schedule_class, "__init__", make)

    def wrap(self, module: str, path: str, wrapper: Callable[..., Any]) -> None:
        """Send a function's calls to `wrapper(original, ...)`, once its module has been imported."""
        self.patches.after_import(module, lambda found: self.patches.wrap(attrgetter(path)(found), wrapper))

    def note(self, name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self.is_watched_thread() and not self.watcher.is_compiling:
            self._record(Call(name, original, args, kwargs, user_site()))
        return original(*args, **kwargs)

    def _record(self, call: Call) -> Call:
        place, calls = (call.name, call.site and (call.site.f_code, call.site.f_lasti)), self.recording.calls
        calls.pop(place, None)
        calls[place] = call
        return call

    def _import(self, name: str, function: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self.is_watched_thread() or (watcher := self.watcher).is_in_stage:
            return original(*args, **kwargs)
        job = ledger.importing(function, self._record(Call(name, original, args, kwargs, user_site())))
        with watcher.keeping_interrupt(waits=False), watcher.stage(job):
            result = original(*args, **kwargs)
        if job:
            harmless(ledger.ended, job, result)
        return result

    def compile(self, name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A pass's own builds, such as one for each folded constant, would add tens of thousands of passes.
        if not self.is_watched_thread() or (watcher := self.watcher).recording.running:
            return original(*args, **kwargs)
        if watcher.is_compiling:
            with watcher.passes.tracking():
                return original(*args, **kwargs)
        call = self._record(Call(name, original, args, kwargs, user_site()))
        job = None if watcher.is_in_stage else harmless(ledger.compiling, call)
        watcher.is_compiling, watcher.passes.is_in_step = True, bool(job and not job.build)
        try:
            with watcher.keeping_interrupt(waits=True), watcher.passes.tracking() as call.context, watcher.stage(job):
                watcher.observer.call_started(call)
                call.result = original(*args, **kwargs)
        except Exception as error:
            call.error = error
            watcher.recording.failed_call, watcher.recording.failed_passes = call, watcher.passes.abandoned
            raise
        finally:
            watcher.is_compiling = False
            watcher.passes.abandoned = []
            watcher.observer.call_ended()
        if job:
            harmless(ledger.ended, job, call.result, call.module)
        if job and job.build and is_in_trial() and len(watcher.recording.builds) < _MOST_BUILDS:
            watcher.recording.builds.append((call, job))
        return call.result


def harmless(function: Callable[..., Any], *args: Any) -> Any:
    """A fault of ours, or a TVM that we do not know, must not fail the user's call."""
    try:
        return function(*args)
    except Exception:
        logging.getLogger(__name__).debug("the job lacks a stage", exc_info=True)
        return None
