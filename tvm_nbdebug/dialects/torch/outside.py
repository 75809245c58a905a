"""The stopgap: an operator that no decomposition looks into, and that TVM's runtime hands back to PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tvm_nbdebug.dialects.torch import nodes
from tvm_nbdebug.trial.arrays import to_numpy
from tvm_nbdebug.trial.reference import ModelError

#: What each such node does, given its tensors and its sizes. The node holds a position in this list.
_functions: list[Callable[[list[Any], list[int]], Any]] = []


def _run(tensors: list[torch.Tensor], sizes: list[int], key: int) -> list[torch.Tensor]:
    results = nodes.tensors_in(_functions[key](tensors, sizes))
    return [result.clone(memory_format=torch.contiguous_format) for result in results]


def _in_order(function: Callable[..., Any], is_tensor: list[bool], tensors: list[Any], sizes: list[int]) -> Any:
    given = iter(sizes), iter(tensors)
    return function(*(next(given[which]) for which in is_tensor))


def _on_arrays(function: Callable[[list[Any], list[int]], Any], count: int, *values: Any) -> list[Any]:
    results = function(list(map(nodes.to_torch, values[:count])), list(map(int, values[count:])))
    return list(map(to_numpy, nodes.tensors_in(results)))


_operator = torch.library.custom_op("tvm_nbdebug::run_in_pytorch", _run, mutates_args=())
_operator.register_fake(_run)


def outside(function: Callable[..., Any]) -> Callable[..., Any]:
    def moved(*values: Any) -> Any:
        _functions.append(partial(_in_order, function, [isinstance(value, torch.Tensor) for value in values]))
        sizes = [value for value in values if not isinstance(value, torch.Tensor)]
        results = iter(_operator(nodes.tensors_in(values), sizes, len(_functions) - 1))
        with torch.fx.experimental.proxy_tensor.disable_proxy_modes_tracing():
            shaped = function(*values)
        return pytree.tree_map_only(torch.Tensor, lambda _: next(results), shaped)

    return moved


def converters(importer: Any) -> dict[str, Any]:
    """For the table of Relax's importer."""
    return {"run_in_pytorch.default": lambda node: _convert(importer, node)}


def _convert(importer: Any, node: Any) -> list[Any]:
    from tvm_nbdebug.dialects.relax.outside import Sizes, call_python

    (sources, numbers, key), sizes = node.args, Sizes()
    tensors, count = [importer.env[source] for source in sources], len(sources)
    names: dict[str, int | str] = {}  # from PyTorch's name for each symbolic size to ours
    for source, tensor in zip(sources, tensors, strict=True):
        names |= dict(zip(map(str, source.meta["val"].shape), sizes.type_of(tensor).shape or (), strict=True))
    types = list(filter(None, map(nodes.type_of, node.meta["val"])))
    if len(types) != len(node.meta["val"]):
        raise ModelError("a result of this node has a dtype that TVM lacks")
    types = [
        t._replace(shape=tuple(names.get(s, "?") if isinstance(s, str) else s for s in t.shape or ())) for t in types
    ]

    call = partial(_on_arrays, _functions[key], count)
    arguments = [*tensors, *(importer.env.get(number, number) for number in numbers)]
    result = call_python(importer.block_builder, call, arguments, types, sizes)
    return [result] if len(types) == 1 else list(result.fields)
