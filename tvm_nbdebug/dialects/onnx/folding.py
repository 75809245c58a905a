"""Folds constants and shape arithmetic, with onnxscript."""

from typing import Any

import numpy as np
from onnx import defs
from onnx.reference import ReferenceEvaluator
from onnx_ir.passes.common import CommonSubexpressionEliminationPass, ShapeInferencePass
from onnxscript import ir, optimizer
from onnxscript.rewriter import RewriteRuleSet
from onnxscript.rewriter.rules.common import collapse_slice_rule

from tvm_nbdebug.dialects.onnx import protos

_MOST_ROUNDS, _LARGEST_FOLDED = 100, 2**16
_DRAW = "tvm_nbdebug.draw"


def fold(model: Any) -> Any:
    inputs = protos.real_inputs(model)  # a weight that is also listed as an input would not count as a constant
    folded = ir.from_proto(protos.like(model, model.graph.node, inputs, model.graph.output, model.graph.initializer))
    for graph in folded.graphs():
        for value in (*graph.inputs, *graph.outputs, *(output for node in graph for output in node.outputs)):
            if value.shape is not None:  # some exporters write a size that is not known as -1
                value.shape = ir.Shape([None if isinstance(size, int) and size < 0 else size for size in value.shape])
    for _ in range(_MOST_ROUNDS):
        count = folded.graph.num_nodes()
        # Folding infers types node by node, which fails for an operator that is defined by its body alone.
        ShapeInferencePass(check_type=False, strict_mode=False)(folded)
        optimizer.fold_constants(folded, onnx_shape_inference=True, should_fold=_should_fold)
        has_frozen = any([_freeze_known_sizes(folded.graph, node) for node in list(folded.graph)])  # noqa: C419
        # TVM cannot tell that a slice of a whole axis, or a second node that computes the same, keeps a symbolic size.
        RewriteRuleSet([collapse_slice_rule]).apply_to_model(folded)
        _merge_equal_nodes(folded)
        optimizer.remove_unused_nodes(folded)
        if not has_frozen and folded.graph.num_nodes() >= count:
            break
    for node in folded.graph.all_nodes():  # TVM reads a constant only from `value`, not from `value_ints`
        if node.op_type == "Constant" and (tensor := ir.convenience.get_const_tensor(node.outputs[0])) is not None:
            node.attributes.clear()
            node.attributes["value"] = ir.AttrTensor("value", tensor)
    return ir.to_proto(folded)


def _may_be_random(node: Any) -> bool:
    """The library's own list lacks some of ONNX's operators, and it trusts those of other domains."""
    if not defs.has(node.op_type, node.domain) or "seed" in defs.get_schema(node.op_type, node.domain).attributes:
        return True
    bodies = (attribute.value for attribute in node.attributes.values() if attribute.type == ir.AttributeType.GRAPH)
    return any(_may_be_random(inner) for body in bodies for inner in body)


def _merge_equal_nodes(model: Any) -> None:
    """Two draws are not the same value, so for this pass each has an attribute that tells it from the others."""
    draws = list(filter(_may_be_random, model.graph))
    for number, node in enumerate(draws):
        node.attributes[_DRAW] = ir.AttrInt64(_DRAW, number)
    CommonSubexpressionEliminationPass()(model)
    for node in draws:
        del node.attributes[_DRAW]


def _should_fold(node: Any) -> bool | None:
    """Shape arithmetic is folded whatever its operators. For the rest, the library's limits on sizes stand."""
    if _may_be_random(node):
        return False
    values = [value.const_value for value in node.inputs if value is not None]
    is_shape = values and all(v is not None and v.dtype.name == "INT64" and v.size <= 8 for v in values)
    return True if is_shape and abs(values[0].numpy().astype(float).prod()) <= _LARGEST_FOLDED else None


def _freeze_known_sizes(graph: Any, node: Any) -> bool:
    """A node that picks only known sizes out of a partly known shape becomes a constant."""
    source = node.inputs[0].producer() if node.op_type in ("Gather", "Slice", "Shape", "Size") else None
    if not source or source.op_type != "Shape" or source.attributes or (shape := source.inputs[0].shape) is None:
        return False
    others = {value.name: ir.convenience.get_const_tensor(value) for value in node.inputs[1:] if value is not None}
    if any(tensor is None for tensor in others.values()):
        return False
    feed = {name: tensor.numpy() for name, tensor in others.items()}
    feed[node.inputs[0].name] = np.array([size if isinstance(size, int) else -1 for size in shape], "int64")
    result = np.asarray(ReferenceEvaluator(ir.to_proto(node)).run(None, feed)[0])
    if (result < 0).any():
        return False
    constant = ir.node("Constant", [], {"value": ir.tensor(result)}, name=node.name)
    ir.convenience.replace_nodes_and_values(graph, node, [node], [constant], node.outputs, constant.outputs)
    return True
