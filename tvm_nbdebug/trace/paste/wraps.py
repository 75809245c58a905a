"""Long lines that a terminal broke, each at the same column."""

import re

from tvm_nbdebug.trace.formats import is_part_of_trace
from tvm_nbdebug.trace.formats.python import FRAME
from tvm_nbdebug.trace.paste.unfinished import FRAME_START, UNFINISHED_PYTHON, is_unbalanced

_NARROWEST = 40
_USUAL_WIDTHS = (80, 100, 120)


_LINE_START = re.compile(
    r"""\s*(?:File ["“]|\[bt\] \(\d|Traceback \(most|(?:[\w.]{1,60}\.)?[A-Z]\w+Error: )|\s+\d+: |\s{4,}\S|\s*\.\.\.$"""
)
#: Boxes and rules fill a terminal's width without being broken.
RULE = re.compile(r"[│╭╰]|([-=_]) ?\1 ?\1.*\1 ?$")
_ENDS_IN_NAME = re.compile(r"""\.py["”], line \d+, in \w+$""")
_COMPLETE = re.compile(r"""["”], line \d+(?:,? in \S+)?$|\[0x\w+\]$""")


def join(lines: list[str]) -> list[str] | None:
    """The lines before a terminal wrapped them, or None if none did."""
    rows = list(zip(lines, [*lines[1:], ""], strict=True))
    width = _width_of_frames(rows) or _width_of_page(rows)
    if not width:
        return None
    text = "".join(row if len(row) == width and _goes_on(row, after) else f"{row}\n" for row, after in rows)
    return text.split("\n")[:-1]


def _width_of_frames(rows: list[tuple[str, str]]) -> int | None:
    """The length of the longest frames, if frames break there and hardly anywhere else."""
    frames = [(row, after) for row, after in rows if FRAME_START.search(row, 0, 300)]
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
    interrupts = row[0] in " >" and after[0] != " " and not is_part_of_trace(after)
    if FRAME.search(row) and not is_unbalanced(row):
        return interrupts or bool(re.match(r"\d*, in |::", after))
    return bool(UNFINISHED_PYTHON.search(row[-300:])) or is_unbalanced(row) or (interrupts and len(row) == width)


def _goes_on(row: str, after: str) -> bool:
    if _ENDS_IN_NAME.search(row[-100:]) and not re.match(r"\w*(?: |$)", after):
        return False
    same_prefix = row[:2] == after[:2] and row[:1] != " "
    return bool(after) and not (same_prefix or RULE.match(row) or _LINE_START.match(after))
