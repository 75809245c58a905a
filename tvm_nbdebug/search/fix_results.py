"""Whether what a fix has built gives the results of the program that failed, by a reference that it did not touch."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import needs_emulation, runs_here
from tvm_nbdebug.dialects.model import is_model, open_model
from tvm_nbdebug.dialects.module_program import ModuleProgram, input_types, reads_sizes
from tvm_nbdebug.dialects.perform import (
    as_last_defined,
    inputs_of,
    is_kernel,
    modules_of,
    outputs_of,
    perform,
)
from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.dialects.source_inputs import run_inputs
from tvm_nbdebug.dialects.source_program import SourceProgram
from tvm_nbdebug.dialects.tir.program import KernelProgram
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.search import side_effects
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.fixed_model import fixed_model
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.trace.exception import first_line
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.arrays import arrays_in, is_finite, is_numeric
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.fork import has_fork, open_gpu
from tvm_nbdebug.trial.inputs import at_other_sizes, seeded_inputs
from tvm_nbdebug.trial.job import Change, Job, Run
from tvm_nbdebug.trial.judge import Tolerance
from tvm_nbdebug.trial.measuring import Measurement
from tvm_nbdebug.trial.outcome import Outcome
from tvm_nbdebug.trial.reference import ModelError, Type


class FixVerdict(NamedTuple):
    """`agrees` is None when nothing was compared."""

    agrees: bool | None
    words: str
    #: It finished a build where the job had stopped at or before its own.
    passes_the_failure: bool = False


def judge_fix(case: Case, budget: Budget, weights: list[side_effects.Weights], scene: Scene) -> FixVerdict:
    """In the process in which the fix has just run."""
    built, fixed = fixed_model(case.job, scene)
    if (
        not fixed
        and case.job
        and is_kernel(case.job)
        and (kernel := scene.recording.job)
        and kernel.build
        and is_kernel(kernel)
    ):
        agrees, words = _as_the_kernel(case, budget, replace(kernel, run=kernel.run or Run()))
        return FixVerdict(agrees, words + _how(kernel) * bool(agrees), case.is_about_numbers or not case.job.run)
    if not fixed:
        return FixVerdict(None, "It builds no model, so no output was compared.")
    if side_effects.has_other_weights(fixed, weights):
        # A cell that ran in another process left no weights here to lose.
        words = "The model that it builds has other weights than yours."
        return FixVerdict(False if case.scene.program.kept_variables else None, words)
    if not case.job:
        return FixVerdict(None, "The failure came before there was a model to compare it with.")
    if swapped := side_effects.swapped_input(case.job, fixed):
        return FixVerdict(False, swapped)
    if fixed.run and fixed.run.unset:
        if case.job.run:
            return FixVerdict(None, f"It never sets the input `{fixed.run.unset[0]}`, so nothing was compared.")
        fixed = replace(fixed, run=None)  # as in a cell that only times the model
    # A faster build has fused its operators, so they are checked in the original, built in the same way.
    rebuilt = Change("", partial(_built_as, fixed)) if case.report.profile else None
    agrees, words = _on_some_inputs(case, budget, built, replace(fixed, steps=()), rebuilt)
    words = " ".join([words + _how(fixed) * (agrees is not None), *side_effects.conversions(case.job, fixed)])
    return FixVerdict(agrees, words, case.is_about_numbers or not case.job.run)


def _how(fixed: Job) -> str:
    if not fixed.build or not needs_emulation(fixed.build):
        return ""
    return (
        " Its device is not here, so each kernel's logic was run in NumPy, as TVM had scheduled and lowered it for that"
        " target. That leaves out the device's own compiler and limits."
    )


def _as_the_kernel(case: Case, budget: Budget, fixed: Job) -> tuple[bool | None, str]:
    """The fix's kernel against the logic of the one that failed, on the arrays of its call or else random ones."""
    assert case.job and fixed.run  # noqa: PT018
    inputs, job = "your arrays" if fixed.run.inputs else "random arrays", KernelProgram(fixed).job
    assert job.run
    try:
        original = KernelProgram(replace(case.job, build=case.job.build or job.build, run=job.run))
        ran = trial(partial(perform, job), budget)
        measured = Judge(original, budget, case.tolerance).measure(*[ran.value] * ran.passed)
    except InapplicableError:
        measured = None
    if not measured or not measured.expected or ran.kind in ("invalid", "fault", "timed-out"):
        return None, "No output was compared, since it or the kernel that failed cannot be run here."
    if not ran.passed:
        return False, f"On {inputs} it fails, where {measured.name} does not. {ran.detail}."
    found = measured.expected.difference(ran.value, case.tolerance)
    if not found.agrees and found.is_slight:
        return None, f"On {inputs} it differs slightly from {measured.name} ({found.words})."
    return (
        found.agrees,
        f"On {inputs} it {'matches' if found.agrees else 'differs from'} {measured.name} ({found.words}).",
    )


