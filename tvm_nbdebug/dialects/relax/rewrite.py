"""Replaces operators and sizes in a Relax module."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import tvm
from tvm import relax

from tvm_nbdebug.dialects.plain import dtype_of, field_names, shape_of
from tvm_nbdebug.dialects.relax.graph import RelaxGraph, type_of
from tvm_nbdebug.dialects.replacement import Replacement, chosen_calls, replaced


def replace_operator(module: Any, label: str, replacement: Replacement, at: Iterable[int] | None = None) -> Any:
    """A new module, or function, with these calls replaced, and the types below them inferred again."""
    chosen = chosen_calls(RelaxGraph(None), module, label, at)

    @relax.expr_functor.mutator
    class Replacer(relax.PyExprMutator):  # type: ignore[misc]
        def visit_call_(self, call: Any) -> Any:
            new = self.visit_expr_post_order(call)
            return replaced(replacement, new.args, partial(_like, new)) if hash(call) in chosen else new

    return _mutated(module, Replacer)


def fix_shapes(module: Any, shapes: Mapping[str, Sequence[int | str]]) -> Any:
    """A new module in which the symbolic sizes of these inputs are these numbers, or these other symbols."""
    fixed, unknown = module.clone(), set(shapes)
    for name, function in module.functions.items():
        inputs = list(map(RelaxGraph(None).read, function.params)) if isinstance(function, relax.Function) else []
        sizes = {node: list(node.type.shape.values) for node in inputs if node.shape}
        symbols = {str(size): size for own in sizes.values() for size in own if hasattr(size, "name")}
        unknown -= {node.name for node in sizes}
        bound = {
            symbols[str(old)]: symbols[new] if isinstance(new, str) else tvm.runtime.const(int(new), "int64")
            for node, own in sizes.items()
            if node.name in shapes
            for old, new in zip(own, shapes[str(node.name)], strict=True)
            if str(old) in symbols and str(old) != new
        }
        if bound:
            fixed[name] = function.bind_symbolic_vars(bound)
    if unknown:
        raise ValueError(f"the module has no input {min(unknown)!r} with a shape")
    return fixed


def name_sizes(module: Any) -> Any:
    """A new module in which an operand that has only a rank is cast to new symbolic sizes."""
    numbers = count()
    tir, tensor = getattr(tvm, "tirx", None) or tvm.tir, getattr(relax, "TensorType", None) or relax.TensorStructInfo

    @relax.expr_functor.mutator
    class Namer(relax.PyExprMutator):  # type: ignore[misc]
        def visit_call_(self, call: Any) -> Any:
            new = self.visit_expr_post_order(call)
            operands = [self.sized(operand) for operand in new.args]
            is_same = all(one.same_as(other) for one, other in zip(operands, new.args, strict=True))
            return new if is_same else self.builder_.normalize(_like(new, *operands))

        def sized(self, value: Any) -> Any:
            if isinstance(value, relax.Tuple):
                fields = [self.sized(field) for field in value.fields]
                return value if all(map(relax.Expr.same_as, fields, value.fields)) else relax.Tuple(fields)
            typed = type_of(value)
            if not isinstance(typed, tensor) or shape_of(typed) is not None or typed.ndim < 0:
                return value
            sizes = [tir.Var(f"size{next(numbers)}", "int64") for _ in range(typed.ndim)]
            return self.builder_.match_cast(value, tensor(sizes, dtype_of(typed)))

    return _mutated(module, Namer)


def _mutated(module: Any, kind: Any) -> Any:
    if not isinstance(module, tvm.IRModule):
        return kind().visit_expr(module)
    mutator = kind(module.clone())
    for name, function in module.functions.items():
        if isinstance(function, relax.Function) and not (new := mutator.visit_expr(function)).same_as(function):
            mutator.builder_.update_func(name, new)
    return mutator.builder_.get()


def _like(call: Any, *operands: Any, **changes: Any) -> Any:
    attrs = call.attrs
    if changes:
        fields = {name: getattr(attrs, name) for name in field_names(attrs)}
        described = getattr(type(attrs), "__tvm_ffi_type_info__", None)
        key = described.type_key if described else str(attrs).partition("(")[0]  # 0.19 prints it
        attrs = tvm.ir.make_node(key, **fields | changes)
    types = call.ty_args if hasattr(call, "ty_args") else call.sinfo_args  # before 0.26
    return relax.Call(call.op, operands, attrs, types, span=call.span)
