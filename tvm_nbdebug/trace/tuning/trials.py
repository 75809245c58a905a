"""How each trial ended, in the same terms for AutoTVM, the auto-scheduler and MetaSchedule."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tvm_nbdebug.report import Error, Report

MEASURED, INVALID, FAILED = "measured", "invalid config", "failed"
BUILD_FAILED, RUN_FAILED = "build failed", "run failed"
BUILD_TIMEOUT, RUN_TIMEOUT = "build timed out", "run timed out"
#: By AutoTVM's and the auto-scheduler's `MeasureErrorNo`.
_OUTCOMES = [MEASURED, INVALID, BUILD_FAILED, BUILD_FAILED, RUN_FAILED, "wrong answer", BUILD_TIMEOUT, RUN_TIMEOUT]
_MOST_CAUSES, _LONGEST_ERROR = 50, 60_000
#: What differs between trials that fail for one reason.
_INCIDENTAL = re.compile(r"\S*/\S+|0x[0-9a-f]+|\d+")


def numbered_outcome(number: int) -> str:
    return _OUTCOMES[number] if 0 <= number < len(_OUTCOMES) else FAILED


def worded_outcome(error: str, in_build: bool) -> str:
    """MetaSchedule has only words."""
    if "Timeout, killed after" in error.lstrip().partition("\n")[0]:
        return BUILD_TIMEOUT if in_build else RUN_TIMEOUT
    return BUILD_FAILED if in_build else RUN_FAILED


@dataclass
class FailedTrials:
    """Trials that failed in the same way. `error` and `target` are the first one's."""

    outcome: str
    error: str
    target: str
    count: int = 0

    def report(self) -> Report:
        """The worker's own error, with its frames where the tuner kept them."""
        from tvm_nbdebug.trace.log import read_log  # its patterns would be half the time of `%load_ext`

        found = read_log(self.error) if self.outcome not in (BUILD_TIMEOUT, RUN_TIMEOUT) else []
        words = self.error.strip() or f"A trial's record says only: {self.outcome}"
        return max(found, key=lambda one: len(one.frames), default=Report(Error(None, words), layer="tuning"))


@dataclass
class Trials:
    """A tuning run's trials, as counts and one example of each cause, however long the run."""

    counts: dict[str, Counter[str]] = field(default_factory=dict)
    causes: dict[tuple[str, str], FailedTrials] = field(default_factory=dict)
    #: For a watched run: where the user started it, and whether it measured on this machine.
    site: Any = None
    is_local: bool = False

    def add(self, task: str, outcome: str, error: str = "", target: str = "") -> None:
        self.counts.setdefault(task, Counter())[outcome] += 1
        if outcome != MEASURED:
            last_line = error.rstrip().rpartition("\n")[2][:300] if len(self.causes) < _MOST_CAUSES else ""
            key = outcome, _INCIDENTAL.sub("", last_line)
            self.causes.setdefault(key, FailedTrials(outcome, error[-_LONGEST_ERROR:], target)).count += 1

    @property
    def total(self) -> Counter[str]:
        return sum(self.counts.values(), Counter())

    @property
    def failures(self) -> list[FailedTrials]:
        """The main cause first. Invalid configs are part of a healthy search, unless a task has nothing else."""
        is_stuck = any(counts.keys() == {INVALID} for counts in self.counts.values())
        causes = [cause for cause in self.causes.values() if is_stuck or cause.outcome != INVALID]
        return sorted(causes, key=lambda cause: (cause.outcome == INVALID, -cause.count))
