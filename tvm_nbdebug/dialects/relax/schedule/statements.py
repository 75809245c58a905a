"""Writes the TIR statements that tiles and partial sums are made of."""

from collections.abc import Callable, Sequence
from typing import Any

import tvm_ffi
from tvm import s_tir, tirx


def loop_nest(loops: Sequence[tuple[Any, Any]], body: Callable[..., Any]) -> Any:
    """A loop for each extent and kind, around what `body` gives for their variables."""
    variables = [tirx.Var(f"i{depth}", extent.ty) for depth, (extent, _) in enumerate(loops)]
    nest = body(*variables)
    for variable, (extent, kind) in reversed([*zip(variables, loops, strict=True)]):
        nest = tirx.For(variable, tirx.IntImm(str(variable.ty), 0), extent, kind, nest)
    return nest


def block(name: str, statements: Sequence[Any], buffers: Sequence[Any]) -> Any:
    """One with no axes, which allocates these buffers."""
    return s_tir.SBlockRealize([], True, s_tir.SBlock([], [], [], name, sequence(statements), None, list(buffers)))


def sequence(statements: Sequence[Any]) -> Any:
    return tirx.SeqStmt(list(statements)) if statements[1:] else statements[0]


def unflattened(number: Any, extents: Sequence[Any]) -> list[Any]:
    """The indices of the element with this row-major number."""
    indices: list[Any] = []
    for extent in reversed(extents):
        indices, number = [number % extent, *indices], number // extent
    return indices


def at(expression: Any, axes: Sequence[Any], values: Sequence[Any]) -> Any:
    """The expression with these values for the axes' variables."""
    pairs = list(zip(axes, values, strict=False))
    return tvm_ffi.structural_map(
        expression, (tirx.Var, lambda var: next((value for axis, value in pairs if axis.var.same_as(var)), var))
    )
