"""Edits as a frontend makes them: to whole lines, as a cell's editor shows them."""

import re
from collections.abc import Iterator, Sequence

from tvm_nbdebug.report import CellEdit
from tvm_nbdebug.usercode.editing import edited
from tvm_nbdebug.usercode.source import Edit, Source


def cell_edits(edits: Sequence[Edit]) -> list[CellEdit]:
    """All of the edits, or none if one is in a file or on a line that IPython has rewritten."""
    sources = dict.fromkeys(edit.source for edit in edits)
    found = [_cell_edit(source, edits, lines) for source in sources for lines in _edited_lines(source, edits)]
    return [edit for edit in found if edit] if all(found) else []


def _edited_lines(source: Source, edits: Sequence[Edit]) -> Iterator[range]:
    """Runs of lines, counted from 0. An insertion counts as an edit to the line that follows it."""
    own = [(edit.start, max(edit.start, edit.end - 1)) for edit in edits if edit.source is source]
    spans = sorted([source.data.count(b"\n", 0, offset) for offset in span] for span in own)
    first, last = spans[0]
    for start, end in spans:
        if start > last:
            yield range(first, last + 1)
            first = start
        last = max(last, end)
    yield range(first, last + 1)


def _cell_edit(source: Source, edits: Sequence[Edit], lines: range) -> CellEdit | None:
    texts, place = source.text.split("\n"), lines.start + source.shift
    ran, old = texts[lines.start : lines.stop], source.typed_lines[place : place + len(lines)]
    start = source.offset(lines.start + 1)
    text = edited(source, edits, start, start + len("\n".join(ran).encode()) + 1)
    new = text.removesuffix("\n").split("\n") if text else []
    if len(old) == 1 and (timed := re.match(r"\s*(%time\s+)", old[0])) and new and _is_one_line_statement(new[-1]):
        ran = [_prefixed(timed[1], line) for line in ran]
        new[-1] = _prefixed(timed[1], new[-1])
    if source.cell is None or old != ran:
        return None
    nth, copies = source.occurrence(place, len(old))
    return CellEdit(source.cell, old, new, cell_id=source.cell_id, copies=copies, nth=nth)


def _is_one_line_statement(line: str) -> bool:
    return bool(Source("", line.strip()).tree.body)


def _prefixed(magic: str, line: str) -> str:
    return line.removesuffix(line.lstrip()) + magic + line.lstrip()
