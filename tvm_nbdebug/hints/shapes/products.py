"""Matrix products whose sides do not fit."""

from dataclasses import replace

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import element_count, shape_text
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.declarations import resize_weight
from tvm_nbdebug.fixes.edits import change_operand
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.hints.node_names import named, operator, origin_sentence, shaped
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Fix
from tvm_nbdebug.usercode.source import Edit


@live_rule("product-shapes", "shape-type-mismatch")
def product_shapes(_: Evidence, scene: Scene) -> Advice | None:
    """A matrix product's sides disagree: a transposed weight, unflattened data, or a layer of another width."""
    node = scene.ill_typed("nn.dense", "matmul", "nn.matmul", "nn.batch_matmul")
    return mismatched_product(scene, node) if node else None


def mismatched_product(scene: Scene, node: Node) -> Advice | None:
    data, weight = node.inputs[:2]
    if not data.shape or len(weight.shape or ()) < 2 or not weight.shape or node.attributes.get("transpose_a"):
        return None
    is_transposed = node.label == "nn.dense" or node.attributes.get("transpose_b")
    inner, outer = (weight.shape[-1], weight.shape[-2]) if is_transposed else weight.shape[-2:]
    if data.shape[-1] == inner or not isinstance(inner, int) or not isinstance(data.shape[-1], int):
        return None
    both = f"{operator(node)} multiplies {shaped(data)}, by {shaped(weight)}."
    if len(data.shape) > 2 and element_count(data.shape[1:]) == inner:
        edit = change_operand(scene, node, 0, f"{{ops}}.reshape({{}}, (-1, {inner}))")
        explanation = f"{both} Only the last axis is reduced; flatten the data to {inner} features first."
        return Advice("The data is not flattened", explanation, fix=offer(scene, edit))
    if data.shape[-1] == outer and scene.made_by(node):
        order = "(units, features)" if is_transposed else "(features, units)"
        axes = [*range(len(weight.shape) - 2), len(weight.shape) - 1, len(weight.shape) - 2]
        edit = change_operand(scene, node, 1, f"{{ops}}.{vocabulary().transpose}({{}}, {axes})")
        explanation = f"{both} It takes its second operand as {order}, so transpose it."
        title = f"{named(weight) if weight.leaf else 'The second operand'} is transposed"
        return Advice(title, explanation, fix=offer(scene, edit))
    width = data.shape[-1]
    origin = data.source_of(lambda other: (other.shape or ())[-1:] == (width,))
    edit = resize_weight(scene, weight, -1 if is_transposed else -2, width)
    return Advice(
        f"{named(weight)} takes {inner} features, but gets {width}",
        f"{both} {origin_sentence(scene, origin, f'The width of {width}')} Make the two layers agree.",
        fix=offer(scene, edit, caveat=f"The layer takes {width} features, so its weight must.", alters_results=True),
        culprit=node,
        origin=origin,
    )


@live_rule("batch-product-rank", "shape-type-mismatch")
def batch_product_rank(_: Evidence, scene: Scene) -> Advice | None:
    """Relay's `batch_matmul` takes exactly one batch axis, unlike NumPy's and PyTorch's `matmul`."""
    node = need(scene.ill_typed("nn.batch_matmul"))
    shapes = [source.shape or () for source in node.inputs]
    need(min(map(len, shapes)) >= 2 and {*map(len, shapes)} != {3})
    (*batch, rows, columns), (*other_batch, first, second) = shapes
    flipped = node.attributes["transpose_a"], node.attributes["transpose_b"]
    result = (*batch, columns if flipped[0] else rows, first if flipped[1] else second)
    call, edit = scene.made_by(node), None
    if call and len(call.node.args) == 2 and other_batch in (batch, []) and element_count((*result, *shapes[1])):
        folded = [f"relay.reshape({call.text(i)}, (-1, {shape[-2]}, {shape[-1]}))" for i, shape in enumerate(shapes)]
        arguments = ", ".join([*folded, *map(call.source.text_of, call.node.keywords)])
        edit = call.replace(f"relay.reshape({call.source.text_of(call.node.func)}({arguments}), {result})")
    return Advice(
        f"{operator(node)} needs 3 axes on each side",
        f"It got {shaped(node.inputs[0])}, and {shaped(node.inputs[1])}. Reshape each to (batch, rows, columns), "
        "folding the heads into the batch, and reshape the result back.",
        fix=offer(scene, edit),
    )


@live_rule("dense-rank", "op-strategy-gap")
def dense_rank(evidence: Evidence, scene: Scene) -> Advice | None:
    """Relay's `dense` passes type inference with data of any rank, but its implementations take 2 axes."""
    node = need(scene.culprit)
    shape = need(node.shape)
    need(node.label == "nn.dense" and len(shape) != 2 and evidence.search(r"values to unpack|2-dim"))
    call, features = scene.made_by(node), (node.inputs[0].shape or ())[-1]
    edits: list[Edit | None] = [None]
    if call and element_count(shape) and len(scene.graph.operators("nn.dense")) == len(scene.calls_named("dense")):
        start, end = call.source.span(call.node)
        flatten = change_operand(scene, node, 0, f"{{ops}}.reshape({{}}, (-1, {features}))")
        after = Edit(call.source, end - 1, end, f"), {shape})")
        edits = [Edit(call.source, start, start, "relay.reshape("), flatten, after]
    return Advice(
        f"{operator(node)} is implemented only for data with 2 axes",
        f"It got {shaped(node.inputs[0])}. Reshape that to {code(f'(-1, {features})')}, and the result back to "
        f"{code(shape_text(shape))}.",
        fault="tvm",
        fix=offer(scene, *edits),
    )


@live_rule("dense-sizes-differ", "shape-type-mismatch", on_success=True)
def dense_sizes_differ(_: Evidence, scene: Scene) -> Advice | None:
    """`nn.dense` without `units` does not compare its data's width with its weight's, and computes nonsense."""
    for _call, graph in scene.builds:
        for node in graph.operators("nn.dense"):
            if advice := mismatched_product(replace(scene, graph=graph), node):
                advice.explanation += " TVM built it anyway: the result is wrong, and may come from beyond the weight."
                if isinstance(advice.fix, Fix):
                    advice.fix.caveat, advice.fix.alters_results = advice.fix.caveat or "The numbers change.", True
                return advice
    return None
