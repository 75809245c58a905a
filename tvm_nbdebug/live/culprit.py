"""Finds the operator that failed. Each finder knows one stage of TVM, and the first to answer wins."""

import re
import sys
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import plain
from tvm_nbdebug.live.failing_kernel import failing_kernel
from tvm_nbdebug.live.importer import imported_operator
from tvm_nbdebug.live.mentions import mentioned_operator, operator_of_kernel
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Report


def find_culprit(scene: Scene, report: Report) -> None:
    """Set the scene's `graph` and `culprit`."""
    if not any(name in sys.modules for name in ("tvm.relay", "tvm.relax")):
        return
    builder = scene.local("self", r"^tvm\.relax\.block_builder:") or getattr(
        scene.local("self", r"frontend"), "bb", None
    )
    scene.graph = dialects.current().graph(builder and builder.lookup_binding)
    if _is_model(scene.module, scene):
        scene.graph.read_module(scene.module)
        if report.layer not in ("runtime", "rpc", "ffi"):
            scene.graph.infer_types()
    if scene.recording.stall:  # there is no message to go by
        scene.culprit = _being_lowered(scene, report) or _in_user_pass(scene, report)
        return
    for finder in (
        imported_operator,
        _being_made,
        _being_typed,
        _being_lowered,
        _in_user_pass,
        mentioned_operator,
        _in_kernel,
    ):
        if culprit := finder(scene, report):
            scene.culprit = culprit
            return


def _is_model(value: Any, scene: Scene) -> bool:
    return isinstance(value, scene.tvm.IRModule) or type(value).__module__.startswith(("tvm.relay.", "tvm.relax."))


def _being_made(scene: Scene, _: Report) -> Node | None:
    """An operator's constructor raised, so there is no call yet: its arguments stand for one."""
    live = scene.callee
    if not live or not (package := re.match(r"tvm\.rela[xy]\.(qnn\.)?op\.(\w+\.)?", live.module)):
        return None
    known = {str(name).removeprefix("relax.") for name in scene.tvm.ir.Op.list_op_names()}
    names = [f"{prefix or ''}{live.frame.function}" for prefix in (package[1], package[2], None)]
    label = next((name for name in (names if package[1] else names[1:]) if name in known), None)
    if not label:
        return None
    code = live.site.f_code
    arguments = {name: live.locals[name] for name in code.co_varnames[: code.co_argcount] if name in live.locals}
    operands = {name: value for name, value in arguments.items() if is_expression(value)}
    node = Node("operator", label, inputs=[scene.graph.read(value) for value in operands.values()])
    node.roles = list(operands)
    node.attributes = {name: _brief(value) for name, value in arguments.items() if name not in operands}
    scene.graph.infer_types()
    scene.graph.nodes.append(node)
    return node


def _being_typed(scene: Scene, report: Report) -> Node | None:
    if report.layer not in ("type-inference", "ir", "script", "ffi") and not scene.frame(r"\.block_builder:"):
        return scene.graph.ill_typed if report.failed_pass == "InferType" or report.layer == "driver" else None
    for name in ("expr", "value", "output"):
        expr = scene.local(name, r"^tvm\.(relax\.(block_builder|script|frontend)|script|relay\.testing)")
        if is_expression(expr) and not scene.graph.ill_typed:
            scene.graph.read(expr)
            scene.graph.infer_types()
    return scene.graph.ill_typed


def _being_lowered(scene: Scene, report: Report) -> Node | None:
    if (call := scene.local("call", r"te_compiler:lower_call|^tvm\.relax\.transform\.legalize_ops")) is not None:
        return _in_model(scene, call)
    if choosing := scene.frame(r"te_compiler:select_implementation|^tvm\.(relay\.op|topi)\..*:(\w*alter_|\w*legalize)"):
        operator = str(getattr(choosing.locals.get("op"), "name", ""))
        attrs = choosing.locals.get("attrs")
        candidates = scene.graph.operators(operator) if operator else scene.graph.operators()
        same = [node for node in candidates if dialects.current().equal(node.expr.attrs, attrs)]
        return next(iter(same or (candidates if operator else ())), None)
    in_lowering = any(run.name == "LowerTensorExpr" for run in scene.recording.failed_passes) and scene.call
    if in_lowering and scene.recording.lowered and report.layer in ("topi-schedule", "tuning", "tir"):
        return _in_model(scene, max(scene.recording.lowered[-1], key=lambda lowering: lowering.complexity).call)
    if (outs := scene.local("outs", r"^tvm\.topi\.")) is not None and report.layer == "topi-schedule":
        workload = sys.modules["tvm.autotvm.task"].get_workload(list(outs)) or ("",)
        shapes = [tuple(part[1]) for part in workload[1:] if isinstance(part, tuple) and part[:1] == ("TENSOR",)]
        return next((n for n in scene.graph.operators() if shapes and [i.shape for i in n.inputs] == shapes), None)
    return None


def _in_user_pass(scene: Scene, _: Report) -> Node | None:
    """A Python visitor, the user's or TVM's, raised while it was at a call."""
    call = scene.local("call", r":visit_call_?$")
    return _in_model(scene, call) if isinstance(getattr(call, "op", None), scene.tvm.ir.Op) else None


def _in_kernel(scene: Scene, report: Report) -> Node | None:
    """Of several calls to the operator, any may be the kernel's, unless they are alike."""
    is_particular = report.layer in ("tir", "codegen") and report.error and "is not enabled" not in report.error.message
    kernel = failing_kernel(scene) if is_particular and scene.graph.operators() else None
    node = operator_of_kernel(kernel, scene.graph.operators()) if kernel else None
    peers = scene.graph.operators(node.label) if node else []
    return node if node and all(_input_types(peer) == _input_types(node) for peer in peers) else None


def _in_model(scene: Scene, call: Any) -> Node:
    """The user's operator that a pass's own copy of a call came from; else that copy."""
    scratch = dialects.current().graph()
    seen = scratch.read(call)
    peers = scene.graph.operators(seen.label)
    for matches in (
        lambda node: node.expr.same_as(call),
        lambda node: _input_types(node) == _input_types(seen) and node.attributes == seen.attributes,
        lambda node: _input_types(node) == _input_types(seen),
    ):
        if found := next(filter(matches, peers), None):
            return found
    for source in seen.inputs:
        source.name = None  # a parameter of a fused function
    return seen


def _input_types(node: Node) -> list[str | None]:
    return [source.type_text for source in node.inputs]


def is_expression(value: object) -> bool:
    """Whether this is a Relay or Relax value, as opposed to a number or a TIR size."""
    kinds = {kind.__name__ for kind in type(value).__mro__ if kind.__module__.startswith("tvm.")}
    return bool(kinds & {"RelayExpr", "RelaxExpr", "Call", "Tuple", "TupleGetItem", "Var", "Constant"}) and not (
        kinds & {"PrimExpr", "IntImm", "FloatImm", "StringImm"}
    )


def _brief(value: object) -> object:
    is_simple = isinstance(value, bool | int | float | str | None)
    if is_simple or (isinstance(value, list | tuple) and all(isinstance(item, int | float | str) for item in value)):
        return plain(value)
    return f"<{type(value).__name__}>"
