"""Compare: judges the outputs that the user's own run gave, and says what its values show."""

import sys
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import needs_emulation
from tvm_nbdebug.dialects.perform import as_last_defined, inputs_of, is_kernel, loaded, modules_of
from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.dialects.source_inputs import has_other_weights, model_of, run_inputs
from tvm_nbdebug.dialects.source_program import SourceProgram
from tvm_nbdebug.dialects.tir.program import KernelProgram
from tvm_nbdebug.live.stack import frame_of
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.render.places import location
from tvm_nbdebug.report import Comparison, OperatorGap, Verdict
from tvm_nbdebug.search import bad_values, memory
from tvm_nbdebug.search.attempt import attempt, trial
from tvm_nbdebug.search.case import Case, title_of
from tvm_nbdebug.search.expected_values import as_expected, explain_expectation
from tvm_nbdebug.search.findings import CauseFound, Compared, Finding, Limit, NoCause
from tvm_nbdebug.search.judged_run import JudgedRun, Traced
from tvm_nbdebug.search.judging import Judge, Judgement
from tvm_nbdebug.search.wording import code
from tvm_nbdebug.trial.arrays import arrays_in
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.reference import Part, Type

SECONDS = 600
#: Looking for an operator's line takes a while, so a longer chart has one only where the numbers differ.
_MOST_LINES = 200
_MOST_FEEDING = 3
_OTHER_WEIGHTS = "Your run's weights are not those that the source model has now."
_NEEDS_PASSES = "No reference could be computed before your passes, so a fault in those passes would not show."


@dataclass
class Wrong:
    """A program whose outputs are wrong again when it is built anew."""

    program: Program
    culprit: Part | None


def compare(case: Case, budget: Budget) -> Generator[Finding, None, Wrong | None]:
    """Gives what there is to investigate. Where the user has asserted one run against another, that may be either."""
    assert case.job
    if checked := memory.checked(case, budget):
        yield from memory.findings(case, checked)
        if checked.faults:
            is_traced = case.job.schedule and case.job.schedule.primitives  # TE keeps no list of its primitives
            return Wrong(KernelProgram(case.job), None) if checked.is_the_schedules and is_traced else None
    if _has_lost_its_inputs(case.job) and not case.expectation and case.job.run:
        yield Limit(
            "The kernel works in place, so its inputs are gone. It was checked by a new call on the arrays as they are."
        )
        case.job = replace(case.job, run=replace(case.job.run, outputs=None))
    run = yield from _judged(case, case.job, budget)
    other = case.expectation.source if case.expectation else None
    for job in filter(None, [other, *(_runs_that_fed(case.job) if case.expectation else ())]):
        if run and run.judgement.verdict == "differs":
            break
        second = yield from _judged(replace(case, expectation=None), job, budget, is_quiet=True)
        if second and second.judgement.verdict == "differs":
            run, case.job, case.expectation = second, job, None
    if not run:
        return None
    yield Compared(_comparison(case, run), case.describe(run.program, run.culprit), run.job is other)
    if run.judgement.verdict != "differs":
        yield from (checked and memory.left_unwritten(checked, run, case.expectation)) or _not_shown_wrong(
            case, run, budget
        )
        return None
    if not run.is_wrong_again and (unrepeated := _unrepeated(case, run, budget)):
        yield from unrepeated
        return None
    if run.judgement.culprit:
        run.program.learn(run.judgement.culprit.operands)
    return Wrong(run.program, run.culprit)


def _runs_that_fed(job: Job) -> list[Job]:
    """The last few watched runs whose outputs led to this one's inputs, as an encoder's lead to a decoder's."""
    assert job.run
    found, given = list[Job](), [*arrays_in([*job.run.inputs.values()])]
    for earlier in reversed(ledger.runs):
        if len(found) == _MOST_FEEDING:
            break
        if not earlier.run or earlier.run is job.run:
            continue
        if any(np.array_equal(output, array) for output in arrays_in(earlier.run.outputs) for array in given):
            found.append(earlier)
            given += arrays_in([*earlier.run.inputs.values()])
    return found


