"""Arrays in written code. It holds settings and seeded stand-ins, and never the user's weights or inputs."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.trial.arrays import cast, is_float

LONGEST_SETTING = 16


def is_setting(array: Any, *, is_constant: bool) -> bool:
    """Whether it is a single number, or a constant such as a shape or a list of axes."""
    is_shape = is_constant and array.ndim == 1 and array.dtype.name in ("int32", "int64")
    return bool(array.size <= (LONGEST_SETTING // 2 if is_shape else 1))


class ArrayWriter:
    """`needed` are the user's arrays whose values are kept. The code reads them from a list called `arrays`."""

    def __init__(self) -> None:
        self.needed: list[Any] = []
        self._seeds = count()

    def kept(self, array: Any, is_setting: bool) -> str:
        if not array.size:
            return f"np.zeros({shape_text(array.shape)}, {_dtype(array.dtype.name)})"
        is_numpys = hasattr(np, array.dtype.name)  # a file can hold no other dtype
        plain = array if is_numpys else cast(array, "float32")
        if is_setting:
            shortest = plain.astype(str).astype(float) if is_float(plain) else plain
            return f"np.array({literal(shortest.tolist())}, {_dtype(array.dtype.name)})"
        self.needed.append(plain)
        return f"arrays[{len(self.needed) - 1}]" + f".astype({_dtype(array.dtype.name)})" * (not is_numpys)

    def stand_in(self, array: Any, *, is_seeded: bool = True) -> str:
        """Seeded numbers in about the array's range. Floats are ones unless `is_seeded`, which is quicker to make."""
        shape, dtype = shape_text(array.shape), _dtype(array.dtype.name)
        if not array.size or (is_float(array) and not is_seeded):
            return f"np.ones({shape}, {dtype})"
        if not is_float(array):
            return f"{self._generator()}.integers({min(int(array.min()), 1)}, {int(array.max()) + 1}, {shape}, {dtype})"
        finite = array[np.isfinite(array)]
        low, high = (f"{float(end):.1g}" for end in ((finite.min(), finite.max()) if finite.size else (-1, 1)))
        return f"{self._generator()}.uniform({float(low):g}, {float(high):g}, {shape}).astype({dtype})"

    def made_up(self, shape: Sequence[int], dtype: str) -> str:
        """For a value that was never seen. A whole number may be an index or a divisor."""
        if "float" not in dtype:
            return f"np.ones({shape_text(shape)}, {_dtype(dtype)})"
        return f"{self._generator()}.uniform(-1, 1, {shape_text(shape)}).astype({_dtype(dtype)})"

    def _generator(self) -> str:
        return f"np.random.default_rng({next(self._seeds)})"


def _dtype(name: str) -> str:
    return literal(name) if hasattr(np, name) else f"ml_dtypes.{name}"
