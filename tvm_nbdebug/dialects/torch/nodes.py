"""Reads the nodes of an exported graph."""

import operator
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import fx
from torch.utils import _pytree as pytree

from tvm_nbdebug.trial.reference import Part, Type

DTYPES = {"bool", "bfloat16", "float16", "float32", "float64", "uint8", "int8", "int16", "int32", "int64"}
#: In a node's `meta["custom"]`, which a decomposition keeps: it runs a random operator outside TVM.
RANDOM = "tvm_nbdebug.random"
_LOOKING_UP = re.compile(r"aten\.(embedding|index_select|gather)\.")
_CHOOSING = re.compile(r"argm(ax|in)|topk|sort|kthvalue|median|mode|\b(cum)?m(ax|in)\b")


def is_operator(node: Any) -> bool:
    """Picking one of an operator's results counts as part of that operator."""
    return bool(node.op == "call_function" and node.target is not operator.getitem)


def kind_of(node: Any) -> str:
    return str(node.target) if hasattr(node.target, "_schema") else str(node.target.__name__)


def with_picks(node: Any) -> list[Any]:
    return [node, *(pick for user in node.users if user.target is operator.getitem for pick in with_picks(user))]


def read(node: Any) -> Part:
    kind, schema = kind_of(node), getattr(node.target, "_schema", None)
    names = [argument.name for argument in schema.arguments] if schema else map(str, range(len(node.args)))
    given = {**dict(zip(names, node.args, strict=False)), **node.kwargs}
    plain = fx.node.map_arg(given, lambda _: ...)
    switches = [given.get(name) for name in ("train", "training")]
    draws = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) and False not in switches
    draws = draws and ("attention" not in kind or bool(given.get("dropout_p")))
    return Part(
        node.name,
        kind,
        tuple(source.name for source in node.all_input_nodes if source.op != "get_attr"),
        tuple(result.name for result in with_picks(node)),
        {name: str(value).replace("Ellipsis", "…") for name, value in plain.items() if value is not ...},
        *origin(node),
        is_random=draws or RANDOM in node.meta.get("custom", {}),
        measures=kind.startswith("aten.sym_"),
        chooses=bool(_CHOOSING.search(kind)),
        lookup_axis=given.get("dim", 0) if _LOOKING_UP.match(kind) else None,
    )


def origin(node: Any) -> tuple[str, tuple[str, int, str] | None]:
    """The path of its module, and the innermost line outside PyTorch itself that made it."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    frames = re.findall(r'File "(.+?)", line (\d+), in (\S+)', node.meta.get("stack_trace") or "")
    own = [(file, int(line), function) for file, line, function in frames if not re.search(r"[/\\]torch[/\\]", file)]
    return paths[-1] if paths else "", own[-1] if own else None


def type_of(value: Any) -> Type | None:
    if not isinstance(value, torch.Tensor) or (dtype := str(value.dtype).removeprefix("torch.")) not in DTYPES:
        return None
    return Type(dtype, tuple(size if isinstance(size, int) else str(size) for size in value.shape))


class _Operand(NamedTuple):
    position: int


class NodeCall:
    """What a node does, as a function of the nodes that it reads. It can be pickled."""

    def __init__(self, node: Any, root: Any) -> None:
        self.sources = [source for source in node.all_input_nodes if source.op != "get_attr"]
        given = {s: operator.attrgetter(s.target)(root) for s in node.all_input_nodes if s.op == "get_attr"}
        given |= {source: _Operand(position) for position, source in enumerate(self.sources)}
        self._target, self._arguments = node.target, fx.node.map_arg((node.args, node.kwargs), given.__getitem__)

    def __call__(self, *values: Any) -> Any:
        args, kwargs = pytree.tree_map_only(
            _Operand, lambda operand: values[operand.position], self._arguments, lambda item: type(item) is _Operand
        )
        return self._target(*args, **kwargs)

    def __getstate__(self) -> tuple[str, Any]:
        """PyTorch's operators are stored by their names."""
        return f"{self._target.namespace}.{self._target.__name__}", self._arguments

    def __setstate__(self, state: tuple[str, Any]) -> None:
        self._target, self._arguments = operator.attrgetter(state[0])(torch.ops), state[1]


def as_function(node: Any, root: Any) -> tuple[NodeCall, list[Any]]:
    """What a node does, and the nodes that it takes."""
    return (call := NodeCall(node, root)), call.sources


def to_torch(value: Any) -> Any:
    """A NumPy array as a tensor that shares its memory. Any other value stays as it is."""
    if not isinstance(value, np.ndarray):
        return value
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the array is read-only
        is_bfloat = value.dtype.name == "bfloat16"
        return torch.from_numpy(value.view("int16")).view(torch.bfloat16) if is_bfloat else torch.from_numpy(value)


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]
