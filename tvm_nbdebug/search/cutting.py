"""Cuts a program down to a smaller one with the same failure."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.module_program import ModuleProgram
from tvm_nbdebug.dialects.perform import loaded
from tvm_nbdebug.dialects.program import Program, Selection
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.search.attempt import FOREVER, Goal, attempt, trial
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS
from tvm_nbdebug.trial.job import Change, Context, Job, Written
from tvm_nbdebug.trial.judge import Tolerance
from tvm_nbdebug.trial.messages import ignore
from tvm_nbdebug.trial.reference import Part
from tvm_nbdebug.trial.shrink import bisect, ddmin

#: How far from the culprit to look before trying the whole model, which takes as long as the failed build.
_RADII = (0, 1, 3)
#: A smaller job should not be slower, so one that takes this many times as long as the first, plus a margin, hangs.
_PATIENCE, _MARGIN_SECONDS = 5, 20


class Cutter:
    """One goal, one best piece so far, and small steps. `best` changes only to a smaller piece that still fails."""

    def __init__(
        self,
        program: Program,
        goal: Goal,
        budget: Budget,
        asked: Tolerance | None = None,
        improved: Callable[[Program], None] = ignore,
    ) -> None:
        self.best: Program | None = None
        self.patience = FOREVER
        self.job, self._selection = program.job, Selection()
        self._program, self._goal, self._budget, self._asked, self._improved = program, goal, budget, asked, improved
        self._verdicts: dict[object, bool] = {}
        #: Parts that stay although the failure does not need them.
        self._kept: set[Part] = set()

    def start(self, culprit: Part | None, origin: Part | None = None) -> bool:
        """Find a first piece that fails. `origin` is where the culprit's bad shape or dtype arose."""
        program = self._program
        path = _path(origin, culprit, program.parts) if origin and culprit else set()
        choices = [_around(culprit, program.parts, radius, path) for radius in _RADII] if culprit else []
        selections = (selection for parts in (*choices, program.parts) for selection in program.selections(parts))
        if not self.start_from(selections) and not self.start_from(program.last_resorts()):
            return False
        self._kept = path if path <= set(self._selection.parts) else set()
        return True

    def start_from(self, selections: Iterable[Selection]) -> bool:
        for selection in selections:
            started = time.monotonic()
            if self._consider(selection):
                self.patience = _PATIENCE * (time.monotonic() - started) + _MARGIN_SECONDS
                return True
        return False

    def adopt(self, selection: Selection) -> None:
        """Go on from a piece that is known to fail."""
        self._selection, self.best = selection, self._program.piece(selection, self.job)

    def shorten(self, culprit: Part | None = None) -> Part:
        """For a program that fails whole: keep its fewest first parts that do, and give the last of those."""
        program, parts = self._program, self._program.parts

        def beginning(count: int) -> Selection:
            *_, selection = program.selections(parts[:count])
            return replace(selection, outputs=program.handed_on(count))

        count = parts.index(culprit) + 1 if culprit else bisect(len(parts), lambda n: self._consider(beginning(n)))
        if not self.best:
            self.adopt(beginning(count))
        return parts[count - 1]

    def shrink(self, *, thoroughly: bool) -> None:
        """Drop parts and passes. Done `thoroughly`, also all else, and again until nothing more goes."""
        before = None
        while before != (self._selection, self.job):
            before = self._selection, self.job
            self._drop("parts")
            self._drop("functions")
            ddmin(self.job.steps, lambda steps: self._consider(job=replace(self.job, steps=steps)))
            self._bypass()
            self._keep_values_in_use()
            if not thoroughly:
                return
            self._drop_settings()
            self._drop("constants")
            self._drop("values")

    def _consider(self, selection: Selection | None = None, job: Job | None = None) -> bool:
        selection, job, program = selection or self._selection, job or self.job, self._program
        try:
            piece = program.piece(selection, job)
        except InapplicableError:
            return False
        module = piece.job.module
        key = job, (module.code, *module.feeds.values()) if isinstance(module, Written) else selection.parts
        if key not in self._verdicts:
            judge = (
                partial(Judge(piece, self._budget, self._asked), quick=True) if self._goal.failure == DIFFERS else None
            )
            label = self._label(piece, job)
            self._budget.say(label)
            check = Change(label, _well_formed) if isinstance(module, Written) and self._is_well_formed else None
            outcome = attempt(
                piece.job, self._budget, label, self._goal, change=check, judge=judge, at_most=self.patience
            )
            self._verdicts[key] = self._goal(outcome)
        if self._verdicts[key]:
            self.best, self._selection, self.job = piece, selection, job
            self._improved(piece)
        return self._verdicts[key]

    @cached_property
    def _is_well_formed(self) -> bool:
        job = self._program.job
        is_module = isinstance(self._program, ModuleProgram) and job.module is not None
        return is_module and trial(ignore, self._budget, prepare=partial(_well_formed, job)).passed

    def _label(self, piece: Program, job: Job) -> str:
        program, steps = self._program, len(self._program.job.steps)
        size = (
            f"Cut down to {piece.size:,} of {program.size:,} {program.unit}"
            if piece.size < program.size
            else f"The whole {program.noun}"
        )
        return size + f", with {len(job.steps)} of {count(steps, 'pass')} before its build" * (len(job.steps) < steps)

    def _drop(self, field: str) -> None:
        def holds(fewer: tuple[Any, ...]) -> bool:
            selection = replace(self._selection, **dict[str, Any]({field: fewer}))
            selection = replace(selection, outputs=()) if field == "parts" else selection
            return (
                bool(selection.parts or selection.functions)
                and self._kept <= set(selection.parts)
                and self._consider(selection)
            )

        ddmin(getattr(self._selection, field), holds)

    def _drop_settings(self) -> None:
        if self.job.run:
            self._consider(job=self.job.until("build"))
        if self.job.build and self.job.module is None:
            self._consider(job=self.job.until("import"))
        for name in self.job.build.options if self.job.build else ():
            assert self.job.build
            options = {key: value for key, value in self.job.build.options.items() if key != name}
            self._consider(job=self.job.with_build(options=options))
        for name, default in vars(Context()).items():
            if any(getattr(context, name) not in (default, None) for context in self.job.contexts):
                self._consider(job=self.job.with_context(partial(replace, **{name: default})))

    def _bypass(self) -> None:
        ends = tuple(part for part in self._kept if not any(set(part.inputs) & set(p.outputs) for p in self._kept))
        kept = set(self._program.bypassable(Selection(ends)))
        for item in list(self._program.bypassable(self._selection)):
            if item not in {*self._selection.bypassed, *kept}:
                self._consider(replace(self._selection, bypassed=(*self._selection.bypassed, item)))

    def _keep_values_in_use(self) -> None:
        """This leaves the code as it is, and spares `_drop` the weights of parts that are gone."""
        *_, used = self._program.selections(self._selection.parts)
        constants = tuple(item for item in self._selection.constants if item in used.constants)
        values = tuple(item for item in self._selection.values if item in used.values)
        self._selection = replace(self._selection, constants=constants, values=values)


