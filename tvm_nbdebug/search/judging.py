"""Judges a run of a program: first its outputs, and where rounding does not account for those, each operator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from tvm_nbdebug.dialects.perform import lowered_precision, offline
from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.report import Verdict
from tvm_nbdebug.search.attempt import attempt, trial
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.arrays import arrays_in, cast
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS
from tvm_nbdebug.trial.job import Change
from tvm_nbdebug.trial.judge import Difference, Tolerance, gaps_between
from tvm_nbdebug.trial.measuring import Measurement, PartCheck, check_parts, measure
from tvm_nbdebug.trial.outcome import Outcome
from tvm_nbdebug.trial.reference import Part, Reference, Values
from tvm_nbdebug.trial.rounding import Expected

#: Of the values that one build gives back. It bounds the memory that checking each operator takes.
_WINDOW_BYTES = 32_000_000
#: A program this small is measured in full at once, since it is likely to be judged again.
_SMALL = 8
#: In a wider dtype, rounding is at least this many times smaller.
_SHRINKS = 400


@dataclass
class Judgement:
    verdict: Verdict
    #: Of the outputs.
    difference: Difference
    #: Why it is "unchecked".
    reason: str = ""
    checks: list[PartCheck] = field(default_factory=list)
    #: The first part that is wrong on the operands that it was given.
    culprit: PartCheck | None = None


class Judge:
    """Of one program, on its own inputs. `asked` is the user's own tolerance."""

    def __init__(self, program: Program, budget: Budget, asked: Tolerance | None = None) -> None:
        self.program, self._budget, self._asked = program, budget, asked
        self.reference: Reference
        #: The user's pass that computes in a narrower float, and that dtype, once the outputs have shown it.
        self.lowered: tuple[str, str] | None = None
        self._measurement: Measurement | None = None
        #: Why there is no reference, if there is none.
        self.obstacle = ""
        self._only_rounds: dict[object, bool | None] = {}

    def __call__(self, outcome: Outcome, change: Change | None = None, *, quick: bool = False) -> Outcome:
        """The outcome of a run, which becomes "differs" if its outputs are wrong."""
        measured = self.measure(outcome.value)
        if not measured or not measured.expected:
            return replace(outcome, kind="invalid", detail="it has no reference")
        found = self.judge(outcome.value, change, quick=quick)
        is_excused = found.verdict == "agrees" and not found.difference.agrees
        detail = (
            f"each operator is right; outputs' {found.difference.largest}" if is_excused else found.difference.words
        )
        outcome = replace(outcome, detail=detail, is_compared=found.verdict == "agrees")
        if found.verdict != "differs":
            return outcome
        culprit, doubt = (self.part(found.culprit).name, found.culprit.doubt) if found.culprit else (None, None)
        return replace(outcome, kind="differs", failure=DIFFERS, culprit=culprit, doubt=doubt)

    def measure(self, *candidates: Sequence[Any]) -> Measurement | None:
        """What the best reference gives, with its spread measured far enough to judge these outputs."""
        is_small = self.program.size <= _SMALL
        if not self.obstacle and not (self._measurement and (is_small or self._accounts_for(candidates))):
            self._measure(None if is_small else candidates, len(candidates[0]) if candidates else 0)
        if self._measurement and not self._accounts_for(candidates) and not self.lowered and self._lowering:
            self.lowered = self._lowering
            self._measure(None if is_small else candidates, len(candidates[0]))
        return self._measurement

    def judge(self, actual: Sequence[Any], change: Change | None = None, *, quick: bool = False) -> Judgement:
        """For measured outputs of the job with this change. If `quick`, a gross difference is not traced."""
        measured = self._measurement
        assert measured and measured.expected  # noqa: PT018
        outputs = measured.comparable(actual)
        difference, is_random = measured.expected.difference(outputs, self._asked), any(measured.is_random)
        found = Judgement("agrees" if difference.agrees else "differs", difference)
        if is_random or not (difference.agrees or (quick and not difference.is_slight and self.program.size > 1)):
            self._check_each(found, actual, change)
        if found.verdict == "agrees" and is_random:
            random = next(part for part in self.reference.parts if part.is_random)
            found.verdict, found.reason = "unchecked", f"`{random.title}` is random, so the outputs cannot be compared."
        if found.verdict == "agrees" and (doubt := self.reference.doubt(self.reference.parts)):
            found.verdict, found.reason = "unchecked", doubt
        return found

    def part(self, check: PartCheck) -> Part:
        return self.reference.parts[check.position]

    def ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """The reference's answer. None if it has crashed."""
        self._budget.check()
        if self.reference.is_independent:
            return question(self.reference, *arguments)
        return trial(partial(offline, question, self.reference, *arguments), self._budget).value

    def _measure(self, candidates: Sequence[Sequence[Any]] | None, outputs: int) -> None:
        dtype = self.lowered and self.lowered[1]
        for self.reference in [self.reference] if self._measurement else self.program.references(outputs):  # noqa: B020
            if isinstance(measured := self.ask(measure, self.program.feed, candidates, dtype), Measurement):
                self._measurement = measured
                return
        self.obstacle = measured or "it crashes"

    def _accounts_for(self, candidates: Sequence[Sequence[Any]]) -> bool:
        measured = self._measurement
        if not measured or not (expected := measured.expected):
            return True
        return all(expected.difference(measured.comparable(arrays), self._asked).agrees for arrays in candidates)

    @cached_property
    def _lowering(self) -> tuple[str, str] | None:
        job = self.program.job
        found = trial(partial(lowered_precision, job), self._budget).value if job.steps else None
        return found if found and "float" in found[1] else None

    def _check_each(self, found: Judgement, actual: Sequence[Any], change: Change | None) -> None:
        """The outputs stand if every operator is right on its own operands, and those operators lead to them."""
        measured, reference, is_sure = self._measurement, self.reference, True
        assert measured and measured.expected  # noqa: PT018
        values: Values | None = self.program.feed if set(reference.parts) <= set(self.program.parts) else None
        for window in self._windows(measured):
            if values is None or (ours := self._values_in(window, values, actual, change)) is None:
                values = None
                break
            dtype = self.lowered and self.lowered[1]
            checks, values = self.ask(check_parts, window, values, ours, dtype, self._asked) or ([], None)
            found.checks += checks
            for check in (check for check in checks if check.difference and not check.difference.agrees):
                if (is_rounding := not found.culprit and self._is_rounding(check, change)) is False:
                    found.culprit = found.culprit or check
                    continue
                is_sure, check.operands = is_sure and bool(is_rounding), {}
                check.difference = check.difference and replace(check.difference, agrees=True) if is_rounding else None
            if found.culprit:
                found.verdict = "differs"
                return
        exposed = list(arrays_in([values[name] for name in reference.outputs if name in values])) if values else []
        follows = measured.expected.around(exposed).difference(measured.comparable(actual), self._asked).agrees
        if found.difference.agrees or (follows and is_sure):
            found.verdict = "agrees"
        elif follows or (values is None and found.difference.is_slight):
            found.verdict = "unchecked"
            found.reason = (
                f"The outputs differ slightly ({found.difference.words}), and whether that is rounding is not known."
            )

    def _windows(self, measured: Measurement) -> Iterator[slice]:
        parts, start, size = self.reference.upstream(self.reference.outputs), 0, 0
        for position, part in enumerate(parts):
            own = sum(measured.sizes.get(name, 0) for name in part.outputs)
            if size and size + own > _WINDOW_BYTES:
                yield slice(start, position)
                start, size = position, 0
            size += own
        yield slice(start, len(parts))

    def _values_in(self, window: slice, values: Values, actual: Sequence[Any], change: Change | None) -> Values | None:
        """What TVM makes of some parts, with the user's passes and build."""
        assert self._measurement
        reference, sizes = self.reference, self._measurement.sizes
        parts = reference.upstream(reference.outputs)
        # An importer may make a static value no tensor at all.
        shown = (reference.varying & reference.used) | set(reference.outputs) if self.program.is_source_model else sizes
        names = [name for part in parts[window] for name in part.outputs if name in sizes and name in shown]
        if set(names) <= set(reference.outputs) and len(actual) == len(reference.outputs):
            return dict(zip(reference.outputs, actual, strict=True))
        label = f"Operators {window.start + 1:,} to {window.stop:,}, built so that each can be checked"
        self._budget.say("Checking each operator")
        arrays = self._run(parts[window], names, values, change, label, pinned=len(parts[window]) < len(parts))
        return dict(zip(names, arrays, strict=True)) if arrays else None

    def _is_rounding(self, check: PartCheck, change: Change | None) -> bool | None:
        """Whether a difference is slight, and shrinks as it should in a wider dtype. None if that cannot be tried."""
        part, expected, actual = self.part(check), check.expected, list(check.actual.values())
        if not check.difference or not check.difference.is_slight or not expected:
            return False
        if any(expected.around(wide).difference(actual).agrees for wide in check.wide):  # it is the reference's own
            return True
        key = part.kind, *part.attributes.items(), *(array.dtype for array in actual)
        if key not in self._only_rounds:
            self._only_rounds[key] = self._shrinks(check, expected, change)
        return self._only_rounds[key]

    def _shrinks(self, check: PartCheck, expected: Expected, change: Change | None) -> bool | None:
        part, actual = self.part(check), list(check.actual.values())
        run = partial(self._run, [part], list(check.actual), check.operands, pinned=True)
        arrays = run(change, f"`{part.kind}` alone in a wider dtype", wide=True)
        if not arrays and self.program.job.steps:  # a pass may suit only the declared dtype
            without = Change("", partial(replace, steps=()))
            if (plain := run(without, f"`{part.kind}` alone, without your passes")) and expected.difference(
                plain
            ).agrees:
                return False
            arrays = run(without, f"`{part.kind}` alone in a wider dtype, without your passes", wide=True)
        if not arrays:
            return None
        gaps = map(gaps_between, actual, expected.arrays)
        shrunk = replace(expected, spreads=[s + gap / _SHRINKS for s, gap in zip(expected.spreads, gaps, strict=True)])
        narrowed = [cast(array, right.dtype) for array, right in zip(arrays, expected.arrays, strict=True)]
        return any(shrunk.around(wide).difference(narrowed).agrees for wide in check.wide)

    def _run(
        self, parts: Sequence[Part], names: list[str], values: Values, change: Change | None, label: str, **how: bool
    ) -> list[Any] | None:
        *_, selection = self.program.selections(parts)
        try:
            piece = self.program.piece(replace(selection, outputs=tuple(names), **how), values=values)  # type: ignore[arg-type]
        except InapplicableError:
            return None
        arrays = attempt(piece.job, self._budget, label, change=change).value
        return arrays if arrays and len(arrays) == len(names) else None
