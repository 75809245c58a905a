"""What code does with names, from its syntax alone."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

#: Calls whose result is, or holds, a part of what they are given.
_VIEWS = {"items", "values", "get", "zip", "enumerate", "reversed", "sorted", "list", "tuple", "dict", "iter", "next"}
_VIEWS |= {"getattr", "vars", "parameters", "named_parameters", "state_dict", "modules", "named_modules", "children"}
_VIEWS |= {"reshape", "ravel", "view", "asarray", "from_dlpack", "tqdm"}


class Names(ast.NodeVisitor):
    """`reads` are the global names that code uses before it binds them, and `binds` those that it binds."""

    def __init__(self, tree: ast.AST) -> None:
        self.reads: set[str] = set()
        self.binds: set[str] = set()
        self.visit(tree)

    def visit(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Load()):
                self.reads |= {name} - self.binds
            case ast.Name(name) | ast.alias(asname=str(name)) | ast.alias(name):
                self.binds.add(name.partition(".")[0])
            case ast.AugAssign(ast.Name(name)):
                self.reads |= {name} - self.binds
                self.generic_visit(node)
            case ast.Assign(value=first) | ast.AnnAssign(value=ast.expr() as first) | ast.For(iter=first):
                self.visit(first)
                self.generic_visit(node)
            case _ if isinstance(node, Definition | ast.Lambda | Comprehension):
                used = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
                self.reads |= used - local_names(node) - self.binds
                self.binds |= {node.name} if isinstance(node, Definition) else set()
            case _:
                self.generic_visit(node)


def local_names(scope: ast.AST) -> set[str]:
    """The names that a function, a class or a comprehension binds for itself, in nested scopes too."""
    names, declared = set(), set()
    for node in ast.walk(scope):
        match node:
            case ast.arg(name) | ast.Name(name, ast.Store()) | ast.alias(asname=str(name)) | ast.alias(name):
                names.add(name.partition(".")[0])
            case ast.FunctionDef(name) | ast.ClassDef(name) if node is not scope:
                names.add(name)
            case ast.Global(others):
                declared |= set(others)
    return names - declared


def names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def called_name(call: ast.Call) -> str:
    """The last part of what is called: "conv2d"."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def holders(node: ast.AST | None) -> set[str]:
    """The variables of whose objects this value may be a part: `params`, for `params.items()` or `params["w"].data`."""
    match node:
        case ast.Name(name):
            return {name}
        case ast.Attribute(value) | ast.Subscript(value) | ast.Starred(value):
            return holders(value)
        case ast.Call(function, parts) if called_name(node) in _VIEWS:
            return set().union(*map(holders, [getattr(function, "value", None), *parts]))
        case ast.List(parts) | ast.Tuple(parts) | ast.Dict(values=parts) | ast.BoolOp(values=parts):
            return set().union(*map(holders, parts))
        case ast.ListComp(part) | ast.GeneratorExp(part) | ast.DictComp(value=part):
            return holders(part)
        case ast.IfExp(_, first, second):
            return holders(first) | holders(second)
    return set()


def aliases(tree: ast.AST) -> Iterator[tuple[str, set[str]]]:
    """Each name that code binds, with the variables whose objects it then reaches."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets, value):
                pass
            case ast.For(target, value) | ast.comprehension(target, value) | ast.NamedExpr(target, value):
                targets = [target]
            case _:
                continue
        bound = (part for target in targets for part in ast.walk(target) if isinstance(part, ast.Name))
        yield from ((part.id, holders(value)) for part in bound if isinstance(part.ctx, ast.Store))


def reached(names: set[str], links: Mapping[str, set[str]]) -> set[str]:
    """These names, and all that the links lead to from them."""
    found = list(names)
    for name in found:
        found += links.get(name, set()).difference(found)
    return set(found)


def look_up(node: ast.AST | None, namespace: Mapping[str, Any]) -> Any:
    """The value of a literal, a dotted name or an item of a plain container, or None. It calls nothing."""
    with suppress(Exception):
        if isinstance(node, ast.Name):
            return namespace.get(node.id)
        if isinstance(node, ast.Attribute):
            return getattr(look_up(node.value, namespace), node.attr)
        if isinstance(node, ast.Subscript) and type(owner := look_up(node.value, namespace)) in (dict, list, tuple):
            return owner[look_up(node.slice, namespace)]
        return ast.literal_eval(node)  # type: ignore[arg-type]
    return None
