"""The stopgap: a node that TVM's runtime hands to ONNX Runtime. It carries the real one in an attribute."""

from typing import Any

import onnx
from onnx import helper

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor

KIND, _DOMAIN = "RunInOnnxRuntime", "tvm_nbdebug"


def move_outside(editor: NodeEditor) -> None:
    model, node, types = editor.around.model, editor.node, editor.around.types
    inputs, outputs = list(dict.fromkeys(protos.reads(node))), list(filter(None, node.output))
    results = [onnx.ValueInfoProto(name=name, type=types.get(name)) for name in outputs]
    piece = protos.like(model, [node], [onnx.ValueInfoProto(name=name) for name in inputs], results, [])
    # Relax holds a shape as no tensor, until it is cast.
    given = [editor.before("Cast", n, to=onnx.TensorProto.INT64) if _may_be_a_shape(editor, n) else n for n in inputs]
    stopgap = helper.make_node(KIND, given, outputs, editor.name, domain=_DOMAIN, model=piece.SerializeToString())
    editor.nodes[editor.position] = stopgap
    if all(entry.domain != _DOMAIN for entry in model.opset_import):
        model.opset_import.add(domain=_DOMAIN, version=1)


def _may_be_a_shape(editor: NodeEditor, name: str) -> bool:
    kind = editor.type(name) if name in editor.node.input and name not in editor.around.constants else None
    return bool(
        kind and kind.dtype == "int64" and len(kind.shape or "?") == 1 and not any(protos.subgraphs(editor.node))
    )


def inside(node: Any) -> Any:
    """The real node, for running the model in ONNX Runtime alone."""
    if node.op_type != KIND:
        return node
    graph = onnx.load_model_from_string(node.attribute[0].s).graph
    given = dict(zip([value.name for value in graph.input], node.input, strict=True))
    graph.node[0].input[:] = [given.get(name, name) for name in graph.node[0].input]
    return graph.node[0]
