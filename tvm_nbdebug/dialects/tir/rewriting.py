"""Changes to a TIR function."""

import sys
from collections.abc import Callable
from typing import Any

from tvm_nbdebug.dialects.tir.reading import dtype_name, functions_in, kind_of, nodes_in, tir
from tvm_nbdebug.dialects.vocabulary import is_loaded


def rewritten(function: Any, kind: str, change: Callable[[Any], Any]) -> Any:
    """The function with each node of this class replaced by what `change` makes of it, the inner ones first."""

    def visit(node: Any) -> Any:
        return change(node) if kind_of(node) == kind else node

    if is_loaded("tvm_ffi.structural_map"):
        return function.with_body(sys.modules["tvm_ffi"].structural_map(function.body, visit))
    return function.with_body(tir().stmt_functor.ir_transform(function.body, None, visit))


def emptied(function: Any) -> Any:
    """A function for any target that takes the same arguments, and does nothing."""
    return function.with_body(tir().Evaluate(0)).without_attr("target")


def with_truncating_division(program: Any) -> Any:
    """A TIR function or module in which each `//` and `%` of a loaded integer is spelt with C's `/` and `%`."""
    if kind_of(program) == "IRModule":
        module = program.clone()
        for name, function in functions_in(program).items():
            module[name] = with_truncating_division(function)
        return module
    ops = tir()

    def spelt(node: Any) -> Any:
        if not nodes_in(node, "BufferLoad", "TensorLoad") or "int" not in dtype_name(node):
            return node
        quotient, rest = ops.truncdiv(node.a, node.b), ops.truncmod(node.a, node.b)
        is_too_high = ops.all(rest != 0, (rest < 0) != (node.b < 0))
        lower, plain = (quotient - 1, quotient) if kind_of(node) == "FloorDiv" else (rest + node.b, rest)
        return ops.Select(is_too_high, lower, plain)

    return rewritten(rewritten(program, "FloorDiv", spelt), "FloorMod", spelt)
