"""The user's own code that some names need, and nothing else of their program."""

import ast
import textwrap
from collections.abc import Mapping
from typing import Any

from tvm_nbdebug.usercode.editing import edited
from tvm_nbdebug.usercode.names import Definition, Names
from tvm_nbdebug.usercode.redacting import redactions
from tvm_nbdebug.usercode.source import Source, first_line
from tvm_nbdebug.usercode.statements import Statement, split
from tvm_nbdebug.usercode.values import home_of

_LONGEST_STATEMENT = 2000


def definitions(
    names: set[str],
    statements: list[Statement],
    namespace: Mapping[str, Any],
    modules: Mapping[str, Source],
    public: str | None,
) -> str:
    """See `UserCode.definitions`."""
    nodes = [(statement, node) for statement in statements for node in statement.nodes]
    binds = [Names(node).binds for _, node in nodes]
    imports: dict[str, int] = {}
    needed: set[int] = set()
    pending = [(name, len(nodes)) for name in sorted(names)]
    for name, before in pending:
        first = next((index for index in reversed(range(before)) if name in binds[index]), None)
        if first is None:
            continue
        statement, node = nodes[first]
        if isinstance(node, ast.Import | ast.ImportFrom):
            text = _imported(name, node, namespace, modules, public)
            imports[text] = min(first, imports.get(text, first))
        elif isinstance(node, Definition) or not statement.effects.risks:
            changing = [index for index in range(first + 1, before) if name in nodes[index][0].effects.changes]
            for index in {first, *(index for index in changing if not nodes[index][0].effects.risks)} - needed:
                needed.add(index)
                read_at = len(nodes) if isinstance(nodes[index][1], Definition) else index
                pending += [(other, read_at) for other in Names(nodes[index][1]).reads]

    if public is not None:  # what a shared function says is no secret in a variable either
        public += "".join(ast.unparse(nodes[index][1]) for index in needed if isinstance(nodes[index][1], Definition))
    texts = [(index, text) for text, index in imports.items()]
    texts += [(index, _text(nodes[index][0].source, nodes[index][1], public)) for index in needed]
    return "\n".join(text for _, text in sorted(texts)).strip("\n")


def _text(source: Source, node: ast.stmt, public: str | None) -> str:
    """Nothing for a statement that is too long to be anything but data."""
    edits = [] if public is None else list(redactions(source, node, public))
    start, end = source.span(node)
    is_block = hasattr(node, "body")
    text = textwrap.dedent(edited(source, edits, source.offset(first_line(node)) if is_block else start, end))
    return f"\n{text}\n" if isinstance(node, Definition) else text * (len(text) <= _LONGEST_STATEMENT)


def _imported(
    name: str,
    node: ast.Import | ast.ImportFrom,
    namespace: Mapping[str, Any],
    modules: Mapping[str, Source],
    public: str | None,
) -> str:
    """The import of this one name; for a function or class from the user's own module, its source."""
    value = namespace.get(name)
    home = home_of(value)
    if home in modules and getattr(value, "__name__", None) == name and home != namespace.get("__name__"):
        others = {key: source for key, source in modules.items() if key != home}
        own_globals = getattr(value, "__globals__", {})
        return definitions({name}, list(split(modules[home])), own_globals, others, public) + "\n"
    own = [alias for alias in node.names if name in Names(alias).binds]
    return ast.unparse(
        ast.Import(own) if isinstance(node, ast.Import) else ast.ImportFrom(node.module, own, node.level)
    )
