"""One trial: some work with TVM in a confined copy of this process, and how it ended."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.perform import perform, run_as_main
from tvm_nbdebug.live.stack import read_stack
from tvm_nbdebug.probe import forget_watches
from tvm_nbdebug.probe.crash import Record
from tvm_nbdebug.probe.recording import ATTRIBUTES, PassRun, Recording
from tvm_nbdebug.report import Experiment, Report, Result
from tvm_nbdebug.trace.exception import hide_our_frames
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.child import start_child
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell, innermost_pass
from tvm_nbdebug.trial.failure import DIFFERS, Failure
from tvm_nbdebug.trial.job import Change, Job
from tvm_nbdebug.trial.messages import Child, Send
from tvm_nbdebug.trial.outcome import Outcome, PassSeen
from tvm_nbdebug.usercode.code import UserCode

_LONGEST_DETAIL = 200
FOREVER = float("inf")


def attempt(
    job: Job, budget: Budget, change: Change | None = None, *, at_most: float = FOREVER, with_passes: bool = False
) -> Outcome:
    """Perform a job, with a change if one is given. `value` is its outputs, if it runs."""
    prepare = partial(change.apply, job) if change else lambda: job
    return trial(perform, budget, prepare=prepare, at_most=at_most, steps=len(job.steps) if with_passes else None)


def trial(
    work: Callable[..., Any],
    budget: Budget,
    *,
    prepare: Callable[[], Any] | None = None,
    at_most: float = FOREVER,
    steps: int | None = None,
    fresh: bool = False,
) -> Outcome:
    """`value` is what `work` returns. It is given what `prepare` returns; if that raises, the trial is "invalid".

    With the number of the job's `steps`, the outcome lists the passes.
    """

    def in_child(send: Send, folder: Path) -> None:
        forget_watches()
        try:
            arguments = [prepare()] if prepare else []
        except Exception as error:
            send(Outcome("invalid", detail=_first_line(f"{type(error).__name__}: {error}")))
            return
        with closing(Record(folder / "record", Cell(""))) as record:
            send(_watched(partial(work, *arguments), record, steps))

    started = time.monotonic()
    with start_child(in_child, budget.spend(at_most), fresh=fresh) as child:
        outcome: Outcome = next(iter(child), None) or _died(child)
    outcome.seconds = time.monotonic() - started
    if outcome.kind == "timed-out":
        budget.check()
    return outcome


def failure_afresh(script: str, budget: Budget) -> Failure | None:
    """How a script fails in a new Python and an empty folder."""
    found = trial(lambda: bool(run_as_main(script, "<reduced>.py")), budget, fresh=True).failure
    return DIFFERS if found and found.place == "assert_array_compare" else found


def attempt_here(work: Callable[[], Any]) -> Outcome:
    """For work that can be neither forked nor sent, in a process that is a trial's already."""
    try:
        return Outcome("passed", value=work())
    except Exception as error:
        return Outcome("failed", detail=_first_line(str(error).strip().rpartition("\n")[2]))


def judged(outcome: Outcome, expected: list[Any] | None, tolerance: tuple[float, float] | None = None) -> Outcome:
    """The outcome, which becomes "differs" if it has outputs and those are not the expected ones."""
    if outcome.passed and expected is not None and outcome.value is not None:
        from tvm_nbdebug.trial.arrays import difference

        agrees, _, outcome.detail = difference(outcome.value, expected, tolerance)
        outcome.kind, outcome.failure = ("passed", None) if agrees else ("differs", DIFFERS)
    return outcome


def as_experiment(label: str, outcome: Outcome, failure: Failure) -> Experiment:
    """A row of the report's table, for a search that is after this failure."""
    results: dict[str, Result] = {"timed-out": "timed-out", "invalid": "invalid", "differs": "differs"}
    results["passed"] = "agrees" if failure == DIFFERS else "works"
    result = results.get(outcome.kind) or ("fails" if outcome.failure == failure else "other-error")
    detail = None if result in ("fails", "works") else outcome.detail or None
    return Experiment(label, result, detail=detail, seconds=round(outcome.seconds, 2))


def _watched(work: Callable[[], Any], record: Record, steps: int | None) -> Outcome:
    watch = record.watch(keep_ir=steps is not None)
    try:
        outcome = Outcome("passed", value=work())
    except Exception as error:
        hide_our_frames(error)
        (root, *_), _ = read_stack(error, watch.recording, UserCode())
        report = Report(root.error, frames=root.frames, output=watch.output())
        outcome = Outcome("failed", Failure.of(report), _first_line(f"{root.error.type}: {root.error.message}"))
        outcome.failed_pass = innermost_pass([run.name for run in watch.recording.failed_passes])
    watch.stop()
    outcome.passes = [] if steps is None else list(_passes(watch.recording, steps))
    return outcome


def _died(child: Child) -> Outcome:
    if child.fault:
        raise TrialError(f"a trial could not be made ({child.fault})")
    crash = Crash.read(child.folder / "record", child.status)
    if child.status is None or not crash.error:
        return Outcome("timed-out")
    failure = Failure.of(Report(crash.error, failed_pass=crash.failed_pass, origin="crash"))
    detail = _first_line(f"{crash.error.type}: {crash.error.message}")
    return Outcome("crashed", failure, detail, failed_pass=crash.failed_pass)


def _passes(recording: Recording, steps: int) -> Iterator[PassSeen]:
    """Each step is one outermost pass."""
    stage = -1
    for run in recording.passes:
        stage = min(stage + (run.depth == 0), steps)
        yield PassSeen(run.name, int(run.opt_level), run in recording.failed_passes or _changed(run), stage)


def _changed(run: PassRun) -> bool:
    before, after = ({n: f for n, f in (side or {}).items() if n != ATTRIBUTES} for side in (run.before, run.after))
    equal = dialects.current().equal
    is_same = before.keys() == after.keys() and all(
        f.same_as(after[n]) or equal(f, after[n]) for n, f in before.items()
    )
    return run.after is not None and not is_same


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:_LONGEST_DETAIL].rstrip(": ")
