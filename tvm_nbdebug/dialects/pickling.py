"""Pickles values that hold TVM's objects, for another process that has the same TVM."""

import io
import marshal
import pickle
import sys
from collections.abc import Mapping
from pkgutil import resolve_name
from types import CodeType
from typing import Any

import cloudpickle

from tvm_nbdebug import dialects

#: These hold functions or machine code, and TVM's JSON of them crashes whoever uses it.
_UNSENDABLE = ("Pass", "Sequential", "PassContext", "PassInstrument", "PackedFunc", "Module", "Database", "Schedule")


def dumps(value: Any, shared: Mapping[str, Any]) -> bytes:
    """The `shared` values are left out, and `loads` is given others for them.

    All IR is saved as one graph, so that a variable stays the one that its expressions use.
    """
    file = io.BytesIO()
    pickler = _Pickler(file, shared)
    pickler.dump(value)
    tvm = sys.modules.get("tvm")
    graph = tvm.ir.save_json(tvm.runtime.convert(pickler.nodes)) if tvm and pickler.nodes else None
    return pickle.dumps((graph, file.getvalue()))


def loads(data: bytes, shared: Mapping[str, Any]) -> Any:
    graph, rest = pickle.loads(data)
    nodes = list(sys.modules["tvm"].ir.load_json(graph)) if graph else []

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: Any) -> Any:
            return shared[key] if isinstance(key, str) else nodes[key]

    return Unpickler(io.BytesIO(rest)).load()


def can_send(value: Any, shared: Mapping[str, Any]) -> bool:
    try:
        _Pickler(io.BytesIO(), shared, buffer_callback=lambda _: None).dump(value)
    except Exception:  # an object's own `__reduce__` may raise anything
        return False
    return True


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
        match _kind(value):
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
    return sys.modules["tvm"].device(kind, index)


def _tensor(array: Any) -> Any:
    """On the host: the process that unpickles it must stay able to fork."""
    return resolve_name(dialects.current().tensor)(array)


def _target(text: str, host: Any) -> Any:
    return sys.modules["tvm"].target.Target(text, host)
