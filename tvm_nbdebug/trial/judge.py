"""The one judge of whether two arrays agree."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tvm_nbdebug.report import Element
from tvm_nbdebug.trial.arrays import float_info, is_float, is_numeric, number_text

#: Relative and absolute, as NumPy takes them.
Tolerance = tuple[float, float]
#: An element may be off by this many units in its own last place, and by this many times its measured spread.
_LAST_PLACES = _SPREADS = 4
#: Fewer elements than this say too little about the typical one.
_MANY = 64
_MOST_ELEMENTS = 5


@dataclass
class Difference:
    agrees: bool
    #: Such as "3 of 16 values, largest difference 0.5".
    words: str
    #: How many elements are beyond their allowance.
    count: int = 0
    #: The largest difference, as a share of the largest expected value. It is for charts, and decides nothing.
    error: float | None = None
    worst: list[Element] = field(default_factory=list)
    #: Slight enough to be rounding inside one operator. That is no excuse until a wider dtype has shown it.
    is_slight: bool = False
    #: Such as "largest difference 0.5".
    largest: str = "no difference"


def judge(
    actual: Any, expected: Any, spread: Any = 0.0, *, precision: float = 0.0, asked: Tolerance | None = None
) -> Difference:
    """Whether each element is within its own allowance.

    `spread` is how far each element moved when the reference was run with rounding noise. `precision` is the epsilon
    of the coarsest dtype on the way to it. A tolerance that the user `asked` for can only allow more.
    """
    if actual.shape != expected.shape:
        return Difference(False, f"shape {actual.shape}, not {expected.shape}", max(expected.size, 1))
    values = f"{expected.size:,} value{'s' * (expected.size != 1)}"
    if not is_numeric(actual) or not is_numeric(expected):
        count = int(np.sum(actual != expected))
        return Difference(not count, f"{count:,} of {values}", count)
    with np.errstate(all="ignore"):
        gaps, sizes = gaps_between(actual, expected), np.abs(expected.astype("float64"))
        sizes = np.where(np.isfinite(sizes), sizes, 0)
        floats = [float_info(array.dtype) for array in (actual, expected) if is_float(array)]
        epsilon = max((float(info.eps) for info in floats), default=0.0)
        # Below the normal range there is no relative precision, and kernels may flush float32 and float64 to zero.
        least = max((float(i.smallest_subnormal if i.bits < 32 else i.tiny) for i in floats), default=0.0)
        own = _LAST_PLACES * np.maximum(epsilon * sizes, least)
        own = np.maximum(own, asked[0] * sizes + asked[1]) if asked else own
        is_index = not floats and expected.itemsize > 1
        outside = gaps > own + (1 if is_index else _SPREADS) * spread
        # Rounding leaves most elements well inside their allowance, and leaves them some of their digits.
        unusual = (gaps > own + spread) & (gaps.size >= _MANY) & bool(floats)
        swamped = (gaps > own + max(precision, epsilon) ** 0.25 * sizes) & bool(floats)
        wrong = outside | (unusual & _holds_for_most(unusual)) | (swamped & _holds_for_most(swamped))
        is_slight = bool(floats) and (gaps <= epsilon**0.5 * (1 + sizes))[wrong].all()
        # In 16 bits that bound is wide enough to hold all of a tensor of small values.
        is_slight = is_slight and not (epsilon > 1e-4 and 2 * np.sum(outside & swamped) >= gaps.size)
        largest, count = float(gaps.max(initial=0)), int(wrong.sum())
        error = largest / (float(sizes.max(initial=0)) or 1)
    how = f"largest difference {number_text(largest)}" if np.isfinite(largest) else "NaN or Inf on one side only"
    words = f"{count:,} of {values}, {how}" if count else how
    worst = _worst(actual, expected, np.where(wrong, gaps, -1), count) if count else []
    return Difference(not count, words, count, error if np.isfinite(error) else None, worst, bool(is_slight), how)


def gaps_between(actual: Any, expected: Any) -> Any:
    """The size of each element's difference: 0 where both are the same NaN or Inf, and Inf where only one is."""
    ours, theirs = actual.astype("float64"), expected.astype("float64")
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf)
    if not is_float(actual) and not is_float(expected):  # a float64 does not tell large integers apart
        return np.where(actual == expected, 0, np.maximum(gaps, 1))
    return np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, gaps)


def _holds_for_most(mask: Any) -> bool:
    return bool(2 * np.sum(mask) > np.size(mask))


def _worst(actual: Any, expected: Any, gaps: Any, count: int) -> list[Element]:
    order = np.argsort(-gaps.ravel(), kind="stable")[: min(count, _MOST_ELEMENTS)]
    places = (np.unravel_index(flat, expected.shape) for flat in order)
    return [Element(list(map(int, place)), str(expected[place]), str(actual[place])) for place in places]
