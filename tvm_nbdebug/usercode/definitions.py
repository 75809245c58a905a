"""The user's own code that some names need, and nothing else of their program."""

import ast
from collections.abc import Mapping
from typing import Any

from tvm_nbdebug.usercode.editing import edited
from tvm_nbdebug.usercode.names import Definition, Names
from tvm_nbdebug.usercode.source import Source, first_line
from tvm_nbdebug.usercode.statements import Statement, split
from tvm_nbdebug.usercode.values import home_of

_LONGEST_ASSIGNMENT = 2000


def definitions(
    names: set[str],
    statements: list[Statement],
    namespace: Mapping[str, Any],
    modules: Mapping[str, Source],
    told: str = "",
) -> str:
    """See `UserCode.definitions`."""
    nodes = [(s.source, node, s) for s in statements for node in s.nodes]
    binder = {name: index for index, (_, node, _) in enumerate(nodes) for name in Names(node).binds}
    texts: dict[tuple[int, str], str] = {}
    pending = [(name, len(nodes)) for name in sorted(names)]
    for name, before in pending:
        index = binder.get(name)
        if index is not None and index >= before:  # it has been bound again since it was read
            index = next((i for i in reversed(range(before)) if name in Names(nodes[i][1]).binds), None)
        if index is None or (index, name) in texts:
            continue
        source, node, statement = nodes[index]
        if isinstance(node, ast.Import | ast.ImportFrom):
            texts[index, name] = _imported(name, node, namespace, modules)
        elif isinstance(node, Definition):
            texts[index, name] = f"\n{source.data[source.offset(first_line(node)) : source.span(node)[1]].decode()}\n"
            pending += [(other, len(nodes)) for other in Names(node).reads]
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not statement.effects.risks:
            text = _without_text(source, node, told)
            if len(text) <= _LONGEST_ASSIGNMENT:
                texts[index, name] = text
                pending += [(other, index) for other in Names(node).reads]
    return "\n".join(dict.fromkeys(text for _, text in sorted(texts.items()))).strip("\n")


def _imported(
    name: str, node: ast.Import | ast.ImportFrom, namespace: Mapping[str, Any], modules: Mapping[str, Source]
) -> str:
    """The import of this one name; for a function or class from the user's own module, its source."""
    value = namespace.get(name)
    home = home_of(value)
    if home in modules and getattr(value, "__name__", None) == name and home != namespace.get("__name__"):
        others = {key: source for key, source in modules.items() if key != home}
        return definitions({name}, list(split(modules[home])), getattr(value, "__globals__", {}), others) + "\n"
    own = [alias for alias in node.names if name in Names(alias).binds]
    return ast.unparse(
        ast.Import(own) if isinstance(node, ast.Import) else ast.ImportFrom(node.module, own, node.level)
    )


def _without_text(source: Source, node: ast.Assign | ast.AnnAssign, told: str) -> str:
    """Strings are blanked, but for those given straight to TVM, such as an operator's name or a target."""
    blanks = []
    for part in ast.walk(node):
        is_text = isinstance(part, ast.Constant) and isinstance(part.value, str | bytes)
        parent = source.parent(part)
        if (is_text or isinstance(part, ast.JoinedStr)) and isinstance(part, ast.expr):
            is_key = isinstance(parent, ast.Dict) and part in parent.keys
            is_told = isinstance(part, ast.Constant) and str(part.value) in told
            if not (is_key or is_told or isinstance(parent, ast.JoinedStr) or _is_tvm_word(source, part)):
                blanks.append(source.replace(part, '""'))
    return edited(source, blanks, *source.span(node))


def _is_tvm_word(source: Source, node: ast.AST) -> bool:
    call = next((part for part in source.ancestors(node) if isinstance(part, ast.Call)), None)
    is_tvm = call and ast.unparse(call.func).startswith(("tvm.", "relay.", "relax.", "transform.", "is_", "te."))
    return bool(is_tvm) and "/" not in str(getattr(node, "value", "/"))
