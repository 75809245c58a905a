"""Operands whose shapes do not fit their operator."""

import math
import re

from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.values.edits import change_operand, fix, set_attributes
from tvm_nbdebug.hints.values.wording import named, operator, origin_sentence, shaped
from tvm_nbdebug.live.graph import Node, Shape, plain, shape_text
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.report import Fix


@live_rule("product-shapes", "shape-type-mismatch")
def product_shapes(_: Evidence, scene: Scene) -> Advice | None:
    """A matrix product's sides disagree: a transposed weight, unflattened data, or a layer of another width."""
    node = _ill_typed(scene, "nn.dense", "matmul", "nn.matmul", "nn.batch_matmul")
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
    if len(data.shape) > 2 and _count(data.shape[1:]) == inner:
        edit = change_operand(scene, node, 0, f"{{ops}}.reshape({{}}, (-1, {inner}))")
        explanation = f"{both} Only the last axis is reduced; flatten the data to {inner} features first."
        return Advice("The data is not flattened", explanation, fix=fix(scene, edit))
    if data.shape[-1] == outer and scene.made_by(node):
        order = "(units, features)" if is_transposed else "(features, units)"
        axes = [*range(len(weight.shape) - 2), len(weight.shape) - 1, len(weight.shape) - 2]
        function = "transpose" if scene.has_relay else "permute_dims"
        edit = change_operand(scene, node, 1, f"{{ops}}.{function}({{}}, {axes})")
        explanation = f"{both} It takes its second operand as {order}, so transpose it."
        return Advice(f"{named(weight)} is transposed", explanation, fix=fix(scene, edit))
    width = data.shape[-1]
    origin = data.source_of(lambda other: (other.shape or ())[-1:] == (width,))
    scene.blame(node, origin)
    return Advice(
        f"{named(weight)} takes {inner} features, but gets {width}",
        f"{both} {origin_sentence(scene, origin, f'The width of {width}')} Make the two layers agree.",
        fix=_resize_weight(scene, weight, inner, width),
    )


@live_rule("channel-axis", "shape-type-mismatch")
def channel_axis(_: Evidence, scene: Scene) -> Advice | None:
    """Per-channel values, such as a bias or quantisation scales, belong to another axis than `axis` names."""
    node = _ill_typed(scene)
    axis = node.attributes.get("axis") if node else None
    if not node or not isinstance(axis, int) or not re.search(r"quantize|bias_add|_norm|prelu", node.label):
        return None
    shape = node.inputs[0].shape or ()
    if not -len(shape) <= axis < len(shape):
        return None
    vectors = [(role, s.shape[0]) for role, s in node.operands[1:] if s.shape and len(s.shape) == 1]
    role, length = next(((role, n) for role, n in vectors if n not in (1, shape[axis])), ("", None))
    if not (fitting := [index for index, size in enumerate(shape) if size == length]):
        return None
    # The channel axis is second or last in every usual layout.
    best = next((index for index in (1, len(shape) - 1) if index in fitting), fitting[0])
    return Advice(
        f"The {length} values of {code(role)} belong to axis {best}, but `axis` is {axis}",
        f"{operator(node)} applies them along axis {axis} of {shaped(node.inputs[0])}, which has size {shape[axis]}. "
        f"Pass `axis={best}`.",
        fix=fix(scene, *set_attributes(scene, node, axis=best)),
    )


@live_rule("operands-do-not-broadcast", "shape-type-mismatch")
def operands_do_not_broadcast(evidence: Evidence, scene: Scene) -> Advice | None:
    """An elementwise operator's shapes disagree. The hint names the axis, and the operator that changed its size."""
    node = _ill_typed(scene)
    if not node or len(node.inputs) != 2 or "broadcast" not in f"{evidence.text} {scene.graph.complaint}".lower():
        return None
    left, right = (source.shape or () for source in node.inputs)
    pairs = enumerate(zip(reversed(left), reversed(right), strict=False), 1)
    back = next((n for n, sizes in pairs if len({*sizes} - {1}) == 2 and all(isinstance(s, int) for s in sizes)), None)
    if not back:
        return None
    both = f"{operator(node)} combines {shaped(node.inputs[0])}, with {shaped(node.inputs[1])}."
    small = int(len(right) <= len(left))
    vector, tensor = (right, left) if small else (left, right)
    if len(vector) == 1 and vector[0] in tensor[:-1]:
        target = (vector[0], *[1] * (len(tensor) - 1 - tensor.index(vector[0], int(vector[0] in tensor[1:-1]))))
        return Advice(
            f"{named(node.inputs[small])} lines up with the last axis, not with the channels",
            f"{both} Shapes are aligned from the right, so reshape it to {code(shape_text(target))}.",
            fix=fix(scene, change_operand(scene, node, small, f"{{ops}}.reshape({{}}, {target})")),
        )
    origin = _later_origin(scene, [(source, -back) for source in node.inputs])
    return Advice(
        f"Axis {max(len(left), len(right)) - back} is {left[-back]} on one side and {right[-back]} on the other",
        f"{both} {origin_sentence(scene, origin, f'The size {(origin.shape or left)[-back]}')}",
    )


