"""A model's parameters, and the values that are bound to them."""

import ast

from tvm_nbdebug.dialects.plain import dtype_of, shape_of, shape_text
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.values.arrays import conversion
from tvm_nbdebug.live.edits import build_call, fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.live.user_call import look_up
from tvm_nbdebug.report import Fix


@live_rule("params-mismatch", "shape-type-mismatch")
def params_mismatch(evidence: Evidence, scene: Scene) -> Advice | None:
    """An entry of `params` has another shape or dtype than the variable that it is bound to."""
    binder = scene.last_call_to("BindParams") if evidence.report.failed_pass == "BindParams" else None
    call = binder or build_call(scene)
    params = scene.call.arguments.get("params") if scene.call else scene.local("params")
    params = look_up(binder.argument("params"), scene.program.namespace) if binder else params
    if not isinstance(params, dict) or evidence.report.layer in ("codegen", "target", "ffi"):
        return None
    bound = [
        (node, params[node.name]) for node in scene.graph.inputs() if node.name in params and node.shape is not None
    ]
    wrong = [(node, value) for node, value in bound if (shape_of(value), dtype_of(value)) != (node.shape, node.dtype)]
    if not wrong:
        return None
    node, value = wrong[0]
    users = (n for n in scene.graph.operators() if not n.leaf and any(source.leaf is node for source in n.inputs))
    scene.blame(next(users, None), node)
    written = call.argument("params") if call else None
    changes = {n.name: conversion(v, n.shape, n.dtype, unwrap=True) for n, v in wrong}
    edit = None
    if call and isinstance(written, ast.Name) and all(changes.values()):
        entries = ((f"{written.id}[{literal(name)}]", change) for name, change in changes.items())
        edit = call.source.insert_before(
            call.node, "\n".join(f"{entry} = {entry}{change}" for entry, change in entries)
        )
    return Advice(
        f"{code(f'params[{literal(node.name)}]')} does not match its variable",
        f"The model declares {code(node.name)} as {code(node.type_text)}, but the value is {code(_type_text(value))}. "
        "TVM binds it unchecked, so the operator that uses it is what fails.",
        table=[
            ["parameter", "declared", "given"],
            *([str(n.name), str(n.type_text), _type_text(v)] for n, v in wrong[:20]),
        ]
        if wrong[1:]
        else [],
        fix=fix(scene, edit),
    )


@fixes("free-variables")
def declare_free_variables(evidence: Evidence, scene: Scene) -> Fix | None:
    if not scene.has_relay:
        return _add_relax_parameter(evidence, scene)
    call = scene.last_call_to("Function")
    if not call or not isinstance(body := call.argument("body"), ast.Name):
        return None
    return fix(
        scene, call.set("params", f"relay.analysis.free_vars({body.id})"), caveat="The function takes more inputs."
    )


@fixes("type-arguments")
def drop_type_arguments(evidence: Evidence, scene: Scene) -> Fix | None:
    calls = [call for call in scene.calls_named("Call") if any(k.arg == "type_args" for k in call.node.keywords)]
    return fix(scene, calls[0].drop("type_args")) if len(calls) == 1 and evidence.search("type args") else None


def _add_relax_parameter(evidence: Evidence, scene: Scene) -> Fix | None:
    match, call = evidence.search(r"Var (\w+) is not defined"), scene.last_call_to("function")
    declared = call.argument("params") if call else None
    free = [node.expr for node in scene.graph.inputs() if match and node.name == match[1]]
    names = (name for name, value in scene.program.namespace.items() if any(var.same_as(value) for var in free))
    name = next(names, None)
    if not call or not name or not isinstance(declared, ast.List):
        return None
    parameters = ", ".join([*map(call.source.text_of, declared.elts), name])
    return fix(scene, call.set("params", f"[{parameters}]"), caveat="The function takes one more input.")


def _type_text(value: object) -> str:
    return f"{shape_text(shape_of(value) or ())} {dtype_of(value)}"
