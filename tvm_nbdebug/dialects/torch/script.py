"""Writes a small exported program as the Python that makes it."""

import operator
from typing import Any

import torch

from tvm_nbdebug.dialects.model import SourceModel, Spell
from tvm_nbdebug.dialects.torch import nodes
from tvm_nbdebug.trial.reference import ModelError

_TENSOR = """def tensor(array):  # PyTorch does not read NumPy's bfloat16
    return torch.tensor(array.astype("float32")).bfloat16() if array.dtype.name == "bfloat16" else torch.tensor(array)
"""


def tensor_function(model: SourceModel) -> str:
    """What a script calls to make a tensor of an array."""
    types = (model.declared(node.name) for node in model.native.graph.find_nodes(op="placeholder"))
    return "tensor" if any(kind and kind.dtype == "bfloat16" for kind in types) else "torch.tensor"


def write(model: SourceModel, spell: Spell) -> str:
    graph = model.native.graph
    constants = [node.name for node in graph.find_nodes(op="placeholder") if node.name not in model.inputs]
    tensor = tensor_function(model)
    lines = ["import torch", "", *[_TENSOR] * (tensor == "tensor")]
    lines += [f"{n} = {tensor}({spell(n, model.constant(n))})" for n in constants]
    lines += ["import operator"] * any(not node.kind.startswith("aten.") for node in model.parts)
    lines += ["", "class Model(torch.nn.Module):", f"    def forward({', '.join(['self', *model.inputs])}):"]
    lines += [f"        {node.name} = {_call(node)}" for node in graph.nodes if node.op == "call_function"]
    lines += [f"        return {', '.join(model.outputs)},", ""]
    symbols = [
        {axis for axis, size in enumerate(t.shape or ()) if isinstance(size, str)} for t in model.inputs.values()
    ]
    axes = ", ".join("{" + ", ".join(f"{axis}: torch.export.Dim.AUTO" for axis in each) + "}" for each in symbols)
    dynamic = f", dynamic_shapes=[{axes}]" if any(symbols) else ""
    return "\n".join([*lines, f"model = torch.export.export(Model(), tuple(map({tensor}, inputs)){dynamic})\n"])


def _call(node: Any) -> str:
    if node.target is operator.getitem:
        return f"{node.args[0].name}[{node.args[1]}]"
    if hasattr(node.target, "_schema"):
        function = f"torch.ops.{nodes.kind_of(node)}"
    elif hasattr(operator, nodes.kind_of(node)):
        function = f"operator.{nodes.kind_of(node)}"
    else:
        raise ModelError(f"{nodes.kind_of(node)} cannot be written")
    return f"{function}({', '.join([*map(_code, node.args), *(f'{k}={_code(v)}' for k, v in node.kwargs.items())])})"


def _code(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_code, value))}]"
    if isinstance(value, torch.device):
        return repr(str(value))
    return f"float('{value}')" if isinstance(value, float) and not abs(value) < float("inf") else repr(value)
