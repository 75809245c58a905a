"""Finds, in one import by Relax, each node that has to run outside TVM for every value to keep a shape.

TVM broadcasts two symbolic sizes only if it can prove them equal. A node that runs outside gives new symbols, which may
trip a later node in turn, so finding these nodes one trial at a time would take a build for each.
"""

from collections.abc import Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from tvm import relax
from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter
from tvm_ffi import structural_equal

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor, Surroundings
from tvm_nbdebug.dialects.onnx.outside import move_outside
from tvm_nbdebug.dialects.tir.reading import kind_of, nodes_in

#: A slice "to the end" leaves such a number in a size, and no buffer can be planned for that.
_ENDLESS = 2**62


def nodes_that_lose_shapes(model: Any) -> tuple[str, ...]:
    """Their names. The importer must know the stopgap's operator. Raises what the import does in spite of them."""
    around, found = Surroundings(model), list[str]()

    def construct(importer: Any, graph: Any) -> None:
        for node, name in zip(graph.node, protos.names_of(graph.node), strict=True):
            with suppress(Exception):
                ONNXGraphImporter._construct_nodes(importer, SimpleNamespace(node=[node]))
                results = [importer._nodes[output] for output in node.output if output in around.used]
                if all(_has_shape(result) and not _is_assumed(node, importer._nodes, result) for result in results):
                    continue
            move_outside(editor := NodeEditor(around, node, name))
            ONNXGraphImporter._construct_nodes(importer, SimpleNamespace(node=editor.nodes))
            found.append(name)

    finder = type("Finder", (ONNXGraphImporter,), {"_construct_nodes": construct})
    finder({}, "float32").from_onnx(model.graph, protos.opset_of(model))
    return tuple(found)


def _is_assumed(node: Any, values: Mapping[str, Any], result: Any) -> bool:
    """Whether TVM only assumes a size: that a symbolic one which is expanded is not 1, or that a slice ends in time."""
    if node.op_type not in ("Expand", "Slice") or not (own := _sizes(values[node.input[0]])):
        return False
    pairs = zip(own[::-1], _sizes(result)[::-1], strict=False)
    changed = [(kind_of(a) == "IntImm", kind_of(b) == "IntImm") for a, b in pairs if not structural_equal(a, b)]
    return (True, False) in changed if node.op_type == "Slice" else not all(was_fixed for was_fixed, _ in changed)


def _has_shape(value: Any) -> bool:
    kind = getattr(value, "ty", None)
    if not isinstance(kind, relax.TensorType):
        return True
    numbers = (int(number) for size in _sizes(value) for number in nodes_in(size, "IntImm"))
    return len(_sizes(value)) == kind.ndim and all(number < _ENDLESS for number in numbers)


def _sizes(value: Any) -> list[Any]:
    return list(getattr(getattr(getattr(value, "ty", None), "shape", None), "values", ()))
