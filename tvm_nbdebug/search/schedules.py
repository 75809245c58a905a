"""Compare and Reduce for a TE or TIR schedule: against the unscheduled function, and primitive by primitive."""

import inspect
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.literal import UnwritableError
from tvm_nbdebug.dialects.perform import loaded
from tvm_nbdebug.dialects.tir.schedules import buffers, call_text, primitives, scheduled
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.report import Comparison, Reduced
from tvm_nbdebug.search.attempt import as_experiment, attempt, failure_afresh, judged, trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.compare.operators import worst
from tvm_nbdebug.search.finding import conclude
from tvm_nbdebug.search.reduce.cutting import Cut
from tvm_nbdebug.search.reduce.script import script_of
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS
from tvm_nbdebug.trial.job import Context, Job, Scheduling
from tvm_nbdebug.trial.outcome import Outcome
from tvm_nbdebug.trial.shrink import bisect, ddmin

_REFERENCE = "the unscheduled function on LLVM"


def compare_schedule(case: Case, budget: Budget) -> None:
    """On seeded arrays. Every buffer is compared after the call, since any may be written."""
    job, report = case.job, case.report
    assert job and job.schedule  # noqa: PT018
    budget.say("Running the function with and without its schedule")
    original, lines = job.schedule.original, job.schedule.primitives
    plain = replace(job, module=original).with_build(target="llvm", context=Context())
    expected = trial(partial(_run_kernel, plain), budget).value
    whole = judged(trial(partial(_run_kernel, job), budget), expected)
    if expected is None or whole.value is None:
        reason = (
            f"The {'unscheduled' if expected is None else 'scheduled'} function cannot be run here on seeded arrays."
        )
        report.comparison = Comparison("unchecked", "none", summary=reason)
        conclude(report, "The numbers could not be checked", reason, "unknown", "low")
    elif whole.passed:
        report.comparison = Comparison("agrees", _REFERENCE, summary=f"On seeded arrays they agree ({whole.detail}).")
        conclude(report, "The schedule keeps the result", f"It gives the numbers of {_REFERENCE}.", "unknown")
    else:
        report.layer = "tir"
        report.comparison = Comparison("differs", _REFERENCE, summary=f"On seeded arrays they differ: {whole.detail}.")
        report.comparison.worst = next(filter(None, map(worst, whole.value, expected, [None] * len(expected))), [])
        conclude(report, "The schedule changes the result", report.comparison.summary, "user")
        budget.keep(report)

        def differs(count: int) -> bool:
            outcome: Outcome = judged(
                trial(partial(_run_kernel, replace(job, module=scheduled(original, lines[:count]))), budget), expected
            )
            report.experiments.append(as_experiment(f"The first {count} of {len(lines)} primitives", outcome, DIFFERS))
            return outcome.kind == "differs"

        if lines and not differs(0):
            number = bisect(len(lines), differs)
            name = lines[number - 1].partition("sch.")[2].partition("(")[0]
            words = f"It is right until primitive {number} of {len(lines)}, `{lines[number - 1]}`."
            conclude(report, f"The primitive {name} changes the result", f"{words} {report.comparison.summary}", "user")
    budget.keep(report)


def reduce_schedule(case: Case, budget: Budget) -> bool:
    """True if the report now has a script with only the primitives that the failure needs."""
    job, found = case.job or Job(), failed_scheduling(case.scene)
    if not found or not found.primitives or case.differs:
        return False

    def with_only(lines: tuple[str, ...]) -> Job:
        return replace(job, module=scheduled(found.original, lines), run=None)

    def fails(lines: tuple[str, ...]) -> bool:
        budget.say(f"Trying {len(lines)} of {len(found.primitives)} primitives")
        return attempt(with_only(lines), budget).failure == case.failure

    try:
        if not fails(found.primitives):
            return False
        kept = ddmin(found.primitives, fails)
        script = script_of(Cut(with_only(kept), len(kept)), case.scene)
    except UnwritableError:
        return False
    if failure_afresh(script, budget) != case.failure:
        return False
    case.report.reduced = Reduced(len(kept), script, original_operators=len(found.primitives))
    case.report.notices.append("The reproducer's count is of schedule primitives.")
    budget.keep(case.report)
    return True


def failed_scheduling(scene: Scene) -> Scheduling | None:
    """That of the build which failed, or the one to which a primitive could not be added."""
    if scene.job or not scene.stack:
        return scene.job.schedule if scene.job else scene.scheduling
    calls = (live for live in scene.stack if live.module.endswith("schedule.schedule") and "self" in live.locals)
    live = next(calls, None)
    if not live or (original := ledger.original_of(schedule := live.locals["self"])) is None:
        return None
    parameters = list(inspect.signature(getattr(schedule, live.frame.function)).parameters.values())
    given = {
        "*" if p.kind is p.VAR_POSITIONAL else p.name: live.locals[p.name]
        for p in parameters
        if live.locals[p.name] is not p.default
    }
    try:
        return Scheduling(original, (*primitives(schedule), call_text(schedule, live.frame.function, given)))
    except UnwritableError:
        return None


def _run_kernel(job: Job) -> list[Any]:
    import numpy as np

    job, dialect = loaded(job), dialects.current()
    assert job.build
    with dialect.entered(job.build.context):
        built = dialect.build(job.module, job.build)
    random, device = np.random.default_rng(0), dialect.tvm.device(dialect.device_kind(job.build))
    arrays = [
        np.asarray(random.uniform(-1, 1, shape) if "float" in dtype else random.integers(0, 2, shape), dtype)
        for _, shape, dtype in buffers(job.module, job.build.options.get("args"))
    ]
    tensors = [resolve_name(dialect.tensor)(array, device) for array in arrays]
    built(*tensors)
    return [tensor.numpy() for tensor in tensors]
