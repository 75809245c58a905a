"""Whether what a fix built gives the results of the model that failed. The reference uses nothing of the fix's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.perform import inputs_of, outputs_of
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.search.attempt import attempt_here, trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.models import against_source
from tvm_nbdebug.search.reference import PLAIN, builds_model, plain_outputs, runs_here, seeded_runs, signature
from tvm_nbdebug.search.verify.weights import Weights, has_other_weights
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.fork import has_fork, open_gpu
from tvm_nbdebug.trial.job import Job, Run
from tvm_nbdebug.trial.outcome import Outcome


class Verdict(NamedTuple):
    """`agrees` is None when nothing was compared."""

    agrees: bool | None
    words: str
    #: It finished a build where the job had stopped at or before its own.
    passes_the_failure: bool = False


def judge_results(case: Case, budget: Budget, weights: list[Weights], scene: Scene) -> Verdict:
    """In the process in which the fix has just run."""
    built, fixed = _last_model(scene)
    if not fixed:
        return Verdict(None, "It builds no model, so no output was compared.")
    if has_other_weights(fixed, weights):
        # A cell that ran in another process left no weights here to lose.
        return Verdict(False if case.scene.program.kept_variables else None, "Its model has other weights.")
    verdict = _judge(case, budget, built, replace(fixed, steps=()))
    return verdict._replace(passes_the_failure=case.differs or bool(case.job and not case.job.run))


def _last_model(scene: Scene) -> tuple[Any, Job | None]:
    """What the fix built last, and its job with the module as it was built and with the fix's own run of it."""
    for call in reversed(scene.recording.calls.values()):
        job = ledger.job_of(call.result)
        if (
            job
            and job.build
            and builds_model(job.build)
            and dialects.current().is_model(module := call.module or job.module)
        ):
            ran = ledger.last_run
            return call.result, replace(job, module=module, run=ran.run if ran and ran.build is job.build else None)
    return None, None


def _judge(case: Case, budget: Budget, built: Any, fixed: Job) -> Verdict:
    from tvm_nbdebug.trial.arrays import difference, is_finite

    assert fixed.build
    if not case.job:
        return Verdict(None, "The failure came before there was a model to compare it with.")
    words = "What it builds cannot run here on seeded inputs, so no output was compared."
    for inputs, run in _runs(case, fixed):
        ran = _outcome(built, replace(fixed, run=run), budget)
        if not ran.passed and not runs_here(fixed.build):
            break
        if ran.passed and (found := against_source(case, replace(fixed, run=run), ran.value, budget)):
            return Verdict(found[0], f"On {inputs} {found[1]}.")
        name, expected = _reference(case, fixed, run, budget)
        if expected is None:
            words = "No other build of the model that failed works here, so no output was compared."
        elif not ran.passed:
            return Verdict(False, f"What it builds fails on {inputs}, where {name} runs. {ran.detail}.")
        elif inputs == "your inputs" or all(map(is_finite, expected)):
            agrees, _, how = difference(ran.value, expected, case.tolerance if run is fixed.run else None)
            return Verdict(agrees, f"On {inputs} it {'matches' if agrees else 'differs from'} {name} ({how}).")
        else:
            words = "Seeded inputs give outputs that are not finite, so none was compared."
            continue
        if inputs != "your inputs":
            break
    return Verdict(None, words)


def _outcome(built: Any, job: Job, budget: Budget) -> Outcome:
    """Seeded inputs may crash a model, so it runs in a fork where there can be one. What is built cannot be sent."""
    work = partial(outputs_of, built, job)
    return trial(work, budget) if has_fork() and not open_gpu() else attempt_here(work)


def _runs(case: Case, fixed: Job) -> Iterator[tuple[str, Run]]:
    """Inputs that are all one value cannot tell a transposed weight from a right one."""
    from tvm_nbdebug.trial.arrays import arrays_in

    assert fixed.build
    real = fixed.run or (case.job.run if case.job and case.differs else None)
    arrays = arrays_in(list(real.inputs.values())) if real else ()
    if real and (case.differs or any((array != array.flat[0]).any() for array in arrays if array.size)):
        yield "your inputs", real
    yield from (("seeded inputs", run) for run in seeded_runs(fixed.module, fixed.build))


def _reference(case: Case, fixed: Job, run: Run, budget: Budget) -> tuple[str, list[Any] | None]:
    """Where passes of the user's had worked, their result is the model, unless it is wrong or cannot be built."""
    assert case.job
    inputs = inputs_of(replace(fixed, run=run))
    job = replace(case.job, run=Run(run.entry, inputs))
    if not job.build:  # it stopped at an import or a pass, before it was given its weights
        weights = fixed.build.params if fixed.build else {}
        job = replace(job, steps=job.steps[:-1], run=Run(run.entry, {**inputs, **weights}))
    if job.module is None or not trial(partial(_takes, job.module, fixed.module), budget).value:
        return "", None
    name = f"the original model {PLAIN}"
    if job.steps and not case.differs and (outputs := plain_outputs(job, budget, keep_steps=True)) is not None:
        return name, outputs
    return name, plain_outputs(job, budget)


def _takes(original: Any, fixed: Any) -> bool:
    """Whether the original takes the fix's inputs. It may leave open a size or a type that the fix settles."""
    theirs = {name: (shape, dtype) for name, shape, dtype in signature(fixed)}
    for name, shape, dtype in signature(original):
        other, other_dtype = theirs.get(name, (shape, dtype))
        sizes = zip(shape or (), other or (), strict=False)
        fits = None in (shape, other) or (len(shape) == len(other) and all(None in (a, b) or a == b for a, b in sizes))
        if not fits or (dtype and other_dtype and dtype != other_dtype):
            return False
    return True
