"""Restates the shapes and dtypes that PyTorch knows, which TVM works out again by itself and may lose."""

import operator
from functools import reduce
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._sympy.functions import FloorDiv, Max, Min
from torch.utils._sympy.value_ranges import bound_sympy

from tvm_nbdebug.dialects.torch import nodes
from tvm_nbdebug.dialects.torch.draft import Draft, substitute

_ARITHMETIC = {sympy.Add: operator.add, sympy.Mul: operator.mul, FloorDiv: operator.floordiv}
_SHORT_FLOATS = (torch.float16, torch.bfloat16)


def may_be_lost(value: Any) -> bool:
    """Whether it is a tensor with a symbolic size, or of floats that an operator may hand on in a wider dtype."""
    return isinstance(value, torch.Tensor) and (value.dtype in _SHORT_FLOATS or bool(symbolic_sizes(value)))


def symbolic_sizes(tensor: Any) -> list[Any]:
    """As SymPy expressions."""
    return [size.node.expr for size in tensor.shape if isinstance(size, torch.SymInt) and size.node.expr.free_symbols]


def keep_types(program: Any) -> Any:
    """The program in the core operators that TVM reads, since a size may be lost inside a decomposition."""
    draft = Draft(program.run_decompositions())
    graph = draft.graph
    operators = [node for node in graph.nodes if node.op == "call_function"]
    sizes = _Sizes(graph, program.range_constraints)
    for node in operators:
        value, schema = node.meta.get("val"), getattr(node.target, "_schema", None)
        if node.target in (torch.sym_max, torch.sym_min):
            _settle(node)
        if not may_be_lost(value) or torch.Tag.pointwise in getattr(node.target, "tags", ()):
            continue
        _count_axis_from_front(node)
        users, result = list(node.users), node
        with graph.inserting_before(node.next):
            if value.dtype in _SHORT_FLOATS and schema and not schema.returns[0].alias_info:
                result = _call(graph, torch.ops.aten._to_copy.default, value, result, dtype=value.dtype)
            if _computes_sizes(node) and None not in (shape := list(map(sizes.of, value.shape))):
                result = _call(graph, torch.ops.aten.view.default, value, result, shape)
        for user in users:
            user.replace_input_with(node, result)
    return draft.finish()


def _settle(node: Any) -> None:
    """Of two sizes, the ranges that the program was exported with often tell which is the larger."""
    for larger, smaller in (node.args, node.args[::-1]):
        if statically_known_true(operator.ge(*torch.fx.node.map_arg((larger, smaller), lambda n: n.meta["val"]))):
            substitute(node, larger if node.target is torch.sym_max else smaller)
            return


def _computes_sizes(node: Any) -> bool:
    """Whether a symbolic size of its result is worked out, and is neither an operand's own nor given outright."""
    sizes, schema = set(symbolic_sizes(node.meta["val"])), getattr(node.target, "_schema", None)
    arguments = dict(zip((argument.name for argument in schema.arguments), node.args, strict=False)) if schema else {}
    if not sizes or (isinstance(stated := arguments.get("size"), list | tuple) and -1 not in stated):
        return False
    operands = nodes.tensors_in([source.meta.get("val") for source in node.all_input_nodes])
    return "SymInt" in str(schema) or not sizes <= {size for operand in operands for size in symbolic_sizes(operand)}


def _count_axis_from_front(node: Any) -> None:
    """TVM has other code for symbolic sizes, and not all of it takes a negative axis."""
    names = [argument.name for argument in node.target._schema.arguments] if hasattr(node.target, "_schema") else []
    axis, rank = dict(zip(names, node.args, strict=False)).get("dim"), node.meta["val"].ndim
    if isinstance(axis, int) and axis < 0 and getattr(node.all_input_nodes[0].meta.get("val"), "ndim", None) == rank:
        node.update_arg(names.index("dim"), axis + rank)


class _Sizes:
    """Nodes that compute sizes from those of the inputs, which TVM always knows."""

    def __init__(self, graph: Any, ranges: Any) -> None:
        self._graph, self._ranges, self._nodes = graph, ranges, dict[Any, Any]()
        self._axes = {
            size.node.expr: (node, axis)
            for node in reversed(graph.find_nodes(op="placeholder"))
            for axis, size in enumerate(getattr(node.meta.get("val"), "shape", ()))
            if isinstance(size, torch.SymInt)
        }

    def of(self, size: Any) -> Any:
        """A number or a node. None for a size that depends on the data."""
        if isinstance(size, int):
            return size
        return self._computed(size.node.expr.replace(lambda term: isinstance(term, Max | Min), self._settled))

    def _settled(self, extreme: Any) -> Any:
        """Its term that is the largest, or the least, throughout the ranges that the program was exported with."""
        sign = 1 if isinstance(extreme, Max) else -1
        for term in extreme.args if extreme.free_symbols <= self._ranges.keys() else ():
            if all(bound_sympy(sign * (term - other), self._ranges).lower >= 0 for other in extreme.args):
                return term
        return extreme

    def _computed(self, expression: Any) -> Any:
        if expression.is_Integer:
            return int(expression)
        if expression in self._nodes:
            return self._nodes[expression]
        if expression in self._axes:
            node, axis = self._axes[expression]
            found = _call(self._graph, torch.ops.aten.sym_size.int, node.meta["val"].shape[axis], node, axis)
        elif expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
            found = self._combined(operator.mul, [expression.base] * int(expression.exp))
        else:
            found = self._combined(_ARITHMETIC.get(expression.func), expression.args)
        self._nodes[expression] = found
        return found

    def _combined(self, function: Any, terms: Any) -> Any:
        def apply(*pair: Any) -> Any:
            return _call(self._graph, function, function(*torch.fx.node.map_arg(pair, lambda n: n.meta["val"])), *pair)

        return reduce(apply, found) if function and None not in (found := list(map(self._computed, terms))) else None


def _call(graph: Any, target: Any, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    node = graph.call_function(target, args, kwargs)
    origin = node.all_input_nodes[0].meta
    node.meta = {"val": value} | {key: origin[key] for key in ("nn_module_stack", "stack_trace") if key in origin}
    return node
