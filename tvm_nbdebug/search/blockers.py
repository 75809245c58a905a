"""Finds every part that TVM cannot do alone, in a program whose own framework gives the values that flow into each."""

import gc
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.model import Repairs
from tvm_nbdebug.dialects.perform import perform
from tvm_nbdebug.dialects.program import Selection
from tvm_nbdebug.dialects.source_program import SourceProgram, repairing
from tvm_nbdebug.probe import forget_watches
from tvm_nbdebug.search.attempt import Goal, attempt, trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.search.wording import code
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.arrays import arrays_in
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Change, Job
from tvm_nbdebug.trial.judge import judge
from tvm_nbdebug.trial.measuring import check_parts
from tvm_nbdebug.trial.reference import Part

#: Nodes share a build, since most work. Relay's importer takes quadratic time, so a batch stays small.
_BATCH = 48
_MOST_SUSPECTS = 3
#: `onnx.reference` is plain Python.
_SECOND_OPINION_SECONDS = 5


class Blockers:
    """Gives an inquiry for each. `unchecked` are the parts that could not be tried alone."""

    def __init__(self, case: Case, budget: Budget, program: SourceProgram) -> None:
        self._case, self._budget, self._program = case, budget, program
        self._alike = {parts[0]: parts for parts in program.alike()}
        self.unchecked = list[Part]()
        # One node shows what unaligned weights do. The others get copies, or each would fail for that alone.
        unaligned = set(program.model.unaligned)
        self._reader = next((part for part in self._alike if unaligned.intersection(part.inputs)), None)
        self._job = repairing(Repairs(align=True)).apply(program.job) if unaligned else program.job

    def among(self, suspects: Sequence[Part]) -> Iterator[Inquiry]:
        """Each on its own values, even if an earlier part is just like it."""
        for part in suspects[:_MOST_SUSPECTS]:
            if first := next((first for first, parts in self._alike.items() if part in parts), None):
                yield from self._alone(part, [part, *(twin for twin in self._alike.pop(first) if twin is not part)])

    def others(self) -> Iterator[Inquiry]:
        if self._reader in self._alike:
            yield from self._alone(self._reader, self._alike.pop(self._reader))
        done = 0
        for parts in self._groups():
            for batch in (parts[start : start + _BATCH] for start in range(0, len(parts), _BATCH)):
                self._budget.say(f"Trying each distinct node alone: {done} of {len(self._alike)}")
                yield from self._search(batch)
                done += len(batch)

    def _groups(self) -> list[list[Part]]:
        """Static nodes apart, so that their values reach the others as constants.

        With symbolic sizes no node is with one that it reads, since a size that one loses would fail the next.
        """
        model, groups, numbers = self._program.model, defaultdict(list), dict[Part | None, int]()
        is_symbolic = bool(model.symbolic_inputs)
        for part in self._alike:
            taken = {numbers.get(model.producers.get(name)) for name in part.inputs if is_symbolic}
            numbers[part] = next(number for number in count() if number not in taken)
            groups[model.is_static(part), self._is_pinned(part), numbers[part]].append(part)
        return [groups[key] for key in sorted(groups)]

    def _search(self, parts: Sequence[Part]) -> Iterator[Inquiry]:
        if len(parts) == 1:
            yield from self._alone(parts[0], self._alike[parts[0]])
            return
        piece, goal = self._piece(parts), self._case.goal(self._program)
        outcome = attempt(piece.job, self._budget, f"{len(parts)} distinct nodes", goal) if piece else None
        if (
            piece
            and outcome
            and outcome.passed
            and len(outcome.value or piece.model.outputs) == len(piece.model.outputs)
        ):
            ours = dict(zip(piece.model.outputs, outcome.value or (), strict=False))
            checks, _ = check_parts(piece.model, slice(0, len(piece.parts)), piece.feed, ours, None, None)
            right = {piece.parts[c.position].outputs for c in checks if not c.difference or c.difference.agrees}
            wrong = [part for part in parts if ours and part.outputs not in right]
            yield from (inquiry for part in wrong for inquiry in self._search([part]))
            return
        words = set(re.findall(r"\w+", outcome.detail if outcome else ""))
        named = [part for part in parts if part.kind.removeprefix("aten.").partition(".")[0] in words]
        suspects = named if 0 < len(named) < len(parts) else parts[: len(parts) // 2]
        yield from self._search(suspects)
        yield from self._search([part for part in parts if part not in suspects])

    def _alone(self, part: Part, alike: list[Part]) -> Iterator[Inquiry]:
        program, budget, label = self._program, self._budget, f"{code(part.title)} alone"
        if not (piece := self._piece([part])):
            self.unchecked.append(part)
            return
        outcome = attempt(piece.job, budget, label, self._case.goal(program), judge=Judge(piece, budget))
        if outcome.failure:
            inquiry = Inquiry(self._case, budget, program, program, Goal(outcome.failure), piece, alike)
            inquiry.baseline = outcome
            if is_missing(inquiry):
                inquiry.stage = "import"
            elif outcome.has_stopped and piece.model.symbolic_inputs and (fixed := self._piece([part], pins=True)):
                inquiry.needs_fixed_sizes = attempt(fixed.job, budget, f"{label}, at fixed sizes", inquiry.goal).passed
            yield inquiry
        elif not outcome.passed:
            self.unchecked.append(part)

    def _is_pinned(self, part: Part) -> bool:
        model = self._program.model
        return not (model.symbolic_inputs and model.can_stay_symbolic(part))

    def _piece(self, parts: Sequence[Part], *, pins: bool = False) -> SourceProgram | None:
        names = tuple(name for part in parts for name in part.outputs if name in self._program.values)
        job = self._program.job if list(parts) == [self._reader] else self._job
        try:
            return self._program.piece(Selection(tuple(parts), names, pinned=pins or self._is_pinned(parts[0])), job)
        except InapplicableError:
            return None


def is_missing(inquiry: Inquiry) -> bool:
    """Whether the importer has no converter for the operator."""
    return bool(re.search("operators are not supported|Unsupported function types", inquiry.baseline.detail))


def fails_without_passes(inquiry: Inquiry) -> bool:
    """Whether it still fails without the user's passes and TVM's optimisations, and so is the importer's fault."""
    plain, job = dialects.current().plain_builds[-1], inquiry.job
    is_plain = not (job.steps or plain.context.disabled_pass or (job.build and target_text(job.build.target) != "llvm"))
    if is_plain or inquiry.stage == "import":
        return True
    return not inquiry.helps(Change("With no pass or optimisation", partial(replace, steps=(), build=plain)))


def disputed(inquiries: Sequence[Inquiry], budget: Budget) -> Iterator[str]:
    """A sentence for each blocker on whose results the references disagree, since its repair can follow only one."""
    for inquiry in inquiries[:_MOST_SUSPECTS]:
        piece = inquiry.piece
        if not inquiry.is_alone or inquiry.differs or not isinstance(piece, SourceProgram):
            continue
        (first, *others), name = piece.model.engines, code(inquiry.culprits[0].title)
        if others and trial(partial(_engines_disagree, piece), budget, at_most=_SECOND_OPINION_SECONDS).value:
            yield f"The references disagree at {name}: {others[0]} differs from {first}, which a fix follows."


def _engines_disagree(piece: SourceProgram) -> bool:
    model = piece.model
    steps = (partial(model.compute, engines=[engine]) for engine in model.engines)
    first, second = ([*arrays_in([*model.walk(model.parts, piece.feed, model.outputs, s).values()])] for s in steps)
    found = map(judge, second, first)
    return not any(part.is_random for part in model.parts) and not all(one.agrees or one.is_slight for one in found)


def warmed_up(program: SourceProgram, budget: Budget) -> SourceProgram:
    """Builds a trivial model once, so that forks start warm, and drops the user's passes if they fail on it."""
    simplest = SourceProgram(program.job, *program.model.simplest())
    try:
        forget_watches()
        perform(Job(simplest.job.source, build=dialects.current().plain_builds[-1]))
    except Exception:
        logging.getLogger(__name__).debug("TVM cannot build the simplest model", exc_info=True)
    gc.freeze()  # or each fork's first collection would copy all of its memory
    if program.job.steps and not attempt(simplest.job, budget, "Your passes on a trivial test model").passed:
        program.job = replace(program.job, steps=())
    return program
