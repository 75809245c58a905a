"""Replaces operators and shapes in a Relay module."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import tvm
from tvm import relay

from tvm_nbdebug.dialects.plain import field_names
from tvm_nbdebug.dialects.relay.graph import RelayGraph
from tvm_nbdebug.dialects.replacement import Replacement, chosen_calls, replaced


def replace_operator(module: Any, label: str, replacement: Replacement, at: Iterable[int] | None = None) -> Any:
    """A new module, or function, with these calls replaced. It infers no types, so the model may be ill-typed."""
    chosen = chosen_calls(RelayGraph(), module, label, at)

    def change(old: Any, new: Any) -> Any:
        if hash(old) not in chosen:
            return new
        result = replaced(replacement, new.args, partial(_like, old))
        return result.astuple() if isinstance(result, relay.TupleWrapper) else result

    if not isinstance(module, tvm.IRModule):
        return _rewrite(module, change)
    functions = {name: _rewrite(function, change) for name, function in module.functions.items()}
    result = tvm.IRModule(functions, dict(module.type_definitions.items()))
    for name in module.attrs.keys() if module.attrs else ():
        result = result.with_attr(name, module.attrs[name])
    return result


def fix_shapes(module: Any, shapes: Mapping[str, Sequence[int]]) -> Any:
    """A new module whose inputs of these names have these shapes."""
    main = module["main"] if isinstance(module, tvm.IRModule) else module
    fixed = {
        old: relay.var(old.name_hint, shape=tuple(shapes[old.name_hint]), dtype=old.type_annotation.dtype)
        for old in main.params
        if old.name_hint in shapes
    }
    result = tvm.IRModule(dict(module.functions.items()) if isinstance(module, tvm.IRModule) else {})
    result["main"] = relay.Function([fixed.get(old, old) for old in main.params], relay.bind(main.body, fixed))
    return relay.transform.DynamicToStatic()(relay.transform.InferType()(result))


def _like(call: Any, *operands: Any, **changes: Any) -> Any:
    attrs = call.attrs
    if changes:
        fields = {name: getattr(attrs, name) for name in field_names(attrs)}
        attrs = tvm.ir.make_node(tvm.runtime._ffi_node_api.AsRepr(attrs).partition("(")[0], **fields | changes)
    return relay.Call(call.op, operands, attrs, span=call.span)


def _rewrite(root: Any, change: Callable[[Any, Any], Any]) -> Any:
    done: dict[int, Any] = {}
    pending = [root]
    while pending:  # not recursive: a model may be thousands of operators deep
        expr = pending[-1]
        parts = _parts(expr)
        if waiting := [part for part in parts if hash(part) not in done]:
            pending += waiting
        elif hash(pending.pop()) not in done:
            new = [done[hash(part)] for part in parts]
            is_same = all(part.same_as(old) for part, old in zip(new, parts, strict=True))
            done[hash(expr)] = change(expr, expr if is_same else _rebuilt(expr, new))
    return done[hash(root)]


def _parts(expr: Any) -> list[Any]:
    match expr:
        case relay.Call():
            return [expr.op, *expr.args]
        case relay.Tuple():
            return list(expr.fields)
        case relay.TupleGetItem():
            return [expr.tuple_value]
        case relay.If():
            return [expr.cond, expr.true_branch, expr.false_branch]
        case relay.Let():
            return [expr.value, expr.body]
        case relay.Function():
            return [expr.body]
    return []


def _rebuilt(expr: Any, parts: list[Any]) -> Any:
    match expr:
        case relay.Call():
            return relay.Call(parts[0], parts[1:], expr.attrs, span=expr.span)
        case relay.Tuple():
            return relay.Tuple(parts, expr.span)
        case relay.TupleGetItem():
            return relay.TupleGetItem(parts[0], expr.index, expr.span)
        case relay.If():
            return relay.If(*parts, expr.span)
        case relay.Let():
            return relay.Let(expr.var, *parts, expr.span)
    # The result's type is left to be inferred again, since the replacement may change it.
    return relay.Function(expr.params, parts[0], None, expr.type_params, expr.attrs, expr.span)
