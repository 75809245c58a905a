"""What a run's numbers show where TVM is not found wrong: a bad index, a NaN, lost precision, other expectations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.report import Comparison, Verdict
from tvm_nbdebug.search.case import Case, title_of
from tvm_nbdebug.search.findings import Cause, Compared, Finding, NoCause
from tvm_nbdebug.search.judging import Judge, Judgement
from tvm_nbdebug.search.wording import code
from tvm_nbdebug.trial.anomalies import NotFinite, StrayIndex
from tvm_nbdebug.trial.arrays import cast, is_finite, is_float
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Expectation, Job
from tvm_nbdebug.trial.measuring import Measurement, widely
from tvm_nbdebug.trial.reference import Part


@dataclass
class JudgedRun:
    #: Such as "The run at Cell [3], line 5".
    name: str
    job: Job
    program: Program
    judge: Judge
    measured: Measurement
    actual: list[Any]
    judgement: Judgement
    #: For a traced model, PyTorch's name and outputs.
    traced: tuple[str, list[Any]] | None = None

    @property
    def culprit(self) -> Part | None:
        return self.judge.part(self.judgement.culprit) if self.judgement.culprit else None

    def compared(self, verdict: Verdict, words: str, reference: str | None = None) -> Compared:
        return Compared(Comparison(verdict, reference or self.measured.name, summary=f"{self.name} {words}"))


def as_expected(actual: list[Any], expectation: Expectation | None) -> list[Any] | None:
    """The outputs with the user's expected values in the places that they asserted."""
    if not expectation:
        return None
    arrays = list(actual)
    for index, (places, values) in expectation.outputs.items():
        if places is None or index >= len(actual):
            arrays[index : index + 1] = [values]
        else:
            arrays[index] = np.array(actual[index], "float64" if is_float(values) else None, order="C")
            arrays[index].reshape(-1)[places] = values
    return arrays


def without_outputs(case: Case, program: Program, judge: Judge, measured: Measurement, name: str) -> list[Finding]:
    """The findings if the reference has stopped at an operator that reads outside its operands."""
    if measured.stray_read is not None:
        part = judge.reference.parts[measured.stray_read]
        words = f"Built alone, {code(part.kind)} gives other results when only the memory around its inputs changes."
        cause = Cause(f"{part.kind} reads outside its inputs", f"{words} Check its attributes.", is_proven=True)
        cause.operator = case.describe(program, part)
    elif measured.stray_index and not measured.expected:
        cause = _stray_index(case, program, judge, measured.stray_index)
        words = f"It has no right outputs: {measured.refusal}."
    else:
        return []
    return [Compared(Comparison("differs", measured.name, summary=f"{name} is wrong. {words}")), cause]


def explain(case: Case, run: JudgedRun, budget: Budget) -> Iterator[Finding]:
    """For a run that its reference has not shown to be wrong."""
    measured, verdict = run.measured, run.judgement.verdict
    assert measured.expected and run.job.run  # noqa: PT018
    if unset := run.job.run.unset:
        words = f"It ran on whatever was in the memory of {code(unset[0])}, which nothing had set."
        yield run.compared("unchecked", f"has no right outputs. {words}")
        yield Cause(f"The input {code(unset[0])} was never set", words, "user", is_proven=True, layer="user")
    elif measured.stray_index:
        yield _stray_index(case, run.program, run.judge, measured.stray_index)
    elif measured.not_finite:
        yield from _not_finite(case, run, measured.not_finite, budget)
    elif run.traced and not (found := measured.expected.around(run.traced[1]).difference(run.actual)).agrees:
        yield run.compared("differs", f"differs from {run.traced[0]}: {found.words}.", run.traced[0])
        explanation = (
            f"The imported module differs from {run.traced[0]} even with no optimisation. Check that the model was in "
            "`eval()` mode. Imported through `torch.export`, it can be compared node by node."
        )
        yield Cause("The imported model gives other numbers than PyTorch", explanation, layer="frontend")
    else:
        if run.traced:
            verdict = "agrees"
            yield run.compared(verdict, f"agrees with {run.traced[0]}, within rounding.", run.traced[0])
        if case.expectation:
            yield _against_expectation(run, case.expectation, verdict)
        elif verdict == "agrees":
            yield Cause("The outputs agree with the reference", _scope(run), is_proven=True)
        else:
            yield NoCause("The numbers could not be checked", run.judgement.reason)


def _scope(run: JudgedRun) -> str:
    """What an agreement shows, and what it cannot."""
    reference, lowered = run.judge.reference, run.judge.lowered
    words = [
        f"On these inputs, every element is within rounding of {run.traced[0] if run.traced else run.measured.name}."
    ]
    words += [f"That is the rounding of {lowered[1]}, which your pass {code(lowered[0])} asks for."] if lowered else []
    if reference.is_independent and run.measured.name != reference.engines[0]:
        words.append(f"{reference.engines[1]} shares some of TVM's faults, and so cannot show those.")
    return " ".join([*words, "" if run.traced else reference.blind_spot]).strip()


