"""Writes a small ONNX model as the Python that makes it."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from tvm_nbdebug.dialects.model import Spell
from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.trial.reference import ModelError

#: A longer list in an attribute holds weights or a vocabulary, as those of `ai.onnx.ml` do.
_LONGEST_FLOATS, _LONGEST_OTHERS = 4, 16


def is_data(value: Any) -> bool:
    """Whether an attribute's value is the user's data, as opposed to a setting."""
    is_list = isinstance(value, list) and bool(value) and isinstance(value[0], float | int | bytes)
    return is_list and len(value) > (_LONGEST_FLOATS if isinstance(value[0], float) else _LONGEST_OTHERS)


def write(model: Any, spell: Spell) -> str:
    if any(node.op_type == function.name for node in model.graph.node for function in model.functions):
        raise ModelError("the node calls a function of the model's own")
    domains = {"", "ai.onnx", *(node.domain for node in model.graph.node)}
    opsets = (f"helper.make_opsetid({o.domain!r}, {o.version})" for o in model.opset_import if o.domain in domains)
    return (
        "from onnx import TensorProto, helper, numpy_helper\n\n"
        f"graph = {_graph(model.graph, spell)}\n"
        f"model = helper.make_model(graph, opset_imports=[{', '.join(opsets)}], ir_version={model.ir_version})\n"
    )


def _graph(graph: Any, spell: Spell) -> str:
    lists = {
        "nodes": [_node(node, spell) for node in graph.node],
        "inputs": list(map(_value, graph.input)),
        "outputs": list(map(_value, graph.output)),
        "initializer": [_tensor(tensor, spell) for tensor in graph.initializer],
    }
    lines = ["helper.make_graph(", '    name="model",']
    for name, items in lists.items():
        if len(items) > 1:
            lines += [f"    {name}=[", *(f"        {item}," for item in items), "    ],"]
        elif items or name != "initializer":
            lines.append(f"    {name}=[{''.join(items)}],")
    return "\n".join([*lines, ")"])


def _node(node: Any, spell: Spell) -> str:
    given = {a.name: _attribute(helper.get_attribute_value(a), spell) for a in node.attribute}
    options = [f"{name}={code}" if name.isidentifier() else f"**{{{name!r}: {code}}}" for name, code in given.items()]
    domain = [f"domain={node.domain!r}"] if node.domain else []
    positional = map(repr, [node.op_type, list(node.input), list(node.output)])
    return f"helper.make_node({', '.join([*positional, *domain, *options])})"


def _attribute(value: Any, spell: Spell) -> str:
    if is_data(value):
        if isinstance(value[0], bytes):
            raise ModelError("an attribute holds a list of your own words")
        return f"{spell('', np.array(value, 'float32' if isinstance(value[0], float) else 'int64'))}.tolist()"
    if isinstance(value, list):
        return f"[{', '.join(_attribute(item, spell) for item in value)}]"
    if isinstance(value, onnx.GraphProto):
        return _graph(value, spell).replace("\n", "\n        ")
    if isinstance(value, onnx.TensorProto):
        return _tensor(value, spell)
    if isinstance(value, float):
        return repr(float(f"{value:.8g}")) if abs(value) < float("inf") else f"float('{value}')"
    if isinstance(value, bytes | int):
        return repr(value.decode(errors="replace") if isinstance(value, bytes) else value)
    raise ModelError(f"an attribute of type {type(value).__name__} cannot be written")


def _tensor(tensor: Any, spell: Spell) -> str:
    if tensor.data_type not in protos.DTYPES:
        raise ModelError(f"a constant of type {onnx.TensorProto.DataType.Name(tensor.data_type)} cannot be written")
    return f"numpy_helper.from_array({spell(tensor.name, protos.array_of(tensor))}, {tensor.name!r})"


def _value(value: Any) -> str:
    kind, element = protos.type_of(value.type), onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type)
    shape = [None if size == "?" else size for size in kind.shape] if kind and kind.shape is not None else None
    return f"helper.make_tensor_value_info({value.name!r}, TensorProto.{element}, {shape!r})"
