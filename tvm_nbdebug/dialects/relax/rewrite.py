"""Replaces operators in a Relax module."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import tvm
from tvm import relax

from tvm_nbdebug.dialects.plain import field_names
from tvm_nbdebug.dialects.relax.graph import RelaxGraph
from tvm_nbdebug.dialects.replacement import Replacement, chosen_calls, replaced


def replace_operator(module: Any, label: str, replacement: Replacement, at: Iterable[int] | None = None) -> Any:
    """A new module, or function, with these calls replaced, and the types below them inferred again."""
    chosen = chosen_calls(RelaxGraph(None), module, label, at)

    @relax.expr_functor.mutator
    class Replacer(relax.PyExprMutator):  # type: ignore[misc]
        def visit_call_(self, call: Any) -> Any:
            new = self.visit_expr_post_order(call)
            return replaced(replacement, new.args, partial(_like, new)) if hash(call) in chosen else new

    if not isinstance(module, tvm.IRModule):
        return Replacer().visit_expr(module)
    replacer = Replacer(module.clone())
    for name, function in module.functions.items():
        if isinstance(function, relax.Function) and not (new := replacer.visit_expr(function)).same_as(function):
            replacer.builder_.update_func(name, new)
    return replacer.builder_.get()


def _like(call: Any, *operands: Any, **changes: Any) -> Any:
    attrs = call.attrs
    if changes:
        fields = {name: getattr(attrs, name) for name in field_names(attrs)}
        attrs = tvm.ir.make_node(type(attrs).__tvm_ffi_type_info__.type_key, **fields | changes)
    types = call.ty_args if hasattr(call, "ty_args") else call.sinfo_args  # before 0.26
    return relax.Call(call.op, operands, attrs, types, span=call.span)
