"""Searches on a job's source model, in that model's own terms and against its own framework.

`blockers` tries each node alone, `divergence` follows the values through the whole, and `mending` looks for repairs.
The functions here import those only for a job that has such a model, since they need NumPy.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from tvm_nbdebug.dialects.model import is_model
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Report
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Job


def has_model(job: Job | None) -> bool:
    return bool(job and job.source and is_model(job.source.model))


def name_in_model(report: Report, scene: Scene) -> None:
    """For the first report of a failure."""
    if has_model(scene.job) and not scene.expectation:
        from tvm_nbdebug.search.models.first_look import name_node

        name_node(report, scene)


def compare_model(case: Case, budget: Budget) -> bool:
    """True if that settles it: the numbers are right, or wrong by the data or by the importer (layer "frontend")."""
    if not has_model(case.job):
        return False
    from tvm_nbdebug.search.models.compare import compare

    if not (case.differs and case.report.layer == "frontend") and not compare(case, budget):
        return False
    budget.keep(case.report)
    return True


def investigate_model(case: Case, budget: Budget, on_module: Callable[[], None]) -> bool:
    """True if the fault lies in how TVM takes the model. `on_module` gets a turn if no repair of the model helps."""
    if not has_model(case.job):
        return False
    from tvm_nbdebug.search.models.investigate import investigate

    return investigate(case, budget, on_module)


def reduce_model(case: Case, budget: Budget) -> bool:
    """True if the report now has a script that makes a few nodes of the source model."""
    if not has_model(case.job):
        return False
    from tvm_nbdebug.search.models.reduce import reduce

    return reduce(case, budget)


def untouched(case: Case) -> Case:
    """With a copy of its ONNX model, which stays the reference even if a fix edits the user's in place."""
    job = case.job
    if not job or not job.source or not hasattr(job.source.model, "CopyFrom"):
        return case
    return replace(case, job=replace(job, source=replace(job.source, model=deepcopy(job.source.model))))


def against_source(case: Case, fixed: Job, outputs: list[Any], budget: Budget) -> tuple[bool | None, str] | None:
    """Whether the outputs of a fix's run are the source model's, and words for that. None if it cannot tell."""
    if not has_model(case.job):
        return None
    from tvm_nbdebug.search.models.verify import judge_fix

    return judge_fix(case, fixed, outputs, budget)
