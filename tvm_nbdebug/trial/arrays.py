"""Whether two results are the same, element by element."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

#: By a float's size in bytes. Schedules add in different orders, so an element may be off by this share of itself,
#: and by a tenth of that share of the typical element, which covers those that come out near zero.
_TOLERANCES = {1: 0.25, 2: 5e-2, 4: 1e-3, 8: 1e-9}
_ROUNDING_PARTS = 25
#: Relative and absolute, as NumPy takes them.
Tolerance = tuple[float, float]


class Difference(NamedTuple):
    """`largest` is over all elements, also where they agree."""

    agrees: bool
    largest: float
    words: str


def arrays_in(value: Any) -> Iterator[Any]:
    """The NumPy arrays of a tensor, or of tuples of them."""
    if hasattr(value, "numpy"):
        yield (value.detach().cpu() if hasattr(value, "detach") else value).numpy()
    elif type(value).__name__ in ("Shape", "ShapeTuple"):  # Relax's form of what the source model calls a tensor
        yield np.array(list(value), "int64")
    elif isinstance(value, (np.ndarray | np.generic, str)) or not hasattr(value, "__len__"):
        yield np.asarray(value)
    else:
        for index in range(len(value)):
            yield from arrays_in(value[index])


def is_float(array: Any) -> bool:
    return "float" in array.dtype.name


def is_finite(array: Any) -> bool:
    return not is_float(array) or bool(np.isfinite(array.astype("float64")).all())


def mismatches(actual: Any, expected: Any, asked: Tolerance | None = None) -> Any:
    """A mask of the elements that differ. Integers must be equal, and floats close for the narrower dtype.

    The user's own tolerance replaces ours, down to what adding in another order can change.
    """
    sizes = [array.dtype.itemsize for array in (actual, expected) if is_float(array)]
    if not sizes:
        return actual != expected
    ours, theirs, share = actual.astype("float64"), expected.astype("float64"), _TOLERANCES[min(sizes)]
    share = share / _ROUNDING_PARTS if asked else share
    magnitudes = np.abs(theirs[np.isfinite(theirs) & (theirs != 0)])
    typical = float(np.median(magnitudes)) if magnitudes.size else 1.0
    # Past 1 the allowance grows more slowly, so that large elements do not excuse small ones.
    near_zero = share * typical if asked else share / 10 * max(min(typical, 1), typical / 10)
    close = np.isclose(ours, theirs, rtol=share, atol=near_zero, equal_nan=True)
    return ~(close | np.isclose(ours, theirs, *asked) if asked else close)


def difference(actual: Sequence[Any], expected: Sequence[Any], asked: Tolerance | None = None) -> Difference:
    """Of two lists of outputs."""
    shapes = [", ".join(str(array.shape) for array in arrays) for arrays in (actual, expected)]
    if shapes[0] != shapes[1]:
        return Difference(False, float("inf"), f"shape {shapes[0]}, not {shapes[1]}")
    wrong, largest = 0, 0.0
    for ours, theirs in zip(actual, expected, strict=True):
        wrong += int(np.sum(mismatches(ours, theirs, asked)))
        with np.errstate(invalid="ignore"):
            gaps = np.abs(ours.astype("float64") - theirs.astype("float64"))
        largest = max(largest, float(np.max(np.nan_to_num(gaps, posinf=np.inf), initial=0)))
    count = f"{wrong:,} of {sum(array.size for array in expected):,} values, " * bool(wrong)
    return Difference(not wrong, largest, f"{count}largest difference {largest:.2g}")
