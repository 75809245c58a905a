"""What Investigate and Compare found, as tables and a scale. labextension/src/model/findings.ts is its twin."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from tvm_nbdebug.render import timings
from tvm_nbdebug.render.wording import count, duration, named
from tvm_nbdebug.report import Comparison, Experiment, OperatorGap, Report

CHART_CAPTION = (
    "Each operator's largest difference, as a share of the reference's largest value, in the model's order. "
    "It is measured on the operands that TVM gave that operator, so an error does not carry over to later points."
)
_RESULTS = {
    "fails": "fails as before",
    "other-error": "another error",
    "timed-out": "timed out",
    "invalid": "not valid",
}
_LONG_TABLE, _SHORTEST_FOLD = 12, 3
#: Errors are shares of the reference's largest value. Past these powers of ten a point sits on the chart's edge.
_LOWEST_POWER, _HIGHEST_POWER = -12, 6
_MOST_TICKS = 5


@dataclass
class Table:
    title: str
    #: The first is the header.
    rows: list[list[str]]


def tried(report: Report) -> Table | None:
    if not (trials := report.experiments):
        return None
    title = f"Tried ({count(len(trials), 'trial')}, {duration(1000 * sum(trial.seconds for trial in trials))})"
    return Table(title, [["Change", "Result"], *map(_row, _folded(trials))])


def _folded(trials: list[Experiment]) -> list[list[Experiment]]:
    """The trials of each row. In a long table, a run of those that did not help shares one."""
    rows: list[list[Experiment]] = []
    for is_spent, group in groupby(trials, lambda trial: trial.outcome in _RESULTS):
        run = list(group)
        is_folded = is_spent and len(trials) > _LONG_TABLE and len(run) >= _SHORTEST_FOLD
        rows += [run] if is_folded else [[trial] for trial in run]
    return rows


def _row(trials: list[Experiment]) -> list[str]:
    first, *others = trials
    if not others:
        return [first.change, ": ".join(filter(None, [_RESULTS.get(first.outcome, first.outcome), first.detail]))]
    outcomes = Counter(_RESULTS[trial.outcome] for trial in trials)
    results = ", ".join(f"{words} ({number:,})" for words, number in outcomes.items())
    return [f"{len(trials):,} trials: {' · '.join(trial.change for trial in trials)}", results]


def worst_elements(comparison: Comparison) -> Table | None:
    rows = [[f"[{', '.join(map(str, e.index))}]", e.expected, e.actual] for e in comparison.worst]
    return Table("Worst elements", [["Index", "Expected", "Got"], *rows]) if rows else None


def kernels_table(report: Report, limit: int) -> Table | None:
    if not report.profile or not (total := len(report.profile.kernels)):
        return None
    extent = f" (the slowest {limit:,} of {total:,})" if limit < total else ""
    return Table(f"Time by kernel{extent}", timings.rows(report.profile, limit))


def gap_name(gap: OperatorGap) -> str:
    return named(gap.operator, gap.model_name)


def gap_error(gap: OperatorGap) -> str:
    """Such as "2.5e-7", or nothing where there is no figure."""
    if not gap.error:
        return "" if gap.error is None else "0"
    return f"{gap.error:.1e}".replace("e-0", "e-").replace("e+0", "e+")


def gap_result(gap: OperatorGap) -> str:
    return ": ".join(filter(None, [gap.verdict, gap.detail]))


def focus(gaps: list[OperatorGap]) -> int:
    """The index of the first operator that differs, or else of the one with the largest error."""
    differing = (index for index, gap in enumerate(gaps) if gap.verdict == "differs")
    return next(differing, max(range(len(gaps)), key=lambda index: gaps[index].error or 0))


def gaps_table(gaps: list[OperatorGap], limit: int) -> Table | None:
    """At most `limit` operators, round the one that matters most."""
    if not gaps:
        return None
    start = max(0, min(focus(gaps) - limit // 2, len(gaps) - limit))
    shown = gaps[start : start + limit]
    extent = f" ({start + 1:,}–{start + len(shown):,} of {len(gaps):,})" if len(shown) < len(gaps) else ""
    rows = [[gap_name(gap), gap_error(gap), gap_result(gap)] for gap in shown]
    return Table(f"Error by operator{extent}", [["Operator", "Error", "Result"], *rows])


class Scale:
    """A logarithmic axis from 0 to 1. An error of zero has the lowest tick to itself."""

    def __init__(self, gaps: list[OperatorGap]) -> None:
        powers = [_power(gap.error) for gap in gaps if gap.error and gap.error > 0] or [-7.0]
        high = math.ceil(max(powers))
        step = math.ceil((high - math.floor(min(powers))) / (_MOST_TICKS - 1)) or 1
        steps = math.ceil((high - min(powers)) / step) + 1
        self._low, self._span = high - steps * step, steps * step
        self.ticks = [(i / steps, f"1e{self._low + i * step}" if i else "0") for i in range(steps + 1)]

    def height(self, gap: OperatorGap) -> float:
        """A difference that has no figure, such as a NaN or another shape, is at the top."""
        if gap.error and gap.error > 0:
            return (_power(gap.error) - self._low) / self._span
        return float(gap.error is None and gap.verdict == "differs")


def _power(error: float) -> float:
    return min(max(math.log10(error), _LOWEST_POWER), _HIGHEST_POWER)
