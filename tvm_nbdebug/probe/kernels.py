"""Records direct calls of a built TIR kernel, with their arrays. A loop may make millions, so each costs little."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, wraps
from typing import Any

from tvm_nbdebug.probe.calls import Probe, harmless
from tvm_nbdebug.probe.ledger import KERNEL_JOB, ledger
from tvm_nbdebug.probe.recording import top_site, user_site
from tvm_nbdebug.probe.snapshots import copies, elements_in
from tvm_nbdebug.probe.watcher import Watcher, this_thread
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.job import Job, Run

#: The first call from each place has its arrays copied, before and after, up to this many elements in all.
_MOST_COPIED = 1 << 22
_NOTHING: dict[str, Job] = {}


@dataclass(slots=True)
class _Repeated:
    """The calls from one place to one kernel. `job` holds `arguments`, which each call overwrites."""

    built: Job
    job: Job
    arguments: list[Any]

    @classmethod
    def of(cls, built: Job, arguments: list[Any]) -> "_Repeated":
        run = replace(built.run or Run(), inputs=_ByPosition(arguments), site=user_site(), statement=top_site())
        return cls(
            built, replace(built, run=replace(run, outputs=_Written(replace(built, run=run), arguments))), arguments
        )


class _ByPosition(Mapping[int, Any]):
    def __init__(self, items: list[Any]) -> None:
        self._items = items

    def __getitem__(self, position: int) -> Any:
        return dict(enumerate(self._items))[position]

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self._items)))

    def __len__(self) -> int:
        return len(self._items)


class _Written(Sequence[Any]):
    """The arguments that a kernel writes. Which those are is found out only when somebody asks."""

    def __init__(self, job: Job, arguments: list[Any]) -> None:
        self._job, self._arguments = job, arguments

    @cached_property
    def _positions(self) -> list[int]:
        from tvm_nbdebug.dialects.tir.running import written_by

        with suppress(InapplicableError):
            return [position for position in written_by(self._job) if position < len(self._arguments)]
        return []

    def __getitem__(self, index: Any) -> Any:
        return self._arguments[self._positions[index]]

    def __len__(self) -> int:
        return len(self._positions)


def install(probe: Probe) -> None:
    """`kernel(...)`, and the functions that `kernel["name"]` gives."""
    probe.patches.after_import("tvm.runtime.executable", lambda found: _watch(probe, found.Executable))
    probe.patches.after_import("tvm.runtime.module", lambda found: _watch(probe, found.Module))


def _watch(probe: Probe, kind: Any) -> None:
    kind = next(base for base in kind.__mro__ if "__call__" in vars(base))  # tvm-ffi's own, where there is one
    find = getattr(kind, "get_function", None)

    def get_function(module: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        function = find(module, name, *args, **kwargs)  # type: ignore[misc]
        job = getattr(module, "__dict__", {}).get(KERNEL_JOB)
        # The one that a recorded call is about to use stays plain, so that a call passes through us only once.
        is_inner = this_thread.watchers and this_thread.watchers[-1].is_in_stage
        return _twin(function, job, name) if job and not is_inner else function

    probe.patches.set(kind, "__call__", _recording(kind.__call__))
    if find:
        probe.patches.set(kind, "get_function", get_function)


def _twin(function: Any, job: Job, name: str) -> Any:
    """The same function, of a subclass that records its calls while a watch runs."""
    kind = _recorded(function.__class__)
    twin = kind.__new__(kind)
    if hasattr(function, "__move_handle_from__"):
        twin.__move_handle_from__(function)
    else:  # a global function's handle is not freed
        twin.handle, twin.is_global, function.is_global = function.handle, function.is_global, True
    vars(twin)[KERNEL_JOB] = replace(job, run=Run(name))
    return twin


@cache
def _recorded(function_class: Any) -> Any:
    methods = {"__call__": _recording(function_class.__call__), "__module__": function_class.__module__}
    return type(function_class.__name__, (function_class,), methods)


def _recording(original: Callable[..., Any]) -> Callable[..., Any]:
    """A `__call__` for what may hold a job. Each further Python call in it would cost a 50 µs kernel half a percent."""

    @wraps(original)
    def call(callee: Any, *args: Any, **kwargs: Any) -> Any:
        watchers = this_thread.watchers
        built = watchers and not kwargs and getattr(callee, "__dict__", _NOTHING).get(KERNEL_JOB)
        if not built or (watcher := watchers[-1]).is_in_stage:
            return original(callee, *args, **kwargs)
        caller = sys._getframe(1)
        known = watcher.kernel_calls.get(place := id(caller.f_code) + caller.f_lasti)
        if known is None or known.built is not built:
            watcher.kernel_calls[place] = known = _Repeated.of(built, list(args))
            return _first_call(watcher, known.job, known.arguments, partial(original, callee, *args))
        known.arguments[:], recording, observer = args, watcher.recording, watcher.observer
        # As `Watcher.stage`.
        recording.job, recording.job_error, watcher.is_in_stage = known.job, None, True
        watcher.stages += 1
        try:
            observer.stage_changed(watcher.stages)
            result = original(callee, *args)
        except Exception as error:
            recording.job_error, ledger.last_run = error, None
            raise
        finally:
            watcher.is_in_stage = False
            observer.stage_changed(0)
        if ledger.last_run is not known.job:
            ledger.ran_again(known.job)
        return result

    return call


def _first_call(watcher: Watcher, job: Job, arguments: list[Any], call: Callable[[], Any]) -> Any:
    """A kernel may overwrite what it reads, so only copies tell afterwards what it was given."""
    assert job.run
    ledger.last_run = None
    # After an illegal address, nothing can be read from a GPU any more.
    is_small = elements_in(arguments) <= _MOST_COPIED
    before, is_copied = (is_small and harmless(partial(copies, from_devices=True), arguments, _MOST_COPIED)) or (
        [],
        False,
    )
    if before:
        job = replace(job, run=replace(job.run, inputs=dict(enumerate(before))))
    with watcher.stage(job):
        result = call()
    if is_copied and job.run:
        after = _Written(job, copies(arguments, _MOST_COPIED)[0])
        tensors = [hash(argument) for argument in arguments if hasattr(argument, "copyto")]
        job = replace(
            job, run=replace(job.run, outputs=after, is_copied=True, is_aliased=len({*tensors}) < len(tensors))
        )
    watcher.recording.job = job
    ledger.ran(job)
    return result
