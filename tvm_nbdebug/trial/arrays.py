"""Tensors of any library as NumPy arrays, and what their dtypes can hold."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np


def to_numpy(tensor: Any) -> Any:
    """The values of one of TVM's or PyTorch's tensors. NumPy gets bfloat16 from `ml_dtypes`."""
    if not hasattr(tensor, "numpy"):
        return np.asarray(tensor)
    is_torch, is_bfloat = hasattr(tensor, "detach"), str(tensor.dtype).endswith("bfloat16")
    if is_torch:
        tensor = tensor.detach().cpu().to_dense().resolve_conj().resolve_neg()
        tensor = tensor.view(import_module("torch").int16) if is_bfloat else tensor
    return tensor.numpy().view(dtype_named("bfloat16")) if is_bfloat else tensor.numpy()


def arrays_in(value: Any) -> Iterator[Any]:
    """The NumPy arrays of a tensor, or of tuples and sequences of them."""
    if type(value).__name__ in ("Shape", "ShapeTuple"):  # Relax's form of what the source model calls a tensor
        yield np.array(list(value), "int64")
    elif hasattr(value, "numpy") or isinstance(value, np.ndarray | np.generic | str) or not hasattr(value, "__len__"):
        yield to_numpy(value)
    else:
        for item in value.values() if isinstance(value, dict) else (value[index] for index in range(len(value))):
            yield from arrays_in(item)


def dtype_named(name: str) -> Any:
    """NumPy's dtype of this name, bfloat16 and float8 included."""
    return np.dtype(name if hasattr(np, name) else getattr(import_module("ml_dtypes"), name, name))


def is_numeric(value: Any) -> bool:
    """Whether it is an array of real numbers or booleans."""
    return isinstance(value, np.ndarray) and (value.dtype.kind in "biu" or is_float(value))


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and "float" in value.dtype.name


def is_finite(value: Any) -> bool:
    return not is_float(value) or bool(np.isfinite(value).all())


def number_text(number: float) -> str:
    """To about three digits, with an exponent only where it is very small or very large."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e9 else f"{number:.3g}"


def float_info(dtype: Any) -> Any:
    """As `np.finfo`, for any float."""
    dtype = dtype_named(dtype) if isinstance(dtype, str) else dtype
    return np.finfo(dtype) if issubclass(dtype.type, np.floating) else import_module("ml_dtypes").finfo(dtype)


def cast(array: Any, dtype: Any) -> Any:
    """As `astype`, with no warning for a value that overflows."""
    with np.errstate(all="ignore"):
        return np.asarray(array).astype(dtype_named(dtype) if isinstance(dtype, str) else dtype, copy=False)


def widened(value: Any) -> Any:
    """A float array in the next wider dtype. Any other value stays as it is."""
    return cast(value, "float32" if value.itemsize < 4 else "float64") if is_float(value) else value
