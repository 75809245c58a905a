"""Verify's reference for a job with a source model: the model that failed, in its own framework."""

from typing import Any

from tvm_nbdebug.dialects.model import ModelError, open_model
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.models import has_model, judge
from tvm_nbdebug.search.models.bench import Bench
from tvm_nbdebug.search.models.divergence import Divergence, follow, wrong_outputs
from tvm_nbdebug.search.models.inputs import model_of, run_inputs
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.search.models.wording import code
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Job


def judge_fix(case: Case, fixed: Job, outputs: list[Any], budget: Budget) -> tuple[bool | None, str] | None:
    assert case.job and case.job.source  # noqa: PT018
    model = open_model(case.job.source.model)
    if (feed := run_inputs(model, fixed)) is None or len(outputs) != len(model.outputs):
        return None
    try:
        ours, theirs = dict(zip(model.outputs, outputs, strict=True)), model.run(feed)
    except ModelError:
        return None
    name = f"the source model in {model.reference}"
    if not (wrong := wrong_outputs(ours, theirs)):
        error = max((judge.relative_error(ours[key], theirs[key]) for key in theirs), default=0)
        return True, f"it matches {name} (to {error:.1g} of the largest value)"
    if random := model.random_source(wrong):
        return None, f"its output cannot be compared, since {code(random.title)} is random"
    if has_model(fixed) and _is_rounding(fixed, outputs, [theirs.get(key) for key in model.outputs], budget):
        return True, f"it matches {name}, but for rounding and ties"
    if case.job.steps and not case.differs:  # the user's passes may be meant to change the numbers
        return None
    return False, f"it differs from {name} in {judge.describe(ours[wrong[0]], theirs[wrong[0]])}"


def _is_rounding(fixed: Job, outputs: list[Any], expected: list[Any], budget: Budget) -> bool:
    """The fix's own model must give the original's results in their framework, and each of its nodes agree in TVM."""
    assert fixed.source
    model = model_of(fixed.source)
    if (feed := run_inputs(model, fixed)) is None or len(model.outputs) != len(outputs):
        return False
    sample = Sample.of(model, feed)
    pairs = [(sample.values.get(name), right) for name, right in zip(model.outputs, expected, strict=True)]
    if any(own is None or right is None or judge.is_unlike(own, right, sample.values.values()) for own, right in pairs):
        return False
    found = follow(Bench(fixed, budget), sample)
    return isinstance(found, Divergence) and found.excuses(dict(zip(model.outputs, outputs, strict=True)), sample)