def _on_some_inputs(
    case: Case, budget: Budget, built: Any, fixed: Job, rebuilt: Change | None
) -> tuple[bool | None, str]:
    """The user's inputs, else the first random ones that the model takes; and then those at another size."""
    assert case.job and fixed.build  # noqa: PT018
    called = case.job.run.entry if case.job.run else None
    entry = fixed.run.entry if fixed.run else dialects.current().entry(fixed.module, called)[0]
    types = input_types(fixed.module, fixed.build, entry)
    real = fixed.run or (Run(entry, case.job.run.inputs) if case.job.run and case.is_about_numbers else None)
    # Inputs that are all one value cannot tell a transposed weight from a right one.
    arrays = filter(is_numeric, arrays_in(list(real.inputs.values())) if real else ())
    is_telling = case.is_about_numbers or any((array != array.flat[0]).any() for array in arrays if array.size)
    runs = [("your inputs", real)] if real and is_telling else []
    runs += [("random inputs", Run(entry, feed)) for feed in (seeded_inputs(types) if types is not None else ())]
    words = "What it builds cannot run here on random inputs, so no output was compared."
    for inputs, run in runs:
        job = replace(fixed, run=run)
        ran = _outcome(built, job, budget)
        if not ran.passed and not runs_here(fixed.build):
            return None, f"Its device is not here, and no output was compared: {ran.detail or 'it took too long'}."
        if run is not real and run is not runs[-1][1] and not (ran.passed and all(map(is_finite, ran.value))):
            continue  # the next ones are gentler
        if not (found := _against_the_original(case, budget, job, ran, rebuilt, is_seeded=run is not real)):
            words = "The original model gives no usable outputs on these inputs, so no output was compared."
            continue
        agrees, words = found
        words = f"On {inputs} {words}" if agrees is not None else words
        given = {name: next(arrays_in(value)) for name, value in inputs_of(job).items()}
        others = at_other_sizes(types, given) if agrees and types and types.keys() <= given.keys() else ()
        for job in (replace(fixed, run=Run(entry, other)) for other in others):
            if _is_refused_by_the_source(case.job, job):
                continue
            ran = _outcome(built, job, budget)
            again, how = _against_the_original(case, budget, job, ran, rebuilt, is_seeded=True) or (None, "")
            if again is not None:
                return again or None, f"{words} At another size {'too' if again else how}{'.' * again}"
        return agrees, words
    return None, words


def _against_the_original(
    case: Case, budget: Budget, fixed: Job, ran: Outcome, rebuilt: Change | None, *, is_seeded: bool
) -> tuple[bool | None, str] | None:
    """None if the model that failed does not take these inputs."""
    asked, takes_them = None if is_seeded else case.tolerance, True
    for program in _originals(case, fixed):
        judge = Judge(program, budget, asked)
        if not (measured := judge.measure(*[ran.value] * ran.passed)):
            continue
        is_refused = ran.kind == "failed" and not program.is_source_model and reads_sizes(program.job.module)
        if not measured.expected or (is_seeded and (measured.not_finite or measured.stray_index or is_refused)):
            takes_them = False
            continue
        name = f"the {'source' if program.is_source_model else 'original'} model, as computed by {measured.name}"
        if not ran.passed:
            return False, f"it fails, where {name}, runs. {ran.detail}."
        if program.is_source_model and len(ran.value) != len(measured.expected.arrays):
            continue
        found = measured.expected.difference(measured.comparable(ran.value), asked)
        if found.agrees and (
            doubt := "Its output is random."
            if any(measured.is_random)
            else judge.reference.doubt(judge.reference.parts)
        ):
            return None, f"{doubt} Nothing else differs."
        if found.agrees:
            return True, f"it matches {name} ({found.words})."
        if rebuilt and any(judge.judge(ran.value, change).verdict == "agrees" for change in (None, rebuilt)):
            return True, f"each of its operators matches {name}, apart from rounding."
        if excused := _by_its_own_operators(case, budget, fixed, ran, measured, asked):
            matches = f"it matches {name}, apart from rounding and the choice between equal values."
            return excused[0], excused[1] or matches
        if program.is_source_model and case.job and case.job.steps and not case.is_about_numbers:
            continue  # the user's passes may be meant to change the numbers
        return False, f"it differs from {name}, in {found.words}."
    words = "The original model cannot be computed here in any way, so no output was compared."
    return (None, words) if takes_them else None


