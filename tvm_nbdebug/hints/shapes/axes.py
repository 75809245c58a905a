"""Attributes that name the wrong axes of their data."""

import re

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.fixes.declarations import resize_weight
from tvm_nbdebug.fixes.edits import set_attributes
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.node_names import named, operator, origin_sentence, shaped
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer


@live_rule("channel-axis", "shape-type-mismatch")
def channel_axis(_: Evidence, scene: Scene) -> Advice | None:
    """Per-channel values, such as a bias or quantisation scales, do not fit the axis that they are applied to."""
    node = need(scene.ill_typed())
    axes = list(node.attributes.get("axes") or ())
    axis = need_a(int, node.attributes.get("axis", axes[0] if len(axes) == 1 else None))
    need(re.search(r"quantize|bias_add|_norm|prelu", node.label))
    shape = node.inputs[0].shape or ()
    need(-len(shape) <= axis < len(shape))
    vectors = [(role, s.shape[0]) for role, s in node.operands[1:] if s.shape and len(s.shape) == 1]
    role, length = next(((role, n) for role, n in vectors if n not in (1, shape[axis])), ("", None))
    if not (fitting := [index for index, size in enumerate(shape) if size == length]):
        return _other_width(scene, node, role, axis) if length else None
    # The channel axis is second or last in every usual layout.
    best = next((index for index in (1, len(shape) - 1) if index in fitting), fitting[0])
    name, value = ("axes", [best]) if axes else ("axis", best)
    return Advice(
        f"The {length} values of {code(role)} belong to axis {best}, not to axis {axis}",
        f"{operator(node)} applies them along axis {axis} of {shaped(node.inputs[0])}, which has size {shape[axis]}. "
        f"Pass `{name}={value}`.",
        fix=offer(scene, *set_attributes(scene, node, **{name: value})),
    )


@live_rule("not-a-permutation", "shape-type-mismatch")
def not_a_permutation(_: Evidence, scene: Scene) -> Advice | None:
    """The axes of a transpose do not name each axis of its data once."""
    node = need(scene.ill_typed("transpose", "permute_dims"))
    rank = need(len(node.inputs[0].shape or ()))
    given = need(node.attributes.get("axes"))
    axes = [axis + rank if axis < 0 else axis for axis in given]
    missing = [axis for axis in range(rank) if axis not in axes]
    need(missing or len(axes) != rank)
    # Keep what is valid, and let the axes that were left out fill the gaps in their own order.
    spare = iter(missing)
    mended = [axis if axis < rank and axis not in axes[:i] else next(spare, None) for i, axis in enumerate(axes)]
    mended = [axis for axis in (*mended, *spare) if axis is not None]
    if len(axes) == 2 < rank == len(missing) + 2:  # PyTorch's `transpose(a, b)`, which swaps two
        mended = [dict(zip(axes, axes[::-1], strict=True)).get(axis, axis) for axis in range(rank)]
    edits = set_attributes(scene, node, axes=mended)
    return Advice(
        f"{code(shape_text(given))} is not a permutation of {rank} axes",
        f"{operator(node)} reorders {shaped(node.inputs[0])}, and must name each of its axes once, as in "
        f"{code(shape_text(mended))}.",
        fix=offer(scene, edits, caveat=f"The order becomes {mended}: check it.", alters_results=True),
    )


@live_rule("uneven-split", "shape-type-mismatch")
def uneven_split(_: Evidence, scene: Scene) -> Advice | None:
    """`split` into a number of sections that does not divide the axis. The hint says where that size came from."""
    node = need(scene.ill_typed("split"))
    sections = need_a(int, node.attributes["indices_or_sections"])
    data, axis = node.inputs[0], node.attributes["axis"]
    size = need((data.shape or ())[axis : axis + 1 or None])
    need(need_a(int, size[0]) % sections)
    origin = data.source_of(lambda other: other.shape == data.shape)
    return Advice(
        f"A size of {size[0]} cannot be split evenly in {sections}",
        f"{operator(node)} divides axis {axis} of {shaped(data)}. {origin_sentence(scene, origin, 'That size')} "
        "For unequal parts, pass the list of indices at which to cut.",
        origin=origin,
    )


@live_rule("squeezed-axis", "shape-type-mismatch")
def squeezed_axis(_: Evidence, scene: Scene) -> Advice | None:
    """`squeeze` names an axis whose size is not 1."""
    node = need(scene.ill_typed("squeeze"))
    shape, axes = node.inputs[0].shape or (), node.attributes["axis"] or ()
    need(all(-len(shape) <= axis < len(shape) for axis in axes))
    kept = [axis for axis in axes if shape[axis] == 1]
    wrong = need([axis for axis in axes if axis not in kept])
    edits = set_attributes(scene, node, axis=kept) if kept else None
    return Advice(
        f"Axis {wrong[0]} has size {shape[wrong[0]]}, not 1",
        f"{operator(node)} removes only axes of size 1 from {shaped(node.inputs[0])}.",
        fix=offer(scene, edits, caveat="That axis stays.", alters_results=True),
    )


@live_rule("padding-pairs", "shape-type-mismatch", dialect="relay")
def padding_pairs(_: Evidence, scene: Scene) -> Advice | None:
    """Relay's `pad` has fewer (before, after) pairs than its data has axes."""
    node = need(scene.ill_typed("nn.pad"))
    pairs = node.attributes["pad_width"]
    whole = (*need([(0, 0)] * (len(node.inputs[0].shape or ()) - len(pairs))), *pairs)
    return Advice(
        f"`pad_width` has {len(pairs)} pairs, but the data has {len(whole)} axes",
        f"{operator(node)} takes a pair for every axis of {shaped(node.inputs[0])}, as in {code(whole)}.",
        fix=offer(
            scene, *set_attributes(scene, node, pad_width=whole), caveat="The last axes are padded, as for NCHW."
        ),
    )


@fixes("axis-out-of-range")
def use_last_axis(_: Evidence, scene: Scene) -> Offer:
    """An axis that equals the rank was counted from 1."""
    node = need(scene.ill_typed())
    rank = need(len(node.operands[0][1].shape or ()) if node.inputs else 0)
    need(node.attributes.get("axis") in (rank, (rank,)))
    edits = set_attributes(scene, node, axis=rank - 1)
    return offer(scene, edits, caveat=f"It uses the last axis, {rank - 1}.", alters_results=True)


def _other_width(scene: Scene, node: Node, role: str, axis: int) -> Advice | None:
    """No axis has the vectors' length, so the layer was made for another width."""
    data, vector = node.inputs[0], dict(node.operands)[role]
    width, length = need_a(int, (data.shape or ())[axis]), (vector.shape or ())[0]
    origin = data.source_of(lambda other: other.shape == data.shape)
    edits = [resize_weight(scene, source, 0, width) for source in node.inputs[1:] if source.shape == vector.shape]
    return Advice(
        f"{named(vector)} has {length} values, but the data has {width} channels",
        f"{operator(node)} applies it along axis {axis} of {shaped(data)}. "
        f"{origin_sentence(scene, origin, f'The width of {width}')} Make the two layers agree.",
        fix=offer(scene, edits, caveat=f"The layer becomes {width} wide, so its values must be.", alters_results=True),
        origin=origin,
    )
