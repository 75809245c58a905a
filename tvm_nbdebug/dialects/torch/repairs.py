"""Applies repairs to a copy of an exported program. Each says in PyTorch what a node should do instead."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, decomposition_table
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from tvm_nbdebug.dialects.model import Repairs
from tvm_nbdebug.dialects.tables import tables_of
from tvm_nbdebug.dialects.torch import nodes
from tvm_nbdebug.dialects.torch.draft import PARAMETER, Draft, substitute
from tvm_nbdebug.dialects.torch.keeping import keep_types
from tvm_nbdebug.dialects.torch.outside import outside
from tvm_nbdebug.trial.arrays import to_numpy
from tvm_nbdebug.trial.reference import ModelError

Function = Callable[..., Any]

_WIDER = dict.fromkeys((torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32), torch.int64)
_WIDER |= dict.fromkeys((torch.float16, torch.bfloat16), torch.float32)
_DEEPEST_BODY, _LARGEST_FOLDED = 8, 2**20


def apply(program: Any, repairs: Repairs) -> Any:
    if only_onnx := repairs.given.keys() & {"opset", "spell_out", "trim"}:
        raise ModelError(f"{min(only_onnx)} is a repair for ONNX models only")
    draft = Draft(program)
    if repairs.shapes:
        draft.pin(repairs.shapes)
    for _ in range(_DEEPEST_BODY):
        for node in _chosen(draft, repairs.expand):
            _replace(draft, node, lambda function: function, _decompositions(node.target))
    if repairs.fold:
        _fold(draft)
    for names, change in ((repairs.unify, _unified), (repairs.widen, _widened)):
        for node in _chosen(draft, names):
            _replace(draft, node, change, {})
    for node in _chosen(draft, repairs.tabulate):
        _replace(draft, node, _tabulated(draft, node), {})
    for node in _chosen(draft, repairs.outside):
        if nodes.read(node).is_random:
            node.meta["custom"] = {nodes.RANDOM: True}
        _replace(draft, node, outside, {})
    if repairs.align:
        draft.align()
    return keep_types(draft.finish()) if repairs.keep_types else draft.finish()


def _chosen(draft: Draft, names: Sequence[str]) -> list[Any]:
    return [n for n in draft.graph.nodes if nodes.is_operator(n) and (n.name in names or nodes.kind_of(n) in names)]


def _replace(draft: Draft, node: Any, change: Callable[[Function], Function], table: dict[Any, Function]) -> None:
    function, sources = nodes.as_function(node, draft.program.graph_module)
    examples = [source.meta["val"] for source in sources]
    changed = change(function)
    body = make_fx(lambda *values: changed(*values), table, "symbolic", pre_dispatch=not table)(*examples)
    body.graph.eliminate_dead_code()
    copies = dict(zip(body.graph.find_nodes(op="placeholder"), sources, strict=True))
    with draft.graph.inserting_before(node):
        for position, inner in enumerate(n for n in body.graph.nodes if n.op not in ("placeholder", "output")):
            name = f"{node.name}__{position}"
            if inner.op == "get_attr":
                copies[inner] = draft.add_input(name, getattr(body, inner.target), is_constant=True)
                continue
            args, kwargs = torch.fx.node.map_arg((inner.args, inner.kwargs), copies.__getitem__)
            copies[inner] = draft.graph.create_node("call_function", inner.target, args, kwargs, name)
            kept = {key: node.meta[key] for key in ("nn_module_stack", "stack_trace", "custom") if key in node.meta}
            copies[inner].meta = inner.meta | kept
    substitute(node, torch.fx.node.map_arg(body.graph.output_node().args[0], copies.__getitem__))
    if not table and (same := [new for new in copies.values() if new.target == node.target and new not in sources]):
        same[-1].name = node.name  # so that the next repair of this node finds it


def _decompositions(target: Any) -> dict[Any, Function]:
    """TVM's importer applies the core ones itself. The others end in `prims`, which it lacks, so those go back."""
    own = {target: decomposition_table[target]} if target in decomposition_table else {}
    return {**core_aten_decompositions(), **own, **_primitives()}


@cache
def _primitives() -> dict[Any, Function]:
    overloads = (getattr(getattr(torch.ops.prims, name), "default", None) for name in list(torch.ops.prims))
    return {overload: overload.impl_aten for overload in overloads if overload and hasattr(overload, "impl_aten")}


def _in_dtypes(function: Function, choose: Callable[[Any, list[Any]], Any]) -> Function:
    def changed(*values: Any) -> Any:
        tensors = nodes.tensors_in(values)
        cast = pytree.tree_map_only(torch.Tensor, lambda t: _to(t, choose(t.dtype, tensors)), values)
        # The first call only gives the dtypes to go back to, and is dropped as dead code.
        return pytree.tree_map(lambda old, new: _to(new, old.dtype), function(*values), function(*cast))

    return changed


def _to(tensor: Any, dtype: Any) -> Any:
    return tensor if tensor.dtype == dtype else torch.ops.aten._to_copy.default(tensor, dtype=dtype)


