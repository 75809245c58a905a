"""What several rules ask of the evidence, beyond a search of its text."""

import re

from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.hints.rules import Evidence
from tvm_nbdebug.report import Frame
from tvm_nbdebug.trace.places import calling_packages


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


def failing_frame(evidence: Evidence, pattern: str) -> Frame | None:
    """The frame where the failure arose, if its "file:function" holds the pattern."""
    report = evidence.report
    if report.failing_frame is None:
        return None
    frame = report.frames[report.failing_frame]
    return frame if re.search(pattern, f"{frame.file or ''}:{frame.function}".replace("\\", "/")) else None


def raised_in(evidence: Evidence, pattern: str) -> str | None:
    """The failing function, or else the file of the failed C++ check, if its place holds the pattern."""
    if frame := failing_frame(evidence, pattern):
        return frame.function
    error = evidence.report.error
    site = (error.raised_at or "").replace("\\", "/") if error else ""
    return site.rpartition("/")[2] if re.search(pattern, site) else None


def outside_user_code(evidence: Evidence) -> bool:
    return evidence.report.layer != "user"


def calling_package(evidence: Evidence) -> str | None:
    """The package that called TVM, where the user's code did not. Its user cannot choose TVM's passes."""
    return next(reversed(calling_packages(evidence.report.frames)), None)


def statement(frame: Frame | None) -> str:
    """The source line that a frame was running, or "" if the report lacks it."""
    if not (frame and frame.source):
        return ""
    lines = dict(enumerate(frame.source.text.splitlines(), frame.source.first_line))
    return lines.get(frame.line or 0, "").strip()[:300]


def user_statement(evidence: Evidence) -> str:
    """The user's innermost source line."""
    return statement(next((frame for frame in reversed(evidence.report.frames) if frame.layer == "user"), None))


def in_operator(evidence: Evidence) -> str:
    """The words " in `name`" for the failing operator, or "" if neither the report nor a message names it."""
    operator = evidence.report.operator
    match = evidence.search(r"\bOp\(([\w.]+)\)", r'ir\.Op\(.{0,80}?name="([\w.]+)"', r"Error in operator (\w+)")
    name = operator.name if operator else match[1] if match else None
    return f" in {code(name)}" if name else ""
