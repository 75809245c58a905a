"""One trial: some work with TVM in a confined copy of this process, and how it ended."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.perform import perform
from tvm_nbdebug.live.stack import read_stack
from tvm_nbdebug.probe import forget_watches
from tvm_nbdebug.probe.crash import Record
from tvm_nbdebug.probe.recording import ATTRIBUTES, PassRun
from tvm_nbdebug.report import Experiment, Report, Result
from tvm_nbdebug.search.findings import Limit
from tvm_nbdebug.trace.exception import first_line, hide_our_frames, is_raised_by_us
from tvm_nbdebug.trial import InapplicableError, TrialError, WrongResultError
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.child import start_child
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell, innermost_pass
from tvm_nbdebug.trial.failure import DIFFERS, Failure
from tvm_nbdebug.trial.job import Change, Job
from tvm_nbdebug.trial.messages import Child, Send
from tvm_nbdebug.trial.outcome import Outcome, PassSeen
from tvm_nbdebug.usercode.code import UserCode

FOREVER = float("inf")


@dataclass(frozen=True)
class Goal:
    """Tells whether an outcome is the failure that a search is after. Without one, any will do."""

    failure: Failure | None = None
    #: An importer's error may list several operators, where a piece has one, so its words need not be the same.
    is_loose: bool = False
    #: In place of a failure: taking longer than this.
    seconds: float = FOREVER

    def __call__(self, outcome: Outcome) -> bool:
        if self.seconds < FOREVER:
            return outcome.kind == "timed-out"
        if not outcome.failure or not self.failure:
            return bool(outcome.failure)
        return outcome.failure[:2] == self.failure[:2] if self.is_loose else outcome.failure == self.failure


def attempt(
    job: Job,
    budget: Budget,
    label: str,
    goal: Goal = Goal(),
    *,
    change: Change | None = None,
    judge: Callable[[Outcome, Change | None], Outcome] | None = None,
    at_most: float = FOREVER,
    with_passes: bool = False,
) -> Outcome:
    """Perform a job, with a change if one is given, and give that a row in the table. `value` is its outputs."""
    prepare = partial(change.apply, job) if change else lambda: job
    steps = len(job.steps) if with_passes else None
    outcome = trial(perform, budget, prepare=prepare, at_most=min(at_most, goal.seconds), steps=steps)
    outcome = judge(outcome, change) if judge and outcome.passed and outcome.value is not None else outcome
    if outcome.kind != "invalid":
        note(budget, label, outcome, goal)
    return outcome


def note(budget: Budget, label: str, outcome: Outcome, goal: Goal) -> None:
    """Give an outcome its row in the table."""
    results: dict[str, Result] = {"timed-out": "timed-out", "fault": "invalid", "differs": "differs"}
    results["passed"] = "agrees" if outcome.is_compared else "works"
    result = results.get(outcome.kind) or ("fails" if goal(outcome) else "other-error")
    detail = None if result in ("fails", "works") else outcome.detail or None
    budget.keep(Experiment(label, result, detail=detail, seconds=round(outcome.seconds, 2)))


def trial(
    work: Callable[..., Any],
    budget: Budget,
    *,
    prepare: Callable[[], Any] | None = None,
    at_most: float = FOREVER,
    steps: int | None = None,
    fresh: bool = False,
) -> Outcome:
    """`value` is what `work` returns. It is given what `prepare` returns; if TVM refuses that, it is "invalid".

    With the number of the job's `steps`, the outcome lists the passes. `fresh` is as for `start_child`.
    """

    def in_child(send: Send, folder: Path) -> None:
        forget_watches()
        try:
            arguments = [prepare()] if prepare else []
        except Exception as error:
            send(_not_tvms(error) or Outcome("invalid", detail=first_line(error)))
            return
        with closing(Record(folder / "record", Cell("")) if steps is None else _Listing(folder, steps)) as record:
            send(_watched(partial(work, *arguments), record, steps))

    started = time.monotonic()
    with start_child(in_child, budget.spend(at_most), fresh=fresh) as child:
        outcome: Outcome = next(iter(child), None) or _died(child)
        outcome.passes = [] if steps is None else _listed(child.folder)
    outcome.seconds = time.monotonic() - started
    if outcome.kind == "timed-out":
        budget.check()
    if outcome.kind == "fault":
        budget.keep(Limit(f"A trial ended in {outcome.detail}. That says nothing about your program or about TVM."))
    return outcome


def _not_tvms(error: Exception) -> Outcome | None:
    if isinstance(error, InapplicableError):
        return Outcome("invalid", detail=first_line(str(error)))
    if isinstance(error, WrongResultError):
        return Outcome("differs", DIFFERS, str(error))
    if not is_raised_by_us(error):
        return None
    logging.getLogger(__name__).debug("our own code failed in a trial", exc_info=error)
    return Outcome("fault", detail=f"a fault of tvm_nbdebug's own ({first_line(error)})")


def _watched(work: Callable[[], Any], record: Record, steps: int | None) -> Outcome:
    watch = record.watch(keep_ir=steps is not None)
    try:
        outcome = Outcome("passed", value=work())
    except Exception as error:
        if ours := _not_tvms(error):
            return ours
        hide_our_frames(error)
        (root, *_), _ = read_stack(error, watch.recording, UserCode())
        report = Report(root.error, frames=root.frames, output=watch.output())
        outcome = Outcome("failed", Failure.of(report), first_line(f"{root.error.type}: {root.error.message}"))
        outcome.failed_pass = innermost_pass([run.name for run in watch.recording.failed_passes])
    watch.stop()
    return outcome


def _died(child: Child) -> Outcome:
    if child.fault:
        raise TrialError(f"a trial could not be made ({child.fault})")
    crash = Crash.read(child.folder / "record", child.status)
    if child.status is None or not crash.error:
        return Outcome("timed-out", failed_pass=crash.failed_pass)
    failure = Failure.of(Report(crash.error, failed_pass=crash.failed_pass, origin="crash"))
    detail = first_line(f"{crash.error.type}: {crash.error.message}")
    return Outcome("crashed", failure, detail, failed_pass=crash.failed_pass)


class _Listing(Record):
    """Also writes down each pass as it starts and ends, so that a crash or a hang leaves the list."""

    def __init__(self, folder: Path, steps: int) -> None:
        super().__init__(folder / "record", Cell(""))
        self._file, self._steps, self._stage = (folder / "passes").open("w", buffering=1), steps, -1
        self._open, self._count = dict[PassRun, int](), 0

    def passes_changed(self, running: list[PassRun]) -> None:
        super().passes_changed(running)
        for run in [run for run in self._open if run not in running]:
            self._list(self._open.pop(run), run, mattered=run.after is None or _changed(run))
        for run in [run for run in running if run not in self._open]:
            self._stage = min(self._stage + (run.depth == 0), self._steps)  # each step is one outermost pass
            self._open[run] = self._count = self._count + 1
            self._list(self._count, run, mattered=True)

    def _list(self, number: int, run: PassRun, *, mattered: bool) -> None:
        if run.depth and run.name != "sequential":  # only a pass that a `Sequential` holds can be switched off
            print(json.dumps([number, run.name, int(run.opt_level), mattered, self._stage]), file=self._file)


def _listed(folder: Path) -> list[PassSeen]:
    lines = (folder / "passes").read_text().split("\n")[:-1] if (folder / "passes").exists() else []
    return list({number: PassSeen(*seen) for number, *seen in map(json.loads, lines)}.values())


def _changed(run: PassRun) -> bool:
    before, after = ({n: f for n, f in (side or {}).items() if n != ATTRIBUTES} for side in (run.before, run.after))
    equal = dialects.current().equal
    is_same = before.keys() == after.keys() and all(
        f.same_as(after[n]) or equal(f, after[n]) for n, f in before.items()
    )
    return run.after is not None and not is_same