def _widened(function: Function) -> Function:
    return _in_dtypes(function, lambda dtype, _: _WIDER.get(dtype, dtype))


def _unified(function: Function) -> Function:
    return _in_dtypes(function, lambda _, tensors: reduce(torch.promote_types, (t.dtype for t in tensors)))


def _tabulated(draft: Draft, node: Any) -> Callable[[Function], Function]:
    (function, sources), known = nodes.as_function(node, draft.program.graph_module), _constants(draft, _updated(draft))
    varying = [source for source in sources if source.name not in known]
    if len(varying) != 1:
        raise ModelError(f"{node.name!r} does not have exactly one operand that varies")

    is_several = isinstance(node.meta["val"], list | tuple)
    used = sorted({pick.args[1] for pick in node.users if pick.users}) if is_several else [0]

    def on_array(array: Any) -> list[Any]:
        results = function(*(known.get(source.name, nodes.to_torch(array)) for source in sources))
        return [to_numpy(nodes.tensors_in(results)[position]) for position in used]

    tables = tables_of(on_array, nodes.type_of(varying[0].meta["val"]))
    constants = [list(map(nodes.to_torch, (table.indices, table.extras, table.weights))) for table in tables]

    def looked_up(*values: Any) -> Any:
        flat, results = values[sources.index(varying[0])].reshape(-1), []
        for table, (indices, extras, weights) in zip(tables, constants, strict=True):
            found = (torch.cat([flat, extras]) if extras.numel() else flat).index_select(0, indices.reshape(-1))
            found = found if weights is None else (found.reshape(weights.shape) * weights).sum(1)
            if table.extreme:  # TVM's importer has neither `amax` nor `min` along an axis
                rows = found.reshape(indices.shape)
                found = rows.max(1).values if table.extreme == "max" else -(-rows).max(1).values
            results.append(found.reshape(table.shape))
        by_position = dict(zip(used, results, strict=True))  # nothing reads the others
        return [by_position.get(at, results[0]) for at in range(len(node.meta["val"]))] if is_several else results[0]

    return lambda _: looked_up


def _constants(draft: Draft, updated: set[str]) -> dict[str, Any]:
    """Parameters are none, since they may be given other values later."""
    placeholders = draft.graph.find_nodes(op="placeholder")
    left_out = updated | {node.name for node in placeholders if node.meta.get(PARAMETER)}
    return {n: v for n, v in draft.weights.items() if not (isinstance(v, torch.nn.Parameter) or n in left_out)}


def _fold(draft: Draft) -> None:
    updated = _updated(draft)
    known = _constants(draft, updated)
    folded = []
    for node in [node for node in draft.graph.nodes if node.op == "call_function" and node.name not in updated]:
        function, sources = nodes.as_function(node, draft.program.graph_module)
        value = node.meta.get("val")
        sizes = [tensor.numel() for tensor in nodes.tensors_in(value)]
        is_small = sizes and all(isinstance(size, int) and size <= _LARGEST_FOLDED for size in sizes)
        if isinstance(value, int):
            known[node.name] = value
        elif is_small and all(source.name in known for source in sources) and not nodes.read(node).is_random:
            known[node.name] = function(*(known[source.name] for source in sources))
            folded.append(node)
    for node in reversed(folded):
        if node.users and isinstance(known[node.name], torch.Tensor):
            node.replace_all_uses_with(
                draft.add_input(f"{node.name}_folded", known[node.name].contiguous(), is_constant=True)
            )
        if not node.users:
            draft.graph.erase_node(node)


def _updated(draft: Draft) -> set[str]:
    """The values that the program changes in place, and all that share their memory."""
    signature = draft.program.graph_signature
    found = [name for name, path in signature.inputs_to_buffers.items() if path in signature.buffers_to_mutate.values()]
    sharing = defaultdict[str, set[str]](set)
    for node in draft.graph.nodes:
        for source, is_written in _aliased_inputs(node):
            sharing[node.name].add(source.name)
            sharing[source.name].add(node.name)
            found += [source.name] * is_written
    for name in found:
        found += sharing[name].difference(found)
    return set(found)


def _aliased_inputs(node: Any) -> Iterator[tuple[Any, bool]]:
    """The inputs that a node may return a view of or write to, each with whether it writes."""
    if node.target is operator.getitem:
        yield node.args[0], False
    elif isinstance(node.target, torch._ops.HigherOrderOperator):  # such as a `no_grad` block, which may do anything
        yield from ((source, True) for source in node.all_input_nodes)
    elif schema := getattr(node.target, "_schema", None):
        given = {**dict(zip((argument.name for argument in schema.arguments), node.args, strict=False)), **node.kwargs}
        is_training = bool(given.get("training") or given.get("use_input_stats"))
        for argument in schema.arguments:
            is_statistic = is_training and argument.name.startswith("running_")  # which no schema marks as written
            if argument.alias_info or is_statistic:
                sources = (s for s in pytree.tree_leaves(given.get(argument.name)) if isinstance(s, torch.fx.Node))
                yield from ((source, is_statistic or argument.alias_info.is_write) for source in sources)
