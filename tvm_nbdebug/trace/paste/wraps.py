"""Long lines that a terminal or a mail program broke."""

import re
from collections import Counter

from tvm_nbdebug.trace.formats import tokenize
from tvm_nbdebug.trace.formats.python import FRAME
from tvm_nbdebug.trace.tokens import Call, Heading, Position, Raised, ThrowSite

_NARROWEST = 40
_FRAME_START = re.compile(r"""File ["“]|\[bt\] \(\d+\) | \d+: (?:\S+ )?\w+::""")
_FINISHED = re.compile(r"""["”], line \d+(?:,? in \S.*)?$|\[0x\w+\]$| \+ \d+$|\)(?: const)?(?: \[clone .*\])?$""")
_UNFINISHED_PYTHON = re.compile(r"""\s*File(?: "[^"]*(?:"[, a-z\d]{0,20})?)?$""")
_PYTHON_SO_FAR = re.compile(r'\s*File "[^"]*(?:"(?:,|, l|, li|, lin|, line|, line \d+(?:,|, i|,? in|,? in \S.*)?)?)?')
_MOST_ROWS = 60


def join_at_width(lines: list[str]) -> list[str]:
    """Undo a terminal's wrapping, where every broken row has the same length."""
    width = _width(lines)
    if not width:
        return lines
    rows: list[list[str]] = []
    for previous, line in zip(["", *lines], lines, strict=False):
        if len(previous) == width and not _starts_line(line):
            rows[-1].append(line)
        else:
            rows.append([line])
    return ["".join(row) for row in rows]


def _width(lines: list[str]) -> int | None:
    """The length of the longest frames, if they stop short at it and other text goes on from there."""
    rows = [(line, after) for line, after in zip(lines, [*lines[1:], ""], strict=True) if _FRAME_START.search(line)]
    width = max((len(line) for line, _ in rows), default=0)
    full = Counter(
        _is_broken(line, after) for line, after in rows if len(line) == width and after and not _starts_line(after)
    )
    repeats = sum(len(line) == width for line in lines)
    return width if width >= _NARROWEST and full[True] and (repeats > 1 or width in (72, 80, 100, 120)) else None


def _is_broken(row: str, after: str) -> bool:
    return not _FINISHED.search(row[-500:]) or bool(re.match(r"\d*, in |::|\+0x| ?\[0x|[,&*>)]", after))


def _starts_line(row: str) -> bool:
    return bool(re.match(r"""\s*(?:File ["“]|\[bt\] \(\d|Traceback \(most)|\s+\d+: |\s{4}\S""", row))


def join_broken_frames(lines: list[str]) -> list[str]:
    """Rejoin frames broken at no fixed width: at spaces, or in a log that was edited afterwards."""
    result: list[str] = []
    at = 0
    while at < len(lines):
        line, used = _completed(lines, at) if "File" in lines[at] or "::" in lines[at] else (lines[at], 1)
        result.append(line)
        at += used
    return result


def _completed(lines: list[str], at: int) -> tuple[str, int]:
    """The line at `at` with the rows that finish it, and how many rows that makes."""
    line, used = lines[at], 1
    for row in lines[at + 1 : at + _MOST_ROWS] if _lacks_end(line) else ():
        if not row.strip() or _is_own_line(row) or not _lacks_end(line):
            break
        longer = _join_python(line, row.strip()) if line.lstrip().startswith("File") else f"{line} {row.strip()}"
        if not longer:
            break
        line, used = longer, used + 1
    return (line, used) if used == 1 or "File" not in line or FRAME.search(line) else (lines[at], 1)


def _lacks_end(line: str) -> bool:
    if _UNFINISHED_PYTHON.match(line):
        return not re.search(r" in \S", line[-20:])
    unbalanced = line.count("(") > line.count(")") or line.count("<") > line.count(">") + line.count("operator<")
    return unbalanced and bool(_FRAME_START.search(f" {line[:200]}"))


def _join_python(start: str, row: str) -> str | None:
    """A space was lost at the break, or none was: take the spelling that goes on towards a frame."""
    if start.count('"') == 1:
        return start + row if "/" in row or "\\" in row or '"' in row else None
    if start.endswith(" in") and not re.fullmatch(r"<\w+>|[\w.]+|\S+::.*", row):
        return None
    return next((joined for joined in (start + row, f"{start} {row}") if _PYTHON_SO_FAR.fullmatch(joined)), None)


def _is_own_line(row: str) -> bool:
    return any(isinstance(token, Call | Heading | Position | Raised | ThrowSite) for token in tokenize(row))