def _well_formed(job: Job) -> Job:
    """A cut that is ill-formed, where the whole was not, has another failure even if its error is the same."""
    job, dialect = loaded(job), dialects.current()
    if dialect.is_model(job.module) and (flaw := dialect.flaw_in(job.module)):
        raise InapplicableError(flaw)
    return job


def _around(culprit: Part, parts: Sequence[Part], radius: int, also: set[Part]) -> list[Part]:
    near = {culprit}
    for _ in range(radius):
        read, made = {n for part in near for n in part.inputs}, {n for part in near for n in part.outputs}
        near |= {part for part in parts if made.intersection(part.inputs) or read.intersection(part.outputs)}
    return [part for part in parts if part in near or part in also] if culprit in parts else [culprit]


def _path(origin: Part, culprit: Part, parts: Sequence[Part]) -> set[Part]:
    """The parts on one shortest way from the first to the second."""
    producers = {name: part for part in parts for name in part.outputs}
    reader, queue = {culprit: culprit}, [culprit]
    for part in queue:
        fresh = [source for name in part.inputs if (source := producers.get(name)) and source not in reader]
        reader |= dict.fromkeys(fresh, part)
        queue += fresh
    path = [origin] if origin in reader else []
    while path and path[-1] is not culprit:
        path.append(reader[path[-1]])
    return set(path)
