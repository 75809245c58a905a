"""Convolutions whose data, weight and attributes do not fit together."""

import ast
import re
from itertools import product

from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import Shape, shape_text
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.declarations import redeclare, resize_weight
from tvm_nbdebug.fixes.edits import change_operand, importer_call, set_attributes
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.hints.node_names import named, operator, origin_sentence, shaped
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.names import look_up

_DATA_LAYOUTS, _KERNEL_LAYOUTS = ("NCHW", "NHWC"), ("OIHW", "HWIO", "OHWI", "HWOI")
_ATTRIBUTES = ("data_layout", "kernel_layout")
_EXAMPLE_SIZE = 32


@live_rule("input-rank", "shape-type-mismatch")
def input_rank(_: Evidence, scene: Scene) -> Advice | None:
    """An operator's data has no shape, or another number of axes than its layout. The hint names the input."""
    node = need(scene.graph.ill_typed or _first_on_untyped_input(scene.graph))
    layout = need(node.attributes.get("data_layout") or node.attributes.get("layout"))
    need(layout.isupper() and layout.isalpha())
    data, shape = node.inputs[0], node.inputs[0].shape
    need((shape is not None or data.kind == "input") and len(shape or ()) != len(layout))
    origin = data.source_of(lambda other: other.shape is None or len(other.shape) == len(shape or ()))
    has = "has no shape" if shape is None else f"has shape {code(shape_text(shape))}"
    problem = f"{operator(node)} reads its data as {layout}, with {len(layout)} axes, but {named(data)} {has}."
    if shape and len(shape) == len(layout) - 1:
        edit = change_operand(scene, node, 0, "{ops}.expand_dims({}, axis=0)")
        title = f"{named(origin)} has no batch axis"
        return Advice(title, f"{problem} Add one of size 1.", fix=offer(scene, edit), culprit=node, origin=origin)
    example = tuple({"N": 1, "C": _size(node, 1, "I") or 3}.get(axis, _EXAMPLE_SIZE) for axis in layout)
    edit = None if shape else redeclare(scene, origin, "shape", example)
    return Advice(
        f"{named(origin)} has {len(shape or ())} axes where {code(node.label)} needs {len(layout)}",
        f"{problem} Give it a whole shape, such as {code(shape_text(example))}.",
        fix=offer(scene, edit, caveat=f"Each spatial size becomes {_EXAMPLE_SIZE}: use your own.", alters_results=True),
        culprit=node,
        origin=origin,
    )


@live_rule("convolution-shapes", "shape-type-mismatch")
def convolution_shapes(_: Evidence, scene: Scene) -> Advice | None:
    """A convolution's weight does not fit its data: a wrong layout, missing `groups`, or a layer that changed width."""
    node = need(scene.graph.ill_typed)
    need(node is scene.culprit and re.fullmatch(r"nn\.conv[123]d", node.label))
    data, weight = node.inputs
    layouts = node.attributes["data_layout"], node.attributes["kernel_layout"]
    if weight.type is None:
        explanation = f"{named(weight)} has no shape, so {operator(node)} needs `channels` and `kernel_size`."
        return Advice("The weight's shape cannot be inferred", explanation)
    need([len(data.shape or ()), len(weight.shape or ())] == [*map(len, layouts)] and not _fits(node, *layouts))
    both = f"The data is {shaped(data)}, and the weight is {shaped(weight)}."
    others = sorted(product(_DATA_LAYOUTS, _KERNEL_LAYOUTS), key=lambda p: (p[1] != layouts[1], p[0] != layouts[0]))
    if scene.made_by(node) and (fitting := next((pair for pair in others if _fits(node, *pair)), None)):
        changes = {name: new for name, new in zip(_ATTRIBUTES, fitting, strict=True) if new != node.attributes[name]}
        return Advice(
            f"These shapes are {'/'.join(fitting)}, but the convolution reads them as {'/'.join(layouts)}",
            f"{both} Say so with {code(', '.join(f'{name}={literal(value)}' for name, value in changes.items()))}.",
            fix=offer(scene, *set_attributes(scene, node, **changes)),
        )
    if data.kind == "input" and layouts[0] == "NCHW" and _fits(node, "NHWC", layouts[1]):
        return channels_last_input(scene, node)
    return _channels(scene, node, both)


@live_rule("layout-name", "shape-type-mismatch")
def layout_name(evidence: Evidence, scene: Scene) -> Advice | None:
    """A layout is given as a word, or in lower case, where TVM takes a capital letter for each axis."""
    match, node = need(evidence.search(r"Invalid layout (\w+)")), need(scene.culprit)
    need(len(node.inputs[0].shape or ()) == 4)
    given = match[1]
    meant = {"channels_last": "NHWC", "channels_first": "NCHW"}.get(given, given.upper())
    need(meant != given and meant in _DATA_LAYOUTS + _KERNEL_LAYOUTS)
    explanation = f"A layout has one capital letter for each axis. Write {code(meant)}."
    return Advice(f"{code(given)} is not a layout", explanation, respelling=(given, meant))


@live_rule("convolution-undescribed", "shape-type-mismatch")
def convolution_undescribed(evidence: Evidence, scene: Scene) -> Advice | None:
    """A pass needs a convolution's `channels` and `kernel_size`, which type inference can do without."""
    need(evidence.search(r"kernel size and channels of a Conv must be set|(kernel_size|channels)\.defined\(\)"))
    convolutions = (n for n in scene.graph.operators() if "conv2d" in n.label and n.inputs[1].shape)
    node = need(next((n for n in convolutions if None in map(n.attributes.get, _described(n))), None))
    stated = ", ".join(f"{name}={value}" for name, value in _described(node).items())
    return Advice(
        f"{operator(node)} must state its `channels` and `kernel_size`",
        f"The weight's shape is enough for type inference, but not for a later pass. Add {code(stated)}.",
        fix=offer(scene, *set_attributes(scene, node, **_described(node))),
        culprit=node,
    )


