"""A model's parameters, and the values that are bound to them."""

import ast
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import dtype_of, shape_of, shape_text
from tvm_nbdebug.fixes.arrays import conversion, obstacle
from tvm_nbdebug.fixes.edits import build_call
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code, listed, nearest
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up

_STAND_INS = "The module's parameters hold no data, so random values stand in: load your own."
_RANDOM = "np.random.rand(*map(int, p.shape)).astype(str(p.dtype))"


@live_rule("params-mismatch", "shape-type-mismatch")
def params_mismatch(evidence: Evidence, scene: Scene) -> Advice | None:
    """An entry of `params` has another shape or dtype than the variable that it is bound to."""
    binder = scene.last_call_to("BindParams") if evidence.report.failed_pass == "BindParams" else None
    call = binder or build_call(scene)
    params = scene.call.arguments.get("params") if scene.call else scene.local("params")
    params = look_up(binder.argument("params"), scene.program.namespace) if binder else params
    params = need_a(dict, params)
    need(evidence.report.layer not in ("codegen", "target", "ffi"))
    bound = {node: params[node.name] for node in scene.graph.inputs() if node.name in params and node.shape is not None}
    wrong = need([(n, value) for n, value in bound.items() if (shape_of(value), dtype_of(value)) != (n.shape, n.dtype)])
    node, value = wrong[0]
    users = {source.leaf: n for n in reversed(scene.graph.operators()) if not n.leaf for source in n.inputs}
    written = call.argument("params") if call else None
    changes = {n: conversion(v, n.shape, n.dtype, users.get(n, n)) for n, v in wrong}
    edit = None
    if call and isinstance(written, ast.Name) and all(changes.values()):
        entries = {n: f"{written.id}[{literal(n.name)}]" for n in changes}
        steps = (f"{e} = {e}{'.numpy()' * hasattr(bound[n], 'numpy')}{changes[n]}" for n, e in entries.items())
        edit = call.source.insert_before(call.node, "\n".join(steps))
    rows = [[str(n.name), str(n.type_text), _type_text(v)] for n, v in wrong[:20]]
    return Advice(
        f"{code(f'params[{literal(node.name)}]')} does not match its variable",
        f"The model declares {code(node.name)} as {code(node.type_text)}, but the value is {code(_type_text(value))}. "
        "TVM binds it unchecked, so the operator that uses it is what fails."
        + ("" if changes[node] else f" {obstacle(value, node.shape, node.dtype)}"),
        table=[["parameter", "declared", "given"], *rows] if rows[1:] else [],
        culprit=users.get(node),
        origin=node,
        fix=offer(scene, edit),
    )


@fixes("free-variables")
def declare_free_variables(evidence: Evidence, scene: Scene) -> Offer:
    need(evidence.search("free variables"))
    call = need(scene.last_call_to("Function"))
    edit = call.set("params", f"relay.analysis.free_vars({need_a(ast.Name, call.argument('body')).id})")
    return offer(scene, edit, caveat="The function takes more inputs.")


@fixes("type-arguments")
def drop_type_arguments(evidence: Evidence, scene: Scene) -> Offer:
    """Inference fills them in, so every call can do without."""
    need(evidence.search("type args"))
    given = ((call, call.argument("type_args") or call.argument(3)) for call in scene.calls_named("Call"))
    return offer(scene, *(call.source.replace(written, "None") for call, written in given if written))


@live_rule("params-key-ignored", "runtime-input-mismatch", on_success=True, dialect="relay")
def params_key_ignored(_: Evidence, scene: Scene) -> Advice | None:
    """A key of `params` is a near miss for a variable that stays unbound, so the model reads uninitialised memory."""
    for call, graph in scene.builds:
        params = {key: value for key, value in (call.arguments.get("params") or {}).items() if isinstance(key, str)}
        inputs = {str(node.name): node for node in graph.inputs()}
        for key in params.keys() - inputs.keys():
            unbound = [name for name in inputs.keys() - params.keys() if inputs[name].shape == shape_of(params[key])]
            if meant := nearest(key, unbound, cutoff=0.7):
                return Advice(
                    f"{code(key)} in `params` names no variable, so {code(meant)} has no value",
                    "TVM ignores a key that it does not know. Unless you set that input later, the model reads "
                    "uninitialised memory.",
                    fix=offer(scene, scene.respell(key, meant), caveat=f"{meant} gets its value.", alters_results=True),
                )
    return None


