"""Finds a kernel's load or store in the user's TVMScript or TE, where TVM has kept no line for it."""

import ast
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from tvm_nbdebug.dialects.tir.faults import Spot
from tvm_nbdebug.usercode.source import Source

#: Their arguments name regions, and access nothing.
_DECLARATIONS = ("reads", "writes", "match_buffer", "realize")


def kernel_names(sources: Sequence[Source]) -> set[str]:
    """The names of the TIR functions in the user's TVMScript."""
    trees = (source.tree for source in sources if "prim_func" in source.text)
    return {
        node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and _is_kernel(node)
    }


def line_of(spot: Spot, kernel: str, sources: Sequence[Source]) -> tuple[Source, int] | None:
    """The line in the user's TVMScript, from the definition that fits best; of equal ones, the latest."""
    best: tuple[tuple[bool, ...], Source, int] | None = None
    for source in sources:
        for name, found in _candidates(source.tree, spot) if spot.buffer in source.text else ():
            likeness = [SequenceMatcher(None, _indices(node), spot.indices).ratio() for node in found]
            is_all = len(found) == spot.total
            number = spot.number if is_all and (likeness[spot.number] == 1 or max(likeness) < 1) else None
            number = likeness.index(max(likeness)) if number is None else number
            fit = (name == kernel, likeness[number] == 1, is_all)
            if (fit[0] or fit[1] or (not name and is_all)) and (not best or fit >= best[0]):
                best = fit, source, found[number].lineno
    return best and best[1:]


def _candidates(tree: ast.Module, spot: Spot) -> Iterator[tuple[str, list[ast.Subscript]]]:
    """The uses of the buffer in each `prim_func`, with its name, and then those in all TE computations."""
    computed: list[ast.Subscript] = []
    names = {spot.buffer} | {
        ast.unparse(node.targets[0])
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
        if any(getattr(word.value, "value", None) == spot.buffer for word in node.value.keywords if word.arg == "name")
    }
    for node in sorted((node for node in ast.walk(tree) if hasattr(node, "lineno")), key=lambda node: node.lineno):
        if isinstance(node, ast.FunctionDef) and _is_kernel(node):
            if found := [use for statement in node.body for use in _uses(statement, {spot.buffer}, spot.is_store)]:
                yield node.name, found
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "compute":
            computed += _uses(node, names, spot.is_store)
    if computed:
        yield "", computed


def _uses(node: ast.AST, names: set[str], is_store: bool) -> Iterator[ast.Subscript]:
    """In the order in which they are evaluated."""
    if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in _DECLARATIONS:
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.AugAssign) and not is_store and _is_use(node.target, names):
        yield node.target  # type: ignore[misc]
    for child in children[::-1] if isinstance(node, ast.Assign) else children:
        yield from _uses(child, names, is_store)
    if isinstance(node, ast.Subscript) and _is_use(node, names) and isinstance(node.ctx, ast.Store) == is_store:
        yield node


def _is_kernel(function: ast.FunctionDef) -> bool:
    return any("prim_func" in ast.unparse(decorator) for decorator in function.decorator_list)


def _is_use(node: ast.AST, names: set[str]) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and node.value.id in names


def _indices(node: ast.Subscript) -> str:
    return ", ".join(map(ast.unparse, node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]))