def channels_last_input(scene: Scene, convolution: Node) -> Advice:
    """For an input whose shape is NHWC, in a model whose convolutions the user cannot simply restate."""
    data = convolution.inputs[0]
    batch, *sizes, channels = data.shape or ()
    shape, call = (batch, channels, *sizes), importer_call(scene)
    tables = [node for node in ast.walk(call.node) if isinstance(node, ast.Dict)] if call else []
    written = [v for t in tables for key, v in zip(t.keys, t.values, strict=True) if look_up(key, {}) == data.name]
    edit = call.source.replace(written[0], literal(vocabulary().importer_shape(shape))) if call and written else None
    edit = edit or redeclare(scene, data, "shape", shape)
    return Advice(
        f"{operator(convolution)} takes {channels} channels, but gets {sizes[0]}",
        f"{named(data)} has the shape {code(shape_text(data.shape or ()))}, which is channels-last, but the model and "
        f"its weight are NCHW. Declare it as {code(shape_text(shape))}.",
        fix=offer(scene, edit, caveat="Transpose your data to NCHW too.", alters_results=True),
        origin=data,
    )


def _channels(scene: Scene, node: Node, both: str) -> Advice | None:
    have, take, groups = need(_size(node, 0, "C")), need(_size(node, 1, "I")), node.attributes["groups"]
    if have == take * groups:
        declared = {name: node.attributes.get(name) for name in ("channels", "kernel_size")}
        actual = _described(node)
        wrong = {name: actual[name] for name, value in declared.items() if value not in (None, actual[name])}
        stated = " and ".join(code(f"{name}={declared[name]}") for name in wrong)
        edits = set_attributes(scene, node, **need(wrong if node.label == "nn.conv2d" else None))
        restated = offer(scene, edits, caveat="The layer takes the weight's sizes.", alters_results=True)
        return Advice(f"{stated} does not describe the weight", both, fix=restated)
    if take == 1 and (_size(node, 1, "O") or 1) % have == 0:
        return Advice(
            f"This is a depthwise weight, but `groups` is {groups}",
            f"{both} A weight with one input channel needs `groups={have}`.",
            fix=offer(scene, *set_attributes(scene, node, groups=have)),
        )
    axis = node.attributes["data_layout"].index("C")
    origin = node.inputs[0].source_of(lambda other: (other.shape or ())[axis : axis + 1] == (have,))
    weight = node.inputs[1]
    inputs = node.attributes["kernel_layout"].index("I")
    resized = tuple(have // groups if axis == inputs else size for axis, size in enumerate(weight.shape or ()))
    edit = resize_weight(scene, weight, inputs, have) if groups == 1 else redeclare(scene, weight, "shape", resized)
    may_be_grouped = have % take == 0 and (_size(node, 1, "O") or 1) % (have // take) == 0
    grouped = f" If it is meant to be grouped, pass `groups={have // take}`." * may_be_grouped
    return Advice(
        f"{operator(node)} takes {take * groups} channels, but gets {have}",
        f"{both} {origin_sentence(scene, origin, f'The width of {have}')} Give {named(weight)} the shape "
        f"{code(shape_text(resized))}, or restore that width.{grouped}",
        fix=offer(scene, edit, caveat="The weight's declared shape changes, so its values must.", alters_results=True),
        origin=origin,
    )


def _described(node: Node) -> dict[str, object]:
    """The attributes that the weight's shape implies."""
    return {"channels": _size(node, 1, "O"), "kernel_size": (_size(node, 1, "H"), _size(node, 1, "W"))}


def _fits(node: Node, data_layout: str, kernel_layout: str) -> bool:
    data, weight = _axes(data_layout, node.inputs[0].shape), _axes(kernel_layout, node.inputs[1].shape)
    if not data or not weight or not isinstance(weight["I"], int):
        return False
    window = tuple(size for axis, size in weight.items() if axis in "DHW")
    implied = {"channels": weight["O"], "kernel_size": window}
    stated = all(node.attributes.get(name) in (None, value) for name, value in implied.items())
    is_changed = kernel_layout != node.attributes["kernel_layout"]
    # Without `kernel_size`, only a square window is evidence for another kernel layout.
    is_plausible = not is_changed or node.attributes.get("kernel_size") or len(set(window)) == 1
    # Only a depthwise weight is HWOI.
    is_plausible = is_plausible and (not is_changed or kernel_layout != "HWOI" or node.attributes["groups"] > 1)
    return bool(stated and is_plausible and data["C"] == weight["I"] * node.attributes["groups"])


def _axes(layout: str, shape: Shape | None) -> dict[str, int | str]:
    return dict(zip(layout, shape, strict=True)) if shape and len(shape) == len(layout) else {}


def _size(node: Node, index: int, axis: str) -> int | None:
    layout = node.attributes.get(_ATTRIBUTES[index], "")
    size = _axes(layout, node.inputs[index].shape).get(axis) if index < len(node.inputs) else None
    return size if isinstance(size, int) else None


def _first_on_untyped_input(graph: Graph) -> Node | None:
    untyped = (n for n in graph.operators() if n.inputs and n.inputs[0].kind == "input" and n.inputs[0].type is None)
    return next(untyped, None)
