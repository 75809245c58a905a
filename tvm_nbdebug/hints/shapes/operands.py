"""Operands whose shapes do not fit their operator."""

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import Shape, element_count, plain, shape_text
from tvm_nbdebug.fixes.edits import change_model, change_operand, set_attributes
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.node_names import named, operator, origin_sentence, shaped
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer

_FREE_ONE_SIZE = """
    from onnx import numpy_helper

    reshape = next(node for node in {model}.graph.node if {node} in (node.name, node.output[0]))
    reshape.input[1] = reshape.output[0] + "_shape"
    {model}.graph.initializer.append(numpy_helper.from_array(np.array({sizes}, "int64"), reshape.input[1]))
"""


@live_rule("operands-do-not-broadcast", "shape-type-mismatch")
def operands_do_not_broadcast(evidence: Evidence, scene: Scene) -> Advice | None:
    """An elementwise operator's shapes disagree. The hint names the axis, and the operator that changed its size."""
    node = need(scene.ill_typed())
    need(len(node.inputs) == 2 + (node.label == "where"))
    need("broadcast" in f"{evidence.text} {scene.graph.complaint}".lower())
    # `where` has a condition, and a value that is often a scalar.
    sides = sorted(sorted(range(len(node.inputs)), key=lambda i: not node.inputs[i].shape)[:2])
    first, second = (node.inputs[index] for index in sides)
    left, right = first.shape or (), second.shape or ()
    pairs = enumerate(zip(reversed(left), reversed(right), strict=False), 1)
    clashes = (n for n, sizes in pairs if len({*sizes} - {1}) == 2 and all(isinstance(s, int) for s in sizes))
    back = need(next(clashes, None))
    both = f"{operator(node)} combines {shaped(first)}, with {shaped(second)}."
    small = int(len(right) <= len(left))
    vector, tensor = (right, left) if small else (left, right)
    if target := _aligned(vector, tensor):
        own = "axis, not with the channels" if len(vector) == 1 else "axes, not with the batch"
        return Advice(
            f"{named(node.inputs[sides[small]])} lines up with the last {own}",
            f"{both} Shapes are aligned from the right, so reshape it to {code(shape_text(target))}.",
            fix=offer(scene, change_operand(scene, node, sides[small], f"{{ops}}.reshape({{}}, {target})")),
        )
    origin = _later_origin(scene, [(source, -back) for source in (first, second)])
    return Advice(
        f"Axis {max(len(left), len(right)) - back} is {left[-back]} on one side and {right[-back]} on the other",
        f"{both} {origin_sentence(scene, origin, f'The size {(origin.shape or left)[-back]}')}",
        origin=origin,
    )


@live_rule("concatenation-shapes", "shape-type-mismatch")
def concatenation_shapes(_: Evidence, scene: Scene) -> Advice | None:
    """Concatenated tensors differ on another axis than the one that they are joined on."""
    node = need(scene.ill_typed("concatenate", "concat"))
    parts = [source for _, source in node.operands]
    shapes = [source.shape or () for source in parts]
    need(len({*map(len, shapes)}) == 1 and shapes[0])
    axis = (node.attributes.get("axis") or 0) % len(shapes[0])
    differing = [index for index, sizes in enumerate(zip(*shapes, strict=True)) if len({*sizes}) > 1]
    wrong = need([index for index in differing if index != axis])
    listing = f"{operator(node)} joins {', '.join(code(shape_text(shape)) for shape in shapes[:8])} on axis {axis}."
    if differing == wrong[:1] and wrong[0] in (0, 1, len(shapes[0]) - 1):
        edits = set_attributes(scene, node, axis=wrong[0])
        return Advice(
            f"These tensors can be joined only on axis {wrong[0]}",
            f"{listing} Every other axis must agree.",
            confidence="medium",
            fix=offer(scene, edits, caveat=f"They are joined on axis {wrong[0]}.", alters_results=True),
        )
    origin = _later_origin(scene, [(part, wrong[0]) for part in parts])
    size = (origin.shape or shapes[0])[wrong[0]]
    explanation = f"{listing} {origin_sentence(scene, origin, f'The size {size}')}"
    return Advice(f"These tensors differ on axis {wrong[0]}", explanation, origin=origin)


