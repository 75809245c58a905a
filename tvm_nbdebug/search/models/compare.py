"""Compare, for a job with a source model: its own framework is the reference."""

import numpy as np

from tvm_nbdebug.dialects.model import Model, ModelError, Values
from tvm_nbdebug.live.source_node import describe_node, made_at
from tvm_nbdebug.report import Comparison, Element
from tvm_nbdebug.search.attempt import attempt
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.compare.expected import explain_expected
from tvm_nbdebug.search.finding import conclude
from tvm_nbdebug.search.models import judge
from tvm_nbdebug.search.models.bench import Bench
from tvm_nbdebug.search.models.blockers import Survey
from tvm_nbdebug.search.models.data import BadData, bad_index, first_non_finite
from tvm_nbdebug.search.models.divergence import Divergence, follow, judge_whole, wrong_outputs
from tvm_nbdebug.search.models.inputs import model_of, run_inputs
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.search.models.wording import code
from tvm_nbdebug.trial.arrays import arrays_in, is_finite
from tvm_nbdebug.trial.budget import Budget


def compare(case: Case, budget: Budget) -> bool:
    assert case.job and case.job.source and case.job.run  # noqa: PT018
    job, report, model = case.job, case.report, model_of(case.job.source)
    outputs = case.job.run.outputs
    arrays = attempt(job, budget).value if outputs is None else list(arrays_in(outputs))
    if (feed := run_inputs(model, job)) is None or len(arrays or ()) != len(model.outputs):
        report.notices.append("The run's inputs or outputs are not the source model's, so that is not the reference.")
        return False
    budget.say("Running the model in its own framework")
    ours = dict(zip(model.outputs, arrays, strict=True))
    try:
        theirs = model.run(feed)
        sample = Sample.of(model, feed) if wrong_outputs(ours, theirs) or not _are_finite(theirs) else None
    except ModelError as refusal:
        return _refused(case, model, feed, refusal)
    if outputs is not None and wrong_outputs(ours, theirs):
        budget.say("Running your build again")  # its arrays may have been overwritten since
        ours = dict(zip(model.outputs, attempt(job, budget).value or arrays, strict=True))
    if sample and wrong_outputs(ours, sample.values):
        return _find(case, Bench(job, budget), sample, ours)
    error = max((judge.relative_error(ours[name], theirs[name]) for name in theirs), default=0)
    report.comparison = Comparison(
        "agrees", model.reference, summary=f"Every output agrees, to {error:.1g} of its largest value."
    )
    if sample and (found := first_non_finite(sample)):
        _blame(case, found)
    else:
        _agree(case, ours)
    return True


def _find(case: Case, bench: Bench, sample: Sample, ours: Values) -> bool:
    model, report, name = sample.model, case.report, wrong_outputs(ours, sample.values)[0]
    summary = f"Output {code(name)} differs: {judge.describe(ours[name], sample.values[name])}."
    report.comparison = comparison = Comparison("differs", model.reference, summary=summary)
    comparison.worst = _worst(ours[name], sample.values[name])
    bench.warm_up(model)
    bench.budget.say("Comparing each operator")
    found = follow(bench, sample)
    if not isinstance(found, Divergence):
        found = _node_by_node(bench, sample)
    elif found.excuses(ours, sample):
        _excuse(comparison, sample, ours)
    for node, gap in found.gaps.items():
        gap.made_at = made_at(node, case.scene.program) if gap.verdict == "differs" else None
    comparison.operators = list(found.gaps.values())
    if comparison.verdict != "differs":
        _agree(case, ours)
        return True
    return _is_the_importers(case, bench, sample, found)


def _is_the_importers(case: Case, bench: Bench, sample: Sample, found: Divergence) -> bool:
    model, report, title = sample.model, case.report, "TVM imports this model wrongly"
    assert report.comparison
    if found.culprit:
        node, actual, expected = found.culprit
        report.comparison.summary = f"First difference at {code(node.title)}: {judge.describe(actual, expected)}."
        report.comparison.worst, title = _worst(actual, expected), f"TVM imports {code(node.kind)} wrongly"
        report.operator = describe_node(model, node, sample.type, case.scene.program)
    bench.budget.keep(report)
    is_wrong_alone = found.culprit and bench.judge_node(sample.piece([node]), node, plain=True).kind == "differs"
    if not is_wrong_alone and judge_whole(bench, sample, plain=True).kind != "differs":
        return False
    explanation = f"It differs from {model.reference} even unoptimised. Investigate looks for a repair."
    conclude(report, title, explanation, "tvm")
    report.layer = "frontend"
    return True


def _node_by_node(bench: Bench, sample: Sample) -> Divergence:
    """For a model that TVM cannot build with all its values as outputs."""
    for blocker in Survey(bench, sample):
        if blocker.outcome.kind == "differs" and (
            name := judge.wrong_output(blocker.piece, blocker.node, blocker.outcome.value)
        ):
            return Divergence({}, culprit=(blocker.node, blocker.outcome.value[name], sample.values[name]))
    return Divergence({})


def _excuse(comparison: Comparison, sample: Sample, ours: Values) -> None:
    wrong, comparison.worst = wrong_outputs(ours, sample.values), []
    if random := sample.model.random_source(wrong):
        comparison.verdict = "unchecked"
        comparison.summary = (
            f"{code(random.title)} is random, so the outputs cannot be compared. Every other operator agrees."
        )
    else:
        error = max(judge.relative_error(ours[name], sample.values[name]) for name in wrong)
        comparison.verdict = "agrees"
        comparison.summary = (
            f"Every operator agrees on its own inputs. Rounding and ties add up to {error:.1g} of the largest output."
        )


def _refused(case: Case, model: Model, feed: Values, refusal: ModelError) -> bool:
    if not (found := bad_index(model, feed)):
        case.report.notices.append(
            f"{model.reference} cannot run the source model, so it is not the reference: {refusal}"
        )
        return False
    case.report.comparison = Comparison("differs", model.reference, summary=f"It refuses these inputs: {refusal}")
    _blame(case, found)
    return True


def _blame(case: Case, found: BadData) -> None:
    report, sample = case.report, found.sample
    report.operator, report.layer = describe_node(sample.model, found.node, sample.type, case.scene.program), "user"
    conclude(report, found.title, found.explanation, "user")


def _agree(case: Case, ours: Values) -> None:
    assert case.report.comparison
    if case.expectation:
        explain_expected(case.report, list(ours.values()), case.expectation)
    elif case.report.comparison.verdict == "agrees":
        conclude(
            case.report, "The numbers are right", f"They are those of {case.report.comparison.reference}.", "unknown"
        )
    else:
        conclude(case.report, "The numbers could not be checked", case.report.comparison.summary, "unknown", "low")


def _are_finite(values: Values) -> bool:
    return all(map(is_finite, values.values()))


def _worst(ours: np.ndarray, theirs: np.ndarray) -> list[Element]:
    places = judge.worst_places(ours, theirs) if ours.shape == theirs.shape else []
    return [Element(list(place), str(theirs[place]), str(ours[place])) for place in places]
