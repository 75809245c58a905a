"""An ONNX model behind the common interface."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tvm_nbdebug.dialects.model import Model, ModelError, Node, Repairs, Type, Values
from tvm_nbdebug.dialects.onnx import protos, repairs, script
from tvm_nbdebug.dialects.onnx.outside import inside
from tvm_nbdebug.dialects.onnx.reference import Reference

_PROTOBUF_LIMIT = 2**31 - 2**24


class OnnxModel(Model):
    framework, reference = "ONNX", "ONNX Runtime"
    unavailable_repairs = repairs.unavailable()

    def __init__(self, native: Any) -> None:
        super().__init__(native)
        graph = native.graph
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        self._protos = {self._node(n, name): n for n, name in zip(graph.node, protos.names_of(graph.node), strict=True)}
        self.nodes = list(self._protos)
        self._declared = {value.name: value for value in protos.real_inputs(native)}
        self.inputs = {name: protos.type_of(v.type) or Type("other", None) for name, v in self._declared.items()}
        self.outputs = [value.name for value in graph.output]

    def _node(self, proto: Any, name: str) -> Node:
        attributes = {attribute.name: _text(attribute) for attribute in proto.attribute}
        schema = protos.schema_of(self.native, proto)
        # A Dropout has a seed too, but uses it only when a third input turns training on.
        is_random = bool(schema and "seed" in schema.attributes) and (proto.op_type != "Dropout" or self._trains(proto))
        return Node(
            name,
            proto.op_type,
            tuple(protos.reads(proto)),
            tuple(filter(None, proto.output)),
            attributes,
            is_random=is_random,
            measures=proto.op_type in ("Shape", "Size"),
            chooses=proto.op_type in ("ArgMax", "ArgMin", "TopK") and attributes.get("select_last_index") != "1",
        )

    def _trains(self, dropout: Any) -> bool:
        switches = [self.constant(name) for name in dropout.input[1:]]
        return len(switches) == 2 and bool(dropout.input[2]) and all(s is None or s.any() for s in switches)

    @cached_property
    def types(self) -> dict[str, Any]:
        return protos.infer_types(self.native)

    def expected(self, name: str) -> Type | None:
        return protos.type_of(self.types[name]) if name in self.types else None

    def constant(self, name: str) -> Any:
        return protos.array_of(self._weights[name]) if name in self._weights else None

    def run(self, feed: Values, names: Iterable[str] | None = None, *, second: bool = False) -> dict[str, Any]:
        light, weights = protos.skeleton(self.native)
        # A value of a type that NumPy lacks cannot be fetched.
        wanted = self.outputs if names is None else [n for n in names if n not in self.types or self.expected(n)]
        wanted = list(dict.fromkeys(wanted))
        nodes = [inside(self._protos[node]) for node in self.upstream(wanted)]
        outputs = [onnx.ValueInfoProto(name=name) for name in wanted]
        reference = Reference(
            protos.like(light, nodes, light.graph.input, outputs, light.graph.initializer), second=second
        )
        results = reference({name: feed[name] for name in self.inputs} | {w.name: protos.array_of(w) for w in weights})
        self.reference = reference.name
        found = zip(wanted, results, strict=True)
        return {n: np.asarray(v) for n, v in found if getattr(getattr(v, "dtype", None), "name", "") in protos.CODES}

    def cut(self, nodes: Sequence[Node], outputs: Sequence[str], values: Values, *, pinned: bool = True) -> Model:
        made = {name for node in nodes for name in node.outputs}
        needed = dict.fromkeys([*(name for node in nodes for name in node.inputs), *outputs])
        inputs, weights = [], []
        for name in (name for name in needed if name not in made):
            if name not in values:
                if name not in self._weights:
                    raise ModelError(f"{name!r} is not a plain tensor")
                weights.append(self._weights[name])
            elif name not in self.varying:
                weights.append(numpy_helper.from_array(values[name], name))
            else:
                inputs.append(
                    protos.declare(name, values[name]) if pinned or name not in self.inputs else self._declared[name]
                )
        results = [protos.declare(name, values[name]) for name in outputs]
        for result in results:  # its sizes may depend on the data
            for size in result.type.tensor_type.shape.dim:
                size.Clear()
        piece = protos.like(self.native, [self._protos[node] for node in nodes], inputs, results, weights)
        for proto, node in zip(piece.graph.node, nodes, strict=True):
            proto.name = node.name
        return OnnxModel(piece)

    def repaired(self, wanted: Repairs) -> Model:
        return OnnxModel(repairs.apply(self.native, wanted))

    def remedies(self, node: Node) -> Iterator[Repairs]:
        return repairs.remedies(self.native, self._protos[node], node.name)

    @property
    def fingerprint(self) -> object:
        return super().fingerprint, protos.opset_of(self.native), *(len(proto.input) for proto in self._protos.values())

    def simplest(self) -> tuple[Model, Values]:
        x = np.ones((1, 1), "float32")
        node, values = helper.make_node("MatMul", ["x", "x"], ["y"]), [protos.declare(name, x) for name in "xy"]
        graph = helper.make_graph([node], "simplest", values[:1], values[1:])
        return OnnxModel(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])), {"x": x}

    def script(self, spell: Any) -> str:
        return script.write(self.native, spell)

    def save(self, path: str) -> None:
        is_large = sum(len(tensor.raw_data) for tensor in self._weights.values()) > _PROTOBUF_LIMIT
        onnx.save(self.native, path, save_as_external_data=is_large, location=f"{Path(path).name}.data")


def open_model(native: Any) -> Model:
    return OnnxModel(native)


def _text(attribute: Any) -> str:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if attribute.type in (attribute.INT, attribute.INTS, attribute.STRINGS, attribute.FLOATS):
        return str(value)
    if attribute.type == attribute.FLOAT:
        return f"{value:.7g}"
    return f"<{type(value).__name__} {hashlib.sha256(attribute.SerializeToString()).hexdigest()[:8]}>"
