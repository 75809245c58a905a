"""Long lines that a terminal or a mail program broke."""

import re

from tvm_nbdebug.trace.formats import is_part_of_trace
from tvm_nbdebug.trace.formats.python import FRAME

_NARROWEST = 40
_USUAL_WIDTHS = (80, 100, 120)
_MOST_ROWS = 60

_FRAME_START = re.compile(r"""File ["“~/]|\[bt\] \(\d+\)|\d: (?:\S{1,40} )?\w+::|\.(?:py|pxi) in |#\d+ +0x|Result\(""")
_LINE_START = re.compile(r"""\s*(?:File ["“]|\[bt\] \(\d|Traceback \(most|[\w.]{1,60}Error: )|\s+\d+: |\s{4,}\S""")
#: Boxes and rules fill a terminal's width without being broken.
_RULE = re.compile(r"[│╭╰]|([-=_]) ?\1.*\1 ?$")
_COMPLETE = re.compile(r"""["”], line \d+(?:,? in \S+)?$|\[0x\w+\]$""")
#: Python's frame, up to any point short of its function.
_BEGUN = r"""File(?: ["“][^"”]*(?:["”](?:,|, l|, li|, lin|, line ?|, line \d+(?:, ?|, i|,? in ?)?)?)?| )?"""
_UNFINISHED_PYTHON = re.compile(rf"{_BEGUN}$")
_PYTHON_SO_FAR = re.compile(rf"\s*{_BEGUN}(?:(?<= in )\S.*)?")
_ONLY_A_NUMBER = re.compile(r"\s*(?:\[bt\] \(\d+\)|\d+:)$")


def join_at_width(lines: list[str]) -> list[str]:
    """Undo a terminal's wrapping, where every broken row has the same length."""
    rows = list(zip(lines, [*lines[1:], ""], strict=True))
    width = _width_of_frames(rows) or _width_of_page(rows)
    if not width or any(after and _broke_at_space(row, width) for row, after in rows):
        return lines
    return "".join(row if len(row) == width and _goes_on(row, after) else f"{row}\n" for row, after in rows).split(
        "\n"
    )[:-1]


def _broke_at_space(row: str, width: int) -> bool:
    """Such a frame stops short of the width. Joining at the width would glue words together."""
    unfinished = _ONLY_A_NUMBER.match(row) or (_UNFINISHED_PYTHON.match(row.lstrip()) and not FRAME.search(row))
    return len(row) < width - 1 and bool(unfinished)


def _width_of_frames(rows: list[tuple[str, str]]) -> int | None:
    """The length of the longest frames, if frames break there and hardly anywhere else."""
    frames = [(row, after) for row, after in rows if _FRAME_START.search(row, 0, 300)]
    width = max((len(row) for row, _ in frames), default=0)
    broken = [len(row) for row, after in frames if _goes_on(row, after) and _breaks_off(row, after, width)]
    return width if width >= _NARROWEST and broken.count(width) > 2 * sum(n < width - 1 for n in broken) else None


def _width_of_page(rows: list[tuple[str, str]]) -> int | None:
    """The length of the longest rows, if most rows near that length have it exactly."""
    width = max(len(row) for row, _ in rows)
    long = {
        row for row, after in rows if len(row) > width - 8 and _goes_on(row, after) and not _COMPLETE.search(row[-300:])
    }
    full = sum(len(row) == width for row in long)
    return (
        width if width >= _NARROWEST and full >= (2 if width in _USUAL_WIDTHS else 3) and full > len(long) / 2 else None
    )


def _breaks_off(row: str, after: str, width: int) -> bool:
    # Below an indented frame comes its source, indented further, or the next part of the traceback.
    interrupts = row[0] == " " and after[0] != " " and not is_part_of_trace(after)
    if FRAME.search(row) and not _is_unbalanced(row):
        return interrupts or bool(re.match(r"\d*, in |::", after))
    return bool(_UNFINISHED_PYTHON.search(row[-300:])) or _is_unbalanced(row) or (interrupts and len(row) == width)


def _goes_on(row: str, after: str) -> bool:
    same_prefix = row[:2] == after[:2] and row[:1] != " "
    return bool(after) and not (same_prefix or _RULE.match(row) or _LINE_START.match(after))


def _is_unbalanced(text: str) -> bool:
    text = text.replace("operator<", "")
    return any(text.count(opening) > text.count(closing) for opening, closing in ("()", "<>", "[]"))


def join_broken_frames(lines: list[str]) -> list[str]:
    """Rejoin frames broken at no fixed width: at spaces, or in a log that was edited afterwards."""
    result: list[str] = []
    at = 0
    while at < len(lines):
        line, used = _completed(lines, at) if _lacks_end(lines[at]) else (lines[at], 1)
        result.append(line)
        at += used
    return result


def _completed(lines: list[str], at: int) -> tuple[str, int]:
    """The line at `at` with the rows that finish it, and how many rows that makes."""
    line, used = lines[at], 1
    for row in lines[at + 1 : at + _MOST_ROWS]:
        longer = _lacks_end(line) and row.strip() and not is_part_of_trace(row) and _join(line, row.strip())
        if not longer:
            break
        line, used = longer, used + 1
    return (line, used) if is_part_of_trace(line) else (lines[at], 1)


def _lacks_end(line: str) -> bool:
    if _UNFINISHED_PYTHON.match(line.lstrip()) or _ONLY_A_NUMBER.match(line):
        return True
    return bool(_FRAME_START.search(line, 0, 300)) and (_is_unbalanced(line) or ("::" in line and "(" not in line))


def _join(start: str, row: str) -> str | None:
    if not _UNFINISHED_PYTHON.match(start.lstrip()):
        return f"{start} {row}" if re.search(r"::|[>&*]\)|\+0x|^_Z|^\w*[,)>]|^const", row) else None
    if start.count('"') == 1:
        return start + row if re.search(r'[/\\"]', row) else None
    if start.rstrip().endswith(" in") and not re.fullmatch(r"<.*>|[\w.]+|.*::.*|[A-Z_]\w*\(.*", row):
        return None
    # A space was lost at the break, or none was: take the spelling that goes on towards a frame.
    return next((joined for joined in (start + row, f"{start} {row}") if _PYTHON_SO_FAR.fullmatch(joined)), None)
