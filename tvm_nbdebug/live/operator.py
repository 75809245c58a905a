"""The failing operator, as the report describes it."""

import re
from itertools import islice

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import plain, shape_text
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.stack import add_source, frame_at, frame_of
from tvm_nbdebug.report import Frame, GraphNode, Operator, Tensor

_NODES_BEFORE, _NODES_AFTER = 5, 1
_LAYOUT_ATTRIBUTES = [("data_layout", "layout"), ("kernel_layout",)]


def describe_operator(scene: Scene, node: Node) -> Operator:
    attributes = {name: value for name, value in node.attributes.items() if value not in (None, "", ())}
    sizes = {role: plain(source.expr.values) for role, source in node.operands if source.label == "shapeexpr"}
    attributes |= sizes
    return Operator(
        node.label,
        inputs=[_tensor(node, i, role, source) for i, (role, source) in enumerate(node.operands) if role not in sizes],
        attributes={name: shape_text(v) if isinstance(v, tuple) else str(v) for name, v in attributes.items()},
        model_name=node.name or _layer_name(node) or _running_layer(scene),
        made_at=made_at(scene, node),
        graph=_neighbourhood(scene, node),
    )


def _layer_name(node: Node) -> str | None:
    """ "layers.7.down" for an operator whose weight is "layers.7.down.weight"."""
    names = (source.leaf.name or "" for source in node.inputs[1:] if source.leaf)
    return next((match[1] for name in names if (match := re.fullmatch(r"(.+)[._/](?:weight|kernel|bias)", name))), None)


def _running_layer(scene: Scene) -> str | None:
    """The path, such as "blocks.2.attention", of the innermost `nn.Module` that is being traced."""
    root = scene.local("self", r"frontend\.nn\.core:export_tvm$")
    paths, pending = {}, [("", root)] if root is not None else []
    for path, layer in pending:
        paths[id(layer)] = path
        children = dict(enumerate(layer)) if type(layer).__name__ == "ModuleList" else vars(layer)
        layers = ((name, child) for name, child in children.items() if hasattr(type(child), "export_tvm"))
        pending += [(f"{path}.{name}".lstrip("."), child) for name, child in layers if id(child) not in paths]
    return next(filter(None, (paths.get(id(live.locals.get("self"))) for live in reversed(scene.stack))), None)


def _tensor(node: Node, index: int, role: str, source: Node) -> Tensor:
    layouts = (node.attributes.get(name) for names in _LAYOUT_ATTRIBUTES[index : index + 1] for name in names)
    shape = None if source.shape is None else list(source.shape)
    layout = next(filter(None, layouts), None)
    return Tensor(role, name=(source.leaf or source).name, shape=shape, dtype=source.dtype, layout=layout)


def made_at(scene: Scene, node: Node) -> Frame | None:
    if script := scene.script_line(node):
        frame = frame_at(script[0].file, script[1], "<module>", scene.program)
    elif site := scene.site_of(node):
        frame = frame_of(site, scene.program)
    elif call := scene.made_by(node):
        frame = frame_at(call.source.file, call.node.lineno, "<module>", scene.program)
    else:
        return None
    frame.layer = "user"
    add_source(frame)
    return frame


def _neighbourhood(scene: Scene, node: Node) -> list[GraphNode]:
    """The nearest producers, the origin of the bad value however far it is, and what comes next."""
    before = list(
        islice((n for n in node.ancestors() if n.label != "shapeexpr"), max(_NODES_BEFORE, min(len(node.inputs), 8)))
    )
    after = [consumer for consumer in scene.graph.consumers(node) if consumer.kind == "operator"][:_NODES_AFTER]
    shown = {node, *before, *after, *filter(None, [scene.origin])}
    order = {member: index for index, member in enumerate(scene.graph.nodes)}
    members = sorted(shown, key=order.__getitem__) if shown <= order.keys() else [*node.inputs, node]
    members = list(dict.fromkeys(members))
    return [
        GraphNode(
            member.label,
            name=member.name,
            type=member.type_text,
            inputs=[members.index(source) for source in member.inputs if source in members[:index]],
            mark="failing" if member is node else "origin" if member is scene.origin else None,
        )
        for index, member in enumerate(members)
        if len(members) > 1
    ]
