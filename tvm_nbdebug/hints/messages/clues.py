"""What several rules ask of the evidence, beyond a search of its text."""

import re
from collections.abc import Iterator
from functools import wraps

from tvm_nbdebug.hints.rules import RULES, Advice, Check, Evidence
from tvm_nbdebug.report import Frame

_LAST_RESORTS: set[Check] = set()


def error_type(evidence: Evidence) -> str:
    """The root error's class, without its module."""
    error = evidence.report.error
    return (error.type or "").rpartition(".")[2] if error else ""


def message(evidence: Evidence) -> str:
    """The start of the root error's message."""
    error = evidence.report.error
    return error.message[:2000].strip() if error else ""


def line_of(match: re.Match[str]) -> str:
    """The whole line on which a match starts, without an error class before it."""
    start = match.string.rfind("\n", 0, match.start()) + 1
    return re.sub(r"^(?:[\w.]{0,60}[Ee]rror: ){1,3}", "", match.string[start:].partition("\n")[0].strip())


def failing_frame(evidence: Evidence, pattern: str = "") -> Frame | None:
    """The frame where the failure arose, if its "file:function" holds the pattern."""
    report = evidence.report
    if report.failing_frame is None:
        return None
    frame = report.frames[report.failing_frame]
    return frame if re.search(pattern, f"{frame.file or ''}:{frame.function}".replace("\\", "/")) else None


def statement(frame: Frame | None) -> str:
    """The source line that a frame was running, or "" if the report lacks it."""
    if not (frame and frame.source):
        return ""
    lines = dict(enumerate(frame.source.text.splitlines(), frame.source.first_line))
    return lines.get(frame.line or 0, "").strip()[:300]


def user_statement(evidence: Evidence) -> str:
    """The user's innermost source line."""
    return statement(next((frame for frame in reversed(evidence.report.frames) if frame.layer == "user"), None))


def operator_name(evidence: Evidence) -> str | None:
    """The failing operator, as the report or a Relax message names it."""
    if evidence.report.operator:
        return evidence.report.operator.name
    match = evidence.search(r"\bOp\(([\w.]+)\)", r'\bir\.Op\(.{0,80}?name="([\w.]+)"', r"Error in operator (\w+)")
    return match[1] if match else None


def specific_advice(evidence: Evidence, *, besides: Check | None = None) -> Iterator[Advice]:
    """What the text rules say, without the last resorts."""
    checks = (r.check for r in RULES.values() if not (r.live or r.on_success or r.check in _LAST_RESORTS))
    return (advice for check in checks if check is not besides and (advice := check(evidence)))


def last_resort(check: Check) -> Check:
    """Keep a catch-all rule silent when a specific rule explains the failure, since the two would disagree."""

    @wraps(check)
    def guarded(evidence: Evidence) -> Advice | None:
        advice = check(evidence)
        return advice if advice and not any(specific_advice(evidence)) else None

    _LAST_RESORTS.add(guarded)
    return guarded
