"""Inputs that are declared with another framework's conventions."""

import ast

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.values.declarations import redeclare
from tvm_nbdebug.hints.values.wording import named, operator
from tvm_nbdebug.live.edits import fix, importer_call
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.live.user_call import look_up

_VARYING = "Give the real size. One that varies is `relay.Any()`, with `relay.vm.compile`."
_STAND_IN = "That size becomes 1: put in your own."


@live_rule("wildcard-size", "dynamic-shape")
def wildcard_size(evidence: Evidence, scene: Scene) -> Advice | None:
    """A Relay input has -1 or `None` in its shape, which do not mean "any size" to TVM."""
    if not scene.has_relay:
        return None
    for call in scene.calls_named("var") if evidence.report.origin == "crash" else ():
        shape = look_up(call.argument("shape"), {})
        if isinstance(shape, list | tuple) and None in shape:
            return Advice(
                f"The shape of {call.text(0)} holds `None`",
                f"TVM stores it unchecked, and crashes when it reads it. {_VARYING}",
                fix=fix(scene, call.set("shape", literal(tuple(size or 1 for size in shape))), caveat=_STAND_IN),
            )
    node = next((node for node in scene.graph.inputs() if -1 in (node.shape or ())), None)
    if not node or not evidence.search(r"negative|-1\b"):
        return None
    scene.blame(origin=node)
    fitted = tuple(1 if size == -1 else size for size in node.shape or ())
    return Advice(
        f"{named(node)} has -1 in its shape",
        f"TVM takes {code(shape_text(node.shape or ()))} literally, as a negative size. {_VARYING}",
        fix=fix(scene, redeclare(scene, node, "shape", fitted), caveat=_STAND_IN),
    )


def channels_last_input(scene: Scene, convolution: Node) -> Advice:
    """For an input whose shape is NHWC, in a model whose convolutions the user cannot simply restate."""
    data = convolution.inputs[0]
    batch, *sizes, channels = data.shape or ()
    shape, call = (batch, channels, *sizes), importer_call(scene)
    scene.blame(origin=data)
    tables = [node for node in ast.walk(call.node) if isinstance(node, ast.Dict)] if call else []
    written = [v for t in tables for key, v in zip(t.keys, t.values, strict=True) if look_up(key, {}) == data.name]
    edit = (
        call.source.replace(written[0], literal(shape if scene.has_relay else list(shape)))
        if call and written
        else None
    )
    return Advice(
        f"{operator(convolution)} takes {channels} channels, but gets {sizes[0]}",
        f"{named(data)} has the shape {code(shape_text(data.shape or ()))}, which is channels-last, but the model and "
        f"its weight are NCHW. Declare it as {code(shape_text(shape))}.",
        fix=fix(scene, edit or redeclare(scene, data, "shape", shape), caveat="Transpose your data to NCHW too."),
    )