@live_rule("reshape-count", "shape-type-mismatch")
def reshape_count(_: Evidence, scene: Scene) -> Advice | None:
    """A reshape would change the number of elements. The hint gives both counts, and the size that would fit."""
    node = need(scene.ill_typed("reshape"))
    data = node.inputs[0]
    sizes = need(node.attributes.get("newshape") or plain(getattr(node.inputs[-1].expr, "values", ())))
    total, asked = need(element_count(data.shape or ("?",))), need(element_count(sizes))
    need(min(sizes) >= 0 and total != asked)
    # One size is stale. A batch that was fixed at export is the usual one; else the last.
    is_batch = data.shape and data.shape[0] * (asked // sizes[0]) == total
    axis = 0 if is_batch else len(sizes) - 1
    fitting, rest = divmod(total, asked // sizes[axis])
    fitted = (*sizes[:axis], fitting, *sizes[axis + 1 :])
    remedy = f"{code(shape_text(fitted))} would fit; -1 makes one size follow the input."
    if rest:
        remedy = f"No last size fits either: {total} is not divisible by {asked // sizes[axis]}."
    call = scene.made_by(node)
    written = call.argument(1) if call and not rest else None
    parts = getattr(written, "elts", ())
    edit = call.source.replace(parts[axis], "-1") if call and len(parts) == len(sizes) else None
    if node.name and not call and not rest:
        edit = change_model(scene, _FREE_ONE_SIZE, node=node.name, sizes=[*sizes[:axis], -1, *sizes[axis + 1 :]])
        edit = edit if scene.frame(r":from_onnx$") else None
    if is_batch:
        remedy = f"The batch size is fixed at {sizes[0]} in it. {remedy}"
    return Advice(
        f"{total} elements cannot be reshaped to {asked}",
        f"{operator(node)} turns {shaped(data)}, into {code(shape_text(sizes))}. {remedy}",
        fix=offer(scene, edit, caveat=f"The shape becomes {fitted}.", alters_results=True),
    )


@live_rule("branches-differ", "shape-type-mismatch", dialect="relay")
def branches_differ(evidence: Evidence, scene: Scene) -> Advice | None:
    """The two branches of a Relay `If` have different types."""
    choices = (node.inputs[1:] for node in scene.graph.nodes if node.label == "if")
    pair = need(next(((a, b) for a, b in choices if a.type_text and b.type_text and a.type_text != b.type_text), None))
    need(evidence.report.layer == "type-inference" and not scene.culprit)
    return Advice(
        "The branches of an `If` have different types",
        f"The true branch is {named(pair[0])}, {code(pair[0].type_text)}, and the false one is {named(pair[1])}, "
        f"{code(pair[1].type_text)}. Both must have one shape and dtype.",
    )


@fixes("tuple-for-tensor")
def take_first_result(_: Evidence, scene: Scene) -> Offer:
    node = need(scene.ill_typed())
    tuples = [index for index, source in enumerate(node.inputs) if hasattr(source.type, "fields")]
    return offer(scene, *(change_operand(scene, node, index, "{}[0]") for index in tuples))


def _aligned(small: Shape, large: Shape) -> Shape | None:
    """The shape with which per-channel values, or a (batch, length) mask, would broadcast."""
    if len(small) == 1 and small[0] in large[:-1]:
        return (small[0], *[1] * (len(large) - 1 - large.index(small[0], int(small[0] in large[1:-1]))))
    if len(small) == 2 < len(large) and small == large[:2]:
        return (*small, *[1] * (len(large) - 2)) if small[1] != large[-1] else None
    if len(small) == 2 < len(large) and small == (large[0], large[-1]):
        return (small[0], *[1] * (len(large) - 2), small[1])
    return None


def _later_origin(scene: Scene, sides: list[tuple[Node, int]]) -> Node:
    """Of the nodes that gave each side its size on an axis, the latest: it broke what had agreed."""

    def origin(node: Node, axis: int) -> Node:
        shape = node.shape or ()
        while node.inputs and len(before := node.inputs[0].shape or ()) == len(shape) and before[axis] == shape[axis]:
            node = node.inputs[0]
        return node

    return max((origin(*side) for side in sides), key=scene.graph.nodes.index)
