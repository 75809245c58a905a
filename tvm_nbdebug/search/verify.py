"""Tries a report's fixes, each in its own copy of the kernel."""

from contextlib import suppress
from functools import partial
from typing import Any

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.notebook.kernel import Kernel, Outcome
from tvm_nbdebug.report import Fix, Report
from tvm_nbdebug.search.compare import compare
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.crash.record import Cell
from tvm_nbdebug.trial.failure import Failure
from tvm_nbdebug.trial.progress import Progress

#: For each fix. A large network takes minutes to build, and a comparison builds it again.
SECONDS = 900


def verify(report: Report, kernel: Kernel, scene: Scene | None, seconds: float = SECONDS) -> None:
    """Set each fix's `status` and `outcome`. An interrupt keeps those that are done.

    `scene` is None for a cell that ran in another process.
    """
    fixes = [hint.fix for hint in report.hints if hint.fix]
    if not fixes:
        raise TrialError("this report has no fix to verify")
    try:
        with Progress() as progress:
            for number, fix in enumerate(fixes, 1):
                progress.say(f"Trying fix {number} of {len(fixes)}")
                attempt = partial(kernel.try_cell, Cell(fix.code), seconds, tick=progress.tick)
                if scene and _can_try_reduced(report, scene):
                    outcome = attempt(variables=partial(_with_reduced_model, report, scene))
                    if _fails_as_before(outcome, report):
                        fix.status, fix.outcome = "failed", "On the reduced model it fails as before."
                        continue
                _judge(fix, attempt(afterwards=partial(compare, scene and scene.module, seconds)), report)
    finally:
        report.hints.sort(key=lambda hint: bool(hint.fix and hint.fix.status == "failed"))


def _can_try_reduced(report: Report, scene: Scene) -> bool:
    return bool(report.reduced and scene.module is not None and _model_names(scene))


def _model_names(scene: Scene) -> list[str]:
    return [name for name, value in scene.program.namespace.items() if value is scene.module]


def _with_reduced_model(report: Report, scene: Scene) -> dict[str, Any]:
    assert report.reduced
    variables: dict[str, Any] = {}
    with suppress(Exception):  # its last statement fails
        exec(report.reduced.code, variables)
    return dict.fromkeys(_model_names(scene), variables.get("mod"))


def _fails_as_before(outcome: Outcome, report: Report) -> bool:
    new = outcome.report
    return bool(new and new.error and report.error and Failure.of(new) == Failure.of(report))


def _judge(fix: Fix, outcome: Outcome, report: Report) -> None:
    if not outcome.raised:
        agrees, words = next(iter(outcome.findings), None) or (None, "Its output was not compared.")
        # A fix with a caveat has said that it changes the work.
        fix.status = "matches" if agrees else "runs" if agrees is None or fix.caveat else "failed"
        fix.outcome = f"It ran to its end. {words}"
    elif outcome.timed_out:
        fix.status, fix.outcome = "suggested", f"It was {outcome.raised.text}."
    elif _fails_as_before(outcome, report):
        fix.status, fix.outcome = "failed", "It fails as before."
    else:
        new = outcome.report
        message = (new.error.message if new and new.error else outcome.raised.text).strip().partition("\n")[0]
        left = f" Left to do: {new.hints[0].title}. {new.hints[0].explanation}" if new and new.hints else ""
        error = ": ".join(filter(None, [outcome.raised.name, message[:300].rstrip(".")]))
        fix.status, fix.outcome = "failed", f"It stops at another error. {error}.{left}"