@live_rule("weights-not-passed", "runtime-input-mismatch")
def weights_not_passed(evidence: Evidence, scene: Scene) -> Advice | None:
    """A Relax function was called without its weights, or with all of them in one list. The hint finds them."""
    match, call = need(evidence.parsed("input-count")), need(scene.user_call)
    need(call.node.args and match.lastindex == 3)
    function, names, given = match[1], match[2].split(", "), int(match[3])
    last = call.node.args[-1]
    packed = look_up(last, scene.variables)
    if isinstance(packed, list | tuple) and given - 1 + len(packed) == len(names):
        text = call.source.text_of(last)
        return Advice(
            f"{code(text)} is passed as one argument",
            f"{code(function)} takes each of its {len(packed)} weights separately. Unpack them: {code(f'*{text}')}.",
            fix=offer(scene, call.source.replace(last, f"*{text}")),
        )
    missing = need(names[given:])
    device = next((c.text(1) or c.text("device") for c in scene.calls_named("VirtualMachine")), None) or "tvm.cpu()"
    found = (_as_arguments(name, value, function, missing, device) for name, value in scene.variables.items())
    weights = need(next(filter(None, found), None))
    edit = call.source.replace(last, f"{call.source.text_of(last)}, *{weights}")
    return Advice(
        f"{code(function)} was called without its {len(missing)} weights",
        f"It also takes {listed(missing)}. `export_tvm` and `detach_params` leave weights out of the module, so "
        "they follow the data in every call: `vm[name](x, *params)`.",
        fix=offer(scene, edit, caveat=_STAND_INS if _RANDOM in weights else None, alters_results=_RANDOM in weights),
    )


@fixes("free-variables")
def add_relax_parameter(evidence: Evidence, scene: Scene) -> Offer:
    match, call = need(evidence.parsed("free-variables")), need(scene.last_call_to("function"))
    declared = need_a(ast.List, call.argument("params"))
    free = [node.expr for node in scene.graph.inputs() if f"Var {node.name}" == match[1]]
    names = (name for name, value in scene.variables.items() if any(var.same_as(value) for var in free))
    name = need(next(names, None))
    parameters = ", ".join([*map(call.source.text_of, declared.elts), name])
    return offer(scene, call.set("params", f"[{parameters}]"), caveat="The function takes one more input.")


def _type_text(value: object) -> str:
    return f"{shape_text(shape_of(value) or ())} {dtype_of(value)}"


def _as_arguments(name: str, value: Any, function: str, missing: list[str], device: str) -> str | None:
    """An expression for the missing weights, if this variable holds them."""
    if isinstance(value, dict) and isinstance(value.get(function), list):
        name, value = f"{name}[{literal(function)}]", value[function]
    if isinstance(value, dict) and list(value) == missing:
        name, value = f"{name}.values()", list(value.values())
    if not isinstance(value, list) or len(value) != len(missing):
        return None
    kinds = {type(item).__name__ for item in value}
    if kinds == {"tuple"} and [pair[:1] for pair in value] == [(weight,) for weight in missing]:
        is_loaded = all(getattr(pair[-1], "data", None) is not None for pair in value)
        return f"[tvm.runtime.tensor({'p.data.numpy()' if is_loaded else _RANDOM}, {device}) for _, p in {name}]"
    if kinds == {"ndarray"}:
        return f"[tvm.runtime.tensor(array, {device}) for array in {name}]"
    return name if all(hasattr(item, "numpy") for item in value) else None
