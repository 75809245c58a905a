"""An ONNX model behind the common interface."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from tvm_nbdebug.dialects.model import Repairs, SourceModel, Spell
from tvm_nbdebug.dialects.onnx import engines, protos, repairs, script
from tvm_nbdebug.dialects.onnx.outside import inside
from tvm_nbdebug.trial.reference import ModelError, Part, Type, Values

_PROTOBUF_LIMIT = 2**31 - 2**24


class OnnxModel(SourceModel):
    framework, runtime = "ONNX", "ONNX Runtime"
    engines = engines.RUNTIME, engines.PYTHON
    expected_text = (
        "import onnxruntime",
        "session = onnxruntime.InferenceSession(model.SerializeToString())",
        "expected = session.run(None, {value.name: array for value, array in zip(graph.input, inputs)})",
    )
    unavailable_repairs = repairs.unavailable()

    def __init__(self, native: Any) -> None:
        super().__init__(native)
        graph = native.graph
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        self._protos = {self._node(n, name): n for n, name in zip(graph.node, protos.names_of(graph.node), strict=True)}
        self.parts = list(self._protos)
        self._loaded: dict[object, engines.Loaded] = {}
        self._declared = {value.name: value for value in protos.real_inputs(native)}
        self.inputs = {name: protos.type_of(v.type) or Type("other", None) for name, v in self._declared.items()}
        self.outputs = [value.name for value in graph.output]

    def _node(self, proto: Any, name: str) -> Part:
        attributes = {attribute.name: _text(attribute) for attribute in proto.attribute}
        schema = protos.schema_of(self.native, real := inside(proto))
        # A Dropout has a seed too, but uses it only when a third input turns training on.
        is_random = bool(schema and "seed" in schema.attributes) and (real.op_type != "Dropout" or self._trains(real))
        return Part(
            name,
            proto.op_type,
            tuple(protos.reads(proto)),
            tuple(filter(None, proto.output)),
            attributes,
            is_random=is_random,
            measures=proto.op_type in ("Shape", "Size"),
            chooses=proto.op_type in ("ArgMax", "ArgMin", "TopK") and attributes.get("select_last_index") != "1",
            lookup_axis=int(attributes.get("axis", 0)) if proto.op_type in ("Gather", "GatherElements") else None,
        )

    def _trains(self, dropout: Any) -> bool:
        switches = [self.constant(name) for name in dropout.input[1:]]
        return len(switches) == 2 and bool(dropout.input[2]) and all(s is None or s.any() for s in switches)

    @cached_property
    def types(self) -> dict[str, Any]:
        return protos.infer_types(self.native)

    def declared(self, name: str) -> Type | None:
        return protos.type_of(self.types[name]) if name in self.types else None

    def constant(self, name: str) -> Any:
        return protos.array_of(self._weights[name]) if name in self._weights else None

    def evaluate(self, part: Part, operands: Values, engine: str) -> Values:
        node = self._protos[part]
        if part.kind == "Constant" and node.attribute[0].HasField("t"):  # each is distinct, and a model has thousands
            return {part.outputs[0]: protos.array_of(node.attribute[0].t)}
        kinds = engine, *(getattr(value, "dtype", None) for value in operands.values())
        if (part, kinds) not in self._loaded:
            types = {name: self._type_proto(name, value) for name, value in operands.items()}
            self._loaded[part, kinds] = engines.load_node(self.native, inside(node), types, engine)
        return dict(zip(part.outputs, self._loaded[part, kinds](list(operands.values())), strict=True))

    def _type_proto(self, name: str, value: Any) -> Any:
        """With no shape, so that nodes which differ only in their sizes are loaded once."""
        declared = self.types.get(name, onnx.TypeProto()) if not isinstance(value, np.ndarray) else None
        if declared is None:
            code = protos.CODES.get(value.dtype.name) or helper.np_dtype_to_tensor_dtype(value.dtype)
            return helper.make_tensor_type_proto(code, None)
        is_untyped_sequence = isinstance(value, list) and value and not declared.WhichOneof("value")
        return helper.make_sequence_type_proto(self._type_proto("", value[0])) if is_untyped_sequence else declared

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}}

    def is_setting(self, name: str) -> bool:
        for node in (node for node in self._protos.values() if name in node.input):
            formals = schema.inputs if (schema := protos.schema_of(self.native, node)) else []
            formal = next((formal for formal, given in zip(formals, node.input, strict=False) if given == name), None)
            # The operands of a comparison have no derivative either, and nor have those of a quantised operator.
            is_mixed = len({other.differentiation_category for other in formals}) > 1
            return bool(formal and is_mixed and formal.differentiation_category.name == "NonDifferentiable")
        return False

    def cut(self, parts: Sequence[Part], outputs: Sequence[str], values: Values, *, pinned: bool) -> SourceModel:
        made = {name for part in parts for name in part.outputs}
        needed = dict.fromkeys([*(name for part in parts for name in part.inputs), *outputs])
        inputs, weights = [], []
        for name in (name for name in needed if name not in made):
            if name not in values:
                if name not in self._weights:
                    raise ModelError(f"{name!r} is not a plain tensor")
                weights.append(self._weights[name])
            elif name not in self.varying:
                weights.append(protos.tensor_of(values[name], name))
            else:
                inputs.append(protos.declare(name, values[name]) if pinned else self._input(name, values[name]))
        results = [protos.declare(n, values[n]) if n in values else onnx.ValueInfoProto(name=n) for n in outputs]
        for result in results:  # its sizes may depend on the data
            for size in result.type.tensor_type.shape.dim:
                size.Clear()
        piece = protos.like(self.native, [self._protos[part] for part in parts], inputs, results, weights)
        for proto, part in zip(piece.graph.node, parts, strict=True):
            proto.name = part.name
        return OnnxModel(piece)

    def _input(self, name: str, array: Any) -> Any:
        if name in self.inputs:
            return self._declared[name]
        is_named = self._has_named_sizes(name)
        return onnx.ValueInfoProto(name=name, type=self.types[name]) if is_named else protos.declare(name, array)

    def can_stay_symbolic(self, part: Part) -> bool:
        """A piece has a constant for what was computed from a shape, and that holds at one size only."""
        return all(
            self._has_named_sizes(name) if name in self.varying else name not in self._measured for name in part.inputs
        )

    def _has_named_sizes(self, name: str) -> bool:
        """Whether each of a value's sizes is fixed, or is one of the inputs' own."""
        kind = self.declared(name)
        symbols = {size for own in self.inputs.values() for size in own.shape or ()} - {"?"}
        is_known = kind and kind.shape is not None and all(isinstance(n, int) or n in symbols for n in kind.shape)
        return bool(is_known or name in self.inputs)

    @cached_property
    def _measured(self) -> set[str]:
        """The values that depend on a symbolic size."""
        names = set[str]()
        for part in self.parts:
            is_symbolic = part.measures and not ((kind := self.declared(part.inputs[0])) and kind.is_static)
            if is_symbolic or not names.isdisjoint(part.inputs):
                names.update(part.outputs)
        return names

    def _repaired(self, wanted: Repairs) -> SourceModel:
        return OnnxModel(repairs.apply(self.native, wanted))

    def remedies(self, part: Part) -> Iterator[Repairs]:
        return repairs.remedies(self.native, self._protos[part], part.name)

    @property
    def fingerprint(self) -> object:
        return super().fingerprint, protos.opset_of(self.native), *(len(proto.input) for proto in self._protos.values())

    def simplest(self) -> tuple[SourceModel, Values]:
        x = np.ones((1, 1), "float32")
        node, values = helper.make_node("MatMul", ["x", "x"], ["y"]), [protos.declare(name, x) for name in "xy"]
        graph = helper.make_graph([node], "simplest", values[:1], values[1:])
        return OnnxModel(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])), {"x": x}

    def script(self, spell: Spell) -> str:
        return script.write(self.native, spell)

    def save(self, path: str) -> None:
        is_large = sum(len(tensor.raw_data) for tensor in self._weights.values()) > _PROTOBUF_LIMIT
        onnx.save(self.native, path, save_as_external_data=is_large, location=f"{Path(path).name}.data")


def open_model(native: Any) -> SourceModel:
    return OnnxModel(native)


def _text(attribute: Any) -> str:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if attribute.type in (attribute.INT, attribute.INTS, attribute.STRINGS, attribute.FLOATS) and not script.is_data(
        value
    ):
        return str(value)
    if attribute.type == attribute.FLOAT:
        return f"{value:.7g}"
    return f"<{type(value).__name__} {hashlib.sha256(attribute.SerializeToString()).hexdigest()[:8]}>"
