"""A case's job as something to cut: its model, its culprit, and what counts as the same failure."""

from dataclasses import dataclass, replace
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.dialects.perform import inputs_of, one_by_one
from tvm_nbdebug.dialects.writing.selection import Model
from tvm_nbdebug.report import Operator
from tvm_nbdebug.search.attempt import FOREVER, attempt, judged
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.reference import plain_outputs
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS, Failure
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.outcome import Outcome


@dataclass
class Subject:
    job: Job
    model: Model
    failure: Failure
    culprit: Node | None
    #: Where the culprit's bad shape or dtype arose.
    origin: Node | None = None
    tolerance: tuple[float, float] | None = None

    @classmethod
    def of(cls, case: Case, job: Job) -> "Subject | None":
        """None if the job has no module of operators or functions."""
        scene, tvm = case.scene, dialects.current().tvm
        if not isinstance(job.module, tvm.IRModule | tvm.ir.BaseFunc):
            return None
        is_read = bool(scene.graph.nodes) and (job.module is scene.module or not (case.job and case.job.steps))
        model = model_of(job, scene.graph if is_read else None)
        culprit = scene.culprit if is_read and scene.culprit else named(case.report.operator, model.graph)
        return cls(one_by_one(job), model, case.failure, culprit, scene.origin if is_read else None, case.tolerance)

    @classmethod
    def unfinished(cls, case: Case) -> "Subject | None":
        """For a failure in making an operator, when there is no module yet."""
        scene = case.scene
        if not scene.culprit or not (scene.culprit.inputs or scene.culprit.expr is not None):
            return None
        return cls(Job(), Model(scene.graph, None), case.failure, scene.culprit, scene.origin)

    @property
    def size(self) -> int:
        """In operators. A function of TIR counts as one."""
        nodes = self.model.graph.nodes
        return sum(node.kind == "operator" or node.label == "if" for node in nodes) or len(self.model.function_names)

    def outcome(self, job: Job, budget: Budget, at_most: float = FOREVER) -> Outcome:
        """Wrong numbers are judged against the same job's own plain build."""
        outcome = attempt(job, budget, at_most=at_most)
        return judged(outcome, self.expected(job, budget) if outcome.passed else None, self.tolerance)

    def expected(self, job: Job, budget: Budget) -> list[Any] | None:
        return plain_outputs(job, budget) if self.failure == DIFFERS and job.run else None


def model_of(job: Job, graph: Graph | None = None) -> Model:
    model = Model.of(job.module, job.build.params if job.build else {}, graph)
    if job.run:
        from tvm_nbdebug.trial.arrays import arrays_in

        given = inputs_of(replace(job, module=model.module))
        model.flowing = {n: next(arrays_in(given[n.name])) for n in model.graph.inputs() if n.name in given}
    return model


def named(operator: Operator | None, graph: Graph) -> Node | None:
    """The node of an operator that a report knows only by its name, shapes and attributes."""
    if not operator:
        return None

    def likeness(node: Node) -> tuple[bool, int]:
        shapes = [source.shape for _, source in node.operands] == [tuple(t.shape or ()) for t in operator.inputs]
        return shapes, sum(str(node.attributes.get(name)) == value for name, value in operator.attributes.items())

    return max(graph.operators(operator.name), key=likeness, default=None)
