"""Sizes that are symbolic or negative, where a build needs real ones."""

import ast
from dataclasses import replace

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.declarations import redeclare
from tvm_nbdebug.fixes.edits import build_call, importer_call, set_attributes
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.node_names import named, operator
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.source import Edit

_VM = "Relay's virtual machine (`relay.vm.compile`) handles sizes that are known only at run time."
_VARYING = "Give the real size. One that varies is `relay.Any()`, with `relay.vm.compile`."
_STAND_IN = "Each such size becomes 1: put in your own."


@live_rule("symbolic-source", "dynamic-shape", r"symbolic tensor shape|\bAny\b|\bany_dim", dialect="relay")
def symbolic_source(_: Evidence, scene: Scene) -> Advice | None:
    """A build needs static shapes. The hint names the input or the operator that a symbolic size came from."""
    symbolic = [node for node in scene.graph.nodes if any(isinstance(size, str) for size in node.shape or ())]
    if inputs := [node for node in symbolic if node.kind == "input"]:
        shapes = {str(n.name): tuple(s if isinstance(s, int) else 1 for s in n.shape or ()) for n in inputs}
        pinned = offer(scene, _pin(scene, inputs, shapes), caveat=_STAND_IN, alters_results=True)
        return Advice(
            f"Input {code(inputs[0].name)} has a symbolic size, and this build needs a static shape",
            f"Its shape is {code(shape_text(inputs[0].shape or ()))}. Give the real size with `shape=`, where you "
            f"import or declare it. If it must vary: {_VM}",
            fix=pinned or _with_virtual_machine(scene),
            origin=inputs[0],
        )
    node = need(next((node for node in symbolic if node.kind == "operator"), None))
    cause = "Its shape arguments are tensors: make them constants. " if node.label.startswith("dyn.") else ""
    return Advice(
        f"The size of {operator(node)}'s result depends on its data",
        f"It has the shape {code(shape_text(node.shape or ()))}, but the graph executor plans memory ahead. "
        f"{cause}{_VM}",
        fix=_with_virtual_machine(scene),
        culprit=node,
    )


@fixes("graph-executor-control-flow", "graph-executor-dynamic")
def use_virtual_machine(_: Evidence, scene: Scene) -> Offer:
    return _with_virtual_machine(scene)


def _with_virtual_machine(scene: Scene) -> Offer:
    if not (call := build_call(scene)):
        return None
    if call.name == "create_executor":
        return offer(scene, call.set("kind", '"vm"'))
    if "GraphModule" in scene.program.sources[-1].text or call.argument("executor") or call.argument("runtime"):
        return None  # the rest of the cell is written for the graph executor
    edits = [call.source.replace(call.node.func, "relay.vm.compile")]
    keywords = (keyword for keyword in call.node.keywords if keyword.arg == "ir_mod")
    edits += [call.source.replace(keyword, f"mod={call.source.text_of(keyword.value)}") for keyword in keywords]
    return offer(scene, *edits, caveat="The result is a VM executable: run it with `tvm.runtime.vm.VirtualMachine`.")


@live_rule("wildcard-size", "dynamic-shape", dialect="relay")
def wildcard_size(evidence: Evidence, scene: Scene) -> Advice | None:
    """A Relay input has -1 or `None` in its shape, which do not mean "any size" to TVM."""
    for call in scene.calls_named("var") if evidence.report.origin == "crash" else ():
        shape = look_up(call.argument("shape"), {})
        if isinstance(shape, list | tuple) and None in shape:
            edit = call.set("shape", literal(tuple(size or 1 for size in shape)))
            return Advice(
                f"The shape of {call.text(0)} holds `None`",
                f"TVM stores it unchecked, and crashes when it reads it. {_VARYING}",
                fix=offer(scene, edit, caveat=_STAND_IN, alters_results=True),
            )
    node = need(next((node for node in scene.graph.inputs() if -1 in (node.shape or ())), None))
    need(evidence.search(r"negative|-1\b"))
    fitted = tuple(1 if size == -1 else size for size in node.shape or ())
    return Advice(
        f"{named(node)} has -1 in its shape",
        f"TVM takes {code(shape_text(node.shape or ()))} literally, as a negative size. {_VARYING}",
        fix=offer(scene, redeclare(scene, node, "shape", fitted), caveat=_STAND_IN, alters_results=True),
        origin=node,
    )


@live_rule("window-too-large", "shape-type-mismatch")
def window_too_large(evidence: Evidence, scene: Scene) -> Advice | None:
    """A pool's or a convolution's window is larger than its input, which TVM notices much later, if at all."""
    return too_large_window(scene) if evidence.report.layer not in ("user", "target", "ffi") else None


def too_large_window(scene: Scene) -> Advice | None:
    windows = (n for n in scene.graph.operators() if "pool" in n.label or "conv" in n.label)
    node = next((n for n in windows if any(isinstance(size, int) and size <= 0 for size in (n.shape or ())[1:])), None)
    if not node or not node.shape or not node.inputs[0].shape:
        return None
    layout = node.attributes.get("data_layout") or node.attributes["layout"]
    sizes = tuple(size for axis, size in zip(layout, node.inputs[0].shape, strict=False) if axis in "DHW")
    result = f"so its result has the shape {code(shape_text(node.shape))}"
    if "pool_size" not in node.attributes:
        explanation = f"The input is only {code(shape_text(sizes))}, {result}. Add `padding`, or shrink less before it."
        return Advice(f"The kernel of {operator(node)} is larger than its input", explanation, culprit=node)
    window = node.attributes["pool_size"]
    fitted = tuple(min(pair) for pair in zip(window, sizes, strict=True))
    whole, edits = code(vocabulary().global_pool), set_attributes(scene, node, pool_size=fitted)
    return Advice(
        f"The window of {operator(node)} is larger than its input",
        f"`pool_size` is {code(shape_text(window))}, but the input has shrunk to {code(shape_text(sizes))} by here, "
        f"{result}. Pool over what is there, or use {whole} or its `max` twin, which fit any size.",
        fix=offer(scene, edits, caveat=f"The window becomes {fitted}.", alters_results=True),
        culprit=node,
    )


@live_rule("empty-window", "shape-type-mismatch", on_success=True)
def empty_window(_: Evidence, scene: Scene) -> Advice | None:
    """A window is larger than its input, so the model that was built holds a tensor of negative or zero size."""
    return next(filter(None, (too_large_window(replace(scene, graph=graph)) for _, graph in scene.builds)), None)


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
