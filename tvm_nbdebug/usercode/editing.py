"""Makes edits to a source, and shows them as a diff."""

import ast
import difflib
import re
from collections.abc import Sequence

from tvm_nbdebug.usercode.source import Edit, Source


class ConflictError(Exception):
    """Some edits cannot all be made."""


def edited(source: Source, edits: Sequence[Edit], start: int = 0, end: int | None = None) -> str:
    """A range of a source with its edits made. One edit may lie inside another that keeps that text."""
    end = len(source.data) if end is None else end
    limit = end + (end == len(source.data))  # an insertion belongs to what follows it, if anything does
    inside = dict.fromkeys(edit for edit in edits if edit.source is source and start <= edit.start < limit)
    pending = sorted(inside, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end))
    parts, position = [], start
    while pending:
        edit = pending.pop(0)
        inner = [other for other in pending if other.start < edit.end]
        pending = pending[len(inner) :]
        parts += [source.data[position : edit.start].decode(), _around(edit, inner)]
        position = edit.end
    return "".join([*parts, source.data[position:end].decode()])


def _around(outer: Edit, inner: list[Edit]) -> str:
    """The text of an edit, with other edits made in the part of the old text that it keeps."""
    if not inner:
        return outer.text
    source = outer.source
    node = source.node_at(inner[0].start, max(edit.end for edit in inner))
    nodes = [part for part in [node, *source.ancestors(node)] if isinstance(part, ast.expr | ast.stmt)] if node else []
    for start, end in reversed([s for s in map(source.span, nodes) if outer.start <= s[0] and s[1] <= outer.end]):
        old, new = source.data[start:end].decode(), edited(source, inner, start, end)
        for newline in ("\n", "\n    "):  # it may have been put under a `with`
            kept = re.escape(old.replace("\n", newline))
            if len(parts := re.split(rf"(?<![\w.]){kept}(?!\w)", outer.text)) == 2:
                return new.replace("\n", newline).join(parts)
    old, first = source.data[outer.start : outer.end].decode(), inner[0]
    if (first.start, first.end) == (outer.start, outer.end) and first.text.count(old) == 1:  # the other way round
        return first.text.replace(old, _around(outer, inner[1:]))
    raise ConflictError(outer.text)


def diff(edits: Sequence[Edit]) -> str:
    """The changed lines alone, as a unified diff whose hunk headers end in the cell or the file."""
    lines = []
    for source in dict.fromkeys(edit.source for edit in edits):
        old, new = ([""] * source.shift + text.split("\n") for text in (source.text, edited(source, edits)))
        hunks = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        lines += [f"{line} {source.name}" if line.startswith("@@") else line for line in hunks]
    return "\n".join(lines)
