"""The stopgap's operator, as Relax's ONNX importer converts it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.dialects.onnx.model import OnnxModel
from tvm_nbdebug.trial.reference import ModelError, Type, Values


class Converter:
    """What Relax's ONNX importer needs of an operator."""

    @classmethod
    def get_converter(cls, _: int) -> Any:
        return cls._convert

    @staticmethod
    def _convert(builder: Any, inputs: Any, attributes: Any, _: Any) -> Any:
        from tvm_nbdebug.dialects.relax.outside import Sizes, call_python, constant_of

        piece, sizes = onnx.load_model_from_string(attributes["model"]), Sizes()
        given = {value.name: builder.normalize(expr) for value, expr in zip(piece.graph.input, inputs, strict=True)}
        del piece.graph.input[:]
        for name, argument in given.items():
            if (array := constant_of(argument)) is None:
                dtype, shape = sizes.type_of(argument)
                piece.graph.input.append(helper.make_tensor_value_info(name, protos.CODES[dtype], shape))
            else:  # the shape of a result may depend on it
                piece.graph.initializer.append(numpy_helper.from_array(array, name))
        declared = [protos.type_of(value.type) for value in piece.graph.output]
        for value in piece.graph.output:
            value.ClearField("type")
        model, names = OnnxModel(piece), [value.name for value in piece.graph.input]

        def reference(feed: Values) -> list[Any]:
            return list(model.run(feed).values())

        types, arguments = _result_types(piece, reference, declared), [given[name] for name in names]
        return call_python(
            builder, lambda *arrays: reference(dict(zip(names, arrays, strict=True))), arguments, types, sizes
        )


def _result_types(piece: Any, reference: Callable[[Values], list[Any]], declared: list[Type | None]) -> list[Type]:
    """By ONNX's inference, else as the model declares them, else from runs. The sizes are checked at run time."""
    inferred = protos.infer_types(piece)
    types = [protos.type_of(inferred.get(value.name, onnx.TypeProto())) for value in piece.graph.output]
    known = [next((t for t in pair if t and t.shape is not None), None) for pair in zip(types, declared, strict=True)]
    if all(known):
        return list(filter(None, known))
    inputs: dict[str, Any] = {value.name: protos.type_of(value.type) for value in piece.graph.input}
    runs = []
    for fill in (0, 1):
        shapes = {name: [fill + 2 if isinstance(size, str) else size for size in t.shape] for name, t in inputs.items()}
        runs.append(reference({name: np.full(shape, fill, inputs[name].dtype) for name, shape in shapes.items()}))
    if not all(isinstance(result, np.ndarray) for result in runs[0]):
        raise ModelError("only a node whose results are tensors can run outside TVM")
    return [
        given or Type(one.dtype.name, tuple(a if a == b else "?" for a, b in zip(one.shape, other.shape, strict=True)))
        for given, one, other in zip(known, *runs, strict=True)
    ]
