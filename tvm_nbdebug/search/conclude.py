"""Writes a search's findings into its report. No other part of a search touches the report."""

from dataclasses import replace

from tvm_nbdebug.bounds import bounded
from tvm_nbdebug.report import Comparison, Experiment, Hint, Operator, Report
from tvm_nbdebug.search.findings import (
    CauseFound,
    Compared,
    Disproved,
    Failed,
    Finding,
    FixTried,
    HintConfirmed,
    Limit,
    MemoryChecked,
    NextStep,
    NoCause,
    Profiled,
    Reproducer,
)

ARRAYS_FILE = "arrays.npz"
_UNCHECKED = "The reduction was stopped early, so a smaller script may exist, and this one was not run on its own."
_NEEDS_ARRAYS = (
    "The reproducer needs the values of some of your arrays, which no report holds. "
    f"`%tvmdebug export {ARRAYS_FILE}` writes them."
)
_STOPPED = "The search stopped early, with what it had found"


class Conclusion:
    """Takes one search's findings as they come, so the report is whole whenever the search ends.

    `hints` are those that the search starts from. Unless it is `anew`, it adds to the table of an earlier one.
    """

    def __init__(self, report: Report, hints: list[Hint], *, anew: bool = False) -> None:
        self.report, self.hints, self._is_anew = report, list(hints), anew
        self._finding: CauseFound | HintConfirmed | NoCause | None = None
        self._memory: MemoryChecked | None = None
        self._disproved: set[int] = set()
        self._notices = [notice for notice in report.notices if not notice.startswith(_STOPPED)]
        report.experiments = [] if anew else report.experiments

    def add(self, finding: Finding) -> None:
        report = self.report
        match finding:
            case Experiment():
                report.experiments += [finding] * self._is_anew
                return
            case CauseFound() | HintConfirmed() | NoCause():
                self._finding = finding
                self._correct_header(finding)
            case FixTried():
                self.hints[finding.index] = replace(self.hints[finding.index], fix=finding.fix)
                self._disproved |= {finding.index} if finding.fails_as_before and self._is_anew else set()
            case Compared():
                report.comparison, report.layer = self._with_memory(finding.comparison), None
                report.operator = finding.operator or report.operator
            case MemoryChecked():
                self._memory = finding
            case Profiled():
                report.profile = finding.profile
            case NextStep():
                self.hints.append(finding.hint)
            case Failed():
                report.error, report.layer = finding.error, finding.layer
            case Reproducer():
                report.reduced = finding.reduced
                self._notices = [notice for notice in self._notices if notice not in (_UNCHECKED, _NEEDS_ARRAYS)]
                self._notices += [_NEEDS_ARRAYS] * bool(finding.arrays) + [_UNCHECKED] * (not finding.is_checked)
            case Disproved():
                self.hints = [_without_advice(hint, finding.key) for hint in self.hints]
            case Limit():
                self._notices.append(finding.text)
        report.hints, withdrawn = self._ranked()
        report.notices = list(
            dict.fromkeys([*(f"The trials have disproved the hint “{t}”." for t in withdrawn), *self._notices])
        )
        bounded(report)

    def stop(self, why: str) -> None:
        self.add(Limit(f"{_STOPPED}: {why}."))

    def _with_memory(self, comparison: Comparison) -> Comparison:
        if not (memory := self._memory):
            return comparison
        return replace(comparison, faults=memory.faults, summary=f"{comparison.summary} {memory.scope}".strip())

    def _ranked(self) -> tuple[list[Hint], list[str]]:
        """The hints in their order, and the titles of those that are withdrawn."""
        finding, first = self._finding, self._first()
        is_proven = isinstance(finding, HintConfirmed) or (isinstance(finding, CauseFound) and finding.is_proven)
        kept, withdrawn = list[Hint](), list[str]()
        for index, hint in enumerate(self.hints):
            if index in self._disproved or (first and is_proven and _is_overruled(hint, first)):
                withdrawn.append(hint.title)
            elif not (isinstance(finding, HintConfirmed) and index == finding.index):
                kept.append(_without_advice(hint, *hint.to_try) if is_proven else hint)
        kept.sort(key=_has_failed)
        useful = [hint for hint in kept if isinstance(finding, NoCause) and hint.confidence != "low"]
        return [*useful, *filter(None, [first]), *(hint for hint in kept if hint not in useful)], withdrawn

    def _first(self) -> Hint | None:
        match finding := self._finding:
            case HintConfirmed():
                hint = self.hints[finding.index]
                explanation = f"{hint.explanation} {finding.addition}".strip()
                return replace(hint, id="finding", family="experiment", explanation=explanation, confidence="high")
            case CauseFound():
                hint = Hint("finding", "experiment", finding.title, finding.explanation, "medium", finding.fix)
                hint.edit = finding.edit
                fault = "unknown" if finding.points_to == "tvm" and not finding.is_valid else finding.points_to
                return replace(
                    hint, confidence="high" if finding.is_proven else "medium", fault=fault, table=finding.table
                )
            case NoCause():
                return Hint("finding", "experiment", finding.title, finding.explanation, "low")
        return None

    def _correct_header(self, finding: CauseFound | HintConfirmed | NoCause) -> None:
        report = self.report
        if finding.operator:
            report.operator = self._named_as_before(finding.operator)
        if not isinstance(finding, NoCause):
            report.layer, report.failed_pass = finding.layer or report.layer, finding.failed_pass or report.failed_pass

    def _named_as_before(self, operator: Operator) -> Operator:
        """A module has lost the names of the user's source model."""
        earlier = self.report.operator
        is_same = earlier and earlier.name.lower() == operator.name.rpartition(".")[2].lower()
        is_same = is_same or (earlier and earlier.name == operator.name)
        return (
            replace(operator, model_name=earlier.model_name)
            if earlier and is_same and not operator.model_name
            else operator
        )


def _without_advice(hint: Hint, *keys: str) -> Hint:
    explanation = hint.explanation
    for key in hint.to_try.keys() & keys:
        explanation = explanation.replace(f" {hint.to_try[key]}", "")
    return replace(hint, explanation=explanation, to_try={k: v for k, v in hint.to_try.items() if k not in keys})


def _has_failed(hint: Hint) -> bool:
    return bool(hint.fix and hint.fix.status == "failed")


def _is_overruled(hint: Hint, finding: Hint) -> bool:
    """Its fix has failed, or it puts the fault elsewhere and has no fix that works."""
    blames_another = "unknown" not in (hint.fault, finding.fault) and hint.fault != finding.fault
    return _has_failed(hint) or (blames_another and not (hint.fix and hint.fix.status in ("runs", "matches")))
