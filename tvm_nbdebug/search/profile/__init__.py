"""Profile: says where a run's time goes and why, and searches for a faster build with the same results."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import needs_emulation
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.module_program import input_types
from tvm_nbdebug.dialects.perform import is_kernel, loaded, modules_of
from tvm_nbdebug.dialects.source_inputs import model_of, run_inputs
from tvm_nbdebug.dialects.tir.program import KernelProgram
from tvm_nbdebug.dialects.writing.imports import imports_for
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.render.timings import time_text
from tvm_nbdebug.report import Fix, Hint, Profile
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.compare import programs
from tvm_nbdebug.search.findings import CauseFound, Finding, Limit, NextStep, Profiled
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.search.profile import table, yardstick
from tvm_nbdebug.search.profile.builds import Candidate, Measured, measure, timed_trial
from tvm_nbdebug.search.profile.contest import Contest
from tvm_nbdebug.search.verify import try_fix
from tvm_nbdebug.trial import InapplicableError, TrialError
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.inputs import seeded_inputs
from tvm_nbdebug.trial.job import Job

SECONDS = 60
#: Within this many times the source framework's time, tuning is not worth its minutes.
_CLOSE = 1.5
_NOISY = 1.25
_EXPORTED = (
    "A process keeps the first library that it loaded from a path. To run the faster one, load it after a restart, "
    "or export it under a new name."
)
_EXECUTORS = {"graph": "relay.build", "vm": "relay.vm.compile"}


def profile(case: Case, budget: Budget) -> Iterator[Finding]:
    assert case.job
    job = _to_time(case.job)
    assert job.build
    budget.say("Building the model, and timing its kernels")
    on_device = dialects.current().device_kind(job.build) != "cpu"
    outcome = timed_trial(partial(measure, Candidate(job)), budget, on_device=on_device)
    if not outcome.passed:
        raise TrialError(f"it cannot be built and run here ({outcome.detail or outcome.kind})")
    measured: Measured = outcome.value
    job = loaded(job)
    sheet = table.KernelTable(case, job, measured)
    found = Profile(measured.seconds, None, None, sheet.kernels({}), threads=measured.threads)
    cause = CauseFound(table.title(found.kernels), " ".join(sheet.why(found.kernels)), is_proven=True)
    yield from (Profiled(found), cause)
    if sum(kernel.seconds for kernel in found.kernels) > _NOISY * found.seconds:
        yield Limit(
            "The kernels' times add up to more than a run's, so they are rough. The machine may have been busy."
        )
    if other := _yardstick(case, job, measured, budget):
        kernels = sheet.kernels(other.nodes)
        yield Profiled(replace(found, reference=other.name, reference_seconds=other.seconds, kernels=kernels))
    if not (judge := _judge(case, job, measured, budget)):
        yield Limit("No faster build was looked for, since no reference confirms this one's outputs. Compare says why.")
        return
    contest, fix = Contest(Candidate(job), measured, judge, budget), None
    experiments = import_module(f"{__name__}.{dialects.current().package}")
    for label, plan in experiments.plans(contest):
        if contest.enter(label, plan) and (fix := _fix(case, contest)):
            yield replace(cause, fix=fix)
    if contest.best is contest.original:
        yield replace(cause, explanation=f"{cause.explanation} Nothing that was tried is clearly faster.".strip())
    elif fix and fix.diff:
        budget.say("Trying the fix")
        timed = fix.outcome
        try_fix(replace(case, report=replace(case.report, profile=found)), fix, budget, "The fix, as a cell")
        tried = replace(fix, outcome=f"{timed} {fix.outcome}")
        yield replace(cause, fix=_fix(case, contest, may_edit=False) if fix.status == "failed" else tried)
    is_behind = not other or contest.seconds > _CLOSE * other.seconds
    if is_behind and any(kernel.operations for kernel in found.kernels) and contest.has_time:
        with suppress(InapplicableError):  # a setting has no text
            yield from map(_tuning_step, filter(None, [experiments.tuning_cell(contest)]))


def _tuning_step(code: str) -> NextStep:
    fix = Fix(
        "\n".join([*imports_for(code), "", "", code]), caveat="Tuning takes minutes for each kernel, and writes files."
    )
    explanation = "Call `build_tuned` in place of your build, and profile its result: tuning does not always gain."
    return NextStep(Hint("tune-hot-kernels", "experiment", "TVM's own tuner may find more", explanation, "low", fix))


def _to_time(job: Job) -> Job:
    """With inputs for what was only built, and with the build that one of Relay's executors makes."""
    assert job.build and job.run  # noqa: PT018
    if needs_emulation(job.build):
        raise TrialError("it is built for a device or a processor that this machine does not have")
    if is_kernel(job):
        return KernelProgram(job).job
    if job.run.outputs is None and not job.run.inputs and job.module is not None:
        *_, module = modules_of(job)
        if (types := input_types(module, job.build)) is None:
            raise TrialError("no inputs can be made up for this model: run it under %%tvmdebug first")
        *_, feed = seeded_inputs(types)  # the last are the gentlest
        job = replace(job, run=replace(job.run, entry=dialects.current().entry(module)[0], inputs=feed))
    assert job.build
    if job.build.function != "relay.create_executor":
        return job
    if not (function := _EXECUTORS.get(job.build.options.get("kind", ""))):
        raise TrialError('Relay\'s interpreter is slow by design: give create_executor the kind "graph" or "vm"')
    return job.with_build(function=function, options={})


