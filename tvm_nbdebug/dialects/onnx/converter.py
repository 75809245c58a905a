"""The stopgap's operator, as TVM's ONNX importers convert it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.dialects.onnx.model import OnnxModel
from tvm_nbdebug.dialects.stopgaps import Node
from tvm_nbdebug.trial.reference import ModelError, Type

_ROOMY = 1024


class Converter:
    """What Relax's ONNX importer needs of an operator."""

    @classmethod
    def get_converter(cls, _: int) -> Any:
        return cls._convert

    @staticmethod
    def _convert(builder: Any, inputs: Any, attributes: Any, _: Any) -> Any:
        from tvm_nbdebug.dialects.relax.outside import Sizes, call_python, constant_of

        sizes = Sizes()
        return call_python(
            builder, *_read(attributes, map(builder.normalize, inputs), constant_of, sizes.type_of), sizes
        )


def convert_for_relay(inputs: Any, attributes: Any, _: Any) -> Any:
    from tvm_nbdebug.dialects.relay.outside import call_python, constant_of, type_of

    return call_python(*_read(attributes, inputs, constant_of, type_of))


def _read(
    attributes: Any, inputs: Iterable[Any], constant_of: Callable[[Any], Any], type_of: Callable[[Any], Type]
) -> tuple[Node, list[Any], list[Type]]:
    """What the node does, the inputs that it needs at run time, and the types of its results."""
    piece, arguments = onnx.load_model_from_string(attributes["model"]), []
    given = dict(zip([value.name for value in piece.graph.input], inputs, strict=True))
    del piece.graph.input[:]
    for name, argument in given.items():
        if (array := constant_of(argument)) is None:
            dtype, shape = type_of(argument)
            piece.graph.input.append(helper.make_tensor_value_info(name, protos.CODES[dtype], shape))
            arguments.append(argument)
        else:  # the shape of a result may depend on it
            piece.graph.initializer.append(numpy_helper.from_array(array, name))
    declared = [protos.type_of(value.type) for value in piece.graph.output]
    for value in piece.graph.output:
        value.ClearField("type")
    node = partial(_run, piece.SerializeToString())
    return node, arguments, _result_types(piece, node, declared)


def _run(piece: bytes, *arrays: Any) -> list[Any]:
    model = _opened(piece)
    return list(model.run(dict(zip(model.inputs, arrays, strict=True))).values())


@cache
def _opened(piece: bytes) -> OnnxModel:
    return OnnxModel(onnx.load_model_from_string(piece))


def _result_types(piece: Any, node: Node, declared: list[Type | None]) -> list[Type]:
    """By ONNX's inference, else as the model declares them, else from runs. The sizes are checked at run time."""
    inferred = protos.infer_types(piece)
    types = [protos.type_of(inferred.get(value.name, onnx.TypeProto())) for value in piece.graph.output]
    known = [next((t for t in pair if t and t.shape is not None), None) for pair in zip(types, declared, strict=True)]
    if all(known):
        return list(filter(None, known))
    inputs: dict[str, Any] = {value.name: protos.type_of(value.type) for value in piece.graph.input}

    def run(fill: int, symbolic: int) -> Sequence[Any]:
        shapes = {name: [symbolic if isinstance(size, str) else size for size in t.shape] for name, t in inputs.items()}
        return node(*(np.full(shape, fill, inputs[name].dtype) for name, shape in shapes.items()))

    try:
        runs = [run(0, 2), run(1, 3)]
    except ModelError:  # a window needs room
        runs = [run(0, _ROOMY), run(1, 2 * _ROOMY)]
    if not all(isinstance(result, np.ndarray) for result in runs[0]):
        raise ModelError("only a node whose results are tensors can run outside TVM")
    return [
        given or Type(one.dtype.name, tuple(a if a == b else "?" for a, b in zip(one.shape, other.shape, strict=True)))
        for given, one, other in zip(known, *runs, strict=True)
    ]
