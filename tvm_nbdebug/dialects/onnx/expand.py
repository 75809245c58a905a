"""Replaces a node by the body that its schema, or the model itself, gives for it."""

from typing import Any

import onnx
from onnx import inliner

from tvm_nbdebug.dialects.onnx import protos, quantised, recurrent
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor
from tvm_nbdebug.trial.reference import ModelError

_DOMAIN = "tvm_nbdebug.body"


def expand(editor: NodeEditor) -> None:
    if editor.schema and editor.node.op_type.startswith(quantised.PREFIX):
        quantised.dequantise(editor)
        return
    if editor.schema and editor.node.op_type in recurrent.KINDS:
        recurrent.unroll(editor)
        return
    for name, value in editor.defaults.items():
        if name not in editor.attributes:
            editor.set(name, value)
    model, call, body = editor.around.model, editor.node, _body(editor)
    call.domain = body.domain = _DOMAIN
    del body.opset_import[:]
    body.opset_import.extend(model.opset_import)
    alone = onnx.ModelProto(ir_version=10, opset_import=model.opset_import, functions=[body])
    alone.opset_import.add(domain=_DOMAIN, version=1)
    alone.graph.node.append(call)
    editor.nodes = list(inliner.inline_local_functions(alone).graph.node)
    for position, node in enumerate(editor.nodes):
        node.name = f"{editor.name}/{node.op_type}_{position}"
        _prefix(node, editor.name, {"", *call.input, *call.output})


def _body(editor: NodeEditor) -> Any:
    model, node, schema = editor.around.model, editor.node, editor.schema
    if own := next((f for f in model.functions if (f.domain, f.name) == (node.domain, node.op_type)), None):
        return onnx.FunctionProto.FromString(own.SerializeToString())
    opset = protos.opset_of(model, node.domain)
    if schema and (versions := [v for v in schema.context_dependent_function_opset_versions if v <= opset]):
        types = [editor.around.types.get(name, onnx.TypeProto()).SerializeToString() for name in node.input]
        data = schema.get_context_dependent_function_with_opset_version(max(versions), node.SerializeToString(), types)
    elif schema and (versions := [v for v in schema.function_opset_versions if v <= opset]):
        data = schema.get_function_with_opset_version(max(versions))
    else:
        data = b""
    if not data:
        raise ModelError(f"ONNX defines no body for {node.op_type} at opset {opset}")
    return onnx.FunctionProto.FromString(data)


def _prefix(node: Any, prefix: str, outer: set[str]) -> None:
    """Make the names inside one body differ from those inside the next."""

    def renamed(name: str) -> str:
        return name if name in outer else f"{prefix}/{name}"

    node.input[:], node.output[:] = list(map(renamed, node.input)), list(map(renamed, node.output))
    for graph in protos.subgraphs(node):
        for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            value.name = renamed(value.name)
        for child in graph.node:
            _prefix(child, prefix, outer)
