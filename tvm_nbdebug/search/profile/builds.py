"""Builds that are timed, and the trials that time them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from typing import Any, NamedTuple

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.machine import KernelMachine, Machine
from tvm_nbdebug.dialects.perform import is_kernel, loaded, modules_of
from tvm_nbdebug.dialects.tir.functions import kernels_in
from tvm_nbdebug.dialects.tir.reading import PARALLEL, VECTORIZED, functions_in, is_scheduled, is_tiled, nodes_in
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.probe.watcher import unwatched
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.profile.plan import BuildPlan
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.outcome import Outcome
from tvm_nbdebug.trial.timing import KernelCall, Timing, least_of, race

#: A round is two runs. There are fewer for a model that would take too long, and more while they take no time at all.
_ROUNDS, _LEAST_SECONDS, _MOST_SECONDS = 4, 0.1, 4
_KERNELS_WITH_TIR = 12


class Loops(NamedTuple):
    """What a kernel's TIR shows."""

    is_scheduled: bool
    has_vectors: bool
    has_threads: bool
    #: Only for the slowest kernels.
    text: str | None


class Workload(NamedTuple):
    """What AutoTVM was asked for, and whether it had to guess."""

    arguments: tuple[Any, ...]
    is_fallback: bool


@dataclass
class Measured:
    seconds: float
    threads: int | None
    outputs: list[Any]
    calls: list[KernelCall]
    loops: dict[str, Loops] = field(default_factory=dict)
    workloads: list[Workload] = field(default_factory=list)


class Raced(NamedTuple):
    challenger: Timing
    best: Timing
    #: Only for a challenger that won: how many times faster than the user's build it is, and its outputs.
    speedup: float | None = None
    outputs: list[Any] | None = None


@dataclass
class Candidate:
    """The user's job with a plan. Once it has been built, each fork has that build."""

    original: Job
    plan: BuildPlan = field(default_factory=BuildPlan)

    def __reduce__(self) -> tuple[type, tuple[Job, BuildPlan]]:
        return Candidate, (self.original, self.plan)

    @cached_property
    def built(self) -> "Built":
        dialect, job = dialects.current(), self.plan.apply(loaded(self.original))
        assert job.build
        *_, module = modules_of(job)
        kernels, watch = dict[str, Any](), Watch()
        try:
            with dialect.entered(replace(job.build.context, instruments=(_collector(kernels),))):
                result = dialect.build(dialect.copy(module), job.build)
        finally:
            watch.stop()
        kernels = kernels_in(module, job.build) if is_kernel(job) else kernels
        return Built(result, replace(job, module=module, steps=()), kernels, watch.recording)

    def machine(self) -> Machine:
        result, job, *_ = self.built
        assert job.build
        if is_kernel(job):
            return KernelMachine(result, job)
        names = {"relay.build": "GraphMachine", "relay.vm.compile": "RelayMachine"}
        kinds = import_module(f"tvm_nbdebug.dialects.{dialects.current().package}.machine")
        machine: Machine = getattr(kinds, names.get(job.build.function, "RelaxMachine"))(result, job)
        return machine


class Built(NamedTuple):
    result: Any
    job: Job
    #: Their TIR, by name.
    kernels: dict[str, Any]
    recording: Recording


def timed_trial(work: Callable[[], Any], budget: Budget, *, on_device: bool) -> Outcome:
    """A trial that is not watched, since a watch copies the arrays of each run. A GPU needs a fresh process."""
    return trial(partial(_unwatched, work), budget, fresh=on_device)


def _unwatched(work: Callable[[], Any]) -> Any:
    with unwatched():
        return work()


def measure(entrant: Candidate) -> Measured:
    """Whole runs alternate with runs that are timed by kernel."""
    machine = entrant.machine()
    outputs, times, runs = machine.outputs(), list[float](), list[list[KernelCall]]()
    began = time.monotonic()
    while time.monotonic() - began < (_MOST_SECONDS if len(times) < _ROUNDS else _LEAST_SECONDS) or not times:
        started = machine.clock()
        machine.run()
        times.append(machine.clock() - started)
        runs.append(machine.calls())
    calls, kernels = least_of(runs), entrant.built.kernels
    names = list(seconds_by_kernel(calls))
    loops = {n: _loops(kernels[n], with_text=i < _KERNELS_WITH_TIR) for i, n in enumerate(names) if n in kernels}
    return Measured(min(times), machine.threads, outputs, calls, loops, _workloads(entrant.built.recording))


def challenge(challenger: Candidate, best: Candidate, original: Candidate) -> Raced:
    machine = challenger.machine()
    outputs, holder = machine.outputs(), best.machine()
    ours, theirs = race([machine.run, holder.run], machine.clock)
    if not ours.beats(theirs):
        return Raced(ours, theirs)
    now, before = (ours, theirs) if best is original else race([machine.run, original.machine().run], machine.clock)
    return Raced(ours, theirs, before.least / now.least, outputs)


def seconds_by_kernel(calls: list[KernelCall]) -> dict[str, float]:
    """The slowest first."""
    totals = dict.fromkeys((call.name for call in calls), 0.0)
    for call in calls:
        totals[call.name] += call.seconds
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def _collector(kernels: dict[str, Any]) -> Any:
    """An instrument that keeps each kernel as it is once it has its schedule, and before that is lowered away."""

    class Collector:
        def run_before_pass(self, module: Any, info: Any) -> None:
            if info.name in ("CallTIRRewrite", "tir.VectorizeLoop"):
                kernels.update(functions_in(module))

    return dialects.current().tvm.instrument.pass_instrument(Collector)()


def _loops(function: Any, *, with_text: bool) -> Loops:
    kinds = {int(loop.kind) for loop in nodes_in(function.body, "For")}
    has_vectors = VECTORIZED in kinds or bool(nodes_in(function.body, "Ramp"))
    return Loops(
        is_scheduled(function) or is_tiled(function),
        has_vectors,
        PARALLEL in kinds,
        function.script() if with_text else None,
    )


def _workloads(recording: Recording) -> list[Workload]:
    """Those of the implementations that were chosen. A change of layout asks again, under other shapes."""
    if not recording.fallbacks:
        return []
    from tvm_nbdebug.dialects.relay.configs import chosen_workloads

    return [Workload(*pair) for pair in chosen_workloads(recording)]
