"""The most that each field of a report may hold. A report is saved in a notebook, so nothing in it is unbounded."""

import dataclasses
import math
from typing import Any

from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.report import CellEdit, Code, Frame, OperatorGap, Pass, Report

#: In characters, by the field's name. Past it a text keeps both ends.
_TEXTS = {
    "message": 32_000,
    "traceback": 32_000,
    "output": 32_000,
    "explanation": 8_000,
    "signature": 8_000,
    "source": 8_000,
    "ir": 50_000,
    "diff": 1_000_000,
}
_OTHER_TEXTS = 2_000
#: For one line of these fields.
_LINES = {"source": 500, "traceback": 4_000, "diff": 24_000, "ir": 24_000}
#: A fix or a reproducer that is cut would not run, so a longer one is left out.
LONGEST_SCRIPT = 250_000
#: In items, by the field's name, with what a notice calls them.
_LISTS = {
    "frames": (5_000, "frames"),
    "passes": (2_500, "passes"),
    "operators": (5_000, "compared operators"),
    "experiments": (1_000, "trials"),
    "table": (1_000, "rows of a hint's table"),
    "worst": (20, "worst elements"),
    "faults": (20, "memory faults"),
    "causes": (100, "related errors"),
    "hints": (100, "hints"),
}
_OTHER_LISTS = 200
CUT = " […] "


def bounded(report: Report) -> Report:
    """Cut the report's fields to their limits, in place, and give it. A second call changes nothing."""
    for hint in report.hints:
        if hint.fix and len(hint.fix.code) > LONGEST_SCRIPT:
            report.notices.append(_too_long(f"The fix for “{hint.title}”", hint.fix.code))
            hint.fix = None
    if report.reduced and len(report.reduced.code) > LONGEST_SCRIPT:
        report.notices.append(_too_long("The reproducer", report.reduced.code))
        report.reduced = None
    _bound_frames(report)
    notices: list[str] = []
    _within(report, "", notices)
    report.notices = [*report.notices, *notices][-_OTHER_LISTS:]
    return report


def _too_long(what: str, code: str) -> str:
    return f"{what} is left out: it has {len(code):,} characters, and a report holds {LONGEST_SCRIPT:,}."


def _bound_frames(report: Report) -> None:
    """Other fields point into this list."""
    pointed_at = {report.failing_frame, *(hint.frame for hint in report.hints)}
    kept = _kept([index in pointed_at for index in range(len(report.frames))], "frames", report.notices)
    moved: dict[int | None, int] = {old: new for new, old in enumerate(kept)}
    report.frames, report.failing_frame = [report.frames[index] for index in kept], moved.get(report.failing_frame)
    for hint in report.hints:
        hint.frame = moved.get(hint.frame)


def _kept(vital: list[bool], name: str, notices: list[str]) -> list[int]:
    """The indices of the vital items, and of as many at both ends as there is room for."""
    (limit, noun), total = _LISTS[name], len(vital)
    if total <= limit:
        return list(range(total))
    notices.append(f"{total - limit:,} of {total:,} {noun} are left out.")
    return sorted(sorted(range(total), key=lambda i: 0 if vital[i] else 1 + min(i, total - 1 - i))[:limit])


def _is_vital(item: object) -> bool:
    if isinstance(item, OperatorGap):
        return item.verdict == "differs"
    return (isinstance(item, Pass) and item.failed) or (isinstance(item, Frame) and item.layer == "user")


def _within(value: Any, name: str, notices: list[str]) -> Any:
    if isinstance(value, str):
        return value if name == "code" else _text(value, name)
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no NaN, and a notebook with one does not open
        return None if name == "error" else 0.0
    if name == "cell_edits":  # an edit that is cut would damage a cell
        return value if sum(map(_size, value)) <= LONGEST_SCRIPT else []
    if isinstance(value, list):
        if name in _LISTS:
            value = [value[index] for index in _kept([*map(_is_vital, value)], name, notices)]
        return [_within(item, "", notices) for item in (value if name in _LISTS else value[:_OTHER_LISTS])]
    if isinstance(value, dict):
        return {_text(key, ""): _text(item, "") for key, item in list(value.items())[:_OTHER_LISTS]}
    if isinstance(value, Code):
        return _code(value, name)
    if dataclasses.is_dataclass(value):
        vars(value).update({field: _within(item, field, notices) for field, item in vars(value).items()})
    return value


def _size(edit: CellEdit) -> int:
    return sum(len(line) + 1 for line in [*edit.old, *edit.new])


def _text(text: str, name: str) -> str:
    return _both_ends(_narrowed(text, name), _TEXTS.get(name, _OTHER_TEXTS))


def _narrowed(text: str, name: str) -> str:
    return "\n".join(_both_ends(line, _LINES[name]) for line in text.split("\n")) if name in _LINES else text


def _both_ends(text: str, limit: int) -> str:
    each = (limit - len(CUT)) // 2
    return text if len(text) <= limit else f"{text[:each]}{CUT}{text[-each:]}"


def _code(code: Code, name: str) -> Code:
    """Whole lines go, the farthest from the marked one first, so that the rest keep their numbers."""
    lines = _narrowed(code.text, name).split("\n")
    centre = min(code.marked, default=code.first_line) - code.first_line
    start, end, size = 0, len(lines), sum(map(len, lines)) + len(lines)
    while size > _TEXTS[name]:
        from_start = centre - start > end - 1 - centre
        size -= len(lines[start if from_start else end - 1]) + 1
        start, end = start + from_start, end - (not from_start)
    text = "\n".join(lines[start:end])
    if text == code.text:
        return code
    cut = highlight(text, code.language, first_line=code.first_line + start, marked=code.marked[:_OTHER_LISTS])
    cut.total_lines = code.total_lines or (len(lines) if end - start < len(lines) else None)
    return cut