def _not_shown_wrong(case: Case, run: JudgedRun, budget: Budget) -> Iterator[Finding]:
    """What there is to say of a run in which the reference finds no operator wrong."""
    measured, verdict, traced = run.measured, run.judgement.verdict, run.traced
    assert measured.expected and run.job.run  # noqa: PT018
    if unset := run.job.run.unset:
        reason = f"It ran on whatever was in the memory of {code(unset[0])}, which nothing had set."
        yield run.compared("unchecked", f"cannot be checked. {reason}")
        yield CauseFound(f"The input {code(unset[0])} was never set", reason, "user", is_proven=True, layer="user")
    elif measured.stray_index:
        yield bad_values.stray_index(case, run.program, run.judge, measured.stray_index)
    elif measured.not_finite:
        yield from bad_values.not_finite(case, run, measured.not_finite, budget)
    elif traced and not (found := measured.expected.around(traced.outputs).difference(run.actual)).agrees:
        yield run.compared("differs", f"differs from {traced.name}: {found.words}.", traced.name)
        explanation = (
            f"The imported module differs from {traced.name} even with no optimisation. Check that the model was in "
            "`eval()` mode. Imported through `torch.export`, it can be compared node by node."
        )
        yield CauseFound("The imported model gives other numbers than PyTorch", explanation, layer="frontend")
    else:
        if traced:
            verdict = "agrees"
            yield run.compared(verdict, f"agrees with {traced.name}, within rounding.", traced.name)
        if case.expectation:
            yield explain_expectation(run, case.expectation, verdict)
        elif verdict == "agrees":
            yield CauseFound("The outputs agree with the reference", run.scope, is_proven=True)
        else:
            yield NoCause("The numbers could not be checked", run.judgement.reason)


def _has_lost_its_inputs(job: Job) -> bool:
    return bool(
        is_kernel(job) and job.run and job.run.inputs and not job.run.is_copied and KernelProgram(job).is_in_place
    )


def _judged(
    case: Case, job: Job, budget: Budget, *, is_quiet: bool = False
) -> Generator[Finding, None, JudgedRun | None]:
    """None if there is nothing to judge it by, which it then says."""
    assert job.run
    name, actual = _name(case, job), None if job.run.outputs is None else list(arrays_in(job.run.outputs))
    reason = "Its inputs do not fit the model that was built."
    for program, limit in programs(case, job):
        if actual is None:
            budget.say("Building and running the model")
            outcome = attempt(program.job if is_kernel(job) else job, budget, "Your build and run")
            if (actual := outcome.value) is None:
                reason = f"It cannot be built and run here ({outcome.detail or outcome.kind})."
                break
        budget.say("Computing the reference")
        judge, traced = Judge(program, budget, case.tolerance), _traced(job, program, budget)
        others = [*filter(None, [as_expected(actual, case.expectation), traced and traced.outputs])]
        if not (measured := judge.measure(actual, *others)):
            reason = f"No reference could be computed for it ({judge.obstacle})."
            continue
        if stray := bad_values.without_outputs(case, program, judge, measured, name):
            yield from () if is_quiet else stray
            return None
        if measured.expected and (len(measured.expected.arrays) == len(actual) or not program.is_source_model):
            run = JudgedRun(name, job, program, judge, measured, actual, judge.judge(actual), traced)
            if _is_of_other_weights(run, budget):
                yield from [Limit(_OTHER_WEIGHTS)] * (not is_quiet)
                continue
            yield from [Limit(limit)] if limit and not is_quiet else []
            return run
        why = measured.refusal or f"it gives another number of outputs than your run's {len(actual)}"
        yield Limit(f"{measured.name} could not serve as the reference: {why}")
    if not is_quiet:
        yield Compared(Comparison("unchecked", "none", summary=f"{name} was not checked. {reason}"))
        yield NoCause("The numbers could not be checked", reason)
    return None


def _is_of_other_weights(run: JudgedRun, budget: Budget) -> bool:
    """Whether a run differs from its source model because the two no longer have the same weights."""
    if run.judgement.verdict != "differs" or run.is_wrong_again or run.job.module is None:
        return False
    model = run.program.model if isinstance(run.program, SourceProgram) else None
    return bool(model and trial(partial(has_other_weights, run.job, model), budget).value)


def programs(case: Case, job: Job) -> Iterator[tuple[Program, str | None]]:
    """What may give the job's reference, the best first, each with what it leaves unchecked."""
    if is_kernel(job):
        emulated = "Its device is not here, so the kernel's logic was run in NumPy, as TVM had lowered it."
        is_emulated = job.build and job.run and job.run.outputs is None and needs_emulation(job.build)
        yield KernelProgram(job), emulated if is_emulated else None
        return
    limit = None
    if job.source and replace(case, job=job).has_source_model:
        if (feed := run_inputs(model := model_of(job.source), job)) is not None:
            yield SourceProgram.of(job, model, feed), None
        limit = "The source model could not be the reference for this run, so its import is not checked."
    job, redefining = as_last_defined(loaded(job))
    if redefining:
        limit = f"`{redefining}` is meant to change the model, so only what comes after it is checked."
    for done, module in enumerate(modules_of(job)):
        later = replace(job, module=module, steps=job.steps[done:])
        is_next = not done or done == len(job.steps) or limit != _NEEDS_PASSES
        if is_next and _takes_its_inputs(later) and (program := case.module_program(later)):
            yield program, _NEEDS_PASSES if done else limit
            limit = _NEEDS_PASSES