def _against_expectation(run: JudgedRun, expectation: Expectation, verdict: Verdict) -> Cause | NoCause:
    expected, theirs = run.measured.expected, as_expected(run.actual, expectation)
    assert expected and theirs  # noqa: PT018
    asked, name = (expectation.rtol, expectation.atol), run.traced[0] if run.traced else run.measured.name
    found = min((e.difference(theirs) for e in (expected.around(run.actual), expected)), key=lambda d: not d.agrees)
    largest = expected.around(run.actual).difference(theirs).words
    pairs = zip(run.actual, theirs, strict=False)
    is_met = all(
        a.shape == b.shape and np.allclose(cast(a, "float64"), cast(b, "float64"), *asked, True) for a, b in pairs
    )
    if is_met or (found.agrees and not any(asked)):
        return Cause(
            "The outputs are your expected values",
            f"The {largest}. {_scope(run) * (verdict == 'agrees')}",
            is_proven=True,
        )
    if found.agrees:
        explanation = (
            f"Each element is within what rounding was measured to do to it ({largest.rpartition(', ')[2]}). Your "
            f"tolerance (`rtol={asked[0]:g}, atol={asked[1]:g}`) allows less."
        )
        return Cause("The difference is only rounding", explanation, is_proven=True)
    if verdict != "agrees":
        return NoCause(
            "The cause of the difference is not known",
            f"Your expected values differ in {largest}. {run.judgement.reason}",
        )
    wide = run.judge.ask(widely, run.program.feed)
    if (
        wide
        and expected.around([cast(w, a.dtype) for w, a in zip(wide, run.actual, strict=True)]).difference(theirs).agrees
    ):
        explanation = "With every operator in a wider float, the same model gives your expected values."
        return Cause("The model needs more precision", explanation, "user", is_proven=True, layer="user")
    is_cleared = bool(run.traced) or run.measured.name == run.judge.reference.engines[0] * run.program.is_valid
    is_cleared, what = (True, "kernel") if run.judge.reference.is_the_program else (is_cleared, "model")
    other = "The values come from another run, which is of another model or on other inputs. " * bool(
        expectation.source
    )
    explanation = (
        f"TVM agrees with {name}, and your expected values do not ({largest}). {other}Look at the {what}'s own "
        "definition, at your pre- and post-processing, and at how you compute those values. "
        f"{'' if is_cleared else run.judge.reference.blind_spot}"
    )
    title = f"The {what} does not compute your expected values"
    return Cause(title, explanation.strip(), "user" if is_cleared else "unknown", layer="user" if is_cleared else None)


def _stray_index(case: Case, program: Program, judge: Judge, stray: StrayIndex) -> Cause:
    part = judge.reference.parts[stray.position]
    name = code(title_of(program, part) or part.kind)
    effect = (
        "clips it to the table's end"
        if part.attributes.get("mode") == "clip"
        else "does not check, and reads what is there"
    )
    return Cause(
        f"Input {code(stray.input)} holds an index outside its table"
        if stray.input
        else f"{name} gets an index outside its table",
        f"{name} looks up {stray.value} among {stray.table_size:,} entries. TVM {effect}.",
        "user",
        is_proven=True,
        operator=case.describe(program, part),
        layer="user",
    )


def _not_finite(case: Case, run: JudgedRun, origin: NotFinite, budget: Budget) -> Iterator[Finding]:
    reference = run.judge.reference
    part = reference.parts[origin.position]
    name = code(title_of(run.program, part) or part.kind)
    ranges = [
        f"{f'operand {number}' if value.startswith('%') else code(value)} "
        + (f"is {low:.4g}" if low == high else f"goes from {low:.4g} to {high:.4g}")
        for number, (value, low, high) in enumerate(origin.ranges, 1)
    ]
    title, words = f"{code(part.kind)} makes {origin.kind}", f"At {name}, {' and '.join(ranges)}."
    if origin.input:
        title, words = f"Input {code(origin.input)} holds NaN", f"It reaches the outputs through {name}."
    cause = Cause(title, words, is_proven=True, operator=case.describe(run.program, part), layer="user")
    budget.say("Running the model in a wider dtype")
    if not origin.input and (wide := run.judge.ask(widely, run.program.feed)) and all(map(is_finite, wide)):
        dtype = (kind := reference.declared(part.outputs[0])) and kind.dtype
        title, words = (
            f"{code(part.kind)} needs more precision than {dtype or 'its dtype'}",
            f"{words} It makes {origin.kind} of that, and in a wider float it does not.",
        )
        cause = replace(cause, title=title, explanation=words, points_to="user")
        if not reference.is_independent:
            yield run.compared("differs", f"has {origin.kind} in its outputs.", "the same model in a wider float")
    elif not reference.is_independent:
        yield run.compared(
            "unchecked", f"has {origin.kind} in its outputs, and so has the reference, which uses TVM too."
        )
        cause = replace(cause, points_to="user" if origin.input else "unknown")
    if reference.is_independent:
        explanation = (
            f"{cause.explanation} It is the same in {run.measured.name}, so this comes from the model and its inputs."
        )
        cause = replace(cause, explanation=explanation, points_to="user")
    yield cause
