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
    #: For the rest of a `with` block that failed: its first part, which is done, and the lines that open the block.
    first_part: "Statement | None" = None
    opening: tuple[int, int] = (0, 0)
    effects: Effects = field(default_factory=Effects)

    @property
    def has_run(self) -> bool:
        return self.state == "done" or (self.state == "failed" and self.is_block)

    @property
    def is_cut(self) -> bool:
        """Whether it is one of the two parts of a `with` block."""
        return self.nodes[0].col_offset > 0

    @property
    def finished_part(self) -> ast.Module:
        """What may have run before it failed: the contexts that it opened, and simple statements inside it."""
        opened = [ast.Expr(item.context_expr) for item in getattr(self.nodes[-1], "items", ())]
        return ast.Module([*opened, *self._finished], [])

    def is_edited_by(self, edits: Sequence[Edit]) -> bool:
        return any(edit.source is self.source for edit in edits) and self.text(edits) != self.text()

    @property
    def is_block(self) -> bool:
        """A block that failed may have changed things first; a single statement has not."""
        return bool(self._finished) or isinstance(self.nodes[-1], ast.For | ast.While)

    @property
    def _finished(self) -> list[ast.stmt]:
        line, inner = self.source.stopped_at or 0, [part for node in self.nodes for part in ast.walk(node)]
        loops = [part for part in inner if isinstance(part, ast.For | ast.While) and part.lineno <= line]
        end = max((last_line(loop) + 1 for loop in loops), default=0)
        simple = (part for part in inner if isinstance(part, ast.stmt) and not hasattr(part, "body"))
        parts = [p for p in simple if last_line(p) < max(line, end) and not p.lineno <= line <= last_line(p)]
        return [] if hasattr(self.nodes[-1], "decorator_list") else parts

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


def _cut(whole: Statement, line: int, edits: Sequence[Edit]) -> list[Statement]:
    """Divide a `with PassContext(...)` block at the failure, so that what it had finished need not run again."""
    source, body, opening_end = whole.source, whole.nodes, 0
    while len(body) == 1 and isinstance(block := body[0], ast.With):
        if any(item.optional_vars or not _SETTINGS.search(ast.unparse(item)) for item in block.items):
            return [whole]
        body, opening_end = block.body, source.offset(first_line(block.body[0]))
    done = [node for node in body if last_line(node) < line]
    if not opening_end or not done or len(done) == len(body) or body[len(done)].lineno == last_line(done[-1]):
        return [whole]
    cut = source.offset(last_line(done[-1]) + 1)
    if any(edit.source is source and edit.start < at < edit.end for edit in edits for at in (opening_end, cut)):
        return [whole]
    first = Statement(source, whole.start, cut, done, "done")
    return [first, Statement(source, cut, whole.end, body[len(done) :], "failed", first, (whole.start, opening_end))]
