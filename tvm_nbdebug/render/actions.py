"""The buttons that a report gets. labextension/src/model/actions.ts is its twin."""

from typing import NamedTuple

from tvm_nbdebug.render.wording import memory_faults
from tvm_nbdebug.report import Report


class Action(NamedTuple):
    #: Its subcommand of `%tvmdebug`.
    command: str
    label: str
    tooltip: str


_INVESTIGATE = Action("investigate", "Investigate", "Find the cause and a fix by experiment")
_FIND_DIFFERENCE = Action("investigate", "Find the difference", "Find the first operator whose numbers differ, and why")
_VERIFY = Action("verify", "Verify", "Try each fix, leaving your variables and files as they are")
_REDUCE = Action("reduce", "Reduce", "Shrink the model to a short script that fails the same way")
_PROFILE = Action("profile", "Profile", "Time each kernel, and find a faster build")
#: The hints of a note that say a build is slow.
_SLOW = ("unscheduled-kernels", "untuned-workloads")


def offered(report: Report) -> list[Action]:
    """Investigate, where it is offered, is first and is the main action."""
    if not report.failed:
        return [_PROFILE] if report.origin == "live" and any(hint.id in _SLOW for hint in report.hints) else []
    if not (report.replayable and report.is_wrong):
        return []
    fixes = [hint.fix for hint in report.hints if hint.fix]
    has_faults = bool(memory_faults(report))
    not_compared = report.comparison is not None and report.comparison.verdict == "unchecked" and not has_faults
    has_model = report.operator or report.ir or report.target or report.passes or report.origin == "crash"
    wanted = {
        _FIND_DIFFERENCE if not_compared else _INVESTIGATE: not any(f.status in ("runs", "matches") for f in fixes),
        _VERIFY: bool(fixes),
        _REDUCE: bool(has_model) and not not_compared and not has_faults,
    }
    return [action for action, is_wanted in wanted.items() if is_wanted]
