"""Questions about ONNX's protobuf messages."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import prod
from typing import Any

import ml_dtypes
import onnx
from onnx import helper, numpy_helper

from tvm_nbdebug.trial.reference import ModelError, Type

#: The element types that NumPy can hold, and so that can be handed from one library to another.
DTYPES = {
    getattr(onnx.TensorProto, name): dtype
    for name, dtype in {"FLOAT": "float32", "DOUBLE": "float64", "FLOAT16": "float16", "BOOL": "bool"}.items()
} | {getattr(onnx.TensorProto, f"{u}INT{n}"): f"{u.lower()}int{n}" for u in ("", "U") for n in (8, 16, 32, 64)}
DTYPES[onnx.TensorProto.BFLOAT16] = "bfloat16"
CODES = {dtype: code for code, dtype in DTYPES.items()}
_LARGE = 1024


def names_of(nodes: Iterable[Any]) -> list[str]:
    """A node with no name of its own goes by its first output."""
    nodes = list(nodes)
    counts = Counter(node.name for node in nodes)
    return [node.name if node.name and counts[node.name] == 1 else next(filter(None, node.output)) for node in nodes]


def subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def reads(node: Any) -> list[str]:
    """A node's inputs, and the outer values that its subgraphs use."""
    names = list(filter(None, node.input))
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)} | {o for n in graph.node for o in n.output}
        inner = [*(name for child in graph.node for name in reads(child)), *(value.name for value in graph.output)]
        names += [name for name in dict.fromkeys(inner) if name not in own and name not in names]
    return names


def opset_of(model: Any, domain: str = "") -> int:
    same = ("", "ai.onnx") if domain in ("", "ai.onnx") else (domain,)
    return next((int(entry.version) for entry in model.opset_import if entry.domain in same), 1)


def schema_of(model: Any, node: Any) -> Any:
    """None for an operator that is not ONNX's own."""
    try:
        return onnx.defs.get_schema(
            node.op_type, opset_of(model, node.domain), node.domain.removeprefix("ai.onnx") and node.domain
        )
    except onnx.defs.SchemaError:
        return None


def type_of(declared: Any) -> Type | None:
    """Of a TypeProto. None unless it is a tensor that NumPy can hold."""
    tensor = declared.tensor_type
    if tensor.elem_type not in DTYPES:
        return None
    sizes = (
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or "?" for d in tensor.shape.dim
    )
    return Type(DTYPES[tensor.elem_type], tuple(sizes) if tensor.HasField("shape") else None)


def declare(name: str, array: Any) -> Any:
    return helper.make_tensor_value_info(name, CODES[array.dtype.name], array.shape)


def tensor_of(array: Any, name: str) -> Any:
    return onnx.TensorProto(name=name, data_type=CODES[array.dtype.name], dims=array.shape, raw_data=array.tobytes())


def array_of(tensor: Any) -> Any:
    try:
        array = numpy_helper.to_array(tensor)
        return array.view(ml_dtypes.bfloat16) if tensor.data_type == tensor.BFLOAT16 else array
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        why = "the external data of {!r} was not loaded with the model" if tensor.external_data else "{!r} is damaged"
        raise ModelError(why.format(tensor.name)) from error


def like(
    model: Any, nodes: Iterable[Any], inputs: Iterable[Any], outputs: Iterable[Any], weights: Iterable[Any]
) -> Any:
    """Another graph, with the model's operator sets and functions."""
    made = onnx.ModelProto(
        ir_version=max(model.ir_version, 4), opset_import=model.opset_import, functions=model.functions
    )
    made.graph.name = model.graph.name or "model"
    made.graph.node.extend(nodes)
    made.graph.input.extend(inputs)
    made.graph.output.extend(outputs)
    for weight in weights:  # `extend` goes through bytes, which are limited to 2 GB
        made.graph.initializer.add().CopyFrom(weight)
    return made


def real_inputs(model: Any) -> list[Any]:
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def skeleton(model: Any) -> tuple[Any, list[Any]]:
    """A copy whose large weights are inputs, and those weights. It is quick to serialise, and never near 2 GB."""
    graph = model.graph
    large = {t.name: t for t in graph.initializer if prod(t.dims) > _LARGE and t.data_type in DTYPES}
    inputs = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in large.values()]
    small = (tensor for tensor in graph.initializer if tensor.name not in large)
    light = like(model, graph.node, [*real_inputs(model), *inputs], graph.output, small)
    light.graph.value_info.extend(graph.value_info)
    light.graph.sparse_initializer.extend(graph.sparse_initializer)
    return light, list(large.values())


def infer_types(model: Any) -> dict[str, Any]:
    """The TypeProto of each value for which ONNX can tell one."""
    graph = skeleton(model)[0]
    try:
        graph = onnx.shape_inference.infer_shapes(graph, data_prop=True).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        graph = graph.graph
    types = {v.name: v.type for v in (*graph.value_info, *graph.input, *graph.output) if v.type.WhichOneof("value")}
    return types | {t.name: helper.make_tensor_type_proto(t.data_type, t.dims) for t in graph.initializer}
