"""What every search is given, and the programs that its job holds."""

from dataclasses import dataclass, field, replace

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.model import is_model
from tvm_nbdebug.dialects.module_program import ModuleProgram
from tvm_nbdebug.dialects.perform import loaded, one_by_one
from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.dialects.source_program import SourceProgram
from tvm_nbdebug.live import operator, source_node
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Frame, Hint, Operator, Report
from tvm_nbdebug.search.attempt import Goal
from tvm_nbdebug.search.script import names_taken
from tvm_nbdebug.trial.ending import CellRunner
from tvm_nbdebug.trial.failure import DIFFERS, Failure
from tvm_nbdebug.trial.job import Expectation, Job
from tvm_nbdebug.trial.judge import Tolerance
from tvm_nbdebug.trial.reference import Part

#: In seconds. A trial that takes too long costs this much, so a longer wait would leave time for few.
_LONGEST_WAIT = 10


@dataclass
class Case:
    """`report` is as it was before the search, and is only read."""

    report: Report
    scene: Scene
    #: None for a failure outside any import, pass, build or run.
    job: Job | None
    host: CellRunner | None
    #: The closeness assertion that failed, if one did.
    expectation: Expectation | None = None
    #: The rules' hints, with what has become of their fixes.
    hints: list[Hint] = field(default_factory=list)
    #: The job's source model has run in its own framework.
    is_valid: bool = False

    @property
    def is_about_numbers(self) -> bool:
        return self.report.comparison is not None

    @property
    def has_source_model(self) -> bool:
        return bool(self.job and self.job.source and is_model(self.job.source.model))

    @property
    def tolerance(self) -> Tolerance | None:
        return (self.expectation.rtol, self.expectation.atol) if self.expectation else None

    def goal(self, program: Program) -> Goal:
        if self.report.stopped_after:
            return Goal(seconds=min(self.report.stopped_after, _LONGEST_WAIT))
        failure = DIFFERS if self.is_about_numbers else Failure.of(self.report) if self.report.error else None
        return Goal(failure, is_loose=program.is_source_model)

    def module_program(self, job: Job) -> ModuleProgram | None:
        """None if the job has no module of operators or functions."""
        scene, tvm = self.scene, dialects.current().tvm
        job = loaded(job) if self.is_about_numbers else job  # an import that has not worked is for a trial
        if not isinstance(job.module, tvm.IRModule | tvm.ir.BaseFunc):
            return None
        is_read = bool(scene.graph.nodes) and (job.module is scene.module or not (self.job and self.job.steps))
        job = one_by_one(job)
        return ModuleProgram(job, scene.graph if is_read else None, names_taken(job, scene))

    def suspects(self, program: Program, known: Operator | None = None) -> list[Part]:
        """The parts that the report's operator, or this one, may be. The likeliest is first."""
        known = known or self.report.operator
        if isinstance(program, ModuleProgram):
            is_read = program.model.graph is self.scene.graph and known is self.report.operator
            node = (is_read and self.scene.culprit) or _likest(
                known, program.model.graph.operators(known.name) if known else []
            )
            return [program.model.part_of(node)] if node else []
        title = (known and known.model_name) or ""
        # In the decomposed torch model that TVM has read, only the module is the same.
        same_module = (part for part in program.parts if part.scope and part.scope == title.rpartition(": ")[0])
        return [part for part in program.parts if part.title == title] or list(same_module)

    def origin(self, program: Program) -> Part | None:
        """The operator at which the culprit's bad shape or dtype arose."""
        origin = self.scene.origin
        if isinstance(program, ModuleProgram) and program.model.graph is self.scene.graph and origin:
            return program.model.part_of(origin) if origin.kind == "operator" else None
        return None

    def describe(self, program: Program, part: Part | Node | None) -> Operator | None:
        """The part as the report's operator."""
        if isinstance(program, ModuleProgram) and part:
            node = program.model.node_of(part) if isinstance(part, Part) else part
            return operator.describe_operator(replace(self.scene, graph=program.model.graph, origin=None), node)
        if isinstance(program, SourceProgram) and isinstance(part, Part):
            return source_node.describe_node(program.model, part, program.type_of, self.scene.program)
        return None

    def made_at(self, program: Program, part: Part) -> Frame | None:
        if isinstance(program, ModuleProgram):
            return operator.made_at(replace(self.scene, graph=program.model.graph), program.model.node_of(part))
        return source_node.made_at(part, self.scene.program)


def title_of(program: Program, part: Part) -> str | None:
    """What the user's model calls a part, if anything."""
    return program.model.node_of(part).name if isinstance(program, ModuleProgram) else part.title


def _likest(known: Operator | None, nodes: list[Node]) -> Node | None:
    """For an operator that a report knows only by its name, shapes and attributes."""

    def likeness(node: Node) -> tuple[bool, int]:
        assert known
        shapes = [source.shape for _, source in node.operands] == [tuple(t.shape or ()) for t in known.inputs]
        return shapes, sum(str(node.attributes.get(name)) == value for name, value in known.attributes.items())

    return max(nodes, key=likeness, default=None)
