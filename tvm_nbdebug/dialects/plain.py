"""TVM's types and attribute values as Python's own."""

import math
import re
from collections.abc import Iterable
from typing import Any

Shape = tuple[int | str, ...]


def shape_of(typed: Any) -> Shape | None:
    """The shape of a tensor type or an array. A symbolic size is its name, and an unknown one "?"."""
    shape: Any = getattr(typed, "shape", None)
    shape = getattr(shape, "values", shape)  # Relax's ShapeExpr
    return tuple(map(_size, shape)) if hasattr(shape, "__len__") else None


def dtype_of(typed: Any) -> str | None:
    dtype = getattr(typed, "dtype", None)
    return str(getattr(dtype, "dtype", dtype) or "") or None


def element_count(shape: Shape) -> int | None:
    """None if a size is symbolic."""
    sizes = [size for size in shape if isinstance(size, int)]
    return math.prod(sizes) if len(sizes) == len(shape) else None


def shape_text(shape: Iterable[object]) -> str:
    sizes = [str(size) for size in shape]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def plain(value: Any) -> Any:
    """A TVM value as a number, a string or a tuple of those."""
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, str):
        return str(value)
    if type(value).__name__ in ("IntImm", "FloatImm", "StringImm"):
        return value.value
    if type(value).__name__ in ("Array", "list", "tuple", "ShapeTuple", "Shape"):
        return tuple(map(plain, value))
    return str(value)


def field_names(attrs: Any) -> list[str]:
    if hasattr(attrs, "keys"):  # 0.19
        return [str(name) for name in attrs.keys()]  # noqa: SIM118 (it is not a dict)
    if described := getattr(type(attrs), "__tvm_ffi_type_info__", None):
        return [member.name for member in described.fields]
    return [name for name in dir(attrs) if not name.startswith("_") and not callable(getattr(attrs, name))]


def _size(size: Any) -> int | str:
    value = plain(size)
    return value if isinstance(value, int) else re.sub(r"^T\.Any\(\)$", "?", str(value))
