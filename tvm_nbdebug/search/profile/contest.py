"""Keeps the fastest build so far that the judge passes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tvm_nbdebug.render.timings import time_text, times
from tvm_nbdebug.report import Experiment
from tvm_nbdebug.search.attempt import Goal, note
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.search.profile.builds import Candidate, Measured, Raced, challenge, measure, timed_trial
from tvm_nbdebug.search.profile.plan import BuildPlan
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS
from tvm_nbdebug.trial.job import Change
from tvm_nbdebug.trial.outcome import Outcome


@dataclass
class Contest:
    original: Candidate
    measured: Measured
    judge: Judge
    budget: Budget

    def __post_init__(self) -> None:
        self.best, self.seconds, self.speedup = self.original, self.measured.seconds, 1.0
        #: Whether the reference can vouch for the outputs, and does not merely give the same.
        self.is_confirmed = False
        self._by_kernel: Measured | None = self.measured
        #: How long the longest challenge has taken.
        self._longest = 0.0

    @property
    def has_time(self) -> bool:
        """For more trials of single kernels, leaving enough to try their result on the whole, and then its fix."""
        return self.budget.left > 4 * self._longest

    def enter(self, label: str, plan: BuildPlan) -> bool:
        """Give a plan its row in the table. True if it is now the best."""
        self.budget.say(f"Timing: {label.replace('`', '')}")
        started, challenger = time.monotonic(), Candidate(self.original.original, plan)
        outcome = self.run(partial(challenge, challenger, self.best, self.original), self.best, self.original)
        self._longest = max(self._longest, outcome.seconds)
        if not outcome.passed:
            note(self.budget, label, outcome, Goal(DIFFERS))
            return False
        raced: Raced = outcome.value
        beside = "" if self.best is self.original else f" than the best so far ({time_text(raced.best.least)})"
        verdict = "within the noise" if raced.challenger.least < raced.best.least else f"no faster{beside}"
        row = Experiment(label, "works", detail=f"{time_text(raced.challenger.least)}, {verdict}")
        if raced.speedup and raced.outputs is not None:
            if flaw := self._flaw(raced.outputs, Change(label, plan.apply)):
                row.outcome, row.detail = "differs", flaw
            else:
                self.best, self.seconds, self.speedup = challenger, raced.challenger.least, raced.speedup
                self._by_kernel = None
                row.outcome, row.detail = "agrees", f"{time_text(self.seconds)}, {times(self.speedup)} faster"
        row.seconds = round(time.monotonic() - started, 2)
        self.budget.keep(row)
        return self.best is challenger

    def measure_best(self) -> Measured | None:
        """The best build so far, by kernel."""
        self._by_kernel = self._by_kernel or self.run(partial(measure, self.best), self.best).value
        return self._by_kernel

    def run(self, work: Callable[[], Any], *needed: Candidate) -> Outcome:
        """A trial. The builds that it needs have worked before, so they are made here, once for all later trials."""
        on_device = self.measured.threads is None
        for entrant in () if on_device else needed:
            _ = entrant.built
        return timed_trial(work, self.budget, on_device=on_device)

    def _flaw(self, outputs: list[Any], change: Change) -> str | None:
        self.judge.measure(outputs)
        found = self.judge.judge(outputs, change, quick=True)
        is_right = found.verdict == "agrees" or (found.verdict == "unchecked" and found.difference.agrees)
        self.is_confirmed = found.verdict == "agrees" if is_right else self.is_confirmed
        return None if is_right else found.difference.words
