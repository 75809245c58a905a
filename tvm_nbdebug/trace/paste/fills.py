"""Long lines that a mail program or a forum broke at spaces, by filling each row with as many words as fit."""

import re
from itertools import compress

from tvm_nbdebug.trace.formats import is_part_of_trace, tokenize
from tvm_nbdebug.trace.paste.unfinished import stops_short
from tvm_nbdebug.trace.paste.wraps import RULE
from tvm_nbdebug.trace.tokens import Break, ErrorLine, Position, SourceLine

_WIDTHS = range(40, 133)
#: No line of a traceback ends like this.
_DANGLING = re.compile(
    r"(?: (?:in|at|of|from|<cell|==)|Traceback(?: \(most[ a-z]{0,12})?|\[[\d:]{8}\]|\.(?:cc|h):\d+:|:\d+,|\\n)$"
)
#: A title between two rules, or a row of a box, that lacks its right end.
_OPEN_BORDER = re.compile(r"(?:___|===).*[^_=]$|[│╭].*[^│╮]$")
_FULL_STOP = re.compile(r"\[0x\w+\]$| \+ \d+$|call last\):?$")
_HALF_A_PATH = re.compile(r'File "[^" ]{20,}$')
#: The first word of a frame, and of pytest's lines.
_OPENER = re.compile(r"(?:File|E|>|\S+\.(?:py|pxi):\d+:)(?: |$)")


def join(lines: list[str]) -> list[str] | None:
    """The lines before they were filled, or None if they never were. Only a single word may pass the width."""
    width = max((len(row) for row in lines if " " in row.strip()), default=0)
    if width not in _WIDTHS:
        return None
    rows = list(zip(lines, [*lines[1:], ""], strict=True))
    full = [_is_full(row, after, width) for row, after in rows]
    broken = {row for row, after in compress(rows, full) if _continues([row], after)}
    # A terminal breaks every row at the same column, and keeps the space before a function's name.
    ragged = sum(len(row) != width or row.endswith(" in") for row in broken)
    if 3 * ragged <= len(broken) or any(map(_HALF_A_PATH.search, broken)) or not any(map(_is_unfinished, broken)):
        return None
    joined = [[lines[0]]]
    for row, after_full in zip(lines[1:], full, strict=False):
        if after_full and _continues(joined[-1], row):
            joined[-1].append(row)
        else:
            joined.append([row])
    return [" ".join(rows) for rows in joined]


def _is_full(row: str, after: str, width: int) -> bool:
    word = after.partition(" ")[0]
    return bool(row and word.strip()) and len(row) + 1 + len(word) > width


def _is_unfinished(row: str) -> bool:
    # No plain text follows these parts of a traceback.
    interrupted = row.startswith((" ", "[bt]")) and is_part_of_trace(row)
    return interrupted or stops_short(row) or bool(_DANGLING.search(row) or _OPEN_BORDER.match(row))


def _continues(rows: list[str], after: str) -> bool:
    if _OPEN_BORDER.match(rows[-1]):
        return True
    if _prefix(rows[0]) == _prefix(after) or RULE.match(after) or _FULL_STOP.search(rows[-1]):
        return False
    return bool(_DANGLING.search(rows[-1])) or not _starts_line(after)


def _prefix(row: str) -> str:
    return re.sub(r"\d+", "0", row.partition(" ")[0])


def _starts_line(row: str) -> bool:
    match tokenize(row):
        case [] | [Break() | Position() | SourceLine(marked=False) | ErrorLine(quotable=True)]:
            return bool(_OPENER.match(row))
    return True
