"""One failure under experiment: a small job that has it, and the trials made on that job."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.perform import loaded
from tvm_nbdebug.report import Experiment
from tvm_nbdebug.search.attempt import as_experiment, attempt, judged, trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.reduce.cutting import Cut, Cutter
from tvm_nbdebug.search.reduce.script import names_taken
from tvm_nbdebug.search.reduce.subject import Subject
from tvm_nbdebug.search.reference import runs_here, seeded_runs
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Change, Job, Run
from tvm_nbdebug.trial.outcome import Outcome

#: Of a cut's operators, so many are varied.
_MOST_SUSPECTS = 3


class Inquiry:
    """`original` is the subject as the user's code made it. A later failure's has the earlier changes in it."""

    def __init__(self, case: Case, budget: Budget, subject: Subject, original: Subject) -> None:
        self.case, self.budget, self.subject, self.original = case, budget, subject, original
        self.scene, self.dialect = case.scene, dialects.current()
        self.cut: Cut | None = None
        self.job, self._patience = subject.job, float("inf")
        #: The changes that helped the small job, and those that left it as it was.
        self.helpful: list[Change] = []
        self.ruled_out: list[Change] = []
        #: A fix got past this failure, and stopped at one that has no cure.
        self.is_partly_cured = False

    def cut_down(self) -> bool:
        """False if the job does not fail again, even whole."""
        subject = self.subject

        def fails(cut: Cut, seconds: float) -> bool:
            return subject.outcome(cut.job, self.budget, seconds).failure == subject.failure

        def improved(cut: Cut) -> None:
            self.budget.say(f"Cutting the model down: {cut.operators:,} operators")

        self.budget.say("Cutting the model down")
        started, trials = self.budget.left, self.budget.trials
        cutter = Cutter(subject.model, subject.job, fails, improved, names_taken(subject.job, self.scene))
        if cutter.start(subject.culprit):
            cutter.shrink(thoroughly=False)
            assert cutter.best
            self.cut, self.job, self._patience = cutter.best, cutter.best.job, cutter.patience
        kept = self.cut.operators if self.cut else subject.size
        size = f"Cut down to {kept:,} of {subject.size:,} operators" if kept < subject.size else "The whole model again"
        row = as_experiment(size, self.baseline, subject.failure)
        row.detail, row.seconds = f"after {self.budget.trials - trials} trials", round(started - self.budget.left, 2)
        self.note(row)
        return self.baseline.failure == subject.failure

    @cached_property
    def baseline(self) -> Outcome:
        """The small job unchanged, with the passes that it ran."""
        outcome = attempt(self.job, self.budget, at_most=self._patience, with_passes=True)
        return judged(outcome, self._expected, self.subject.tolerance)

    @cached_property
    def suspects(self) -> list[Node]:
        """The operators that the failure needs, the likeliest first."""
        selection, culprit = self.cut.selection if self.cut else None, self.subject.culprit
        kept = (
            [n for n in selection.calls if n not in selection.bypassed] if selection and selection.calls else [culprit]
        )
        operators = [node for node in reversed(kept) if node and node.kind == "operator" and node.expr is not None]
        return sorted(operators, key=lambda node: node is not culprit)[:_MOST_SUSPECTS]

    @cached_property
    def flaw(self) -> str | None:
        """What is wrong with the user's model before any pass has run."""
        graph, module = self.original.model.graph, self.original.job.module
        empty = (n for n in graph.operators() if any(isinstance(size, int) and size < 0 for size in n.shape or ()))
        if node := next(empty, None):
            return f"the result of `{node.label}` has the shape {node.shape}"
        return (
            trial(partial(self.dialect.flaw_in, module), self.budget).value if self.dialect.is_model(module) else None
        )

    def helps(self, change: Change) -> bool:
        """Try a change. A build that it lets through must also run, where it can: a missing pass may show only then."""
        self.budget.say(f"Trial {self.budget.trials + 1}: {change.label.replace('`', '')}")
        outcome = attempt(self.job, self.budget, replace(change, apply=_then_run(change.apply)), at_most=self._patience)
        if outcome.kind != "invalid":
            outcome = judged(outcome, self._expected, self.subject.tolerance)
            self.note(as_experiment(change.label, outcome, self.subject.failure))
            self.ruled_out += [change] * (outcome.failure == self.subject.failure)
        return outcome.passed

    def note(self, experiment: Experiment) -> None:
        self.case.report.experiments.append(experiment)
        self.budget.keep(self.case.report)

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

    @cached_property
    def _expected(self) -> list[Any] | None:
        return self.subject.expected(self.job, self.budget)


def _then_run(apply: Callable[[Job], Job]) -> Callable[[Job], Job]:
    def changed(job: Job) -> Job:
        job = loaded(apply(loaded(job)))
        if job.run or not job.build or not runs_here(job.build) or not dialects.current().is_model(job.module):
            return job
        runs = list(seeded_runs(job.module, job.build))
        named = runs and dict(zip(dialects.current().input_names(job.module), runs[-1].inputs.values(), strict=False))
        is_static = all(isinstance(s, int) for n in dialects.current().inputs(job.module) for s in n.shape or ())
        return replace(job, run=Run(runs[-1].entry, named)) if named and is_static and not job.build.params else job

    return changed
