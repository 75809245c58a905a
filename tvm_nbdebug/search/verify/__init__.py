"""Runs a fix as the next cell, in a confined copy of its host, and says what that showed."""

import re
from contextlib import suppress
from functools import partial

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Fix, FixStatus, Report
from tvm_nbdebug.search.attempt import FOREVER
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.models import untouched
from tvm_nbdebug.search.verify.results import Verdict, judge_results
from tvm_nbdebug.search.verify.weights import Weights, original_weights
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.budget import Budget, OutOfTimeError
from tvm_nbdebug.trial.crash.record import Cell
from tvm_nbdebug.trial.ending import Ending
from tvm_nbdebug.trial.failure import Failure

#: For each fix. A large network takes minutes to build, and a comparison builds it again.
SECONDS = 900


def verify(case: Case, budget: Budget, at_most: float = FOREVER) -> None:
    """Set each fix's `status` and `outcome`. Those that fail sink to the end."""
    hints = case.report.hints
    fixes = [hint.fix for hint in hints if hint.fix]
    if not fixes:
        raise TrialError("this report has no fix to verify")
    for number, fix in enumerate(fixes, 1):
        budget.say(f"Trying fix {number} of {len(fixes)}")
        verify_fix(case, fix, budget, at_most)
        case.report.hints = sorted(hints, key=lambda hint: bool(hint.fix and hint.fix.status == "failed"))
        budget.keep(case.report)


def verify_fix(case: Case, fix: Fix, budget: Budget, at_most: float = FOREVER) -> Ending:
    """Set its `status` and `outcome`."""
    seconds = budget.spend(at_most)
    ending = case.host.try_cell(
        Cell(fix.code),
        seconds,
        afterwards=partial(_afterwards, untouched(case), Budget(seconds), original_weights(case)),
    )
    verdict: Verdict = next(iter(ending.findings), None) or Verdict(None, "Its output was not compared.")
    if ending.timed_out and ending.raised:
        fix.status, fix.outcome = "suggested", f"It was {ending.raised.text}."
    elif ending.raised and not ending.limit:
        fix.status, fix.outcome = "failed", _failure_words(ending, case.report)
    else:
        extent = f"Only part of it ran: {ending.limit}." if ending.limit else "It ran to its end."
        fix.status, fix.outcome = _status(fix, verdict, not ending.limit), f"{extent} {verdict.words}"
    return ending


def _afterwards(case: Case, budget: Budget, weights: list[Weights], scene: Scene) -> Verdict | None:
    with suppress(OutOfTimeError):
        return judge_results(case, budget, weights, scene)
    return None


def _status(fix: Fix, verdict: Verdict, is_whole: bool) -> FixStatus:
    if verdict.agrees is False and not fix.alters_results:
        return "failed"
    if not is_whole and not verdict.passes_the_failure:
        return "suggested"
    return "matches" if verdict.agrees else "runs"


def fails_as_before(ending: Ending, report: Report) -> bool:
    """Two operators can fail in one place with the same first words."""

    def identity(one: Report) -> object:
        assert one.error
        words = one.error.message.strip().partition("\n")[0]
        return Failure.of(one), one.operator and one.operator.name, re.sub(r"\d+|0x\w+", "", words)

    new = ending.report
    return bool(new and new.error and report.error and identity(new) == identity(report))


def _failure_words(ending: Ending, report: Report) -> str:
    assert ending.raised
    if fails_as_before(ending, report):
        return "It fails as before."
    new = ending.report
    message = (new.error.message if new and new.error else ending.raised.text).strip().partition("\n")[0]
    left = f" Left to do: {new.hints[0].title}. {new.hints[0].explanation}" if new and new.hints else ""
    error = ": ".join(filter(None, [ending.raised.name, message[:300].rstrip(".")]))
    return f"It stops at another error. {error}.{left}"
