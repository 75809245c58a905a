"""What a compiled model calls for a node that runs outside TVM. The model holds that node, so it can be shipped."""

import pickle
import secrets
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from tvm_nbdebug.trial.reference import ModelError

#: TVM's error quotes this name in a process that has not registered it.
FUNCTION = "stopgap.call_tvm_nbdebug.enable_stopgaps_first"
_KEY_BYTES = 16
#: From NumPy arrays and numbers to a list of arrays.
Node = Callable[..., Sequence[Any]]
_nodes: dict[bytes, tuple[Node, list[str]]] = {}


def enable_stopgaps() -> None:
    """Let this process run a library that was compiled from a model with `repair(outside=...)`.

    Call it before you load one. Like any library, such a one runs code of its own, so load only those that you trust.
    """
    tvm = import_module("tvm")
    if hasattr(tvm, "register_global_func"):
        tvm.register_global_func(FUNCTION, _returning, override=True)
    else:
        tvm.register_func(FUNCTION, _filling, override=True)


def packed(node: Node, dtypes: list[str]) -> tuple[Any, Any]:
    """The first two arguments of `FUNCTION`: a key for the node, and the node for a process that lacks that key."""
    import numpy as np

    key = secrets.token_bytes(_KEY_BYTES)
    _nodes[key] = node, dtypes
    try:
        data = pickle.dumps(_nodes[key])
    except Exception:  # it still runs here
        data = pickle.dumps(None)
    return np.frombuffer(key, "uint8").copy(), np.frombuffer(data, "uint8").copy()


def _unpacked(key: Any, data: Any) -> tuple[Node, list[str]]:
    if (name := key.numpy().tobytes()) not in _nodes:
        if not (found := pickle.loads(data.numpy().tobytes())):
            raise ModelError("a node of this model could not be stored, so it runs only where it was imported")
        _nodes[name] = found
    return _nodes[name]


def _results(node: Node, dtypes: list[str], values: Sequence[Any]) -> list[Any]:
    import numpy as np

    results = node(*(value.numpy() if hasattr(value, "numpy") else value for value in values))
    return [np.asarray(result, dtype, order="C") for result, dtype in zip(results, dtypes, strict=True)]


def _returning(key: Any, data: Any, *values: Any) -> list[Any]:
    """As Relax calls it."""
    tensor = import_module("tvm").runtime.tensor
    return [tensor(array, key.device) for array in _results(*_unpacked(key, data), values)]


def _filling(key: Any, data: Any, *tensors: Any) -> None:
    """As Relay calls it, with the outputs after the inputs."""
    node, dtypes = _unpacked(key, data)
    for output, array in zip(tensors[-len(dtypes) :], _results(node, dtypes, tensors[: -len(dtypes)]), strict=True):
        output.copyfrom(array)
