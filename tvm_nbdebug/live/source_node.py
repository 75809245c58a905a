"""A source model's node as the report's operator."""

from collections.abc import Callable

from tvm_nbdebug.dialects.model import SourceModel
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.live.stack import add_source, frame_at
from tvm_nbdebug.report import Frame, GraphNode, Operator, Tensor
from tvm_nbdebug.trial.reference import Part, Type
from tvm_nbdebug.usercode.code import UserCode

TypeOf = Callable[[str], Type | None]
_NODES_BEFORE = 4


def describe_node(
    model: SourceModel, node: Part, type_of: TypeOf, program: UserCode, origin: Part | None = None
) -> Operator:
    inputs = [
        Tensor(f"input {index}", name=name, shape=None if t.shape is None else list(t.shape), dtype=t.dtype)
        for index, name in enumerate(node.inputs)
        if (t := type_of(name))
    ]
    return Operator(
        node.kind,
        inputs=inputs,
        attributes={name: text[:200] for name, text in node.attributes.items()},
        model_name=node.title,
        made_at=made_at(node, program),
        graph=_neighbourhood(model, node, type_of, origin),
    )


def made_at(node: Part, program: UserCode) -> Frame | None:
    if not node.place:
        return None
    frame = frame_at(*node.place, program)
    frame.layer = "user"
    add_source(frame)
    return frame


def _neighbourhood(model: SourceModel, node: Part, type_of: TypeOf, origin: Part | None) -> list[GraphNode]:
    near = [node]
    for member in near:
        sources = (model.producers.get(name) for name in member.inputs)
        near += [s for s in sources if s and s not in near and s.kind != "Constant"][: _NODES_BEFORE + 1 - len(near)]
    after = next(([other] for other in model.parts if not set(other.inputs).isdisjoint(node.outputs)), [])
    members = model.in_order([*near, *after, *filter(None, [origin])])
    return [
        GraphNode(
            member.kind,
            name=member.title,
            type=_text(type_of(member.outputs[0])),
            inputs=[index for index, source in enumerate(members) if not set(source.outputs).isdisjoint(member.inputs)],
            mark="failing" if member is node else "origin" if member is origin else None,
        )
        for member in members
        if len(members) > 1
    ]


def _text(kind: Type | None) -> str | None:
    return kind and (kind.dtype if kind.shape is None else f"{shape_text(kind.shape)} {kind.dtype}")