@live_rule("concatenation-shapes", "shape-type-mismatch")
def concatenation_shapes(_: Evidence, scene: Scene) -> Advice | None:
    """Concatenated tensors differ on another axis than the one that they are joined on."""
    node = _ill_typed(scene, "concatenate", "concat")
    parts = [source for _, source in node.operands] if node else []
    shapes = [source.shape or () for source in parts]
    if not node or len({*map(len, shapes)}) != 1 or not shapes[0]:
        return None
    axis = (node.attributes.get("axis") or 0) % len(shapes[0])
    differing = [index for index, sizes in enumerate(zip(*shapes, strict=True)) if len({*sizes}) > 1]
    if not (wrong := [index for index in differing if index != axis]):
        return None
    listing = f"{operator(node)} joins {', '.join(code(shape_text(shape)) for shape in shapes[:8])} on axis {axis}."
    if differing == wrong[:1] and wrong[0] in (0, 1, len(shapes[0]) - 1):
        return Advice(
            f"These tensors can be joined only on axis {wrong[0]}",
            f"{listing} Every other axis must agree.",
            confidence="medium",
            fix=fix(scene, *set_attributes(scene, node, axis=wrong[0]), caveat=f"They are joined on axis {wrong[0]}."),
        )
    origin = _later_origin(scene, [(part, wrong[0]) for part in parts])
    size = (origin.shape or shapes[0])[wrong[0]]
    return Advice(
        f"These tensors differ on axis {wrong[0]}", f"{listing} {origin_sentence(scene, origin, f'The size {size}')}"
    )


@fixes("reshape-size")
def infer_last_size(_: Evidence, scene: Scene) -> Fix | None:
    node = _ill_typed(scene, "reshape")
    call = scene.made_by(node) if node else None
    if not node or not call or not (written := call.argument(1)):
        return None
    sizes = node.attributes.get("newshape") or plain(getattr(node.inputs[-1].expr, "values", ()))
    total, leading = _count(node.inputs[0].shape or ()), _count(sizes[:-1])
    if not total or not leading or leading < 0 or total % leading:
        return None
    fitted = (*sizes[:-1], total // leading)
    return fix(scene, call.source.replace(written, literal(fitted)), caveat=f"The last size becomes {fitted[-1]}.")


@fixes("axis-out-of-range")
def use_last_axis(_: Evidence, scene: Scene) -> Fix | None:
    """An axis that equals the rank was counted from 1."""
    node = _ill_typed(scene)
    rank = len(node.operands[0][1].shape or ()) if node and node.inputs else 0
    if not node or not rank or node.attributes.get("axis") not in (rank, (rank,)):
        return None
    return fix(scene, *set_attributes(scene, node, axis=rank - 1), caveat=f"It uses the last axis, {rank - 1}.")


@fixes("tuple-for-tensor")
def take_first_result(_: Evidence, scene: Scene) -> Fix | None:
    node = _ill_typed(scene)
    tuples = [i for i, source in enumerate(node.inputs) if hasattr(source.type, "fields")] if node else []
    return fix(scene, *(change_operand(scene, node, index, "{}[0]") for index in tuples)) if node else None


def _ill_typed(scene: Scene, *labels: str) -> Node | None:
    node = scene.graph.ill_typed
    return node if node and node is scene.culprit and (not labels or node.label in labels) else None


def _count(shape: Shape) -> int | None:
    sizes = [size for size in shape if isinstance(size, int)]
    return math.prod(sizes) if len(sizes) == len(shape) else None


def _later_origin(scene: Scene, sides: list[tuple[Node, int]]) -> Node:
    """Of the nodes that gave each side its size on an axis, the latest: it broke what had agreed."""

    def origin(node: Node, axis: int) -> Node:
        shape = node.shape or ()
        while node.inputs and len(before := node.inputs[0].shape or ()) == len(shape) and before[axis] == shape[axis]:
            node = node.inputs[0]
        return node

    latest = max((origin(*side) for side in sides), key=scene.graph.nodes.index)
    scene.blame(origin=latest)
    return latest


def _resize_weight(scene: Scene, weight: Node, old: int, new: int) -> Fix | None:
    caveat = f"The layer takes {new} features, so its weight needs that shape too."
    if weight.kind == "input" and scene.has_relay and (declaration := scene.made_by(weight)):
        return fix(scene, declaration.set("shape", literal((*(weight.shape or ())[:-1], new))), caveat=caveat)
    layers = [call for call in scene.calls_named("Linear") if call.text("in_features") == str(old)]
    return fix(scene, layers[0].set("in_features", str(new)), caveat=caveat) if len(layers) == 1 else None
