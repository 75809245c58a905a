"""Whether TVM's result for one node is wrong, or only rounded, tied or random."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import prod, sqrt
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.model import ModelError, Node, Values
from tvm_nbdebug.search.models.sample import Sample

#: Kernels use approximations of `exp` and `erf`, which no number of terms accounts for.
_LEAST_SHARE = 2e-4
_NEAR_ZERO = 1e-6
#: When floats become integers, this share of them may lie so near a half that they go either way.
_NEAR_A_HALF = 0.01


def wrong_elements(ours: Any, theirs: Any, inputs: Sequence[Any] = (), terms: int = 1) -> Any:
    """A mask. Rounding grows with the root of the number of terms summed, and with the size of the other elements."""
    if theirs.dtype.kind != "f" and ours.dtype.kind != "f":
        return ours != theirs
    precisions = [float(np.finfo(a.dtype).eps) for a in (theirs, *inputs) if a.dtype.kind == "f"]
    share = max(2 * max(precisions, default=0) * sqrt(max(terms, 4)), _LEAST_SHARE)
    ours, theirs = ours.astype("float64"), theirs.astype("float64")
    sizes = np.abs(theirs[np.abs(theirs) < 1e30])  # masks hold the lowest float
    scale = float(np.quantile(sizes, 0.9)) if sizes.size else 0.0
    return ~np.isclose(ours, theirs, rtol=share, atol=share * scale + _NEAR_ZERO, equal_nan=True)


def differs(ours: Any, theirs: Any) -> bool:
    return bool(ours.shape != theirs.shape or wrong_elements(ours, theirs).any())


def is_unlike(ours: Any, theirs: Any, along_the_way: Iterable[Any]) -> bool:
    """Allowing for the rounding of the narrowest float among the values that led to them."""
    return bool(ours.shape != theirs.shape or wrong_elements(ours, theirs, list(along_the_way)).any())


def describe(ours: Any, theirs: Any) -> str:
    if ours.shape != theirs.shape:
        return f"shape {ours.shape}, not {theirs.shape}"
    wrong = wrong_elements(ours, theirs)
    index = worst_places(ours, theirs)[0]
    return f"{int(wrong.sum()):,} of {theirs.size:,} values (expected {theirs[index]:.6g}, got {ours[index]:.6g})"


def worst_places(ours: Any, theirs: Any, count: int = 5) -> list[tuple[int, ...]]:
    wrong = wrong_elements(ours, theirs)
    gaps = np.where(wrong, _gaps(ours, theirs), -1).ravel()
    worst = np.argsort(-gaps, kind="stable")[: min(count, int(wrong.sum()))]
    return [tuple(map(int, np.unravel_index(flat, theirs.shape))) for flat in worst]


def relative_error(ours: Any, theirs: Any) -> float:
    """The largest difference, as a share of the reference's largest value. Infinite for another shape, or a NaN."""
    if ours.shape != theirs.shape:
        return float("inf")
    sizes = np.abs(theirs.astype("float64"))
    return float(_gaps(ours, theirs).max(initial=0) / (sizes[sizes < 1e30].max(initial=0) or 1))


def _gaps(ours: Any, theirs: Any) -> Any:
    ours, theirs = ours.astype("float64"), theirs.astype("float64")
    with np.errstate(all="ignore"):
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        return np.where(same, 0, np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf))


def wrong_output(piece: Sample, node: Node, ours: Values) -> str | None:
    """The first output of a node that TVM got wrong, from the same inputs as the piece has."""
    wrong = _first_wrong(piece, node, ours, piece.values)
    if wrong:
        with suppress(ModelError):  # the reference has faults of its own, so TVM may side with another implementation
            if not _first_wrong(piece, node, ours, piece.model.run(piece.feed, second=True)):
                return None
    return wrong


def _first_wrong(piece: Sample, node: Node, ours: Values, theirs: Values) -> str | None:
    inputs = [array for name in node.inputs if (array := piece.value(name)) is not None]
    names = (name for name in node.outputs if name in ours)
    return next((n for n in names if n not in theirs or _is_wrong(node, ours[n], theirs[n], inputs)), None)


def _is_wrong(node: Node, ours: Any, theirs: Any, inputs: list[Any]) -> bool:
    if ours.shape != theirs.shape or node.is_random:
        return bool(ours.shape != theirs.shape)
    terms = [size for array in inputs for size in (*array.shape, array.size // max(theirs.size, 1))]
    terms += [prod(array.shape[1:]) for array in inputs[1:2] if "conv" in node.kind.lower()]
    wrong = wrong_elements(ours, theirs, inputs, max(terms, default=1))
    if not wrong.any() or theirs.dtype.kind not in "iu":
        return bool(wrong.any())
    if node.chooses:
        return not _same_choice(inputs[0], ours, theirs)
    rounds = any(array.dtype.kind == "f" for array in inputs)
    return not (rounds and wrong.mean() <= _NEAR_A_HALF and _gaps(ours, theirs).max() <= 1)


def _same_choice(data: Any, ours: Any, theirs: Any) -> bool:
    """Whether both point at equal elements, along whichever axis fits their shape."""
    views: list[Any] = [(data.ravel(), 0, (-1,))] if theirs.size == 1 else []
    for axis in range(data.ndim):
        others = data.shape[:axis] + data.shape[axis + 1 :]
        if others in (theirs.shape, theirs.shape[:axis] + theirs.shape[axis + 1 :]):
            views.append((data, axis, (*data.shape[:axis], -1, *data.shape[axis + 1 :])))
    for view, axis, shape in views:
        with suppress(IndexError):
            chosen = (
                np.take_along_axis(view, places.astype("int64").reshape(shape), axis) for places in (ours, theirs)
            )
            if np.array_equal(next(chosen), next(chosen), equal_nan=data.dtype.kind == "f"):
                return True
    return False