def _by_its_own_operators(
    case: Case, budget: Budget, fixed: Job, ran: Outcome, original: Measurement, asked: Tolerance | None
) -> tuple[bool | None, str] | None:
    """True if they are each right, and compute what the original's do. None if they excuse nothing."""
    own = Judge(_source(fixed, fixed.source and fixed.source.model, fixed) or ModuleProgram(fixed), budget, asked)
    if not (its := own.measure(ran.value)) or not its.expected or not original.expected:
        return None
    gap = original.expected.difference(original.comparable(its.expected.arrays), asked)
    # A decomposition rounds differently. But a module's reference may share the very fault that was to be fixed.
    may_be_rounding = gap.is_slight and (own.program.is_source_model or not case.is_about_numbers)
    if not (gap.agrees or may_be_rounding) or (found := own.judge(ran.value)).verdict == "differs":
        return None
    if not gap.agrees:
        return None, f"Its outputs differ slightly from the original's ({gap.largest}), which may be rounding."
    return (True, "") if found.verdict == "agrees" else (None, found.reason)


def _is_refused_by_the_source(job: Job, fixed: Job) -> bool:
    """Made-up sizes may break a rule that its types do not state."""
    source = _source(job, job.source and job.source.model, fixed)
    try:
        return bool(source and not source.model.run(source.feed, source.model.outputs))
    except ModelError:
        return True


def _built_as(fixed: Job, job: Job) -> Job:
    """A piece of the original, with the fix's passes and build."""
    assert fixed.build and job.build  # noqa: PT018
    return replace(job, steps=fixed.steps, build=replace(fixed.build, params=job.build.params))


def _originals(case: Case, fixed: Job) -> Iterator[Program]:
    """On the fix's inputs. Where the user's passes had worked their result is the model, unless it is what is wrong."""
    job = case.job
    assert job and fixed.build and fixed.run  # noqa: PT018
    if source := _source(job, job.source and job.source.model, fixed):
        yield source
    if job.module is None or not dialects.current().is_model(job.module):
        return
    given = dict(ModuleProgram(fixed).feed)
    if not job.build:  # it stopped at a pass, before it was given its weights
        job, given = (
            replace(job, steps=job.steps[:-1], build=replace(fixed.build, params={})),
            given | dict(fixed.build.params),
        )
    job = replace(job, run=Run(fixed.run.entry, given))
    job = as_last_defined(job)[0] if case.is_about_numbers else job
    modules = [job.module]
    if job.steps and not case.is_about_numbers:
        *_, last = modules_of(job)  # they have worked before
        modules.insert(0, last)
    for module in modules:
        inputs = dialects.current().inputs(module, fixed.run.entry)
        declared = [(node, given[node.name]) for node in inputs if node.name in given and node.dtype]
        if all(Type(node.dtype or "", node.shape).admits(next(arrays_in(value))) for node, value in declared):
            yield ModuleProgram(replace(job, module=module, steps=job.steps if module is job.module else ()))


def _source(job: Job, native: Any, fixed: Job) -> SourceProgram | None:
    if not is_model(native) or (feed := run_inputs(model := open_model(native), fixed)) is None:
        return None
    return SourceProgram.of(replace(job, build=fixed.build, run=fixed.run), model, feed)


def _outcome(built: Any, job: Job, budget: Budget) -> Outcome:
    """Random inputs may crash a model, so it runs in a fork where there can be one. What is built cannot be sent."""
    if job.run and job.run.is_copied:
        return Outcome("passed", value=list(arrays_in(job.run.outputs)))
    if built is None:
        return trial(partial(perform, job), budget)
    if has_fork() and not open_gpu():
        return trial(partial(outputs_of, built, job), budget)
    try:
        return Outcome("passed", value=outputs_of(built, job))
    except Exception as error:
        return Outcome("failed", detail=first_line(str(error).strip().rpartition("\n")[2]))
