"""Frames that lack their end, and the rows that finish them."""

import re

from tvm_nbdebug.trace.formats import is_part_of_trace

_MOST_ROWS = 60

FRAME_START = re.compile(
    r"""File ["“~/]|\[bt\] \(\d+\)|\d: (?:\S{1,40} )?\w+::|\.(?:py|pxi) in |#\d+ +0x|Result\(|Traceback \("""
)
#: Python's frame, up to any point short of its function.
_BEGUN = r"""File(?: ["“][^"”]*(?:["”](?:,|, l|, li|, lin|, line ?|, line \d+(?:, ?|, i|,? in ?)?)?)?| )?"""
UNFINISHED_PYTHON = re.compile(rf"{_BEGUN}$")
_PYTHON_SO_FAR = re.compile(rf"\s*{_BEGUN}(?:(?<= in )\S.*)?")
_ONLY_A_NUMBER = re.compile(r"\s*(?:\[bt\] \(\d+\)|\d+:)$")


def stops_short(row: str) -> bool:
    """Whether the row is the start of a frame, and plainly not all of it."""
    if UNFINISHED_PYTHON.match(row.lstrip()) or _ONLY_A_NUMBER.match(row):
        return True
    return bool(FRAME_START.search(row, 0, 300)) and (is_unbalanced(row) or ("::" in row and "(" not in row))


def is_unbalanced(text: str) -> bool:
    text = text.replace("operator<", "")
    return any(text.count(opening) > text.count(closing) for opening, closing in ("()", "<>", "[]"))


def join_frames(lines: list[str]) -> list[str]:
    """Rejoin frames broken at no fixed width: at spaces, or in a log that was edited afterwards."""
    result: list[str] = []
    at = 0
    while at < len(lines):
        line, used = _completed(lines, at) if stops_short(lines[at]) else (lines[at], 1)
        result.append(line)
        at += used
    return result


def _completed(lines: list[str], at: int) -> tuple[str, int]:
    """The line at `at` with the rows that finish it, and how many rows that makes."""
    line, used = lines[at], 1
    for row in lines[at + 1 : at + _MOST_ROWS]:
        longer = stops_short(line) and row.strip() and not is_part_of_trace(row) and _join(line, row.strip())
        if not longer:
            break
        line, used = longer, used + 1
    return (line, used) if is_part_of_trace(line) else (lines[at], 1)


def _join(start: str, row: str) -> str | None:
    if not UNFINISHED_PYTHON.match(start.lstrip()):
        return f"{start} {row}" if re.search(r"::|[>&*]\)|\+0x|^_Z|^\w*[,)>]|^const", row) else None
    if start.count('"') == 1:
        return start + row if re.search(r'[/\\"]', row) else None
    if start.rstrip().endswith(" in") and not re.fullmatch(r"<.*>|[\w.]+|.*::.*|[A-Z_]\w*\(.*", row):
        return None
    # A space was lost at the break, or none was: take the spelling that goes on towards a frame.
    return next((joined for joined in (start + row, f"{start} {row}") if _PYTHON_SO_FAR.fullmatch(joined)), None)
