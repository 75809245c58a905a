"""Models that Relay's graph executor cannot run."""

import ast

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.values.wording import operator
from tvm_nbdebug.live.edits import build_call, fix, importer_call
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import Edit, literal
from tvm_nbdebug.report import Fix

_VM = "Relay's virtual machine (`relay.vm.compile`) handles sizes that are known only at run time."


@live_rule("symbolic-source", "dynamic-shape")
def symbolic_source(evidence: Evidence, scene: Scene) -> Advice | None:
    """A build needs static shapes. The hint names the input or the operator that a symbolic size came from."""
    if not scene.has_relay or not evidence.search(r"symbolic tensor shape|\bAny\b|\bany_dim"):
        return None
    symbolic = [node for node in scene.graph.nodes if any(isinstance(size, str) for size in node.shape or ())]
    if inputs := [node for node in symbolic if node.kind == "input"]:
        scene.blame(origin=inputs[0])
        shapes = {str(n.name): tuple(s if isinstance(s, int) else 1 for s in n.shape or ()) for n in inputs}
        return Advice(
            f"Input {code(inputs[0].name)} has a symbolic size, and this build needs a static shape",
            f"Its shape is {code(shape_text(inputs[0].shape or ()))}. Give the real size with `shape=`, where you "
            f"import or declare it. If it must vary: {_VM}",
            fix=fix(scene, *_pin(scene, inputs, shapes), caveat="Each symbolic size becomes 1: put in your own.")
            or use_virtual_machine(evidence, scene),
        )
    if not (node := next((node for node in symbolic if node.kind == "operator"), None)):
        return None
    scene.blame(node)
    cause = "Its shape arguments are tensors: make them constants. " if node.label.startswith("dyn.") else ""
    return Advice(
        f"The size of {operator(node)}'s result depends on its data",
        f"It has the shape {code(shape_text(node.shape or ()))}, but the graph executor plans memory ahead. "
        f"{cause}{_VM}",
        fix=use_virtual_machine(evidence, scene),
    )


@fixes("graph-executor-control-flow", "graph-executor-dynamic")
def use_virtual_machine(_: Evidence, scene: Scene) -> Fix | None:
    if not (call := build_call(scene)):
        return None
    if call.name == "create_executor":
        return fix(scene, call.set("kind", '"vm"'))
    if "GraphModule" in scene.program.sources[-1].text or call.argument("executor") or call.argument("runtime"):
        return None  # the rest of the cell is written for the graph executor
    edits = [call.source.replace(call.node.func, "relay.vm.compile")]
    edits += [
        Edit(call.source, *call.source.span(k), f"mod={call.source.text_of(k.value)}")
        for k in call.node.keywords
        if k.arg == "ir_mod"
    ]
    return fix(scene, *edits, caveat="The result is a VM executable: run it with `tvm.runtime.vm.VirtualMachine`.")


def _pin(scene: Scene, inputs: list[Node], shapes: dict[str, tuple[int, ...]]) -> list[Edit | None]:
    declarations = [scene.made_by(node) for node in inputs]
    if all(declarations):
        pairs = zip(declarations, shapes.values(), strict=True)
        return [call.set("shape", literal(shape)) if call and call.argument("shape") else None for call, shape in pairs]
    call = importer_call(scene)
    given = call.argument("shape") if call else None
    if call and isinstance(given, ast.expr):
        return [call.set("shape", f"{{**{call.source.operand(given)}, **{literal(shapes)}}}")]
    return [call.set("shape", literal(shapes)) if call else None]
