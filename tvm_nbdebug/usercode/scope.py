"""What the global names stand for after some statements, from their syntax alone."""

import ast
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from tvm_nbdebug.usercode.names import Definition, Names, aliases, reached
from tvm_nbdebug.usercode.source import Source, last_line


class Bindings:
    """The names that a statement binds, those of them that are functions and classes, and what each then reaches."""

    def __init__(self, tree: ast.Module) -> None:
        self.names, self.definitions = Names(tree), definitions_in(tree)
        self.links = links(ast.Module([node for node in tree.body if not isinstance(node, Definition)], []))


@dataclass(frozen=True)
class Scope:
    """The user's functions and classes, each variable with the others whose objects it reaches, and all the names."""

    definitions: Mapping[str, Definition] = field(default_factory=dict)
    aliases: Mapping[str, set[str]] = field(default_factory=dict)
    names: frozenset[str] = frozenset()

    def after(self, bound: Bindings) -> "Scope":
        known = ChainMap(bound.links, dict(self.aliases))
        held = {name: reached(bound.links.get(name, set()), known) for name in bound.names.binds}
        kept = {name: definition for name, definition in self.definitions.items() if name not in bound.names.binds}
        left = ((name, others - bound.names.binds) for name, others in {**self.aliases, **held}.items())
        return Scope(
            kept | bound.definitions, {name: others for name, others in left if others}, self.names | bound.names.binds
        )

    def after_cell(self, source: Source) -> "Scope":
        scope = self
        for line, bound in _bindings_in(source.text):
            scope = scope.after(bound) if source.stopped_at is None or line < source.stopped_at else scope
        return scope


@lru_cache(maxsize=256)
def _bindings_in(text: str) -> list[tuple[int, Bindings]]:
    """Each statement's, with its last line. Every report passes over all the earlier cells, so these are kept."""
    return [(last_line(node), Bindings(ast.Module([node], []))) for node in Source("", text).tree.body]


def definitions_in(tree: ast.AST) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for node in run_now(tree):
        match node:
            case ast.Assign([ast.Name(name)], ast.Lambda(parameters, body)):
                found[name] = ast.parse(f"def {name}({ast.unparse(parameters)}): return {ast.unparse(body)}").body[0]  # type: ignore[assignment]
            case _ if isinstance(node, Definition):
                found[node.name] = node
    return found


def run_now(tree: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a tree, without the bodies of plain functions and classes. A decorator may run a body at once."""
    pending = [tree]
    for node in pending:
        yield node
        if not isinstance(node, Definition) or node.decorator_list:
            pending += ast.iter_child_nodes(node)
        elif isinstance(node, ast.ClassDef):
            pending += [*node.bases, *(part for part in node.body if not isinstance(part, Definition))]
        else:
            pending.append(node.args)


def links(tree: ast.AST) -> dict[str, set[str]]:
    found = defaultdict[str, set[str]](set)
    for name, others in aliases(tree):
        found[name] |= others
    return dict(found)
