"""What kind of thing a variable holds, as far as that decides whether code may run again."""

import io
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

_CONTAINERS = (list, tuple, set, dict, deque)
_EXECUTORS = {"GraphModule", "VirtualMachine", "AotModule"}
#: A container's first few items stand for the rest.
_ITEMS = 32


def home_of(value: Any) -> str:
    """The name of the module that a value belongs to."""
    if isinstance(value, ModuleType):
        return value.__name__
    is_named = isinstance(value, type) or type(value).__module__ == "builtins"
    return str((is_named and getattr(value, "__module__", None)) or type(value).__module__)


def is_fixed(value: Any) -> bool:
    """Whether code that handles it can be taken not to change it."""
    return isinstance(value, ModuleType | FunctionType | type | str | int | float | PurePath)


def is_executor(value: Any) -> bool:
    """Whether it runs a compiled model. Setting its inputs or running it twice is the same as once."""
    return any(kind.__name__ in _EXECUTORS and kind.__module__.startswith("tvm.") for kind in type(value).__mro__)


def is_data(value: Any) -> bool:
    """Whether it is an array, a plain container or an iterator, as opposed to a model, a builder or a schedule."""
    return _is_array(value) or issubclass(type(value), _CONTAINERS) or _is_used_up(value)


def are_results(values: list[Any]) -> bool:
    """Whether a statement that gave these computed something: a float, or arrays with no model beside them."""
    are_arrays = [any(_is_array(p) or isinstance(p, float) for p in [value, *_items(value)]) for value in values]
    return any(isinstance(value, float) for value in values) or (bool(values) and all(are_arrays))


def is_empty(value: Any) -> bool:
    return issubclass(type(value), _CONTAINERS) and not value


def holds_iterator(value: Any) -> bool:
    """Whether reading from it may use something up: a generator, a `zip`, an open file, or what directly holds one."""
    has_fields = type(value).__dictoffset__ and not is_fixed(value) and not _is_tvms(value)
    return any(map(_is_used_up, [value, *_items(value), *(_items(vars(value)) if has_fields else ())]))


def _is_used_up(value: Any) -> bool:
    """What `relay.build` gives has a `__next__`, but only so that old code can unpack it."""
    if issubclass(type(value), io.IOBase):
        return not value.closed and bool(value.readable())
    return issubclass(type(value), Iterator) and not _is_tvms(value)


def _is_tvms(value: Any) -> bool:
    return home_of(value).partition(".")[0] in ("tvm", "tvm_ffi")


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "__dlpack__") or hasattr(type(value), "__array__")


def _items(value: Any) -> list[Any]:
    items = value.values() if issubclass(type(value), dict) else value
    return list(islice(items, _ITEMS)) if issubclass(type(value), _CONTAINERS) else []
