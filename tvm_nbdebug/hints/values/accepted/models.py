"""Wrong models that TVM builds without a word."""

from dataclasses import replace
from typing import Any

from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code, quoted
from tvm_nbdebug.hints.values.model.products import mismatched_product
from tvm_nbdebug.hints.values.model.windows import too_large_window
from tvm_nbdebug.live.scene import Scene


@live_rule("dense-sizes-differ", "shape-type-mismatch", on_success=True)
def dense_sizes_differ(_: Evidence, scene: Scene) -> Advice | None:
    """`nn.dense` without `units` does not compare its data's width with its weight's, and computes nonsense."""
    for _call, graph in scene.builds:
        for node in graph.operators("nn.dense"):
            if advice := mismatched_product(replace(scene, graph=graph), node):
                advice.explanation += " TVM built it anyway: the result is wrong, and may come from beyond the weight."
                return advice
    return None


@live_rule("empty-window", "shape-type-mismatch", on_success=True)
def empty_window(_: Evidence, scene: Scene) -> Advice | None:
    """A window is larger than its input, so the model that was built holds a tensor of negative or zero size."""
    for _call, graph in scene.builds:
        if advice := too_large_window(replace(scene, graph=graph)):
            return advice
    return None


@live_rule("built-ill-formed", "pass-internal-check", on_success=True)
def built_ill_formed(_: Evidence, scene: Scene) -> Advice | None:
    """The compiled Relax module fails TVM's own well-formedness check, as one that leaks a `DataflowVar` does."""
    for call, graph in scene.builds if not scene.has_relay else ():
        try:
            if graph.nodes:
                scene.tvm.relax.analysis.well_formed(call.module, False)  # without inferring every type again
        except Exception as reason:
            leak = " Emit a value that outlives its block with `emit_output`." * ("DataflowVar" in str(reason))
            explanation = f"`well_formed` says {quoted(str(reason))} Passes may miscompile such a module.{leak}"
            return Advice("The module that was built is not well-formed", explanation)
    return None


@live_rule("reduce-axes-dropped", "frontend-converter", on_success=True)
def reduce_axes_dropped(evidence: Evidence, scene: Scene) -> Advice | None:
    """Relay's ONNX importer reduces over only the first axis when `axes` is an input, as it is from opset 18."""
    for call in scene.recording.calls_to("relay.from_onnx"):
        graph: Any = call.arguments["model"].graph
        sizes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
        constants = (node for node in graph.node if node.op_type == "Constant" and node.attribute)
        sizes |= {node.output[0]: list(node.attribute[0].t.dims) for node in constants}
        for node in graph.node:
            if node.op_type == "ReduceMean" and node.input[1:] and sizes.get(node.input[1], [0])[:1] > [1]:
                return Advice(
                    f"{code(node.op_type)} {code(node.name or node.output[0])} reduces only the first of its axes",
                    f"It takes {sizes[node.input[1]][0]} axes as an input, and TVM "
                    f"{scene.tvm.__version__} reads one of them. "
                    "Export at opset 17 or older, where they are an attribute.",
                    fault="tvm",
                )
    return None