def _takes_its_inputs(job: Job) -> bool:
    """A pass may bind, add or convert some, and the run gave those of the module after it."""
    assert job.build and job.run  # noqa: PT018
    if not job.steps:
        return True
    given = inputs_of(job)
    free = [node for node in dialects.current().inputs(job.module, job.run.entry) if node.name not in job.build.params]
    is_named = all(isinstance(key, str) for key in job.run.inputs)  # a graph executor lacks those that nothing reads
    pairs = [(Type("", node.shape), given[node.name]) for node in free if node.name in given]
    is_complete = len(given) == len(job.run.inputs) and (is_named or len(pairs) == len(free))
    return is_complete and all(kind.fits(tuple(value.shape)) for kind, value in pairs if hasattr(value, "shape"))


def _traced(job: Job, program: Program, budget: Budget) -> Traced | None:
    torch = sys.modules.get("torch")
    if not torch or not job.source or not isinstance(job.source.model, torch.nn.Module):
        return None
    from tvm_nbdebug.dialects.torch.traced import NAME, traced_outputs

    outputs = trial(partial(traced_outputs, job.source.model, program.feed), budget).value
    return Traced(NAME, outputs) if outputs else None


def _name(case: Case, job: Job) -> str:
    if not job.run or not (site := job.run.statement or job.run.site):
        return "The run"
    place = location(frame_of(site, case.scene.program))
    return f"The run at {place}" if job.run.inputs or not is_kernel(job) else f"On random arrays, the build at {place}"


def _unrepeated(case: Case, run: JudgedRun, budget: Budget) -> list[Finding]:
    """The findings if a new build of the same job gives other outputs than the user's run did."""
    assert run.job.run and run.measured.expected  # noqa: PT018
    if run.job.run.outputs is None:
        return []
    budget.say("Running your build again")
    again = attempt(run.program.job if is_kernel(run.job) else run.job, budget, "Your build and run, made again").value
    if again is None or run.measured.expected.around(again).difference(run.measured.comparable(run.actual)).agrees:
        return []
    title = "A new build of the same model does not give your run's outputs"
    if not run.job.run.is_copied:
        reason = (
            "Its arrays may have changed since it ran. They are not copied if they are large or on a GPU, or if the "
            "call is repeated in a loop. Make the call once more, and compare again."
        )
        comparison = Comparison("unchecked", run.measured.name, summary=f"{run.name} was not checked. {reason}")
        return [Compared(comparison), NoCause("The numbers could not be checked", reason)]
    if run.job.run.is_aliased:
        reason = (
            "On separate arrays the kernel gives other numbers, so it reads elements that it has overwritten. "
            "Unless you mean that, give it another array for its output."
        )
        title = "The call gives the kernel one array twice"
        return [run.compared("unchecked", "cannot be checked: its arrays overlap."), CauseFound(title, reason)]
    is_right = run.measured.expected.difference(run.measured.comparable(again)).agrees
    explanation = (
        f"Built and run again on the same inputs, it gives other numbers{', and those are right' * is_right}. So your "
        "run used something that the model and its inputs do not hold now: weights that were loaded after the build "
        "(`load_params`, `set_input`) or changed in place since, an earlier run's state, or memory that nothing wrote."
    )
    return [CauseFound(title, explanation, is_proven=True, layer="runtime")]


def _comparison(case: Case, run: JudgedRun) -> Comparison:
    found, name = run.judgement, run.measured.name
    gaps = [_gap(case, run, found, index) for index in range(len(found.checks))]
    if found.verdict == "differs":
        difference = (found.culprit and found.culprit.difference) or found.difference
        place = f", first at `{title_of(run.program, run.culprit) or run.culprit.kind}`" if run.culprit else ""
        summary = f"{run.name} differs from {name}{place}: {difference.words}."
        return Comparison("differs", name, summary=summary, operators=gaps, worst=difference.worst)
    if found.verdict == "unchecked":
        return Comparison("unchecked", name, summary=f"{run.name} cannot be confirmed. {found.reason}", operators=gaps)
    summary = f"{run.name} agrees with {name}, within rounding ({found.difference.largest})."
    if gaps:
        summary += " Rounding errors add up through the model, but each operator is right for its own inputs."
    return Comparison("agrees", name, summary=summary, operators=gaps)


def _gap(case: Case, run: JudgedRun, found: Judgement, index: int) -> OperatorGap:
    part, difference = run.judge.part(found.checks[index]), found.checks[index].difference
    verdict: Verdict = "unchecked" if not difference else "agrees" if difference.agrees else "differs"
    gap = OperatorGap(
        part.kind, verdict, model_name=title_of(run.program, part), error=difference.error if difference else None
    )
    gap.detail = (
        "it is random" if part.is_random else difference.words if difference and not difference.agrees else None
    )
    if len(found.checks) <= _MOST_LINES or found.checks[index] is found.culprit:
        gap.made_at = case.made_at(run.program, part)
    return gap
