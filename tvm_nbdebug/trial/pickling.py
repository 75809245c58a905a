"""Pickles values that hold TVM's objects, for another process that has the same TVM."""

import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from types import CodeType
from typing import Any

import cloudpickle

#: These hold functions or machine code, and TVM's JSON of them crashes whoever uses it.
_UNSENDABLE = ("Pass", "Sequential", "PassContext", "PassInstrument", "PackedFunc", "Module", "Database", "Schedule")
#: These can be saved, and trying that would cost as much as sending their weights.
_PROGRAMS = {"IRModule", "BaseExpr", "Expr"}
#: By its address, each pass that came from `made_by`, with what makes it again.
_makers: dict[int, tuple[Any, Callable[[], Any]]] = {}


def made_by(make: Callable[[], Any]) -> Any:
    """A pass, which can then be pickled as the function that made it."""
    made = make()
    _makers[hash(made)] = made, make
    for index, inner in enumerate(getattr(made, "passes", ())):
        _makers[hash(inner)] = inner, partial(_inner_pass, make, index)
    return made


def _inner_pass(make: Callable[[], Any], index: int) -> Any:
    return make().passes[index]


def dumps(value: Any, shared: Mapping[str, Any]) -> bytes:
    """The `shared` values are left out, and `loads` is given others for them.

    All IR is saved as one graph, so that a variable stays the one that its expressions use.
    """
    file = io.BytesIO()
    pickler = _Pickler(file, shared)
    pickler.dump(value)
    cells = {name: entry for name, entry in linecache.cache.copy().items() if entry[1:2] == (None,)}  # not on disk
    return pickle.dumps((_json(pickler.nodes), cells, file.getvalue()))


def loads(data: bytes, shared: Mapping[str, Any]) -> Any:
    graph, cells, rest = pickle.loads(data)
    linecache.cache |= cells
    nodes = list(import_module("tvm").ir.load_json(graph)) if graph else []

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: Any) -> Any:
            return shared[key] if isinstance(key, str) else nodes[key]

    return Unpickler(io.BytesIO(rest)).load()


def can_send(value: Any, shared: Mapping[str, Any]) -> bool:
    try:
        pickler = _Pickler(io.BytesIO(), shared, buffer_callback=lambda _: None)
        pickler.dump(value)
        _json([node for node in pickler.nodes if not _PROGRAMS & {kind.__name__ for kind in type(node).__mro__}])
    except Exception:  # an object's own `__reduce__` may raise anything
        return False
    return True


def _json(nodes: list[Any]) -> str | None:
    tvm = sys.modules.get("tvm")
    return tvm.ir.save_json(tvm.runtime.convert(nodes)) if tvm and nodes else None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, shared: Mapping[str, Any], **options: Any) -> None:
        super().__init__(file, **options)
        self.nodes: list[Any] = []
        self._places: dict[int, str | int] = {id(value): name for name, value in shared.items()}

    def persistent_id(self, value: Any) -> str | int | None:
        if id(value) not in self._places and _kind(value) == "node":
            self._places[id(value)] = len(self.nodes)
            self.nodes.append(value)
        return self._places.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop its file's name, by which its cell is found
            return marshal.loads, (marshal.dumps(value),)
        if type(value).__name__ == "Site" and id(value.f_globals) not in self._places:  # only its place is wanted
            return type(value), (*value[:-1], {})
        match _kind(value):
            case "unsendable" if hasattr(value, "info") and hash(value) in _makers:
                return made_by, (_makers[hash(value)][1],)
            case "unsendable":
                raise pickle.PicklingError(type(value).__name__)
            case "tensor":
                return _tensor, (value.numpy(),)
            case "device":
                return _device, _place(value)
            case "target":
                return _target, (str(value), value.host)
        return super().reducer_override(value)


def _kind(value: Any) -> str | None:
    names = {kind.__name__ for kind in type(value).__mro__ if kind.__module__.startswith(("tvm.", "tvm_ffi."))}
    if not names or isinstance(value, str):
        return None
    if type(value).__module__ == "tvm.te.schedule":
        return "node"
    if names & set(_UNSENDABLE) or (type(value).__module__ == "tvm_ffi.core" and "Function" in names):
        return "unsendable" if "Object" in names or "PackedFunc" in names or hasattr(value, "handle") else None
    if "copyto" in dir(type(value)):
        return "tensor"
    return "device" if "Device" in names else "target" if "Target" in names else "node" if "Object" in names else None


def _place(device: Any) -> tuple[int, int]:
    if hasattr(device, "dlpack_device_type"):
        return int(device.dlpack_device_type()), int(device.index)
    return int(device.device_type), int(device.device_id)


def _device(kind: int, index: int) -> Any:
    return import_module("tvm").device(kind, index)


def _tensor(array: Any) -> Any:
    """On the host: the process that unpickles it must stay able to fork."""
    runtime = import_module("tvm.runtime")
    return runtime.tensor(array) if hasattr(runtime, "tensor") else runtime.ndarray.array(array)


def _target(text: str, host: Any) -> Any:
    return import_module("tvm").target.Target(text, host)