def _yardstick(case: Case, job: Job, measured: Measured, budget: Budget) -> yardstick.Yardstick | None:
    if not (job.source and case.has_source_model and measured.threads):
        return None
    if (feed := run_inputs(model := model_of(job.source), job)) is None:
        return None
    budget.say(f"Timing {model.runtime}")
    work = partial(yardstick.measure, model, feed, measured.threads)
    found: yardstick.Yardstick | None = trial(work, budget, at_most=budget.left / 3).value
    return found


def _judge(case: Case, job: Job, measured: Measured, budget: Budget) -> Judge | None:
    """The first that the user's own build satisfies. Their passes may be meant to change the source model's results."""
    budget.say("Computing the reference")
    for program, _ in programs(case, job):
        if isinstance(program, KernelProgram):
            program.is_baseline = True
        judge = Judge(program, budget)
        right = judge.measure(measured.outputs)
        if right and right.expected and judge.judge(measured.outputs, quick=True).verdict != "differs":
            return judge
    return None


def _fix(case: Case, contest: Contest, *, may_edit: bool = True) -> Fix | None:
    """At the user's own lines where that can be, and else as a function."""
    plan, build = contest.best.plan, contest.original.original.build
    assert build
    try:
        edited = plan.as_edits(case.scene, build) if may_edit else None
        fix = edited or replace(plan.as_function(build), status="matches" if contest.is_confirmed else "runs")
    except InapplicableError:
        contest.budget.keep(
            Limit("The fastest build cannot be written as a fix: one of your settings is not plain Python.")
        )
        return None
    caveats = [] if fix.diff else ["Call `build_faster` in place of your build, with the same module."]
    caveats += ["An edit to your own cell did not work, as the table says."] * (not may_edit)
    if ledger.exported and ledger.exported[1].build is build:
        caveats.append(_EXPORTED)
    caveats += ["With `fast_math`, the results differ in their last digits."] * plan.fast_math
    if plan.target is not None:
        caveats.append(f"The library then needs a processor with the instructions of `{target_text(plan.target)}`.")
    timed = f"Timed beside your build, a run takes {time_text(contest.seconds)}."
    return replace(fix, speedup=round(contest.speedup, 2), caveat=" ".join(caveats) or None, outcome=timed)
