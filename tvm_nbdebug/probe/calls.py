"""Wrappers that record the user's calls into TVM."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from types import FrameType, ModuleType
from typing import Any

from tvm_nbdebug.probe.instrument import PassTracker
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.patches import Patches
from tvm_nbdebug.probe.recording import Call, Recording, user_site


class Probe:
    """What the module for each TVM generation is given, to say what to watch."""

    def __init__(self, observer: Observer, keep_ir: bool) -> None:
        self.patches = Patches()
        self.recording = Recording()
        self.observer = observer
        self.passes = PassTracker(self.recording, observer, keep_ir)
        self._thread = threading.get_ident()
        self._is_compiling = False

    def is_watched_thread(self) -> bool:
        """Other threads, such as a tuner's, run their own builds and are left alone."""
        return threading.get_ident() == self._thread

    def compiles(self, name: str, module: str, path: str) -> None:
        """Record a function that runs passes, and the passes too."""
        self._wrap(module, path, partial(self._compile, name))

    def notes(self, name: str, module: str, path: str) -> None:
        """Record a function's arguments."""
        self._wrap(module, path, partial(self._note, name))

    def makes_operators(self, owner: ModuleType, name: str) -> None:
        """Record where calls are made through `owner.name`, a module of C++ constructors."""
        self.patches.set(owner, name, _Constructors(getattr(owner, name), self._construct))

    def makes_operator(self, module: str, path: str) -> None:
        """Record where a function makes a call."""
        self._wrap(module, path, self._construct)

    def _wrap(self, module: str, path: str, wrapper: Callable[..., Any]) -> None:
        self.patches.after_import(module, lambda found: self.patches.wrap(attrgetter(path)(found), wrapper))

    def _construct(self, constructor: Callable[..., Any], *args: Any) -> Any:
        made = constructor(*args)
        if not self._is_compiling and (site := user_site()):
            self.recording.made.append((made, site))
        return made

    def _record(self, call: Call) -> None:
        place = (call.name, call.site and (call.site.f_code, call.site.f_lasti))
        self.recording.calls.pop(place, None)
        self.recording.calls[place] = call

    def _note(self, name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_compiling and self.is_watched_thread():
            self._record(Call(name, original, args, kwargs, user_site()))
        return original(*args, **kwargs)

    def _compile(self, name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A pass's own builds, such as one for each folded constant, would add tens of thousands of passes.
        if not self.is_watched_thread() or self.recording.running:
            return original(*args, **kwargs)
        if self._is_compiling:
            with self.passes.tracking():
                return original(*args, **kwargs)
        call = Call(name, original, args, kwargs, user_site())
        self._record(call)
        self._is_compiling = True
        try:
            with self._deferred_interrupt(), self.passes.tracking() as call.context:
                self.observer.call_started(call)
                call.result = original(*args, **kwargs)
                return call.result
        except Exception as error:
            call.error = error
            self.recording.failed_call, self.recording.failed_passes = call, self.passes.abandoned
            raise
        finally:
            self._is_compiling = False
            self.passes.abandoned = []
            self.observer.call_ended()

    @contextmanager
    def _deferred_interrupt(self) -> Iterator[None]:
        """Ctrl-C inside a callback becomes another error or is lost, so stop at the next pass and raise it outside."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def on_interrupt(number: int, frame: FrameType | None) -> None:
            if self.passes.interrupted:  # a second Ctrl-C does not wait
                signal.default_int_handler(number, frame)
            self.passes.interrupted = True

        signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if self.passes.interrupted:
                self.passes.interrupted = False
                raise KeyboardInterrupt from None


class _Constructors:
    def __init__(self, module: ModuleType, construct: Callable[..., Any]) -> None:
        self._module, self._construct = module, construct

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)
        # An `__init__` does not call its constructor: it hands it to the FFI, which needs the real one.
        is_called = callable(found) and sys._getframe(1).f_code.co_name != "__init__"
        return partial(self._construct, found) if is_called else found
