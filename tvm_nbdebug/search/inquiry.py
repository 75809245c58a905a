"""One failure under experiment: a small piece of the program that has it, and the trials made on that piece."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import runs_here
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.module_graph import ModuleGraph
from tvm_nbdebug.dialects.module_program import ModuleProgram, input_types, reads_sizes
from tvm_nbdebug.dialects.perform import loaded
from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.search.attempt import FOREVER, Goal, attempt, trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.cutting import Cutter
from tvm_nbdebug.search.findings import Disproved, Limit
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS
from tvm_nbdebug.trial.inputs import seeded_inputs
from tvm_nbdebug.trial.job import Change, Job, Run, Stage
from tvm_nbdebug.trial.outcome import Outcome
from tvm_nbdebug.trial.reference import Part, Type

#: Of a piece's operators, so many are varied.
_MOST_SUSPECTS = 3


@dataclass(eq=False)
class Inquiry:
    """`original` is the program as the user's code made it. For a later failure, `program` has the earlier cures."""

    case: Case
    budget: Budget
    original: Program
    program: Program
    goal: Goal
    #: What the trials are made on: a piece of the program, or else all of it.
    piece: Program
    #: The part at fault, with those that are just like it, if that is known.
    culprits: list[Part] = field(default_factory=list)
    cutter: Cutter | None = None
    #: The inquiries before this one.
    earlier: list["Inquiry"] = field(default_factory=list)
    #: The changes that helped the piece, and those that left it as it was.
    helpful: list[Change] = field(default_factory=list)
    ruled_out: list[Change] = field(default_factory=list)
    #: Those that a sweep has tried, which are too many to name.
    swept: list[Change] = field(default_factory=list)
    #: The helpful change that goes into the fix, and whether the search for one is over.
    cure: Change | None = None
    is_over: bool = False
    #: The culprit fails with symbolic sizes, and runs without.
    needs_fixed_sizes: bool = False

    @property
    def job(self) -> Job:
        return self.piece.job

    @property
    def scene(self) -> Scene:
        return self.case.scene

    @property
    def differs(self) -> bool:
        return self.goal.failure == DIFFERS

    @property
    def is_alone(self) -> bool:
        """Whether the culprit fails with no other operator around it."""
        return bool(self.piece.selection and list(self.piece.selection.parts) == self.culprits[:1])

    @cached_property
    def baseline(self) -> Outcome:
        """The piece unchanged, with the passes that it ran."""
        label = "The cut-down model, unchanged" if self.piece.selection else f"The whole {self.program.noun}"
        return self._attempt(label, None, with_passes=not self.program.is_source_model)

    @cached_property
    def stage(self) -> Stage:
        """Where the piece of a source model goes wrong."""
        earlier: tuple[Stage, ...] = ("import", "build") if self.baseline.has_stopped else ()
        outcomes = ((s, attempt(self.job.until(s), self.budget, f"Stopping after the {s}", self.goal)) for s in earlier)
        return next((stage for stage, outcome in outcomes if not outcome.passed), "run")

    def outcome_with(self, change: Change, *, judged: bool = False) -> Outcome:
        """Try a change. A build that it lets through must also run, where it can: a missing pass may show only then.

        If `judged`, it must also give the piece's own results, where those can be computed.
        """
        self.budget.say(f"Trying: {change.label.replace('`', '')}")
        is_module = isinstance(self.program, ModuleProgram)
        tried = replace(change, apply=_then_run(change.apply)) if is_module else change
        outcome = self._attempt(change.label, tried, judged=judged)
        self.ruled_out += [change] * self.goal(outcome)
        if change.tests and not outcome.passed:
            self.budget.keep(Disproved(change.tests))
        return outcome

    def helps(self, change: Change, *, judged: bool = False) -> bool:
        """Against taking too long, it must at least halve the time."""
        outcome = self.outcome_with(change, judged=judged)
        is_shown = not (judged and self._may_hide_a_fault) or (outcome.is_compared and self._inputs_fit)
        return outcome.passed and is_shown and outcome.seconds < self.goal.seconds / 2

    def sweep(self, changes: Iterable[Change], subject: str) -> Iterator[Change]:
        """Those of many changes that help and keep the results. It leaves half of the time to later experiments."""
        spent, reserve = 0.0, self.budget.left / 2
        # Where the fault is the user's, as with inputs that do not fit, other passes could only hide it.
        is_the_users = any(helpful.fault == "user" for helpful in self.helpful)
        for change in () if is_the_users or (self._may_hide_a_fault and not self._inputs_fit) else changes:
            if spent > reserve:
                self.budget.keep(Limit(f"There was no time to try all {subject}. --timeout=SECONDS allows longer."))
                return
            before = self.budget.left
            self.swept.append(change)
            helps = self.helps(change, judged=True)
            spent += before - self.budget.left
            yield from [change] * helps

    def narrow(self) -> None:
        """For a program that fails whole: find the first part at which it does, and go on with those up to there."""
        self.budget.say("Finding the first operator that fails in the whole model")
        self.cutter = Cutter(self.program, self.goal, self.budget, self.case.tolerance)
        self.cutter.job = self.job.until(self.stage if self.job.module is None else "run")
        known = [part for part in self.program.parts if part.name == self.baseline.culprit]
        self.culprits = [self.cutter.shorten(*known)]
        assert self.cutter.best and self.cutter.best.selection  # noqa: PT018
        self.piece = self.program.piece(self.cutter.best.selection)
        vars(self).pop("_judge", None)

    def _attempt(
        self, label: str, change: Change | None, *, with_passes: bool = False, judged: bool = False
    ) -> Outcome:
        judge: Callable[[Outcome, Change | None], Outcome] | None = self._if_known if judged else None
        if self.differs or self.program.is_source_model:
            judge = partial(self._judge, quick=not self.program.is_source_model)
        at_most = self.cutter.patience if self.cutter else FOREVER
        return attempt(
            self.job,
            self.budget,
            label,
            self.goal,
            change=change,
            judge=judge,
            at_most=at_most,
            with_passes=with_passes,
        )

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.piece, self.budget, self.case.tolerance)

    # The rest is for a module.

    @cached_property
    def _may_hide_a_fault(self) -> bool:
        """Whether other passes could drop the check that stopped a run, or make a stray index harmless."""
        if not self.job.run or self.differs or self.is_slow:
            return False
        arrays = (self.model.flowing or {}).values()
        return self.baseline.kind != "crashed" or any(array.dtype.kind in "iu" for array in arrays)

    @cached_property
    def _inputs_fit(self) -> bool:
        """Whether the run's inputs are known to be what the model declares. No reference checks that."""
        return not self.misfits and not reads_sizes(self.model.module)

    @cached_property
    def misfits(self) -> dict[Node, Any]:
        """The arrays of a failed run that lack the shape or the dtype that their inputs declare."""
        flowing = self.model.flowing if isinstance(self.program, ModuleProgram) and not self.differs else None
        return {n: array for n, array in (flowing or {}).items() if n.kind == "input" and not fits(n, array)}

    def _if_known(self, outcome: Outcome, change: Change | None) -> Outcome:
        """The judge's verdict, if there is a reference. The user's own passes may be meant to change the results."""
        judged = self._running_judge(outcome, change, quick=True) if self._running_judge else outcome
        return outcome if judged.kind == "invalid" else judged

    @cached_property
    def _running_judge(self) -> Judge | None:
        if self.job.steps or self.is_slow:  # its reference would be as slow
            return None
        job = _then_run(lambda job: job)(self.job)
        return Judge(ModuleProgram(job), self.budget) if job.run else None

    @property
    def is_slow(self) -> bool:
        """Whether the failure is that it takes too long."""
        return self.goal.seconds < FOREVER

    @property
    def model(self) -> ModuleGraph:
        assert isinstance(self.program, ModuleProgram)
        return self.program.model

    @property
    def original_model(self) -> ModuleGraph:
        assert isinstance(self.original, ModuleProgram)
        return self.original.model

    @cached_property
    def calls(self) -> list[Node]:
        """Those that the piece keeps."""
        selection = self.piece.selection if isinstance(self.program, ModuleProgram) else None
        return [n for n in map(self.model.node_of, selection.parts) if n not in selection.bypassed] if selection else []

    @cached_property
    def suspects(self) -> list[Node]:
        """The operators that the failure needs, the likeliest first."""
        culprits = list(map(self.model.node_of, self.culprits)) if isinstance(self.program, ModuleProgram) else []
        operators = [
            node for node in reversed(self.calls or culprits) if node.kind == "operator" and node.expr is not None
        ]
        return sorted(operators, key=lambda node: node not in culprits)[:_MOST_SUSPECTS]

    @cached_property
    def flaw(self) -> str | None:
        """What is wrong with the user's module before any pass has run."""
        module, dialect = self.original.job.module, dialects.current()
        if not isinstance(self.original, ModuleProgram) or not dialect.is_model(module):
            return None
        for node in self.original_model.graph.operators():
            if any(isinstance(size, int) and size < 0 for size in node.shape or ()):
                return f"the result of `{node.label}` has the shape {node.shape}"
        return trial(partial(dialect.flaw_in, module), self.budget).value  # type: ignore[no-any-return]

    @property
    def first_site(self) -> Any:
        """The user's call that was given the model itself."""
        job = self.original.job
        own = [step for step in job.steps if not job.build or step.site != job.build.site]
        return own[0].site if own else job.build and (job.build.given_at or job.build.site)

    @property
    def last_site(self) -> Any:
        """The user's call that was given the module last."""
        job = self.original.job
        return job.build.given_at or job.build.site if job.build else job.steps[-1].site


def fits(node: Node, array: Any) -> bool:
    """Whether an array has the shape and the dtype that an input declares."""
    return Type(node.dtype or "", node.shape).admits(array) and node.dtype == str(array.dtype)


def _then_run(apply: Callable[[Job], Job]) -> Callable[[Job], Job]:
    def changed(job: Job) -> Job:
        job, dialect = loaded(apply(loaded(job))), dialects.current()
        if job.run or not job.build or job.build.params or not runs_here(job.build) or not dialect.is_model(job.module):
            return job
        types = None if reads_sizes(job.module) else input_types(job.module, job.build)
        if not types or not all(isinstance(size, int) for kind in types.values() for size in kind.shape or ()):
            return job
        *_, feed = seeded_inputs(types)  # the last suit any operator
        return replace(job, run=Run(dialect.entry(job.module)[0], feed))

    return changed
