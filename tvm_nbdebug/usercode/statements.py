"""The program as top-level statements, each with what it does and how far it got."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tvm_nbdebug.usercode.editing import edited
from tvm_nbdebug.usercode.effects import Effects
from tvm_nbdebug.usercode.source import Edit, Source, first_line, last_line

#: Contexts that can be left and entered again with nothing lost.
_SETTINGS = re.compile(r"PassContext|[Tt]arget|[Aa]pply_?[Hh]istory|no_grad")


@dataclass(eq=False)
class Statement:
    """A range of a source, with the comments above it."""

    source: Source
    start: int
    end: int
    nodes: list[ast.stmt]
    state: Literal["done", "failed", "waiting"]
    #: For the rest of a `with` block that failed, whose first part is done: the lines that open the block.
    opening: tuple[int, int] = (0, 0)
    #: What running it does, and what of that has happened in this process.
    effects: Effects = field(default_factory=Effects)
    past: Effects = field(default_factory=Effects)

    @property
    def place(self) -> str:
        return f"line {self.nodes[0].lineno + self.source.shift} of {self.source.name}"

    @property
    def is_cut(self) -> bool:
        """Whether it is one of the two parts of a `with` block."""
        return self.nodes[0].col_offset > 0

    @property
    def failed_loop(self) -> ast.For | None:
        """The `for` loop in whose body it failed, if that is all it has begun."""
        node, line = self.nodes[0], self.source.stopped_at or 0
        while isinstance(node, ast.With) and _are_settings(node):
            node = node.body[0]
        return node if isinstance(node, ast.For) and node.body[0].lineno <= line <= last_line(node.body[-1]) else None

    def is_edited_by(self, edits: Sequence[Edit]) -> bool:
        return any(edit.source is self.source for edit in edits) and self.text(edits) != self.text()

    def text(self, edits: Sequence[Edit] = (), opened: bool = False) -> str:
        ranges = [(self.start, self.end)] if opened else [self.opening, (self.start, self.end)]
        return "".join(edited(self.source, edits, *span) for span in ranges).rstrip("\n") + "\n"


def split(source: Source, edits: Sequence[Edit] = ()) -> Iterator[Statement]:
    start, body, line = 0, source.tree.body, source.stopped_at
    group: list[ast.stmt] = []
    for node, following in zip(body, [*body[1:], None], strict=False):
        group.append(node)
        if following and following.lineno == last_line(node):  # `a; b`
            continue
        end = source.offset(last_line(node) + 1)
        if line is None or last_line(node) < line:
            yield Statement(source, start, end, group, "done")
        elif first_line(group[0]) > line:
            yield Statement(source, start, end, group, "waiting")
        else:
            yield from _cut(Statement(source, start, end, group, "failed"), line, edits)
        start, group = end, []


def _are_settings(block: ast.With) -> bool:
    return all(not item.optional_vars and _SETTINGS.search(ast.unparse(item)) for item in block.items)


def _cut(whole: Statement, line: int, edits: Sequence[Edit]) -> list[Statement]:
    """Divide a `with PassContext(...)` block at the failure, so that what it had finished need not run again."""
    source, body, opening_end = whole.source, whole.nodes, 0
    while len(body) == 1 and isinstance(block := body[0], ast.With):
        if not _are_settings(block):
            return [whole]
        body, opening_end = block.body, source.offset(first_line(block.body[0]))
    done = [node for node in body if last_line(node) < line]
    if not opening_end or not done or len(done) == len(body) or body[len(done)].lineno == last_line(done[-1]):
        return [whole]
    cut = source.offset(last_line(done[-1]) + 1)
    if any(edit.source is source and edit.start < at < edit.end for edit in edits for at in (opening_end, cut)):
        return [whole]
    first = Statement(source, whole.start, cut, done, "done")
    return [first, Statement(source, cut, whole.end, body[len(done) :], "failed", (whole.start, opening_end))]
