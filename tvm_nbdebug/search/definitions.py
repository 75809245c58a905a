"""The user's own statements that define some names."""

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from tvm_nbdebug.live.effects import EffectReader
from tvm_nbdebug.live.names import Names
from tvm_nbdebug.live.program import Program
from tvm_nbdebug.live.source import Source, first_line, last_line


def names_read(code: str) -> set[str]:
    """The names that this code uses without defining them."""
    return Names(ast.parse(code)).reads


def standalone(cell: str, earlier: list[Source], namespace: dict[str, Any]) -> str:
    """A cell as the user wrote it, below the statements of earlier cells that it needs."""
    definitions = Definitions(Program([*earlier, Source("", "")], namespace)).of(names_read(cell))
    return "\n".join([*definitions, re.sub(r"\A#%%tvmdebug.*\n", "", cell)]).strip()


class Definitions:
    """The top-level statements that ran before the failure."""

    def __init__(self, program: Program) -> None:
        *earlier, last = program.sources or [Source("", "")]
        statements = [(source, node) for source in earlier if not source.stopped_at for node in source.tree.body]
        statements += [(last, node) for node in _before(last.tree.body, program.stopped_at or 0)]
        reader = EffectReader(program.namespace, {})
        self._statements = [(source, node, reader.read(ast.Module([node], []))) for source, node in statements]

    def of(self, names: set[str]) -> list[str]:
        """The statements that give these names their values, and those that they need in turn, in order."""
        needed, texts = set(names), []
        for source, node, uses in reversed(self._statements):
            if uses.writes & needed:
                needed = (needed - uses.writes) | uses.reads | Names(node).reads
                texts.append(_text(source, node))
        return texts[::-1]

    def value_of(self, source: Source, node: ast.expr) -> tuple[Source, ast.expr]:
        """For a name, the expression that was last assigned to it. Any other expression stands for itself."""
        writers = ((s, n) for s, n, uses in reversed(self._statements) if getattr(node, "id", None) in uses.writes)
        home, statement = next(writers, (source, None))
        is_plain = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
        return (home, statement.value) if is_plain and isinstance(statement, ast.Assign) else (source, node)


def _before(body: list[ast.stmt], line: int) -> Iterator[ast.stmt]:
    for node in body:
        if last_line(node) < line:
            yield node
        elif isinstance(node, ast.With):
            yield from _before(node.body, line)


def _text(source: Source, node: ast.stmt) -> str:
    if not hasattr(node, "body"):
        return source.text_of(node)
    lines = source.data[source.offset(first_line(node)) : source.span(node)[1]].decode()
    return f"\n{textwrap.dedent(lines)}\n"
