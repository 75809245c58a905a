"""One node as a repair sees it, and the nodes that the repair puts in its place."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.trial.reference import Type


class Surroundings:
    """What is known of a model's values."""

    def __init__(self, model: Any) -> None:
        self.model = model
        graph = model.graph
        self.used = {name for node in graph.node for name in protos.reads(node)} | {v.name for v in graph.output}
        self.constants = {tensor.name: tensor for tensor in graph.initializer} | {
            node.output[0]: node.attribute[0].t
            for node in graph.node
            if node.op_type == "Constant" and node.attribute[0].HasField("t")
        }

    @cached_property
    def types(self) -> dict[str, Any]:
        return protos.infer_types(self.model)


class NodeEditor:
    """A repair edits `node`, which is a copy, and adds nodes before and after it."""

    def __init__(self, around: Surroundings, node: Any, name: str) -> None:
        self.around, self.name, self.schema = around, name, protos.schema_of(around.model, node)
        self.node = onnx.NodeProto()
        self.node.CopyFrom(node)
        self.node.name = name
        self.nodes = [self.node]
        #: Of `node` among those.
        self.position = 0

    @property
    def attributes(self) -> dict[str, Any]:
        return {attribute.name: helper.get_attribute_value(attribute) for attribute in self.node.attribute}

    @property
    def defaults(self) -> Mapping[str, Any]:
        declared = self.schema.attributes.items() if self.schema else ()
        return {name: helper.get_attribute_value(a.default_value) for name, a in declared if a.default_value.type}

    @property
    def roles(self) -> dict[str, int]:
        """The position of each input that is given, by the schema's name for it."""
        formals = zip(self.schema.inputs if self.schema else (), self.node.input, strict=False)
        return {formal.name: position for position, (formal, name) in enumerate(formals) if name}

    def set(self, name: str, value: Any) -> None:
        """None removes the attribute."""
        for position in reversed([i for i, attribute in enumerate(self.node.attribute) if attribute.name == name]):
            del self.node.attribute[position]
        if value is not None:
            self.node.attribute.append(helper.make_attribute(name, value))

    def type(self, name: str) -> Type | None:
        return protos.type_of(self.around.types[name]) if name in self.around.types else None

    def value(self, position: int | None) -> Any:
        """An input, if it is a constant."""
        tensor = None if position is None else self.around.constants.get(self.node.input[position])
        return None if tensor is None else protos.array_of(tensor)

    def before(self, kind: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, and give the name of its result."""
        name = self._new_name(kind)
        self.nodes.insert(self.position, helper.make_node(kind, inputs, [name], name, **attributes))
        self.position += 1
        return name

    def after(self, position: int, kind: str, *inputs: str, **attributes: Any) -> None:
        """Put an output through one more node."""
        name = self._new_name(kind)
        self.nodes.append(helper.make_node(kind, [name, *inputs], [self.node.output[position]], name, **attributes))
        self.node.output[position] = name

    def constant(self, array: Any) -> str:
        return self.before("Constant", value=protos.tensor_of(np.asarray(array), ""))

    def _new_name(self, kind: str) -> str:
        name = f"{self.name}/{kind}_{len(self.nodes)}"
        while name in self.around.used:  # from an earlier repair of this node
            name += "_"
        return name
