"""Verify: runs a fix as the next cell, in a confined copy of its host, and judges what it has built."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from textwrap import shorten

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Experiment, Fix, FixStatus, Report, Result
from tvm_nbdebug.search.attempt import FOREVER
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.findings import Finding, FixTried
from tvm_nbdebug.search.fix_results import FixVerdict, judge_fix
from tvm_nbdebug.search.side_effects import Weights, original_weights
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.budget import Budget, OutOfTimeError
from tvm_nbdebug.trial.crash.record import Cell
from tvm_nbdebug.trial.ending import Ending
from tvm_nbdebug.trial.failure import Failure

#: For each fix. A large network takes minutes to build, and a comparison builds it again.
SECONDS = 900


def verify(case: Case, budget: Budget, at_most: float = FOREVER) -> Iterator[Finding]:
    indices = [index for index, hint in enumerate(case.hints) if hint.fix]
    if not indices:
        raise TrialError("this report has no fix to verify")
    for number, index in enumerate(indices, 1):
        budget.say(f"Trying fix {number} of {len(indices)}")
        yield verify_hint(case, index, budget, at_most)


def verify_hint(case: Case, index: int, budget: Budget, at_most: float = FOREVER) -> FixTried:
    hint = case.hints[index]
    assert hint.fix
    ending = try_fix(case, hint.fix, budget, f"The fix for “{hint.title}”", at_most)
    return FixTried(index, hint.fix, _fails_as_before(ending, case.report))


def works(fix: Fix | None) -> bool:
    return bool(fix and fix.status in ("runs", "matches"))


def try_fix(case: Case, fix: Fix, budget: Budget, label: str, at_most: float = FOREVER) -> Ending:
    """Set its `status` and `outcome`, and give that a row in the table, unless too little of it could run to tell."""
    assert case.host
    seconds, started = budget.spend(at_most), budget.left
    afterwards = partial(_afterwards, _untouched(case), Budget(seconds), original_weights(case))
    ending = case.host.try_cell(Cell(fix.code), seconds, afterwards=afterwards)
    verdict: FixVerdict = next(iter(ending.findings), None) or FixVerdict(None, "Its output was not compared.")
    results: dict[str, Result] = {"matches": "agrees", "runs": "works", "failed": "differs"}
    detail = None
    if ending.timed_out and ending.raised:
        fix.status, fix.outcome, results["suggested"] = "suggested", f"It was {ending.raised.text}.", "timed-out"
    elif _fails_as_before(ending, case.report):
        fix.status, fix.outcome, results["failed"] = "failed", "It fails as before.", "fails"
    elif ending.raised and not ending.limit:
        new = ending.report
        message = (new.error.message if new and new.error else ending.raised.text).strip().partition("\n")[0]
        detail = ": ".join(filter(None, [ending.raised.name, shorten(message, 300, placeholder=" …").rstrip(".")]))
        left = f" A hint for that error: {new.hints[0].title}. {new.hints[0].explanation}" if new and new.hints else ""
        fix.status, fix.outcome, results["failed"] = (
            "failed",
            f"It stops at another error. {detail}.{left}",
            "other-error",
        )
    else:
        extent = f"Only part of it ran: {ending.limit}." if ending.limit else "It ran to its end."
        fix.status, fix.outcome = _status(fix, verdict, not ending.limit), f"{extent} {verdict.words}"
        detail = verdict.words if fix.status == "failed" else None
    if result := results.get(fix.status):
        budget.keep(Experiment(label, result, detail=detail, seconds=round(started - budget.left, 2)))
    return ending


def _untouched(case: Case) -> Case:
    """With a copy of its ONNX model, which stays the reference even if a fix edits the user's in place."""
    job = case.job
    if not job or not job.source or not hasattr(job.source.model, "CopyFrom"):
        return case
    return replace(case, job=replace(job, source=replace(job.source, model=deepcopy(job.source.model))))


def _afterwards(case: Case, budget: Budget, weights: list[Weights], scene: Scene) -> FixVerdict | None:
    with suppress(OutOfTimeError):
        return judge_fix(case, budget, weights, scene)
    return None


def _status(fix: Fix, verdict: FixVerdict, is_whole: bool) -> FixStatus:
    if verdict.agrees is False and not fix.alters_results:
        return "failed"
    if not is_whole and not verdict.passes_the_failure:
        return "suggested"
    return "matches" if verdict.agrees else "runs"


def _fails_as_before(ending: Ending, report: Report) -> bool:
    """Two operators can fail in one place with the same first words."""

    def identity(one: Report) -> object:
        assert one.error
        words = one.error.message.strip().partition("\n")[0]
        return Failure.of(one), one.operator and one.operator.name, re.sub(r"\d+|0x\w+", "", words)

    new = None if ending.limit else ending.report
    return bool(new and new.error and report.error and identity(new) == identity(report))
