"""Why the user's expected values are not a run's outputs, where its reference has not shown that run to be wrong."""

from typing import Any

import numpy as np

from tvm_nbdebug.report import Verdict
from tvm_nbdebug.search.findings import CauseFound, NoCause
from tvm_nbdebug.search.judged_run import JudgedRun
from tvm_nbdebug.trial.arrays import cast, is_float
from tvm_nbdebug.trial.job import Expectation
from tvm_nbdebug.trial.judge import Difference
from tvm_nbdebug.trial.measuring import widely
from tvm_nbdebug.trial.rounding import Expected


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


def explain_expectation(run: JudgedRun, expectation: Expectation, verdict: Verdict) -> CauseFound | NoCause:
    """`verdict` is that of the run against its reference."""
    reference, wanted = run.measured.expected, as_expected(run.actual, expectation)
    assert reference and wanted  # noqa: PT018
    gap = reference.around(run.actual).difference(wanted)
    is_rounding = gap.agrees or reference.difference(wanted).agrees
    has_tolerance = bool(expectation.rtol or expectation.atol)
    if _meets_tolerance(run.actual, wanted, expectation) or (is_rounding and not has_tolerance):
        closeness = "are as close as you asked" if has_tolerance else "differ by rounding at most"
        explanation = f"They {closeness} ({gap.largest}). {run.scope if verdict == 'agrees' else ''}"
        return CauseFound("The outputs are your expected values", explanation.strip(), is_proven=True)
    if is_rounding and run.judge.lowered:
        name, dtype = run.judge.lowered
        explanation = (
            f"Your pass `{name}` makes the model compute in {dtype}, whose rounding can explain the difference "
            f"({gap.largest}). If you mean that, widen your tolerance. If not, look at that pass."
        )
        return CauseFound(f"The difference is the rounding of {dtype}", explanation, is_proven=True, failed_pass=name)
    if is_rounding:
        explanation = (
            f"Rounding can explain how far each element is from your expected value ({gap.largest}). Your "
            f"tolerance (`rtol={expectation.rtol:g}, atol={expectation.atol:g}`) allows less, so widen it."
        )
        return CauseFound("The difference is only rounding", explanation, is_proven=True)
    if verdict != "agrees":
        explanation = f"Your expected values differ in {gap.words}. {run.judgement.reason}"
        return NoCause("The cause of the difference is not known", explanation)
    if _is_met_in_a_wider_float(run, reference, wanted):
        explanation = "With every operator in a wider float, the same model gives your expected values."
        return CauseFound("The model needs more precision", explanation, "user", is_proven=True, layer="user")
    return _other_values(run, expectation, gap)


def _meets_tolerance(actual: list[Any], wanted: list[Any], expectation: Expectation) -> bool:
    """As the user's own assertion would have it."""
    return all(
        ours.shape == theirs.shape
        and np.allclose(cast(ours, "float64"), cast(theirs, "float64"), expectation.rtol, expectation.atol, True)
        for ours, theirs in zip(actual, wanted, strict=False)
    )


def _is_met_in_a_wider_float(run: JudgedRun, reference: Expected, wanted: list[Any]) -> bool:
    if not (wide := run.judge.ask(widely, run.program.feed)):
        return False
    rounded = [cast(array, output.dtype) for array, output in zip(wide, run.actual, strict=True)]
    return reference.around(rounded).difference(wanted).agrees


def _other_values(run: JudgedRun, expectation: Expectation, gap: Difference) -> CauseFound:
    """It is the user's matter only if the reference owes nothing to TVM."""
    reference, noun = run.judge.reference, run.program.noun
    is_by_its_framework = run.program.is_source_model and run.measured.name == reference.engines[0]
    clears_tvm = bool(run.traced) or is_by_its_framework or reference.is_the_program
    sentences = [f"TVM agrees with {run.reference_name}, and your expected values do not ({gap.words})."]
    if expectation.source:
        sentences.append("They equal another run's outputs. If they are those, check that run's model and inputs.")
    sentences.append(
        f"Look at the {noun}'s own definition, at your pre- and post-processing, and at how you compute those values."
    )
    title = f"The {noun} does not compute your expected values"
    if clears_tvm:
        return CauseFound(title, " ".join(sentences), "user", layer="user")
    return CauseFound(title, " ".join([*sentences, reference.blind_spot]).strip())
