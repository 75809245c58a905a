"""TIR's dtypes and operations in NumPy. A vector's elements are the first of two axes."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter.tree import InterpreterError
from tvm_nbdebug.dialects.vocabulary import is_loaded

_RENAMED = {"uint1": "bool", "e4m3_float8": "float8_e4m3fn", "e5m2_float8": "float8_e5m2"}


@cache
def numpy_dtype(name: str) -> tuple[Any, int]:
    """The dtype of the elements of "float32x4", and their number."""
    element, width = re.split(r"x(?=\d+$)", name) if re.search(r"x\d+$", name) else (name, "1")
    with suppress(ImportError):
        import_module("ml_dtypes")  # it gives NumPy bfloat16 and float8
    if not re.fullmatch(r"u?int[24]|float[46]_.*", element):  # TVM packs these, and NumPy does not
        with suppress(TypeError):
            return np.dtype(_RENAMED.get(element, element)), int(width)
    raise InterpreterError(f"the dtype `{name}`")


def cast(dtype: Any, value: Any) -> Any:
    return value if value.dtype == dtype else value.astype(dtype)


def overflows(dtype: Any, value: Any) -> Any:
    """Where a float does not fit this integer."""
    limits, wide = np.iinfo(dtype), value.astype("float64")
    return ~((wide > limits.min - 1) & (wide < limits.max + 1))


def reinterpret(dtype: Any, value: Any) -> Any:
    if value.dtype.itemsize != dtype.itemsize:
        raise InterpreterError(f"`reinterpret` from {value.dtype} to {dtype}")
    return value.view(dtype)


def ramp(width: int, base: Any, stride: Any) -> Any:
    return base + stride * np.arange(width, dtype=base.dtype)[:, None]


def broadcast(width: int, value: Any) -> Any:
    return np.broadcast_to(value, (width, np.size(value)))


def shuffle(picks: list[int], *vectors: Any) -> Any:
    rows = np.broadcast_arrays(*(row for vector in vectors for row in np.atleast_2d(vector)))
    return np.stack([rows[pick] for pick in picks]) if len(picks) > 1 else rows[picks[0]]


def _divide(a: Any, b: Any) -> Any:
    """Integers round towards zero."""
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _floor_mod(a: Any, b: Any) -> Any:
    return a - a // b * b if a.dtype.kind in "iu" else a % b  # NumPy's `//` is several times faster than its `%`


def _round(value: Any) -> Any:
    """A half goes to the even neighbour since TIR became TIRx, and before that away from zero."""
    whole = np.trunc(value)
    return np.rint(value) if is_loaded("tvm.tirx") else whole + np.copysign(np.abs(value - whole) >= 0.5, value)


def _bits(value: Any) -> Any:
    """The highest first, along a new last axis."""
    return (value[..., None] >> np.arange(8 * value.dtype.itemsize, dtype=value.dtype)[::-1]) & 1


def _fixed_point_multiply(x: Any, y: Any, fraction_bits: Any, shift: Any) -> Any:
    right = np.int64(fraction_bits) + np.maximum(-shift, 0)
    return ((x.astype("int64") << np.maximum(shift, 0)) * y + (np.int64(1) << (right - 1))) >> right


#: By the name of TVM's node.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Mod": np.fmod,
    "FloorDiv": np.floor_divide,
    "FloorMod": _floor_mod,
    # As TVM's own code treats NaN.
    "Min": lambda a, b: np.where(a < b, a, b),
    "Max": lambda a, b: np.where(a > b, a, b),
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "LShift": np.left_shift,
    "RShift": np.right_shift,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
}
#: Those for which the order of a run of updates does not matter, but for rounding.
COMBINERS = {"Add": np.add, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum}

_SAME_NAME = (
    "exp exp2 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh floor ceil trunc fmod hypot copysign nextafter "
    "ldexp isnan isinf isfinite bitwise_and bitwise_or bitwise_xor bitwise_not"
)
#: By the last part of an intrinsic's name. The result is then cast to the call's dtype.
INTRINSICS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    **dict.fromkeys(("likely", "tvm_thread_invariant", "ignore_loop_partition"), lambda value: value),
    **dict.fromkeys(("popcount", "ctpop"), lambda value: _bits(value).sum(-1)),
    "clz": lambda value: (_bits(value).cumsum(-1) == 0).sum(-1),
    "fabs": np.abs,
    "pow": np.power,
    "nearbyint": np.rint,
    "round": _round,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "exp10": lambda value: 10.0**value,
    "rsqrt": lambda value: 1 / np.sqrt(value),
    "sigmoid": lambda value: 1 / (1 + np.exp(-value)),
    "erf": np.vectorize(math.erf, otypes=[float]),
    "fma": lambda a, b, c: a.astype("float64") * b + c,
    "large_uint_imm": lambda low, high: np.uint64(high) << np.uint64(32) | np.uint64(low),
    "q_multiply_shift": _fixed_point_multiply,
}

_BY_ZERO = (lambda a, b: (b == 0) & (a.dtype.kind in "iu")), "a division by zero"
_TOO_FAR = (lambda a, b: (b < 0) | (b >= 8 * a.dtype.itemsize)), "a shift by more bits than its integer has"
#: For the operations that targets disagree on with some second operands: a test for those, and words for such a use.
UNDEFINED: dict[str, tuple[Callable[..., Any], str]] = {
    **dict.fromkeys(("Div", "Mod", "FloorDiv", "FloorMod"), _BY_ZERO),
    **dict.fromkeys(("LShift", "RShift", "shift_left", "shift_right"), _TOO_FAR),
}
OVERFLOWING_CAST = "a cast of a float that its integer cannot hold"
