"""Reads Relax into a `Graph`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import tvm
from tvm import relax

from tvm_nbdebug.dialects.graph import Graph, Node


class RelaxGraph(Graph):
    """`look_up` gives a variable's value while its function is still being built."""

    def __init__(self, look_up: Callable[[Any], Any] | None) -> None:
        super().__init__()
        self._look_up = look_up

    def read_module(self, module: Any) -> None:
        for function in module.functions.values() if isinstance(module, tvm.IRModule) else [module]:
            if isinstance(function, relax.Function):
                self.read(function)

    def infer_types(self) -> None:
        """The builder gives each call its type in place, innermost first, so the first without one is the bad one."""
        self.ill_typed = next((node for node in self.operators() if node.type is None), None)

    def _operands(self, expr: Any) -> list[Any]:
        match expr:
            case relax.Call():
                return list(expr.args)
            case relax.Tuple():
                return list(expr.fields)
            case relax.TupleGetItem():
                return [expr.tuple_value]
            case relax.If():
                return [expr.cond, expr.true_branch, expr.false_branch]
            case relax.Function():
                return [*expr.params, expr.body]
            case relax.SeqExpr():
                bindings = [binding for block in expr.blocks for binding in block.bindings]
                self._bound |= {hash(binding.var): binding.value for binding in bindings}
                return [*(binding.var for binding in bindings), expr.body]
            case relax.Var():
                with suppress(Exception):  # the builder has no scope left to look in
                    self._bound.setdefault(hash(expr), self._look_up and self._look_up(expr))
                return [] if (value := self._bound.get(hash(expr))) is None else [value]
        return []

    def _node(self, expr: Any, inputs: list[Node]) -> Node:
        inferred = type_of(expr)
        match expr:
            case relax.Var() | relax.SeqExpr() if inputs:
                return inputs[-1]
            case relax.Var():
                return Node("input", "input", expr, name=getattr(expr, "name", None) or expr.name_hint, type=inferred)
            case relax.Call() if isinstance(expr.op, tvm.ir.Op):
                return Node("operator", str(expr.op.name).removeprefix("relax."), expr, inputs, type=inferred)
        if any(hasattr(getattr(expr, name, None), "numpy") for name in ("value", "data")):
            return Node("constant", "constant", expr, type=inferred)
        return Node("other", type(expr).__name__.lower(), expr, inputs, getattr(expr, "name_hint", None), inferred)


def type_of(expr: Any) -> Any:
    """None if it has not been inferred."""
    if hasattr(expr, "struct_info_"):  # before 0.26
        return expr.struct_info_
    return None if expr.ty.is_missing() else expr.ty
