"""Finds, by running an operator, which elements of its operand each element of its results is made from."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from tvm_nbdebug.trial.arrays import cast, dtype_named, float_info, is_float
from tvm_nbdebug.trial.reference import ModelError, Type

#: Of a table's entries, and of the elements that finding its weights goes through.
_MOST_ENTRIES, _MOST_WORK = 2**22, 2**28
#: Far enough from 1 that a constant term does not swamp a weight.
_IMPULSE = 256
_NOT_LINEAR = "its results are not copies, weighted sums or extremes of its operand's elements"
Function = Callable[[Any], Sequence[Any]]


class GatherTable(NamedTuple):
    """One result. `indices` go into the flat operand, followed by `extras`."""

    shape: tuple[int, ...]
    indices: Any
    extras: Any
    #: Each row of elements is summed with these weights, or gives its extreme. With neither, `indices` is flat.
    weights: Any = None
    extreme: Literal["max", "min"] | None = None

    def elements(self, operand: Any) -> Any:
        return np.concatenate([operand.ravel(), self.extras])[self.indices]


def tables_of(function: Function, operand: Type | None) -> list[GatherTable]:
    """Raises `ModelError` unless they give its results on every probe, from the dtype's least values to its largest."""
    if not operand or not operand.is_static or not prod(shape := tuple(map(int, operand.shape or ()))):
        raise ModelError("its operand has no fixed shape")
    zeros = np.zeros(shape, dtype_named(operand.dtype))

    def run(flat: Any) -> list[Any]:
        return [np.array(result) for result in function(cast(flat, zeros.dtype).reshape(shape))]

    base = run(zeros)
    if any(result.dtype != zeros.dtype or not 0 < result.size <= _MOST_ENTRIES for result in base):
        raise ModelError(_NOT_LINEAR)

    def candidates() -> Iterator[list[GatherTable]]:
        for find in (_copies, _sums)[: 1 + is_float(zeros)]:
            yield find(lambda flat: _flat(run(flat), base), zeros.size, base)
        yield from (_extremes(run, zeros.size, base, extreme) for extreme in ("max", "min") if is_float(zeros))

    with np.errstate(all="ignore"):
        for tables in candidates():
            pairs = ((pair, probe) for probe in _probes(zeros) for pair in zip(tables, run(probe), strict=True))
            if (
                tables
                and all((table.indices < zeros.size).any() for table in tables)
                and all(_gives(*p, x) for p, x in pairs)
            ):
                return tables
    raise ModelError(_NOT_LINEAR)


def _flat(results: list[Any], base: list[Any]) -> list[Any]:
    """How far each element is from what an operand of zeros gives."""
    if [result.shape for result in results] != [result.shape for result in base]:
        raise ModelError("the shape of its results depends on the data")
    pairs = ((result.ravel(), zero.ravel()) for result, zero in zip(results, base, strict=True))
    return [np.where(a == b, 0, a.astype(float) - b.astype(float)) for a, b in pairs]


def _copies(response: Function, size: int, base: list[Any]) -> list[GatherTable]:
    """Each run tells one binary digit of every index, so any dtype and any size will do."""
    numbers, found = np.arange(1, size + 1), [np.zeros(zero.size, "int64") for zero in base]
    for digit in range(size.bit_length()):
        for number, moved in zip(found, response(numbers >> digit & 1), strict=True):
            number |= (moved != 0).astype("int64") << digit
    if any(number.max() > size for number in found):
        return []
    tables = []
    for number, zero in zip(found, base, strict=True):
        extras, places = np.unique(zero.ravel()[number == 0], return_inverse=True)
        indices = number - 1
        indices[number == 0] = size + places
        tables.append(GatherTable(zero.shape, indices, extras))
    return tables


def _sums(response: Function, size: int, base: list[Any]) -> list[GatherTable]:
    """One run for each element of the operand, once three runs have shown that it may be worth it."""
    some = np.random.default_rng(0).normal(size=size) * _IMPULSE
    is_odd = all(abs(a + b).max() <= abs(a).max() / 16 for a, b in zip(response(some), response(-some), strict=True))
    if not is_odd or size * (size + sum(zero.size for zero in base)) > _MOST_WORK:
        return []
    # For each result: the rows, the columns and the weights. The constant term is a weight on an extra 1.
    entries = [[_entries(zero.ravel().astype(float), size + 1)] for zero in base]
    count = 0
    for column in range(size):
        for own, moved in zip(entries, response((np.arange(size) == column) * _IMPULSE), strict=True):
            own.append(_entries(moved / _IMPULSE, column))
            count += len(own[-1][0])
        if count > _MOST_ENTRIES:
            return []
    tables = []
    for own, zero in zip(entries, base, strict=True):
        rows, columns, values = map(np.concatenate, zip(*own, strict=True))
        counts, order = np.bincount(rows, minlength=zero.size), np.argsort(rows, kind="stable")
        if not 0 < zero.size * counts.max() <= _MOST_ENTRIES:
            return []
        used = np.arange(counts.max()) < counts[:, None]
        indices, weights = np.full(used.shape, size), np.zeros(used.shape)
        indices[used], weights[used] = columns[order], values[order]
        tables.append(GatherTable(zero.shape, indices, np.array([0, 1], zero.dtype), cast(weights, zero.dtype)))
    return tables


def _extremes(run: Function, size: int, base: list[Any], extreme: Literal["max", "min"]) -> list[GatherTable]:
    """An infinity wins wherever it takes part. One run for each element, if one has shown it worth it."""
    winner, some = np.inf if extreme == "max" else -np.inf, np.random.default_rng(0).normal(size=size)
    floors = [result.ravel() for result in run(np.full(size, -winner))]
    pairs = zip(run(some), floors, strict=True)
    is_chosen = all((np.isin(a.ravel(), cast(some, a.dtype)) | (a.ravel() == floor)).all() for a, floor in pairs)
    if not is_chosen or size * (size + sum(zero.size for zero in base)) > _MOST_WORK:
        return []
    # For each result: the rows and the columns. Each row has its floor too, as an extra.
    entries = [[(np.arange(floor.size), size + np.arange(floor.size))] for floor in floors]
    for column in range(size):
        for own, result in zip(entries, run(np.where(np.arange(size) == column, winner, -winner)), strict=True):
            own.append(_entries(result.ravel() == winner, column)[:2])
    tables = []
    for own, floor, zero in zip(entries, floors, base, strict=True):
        rows, columns = map(np.concatenate, zip(*own, strict=True))
        counts = np.bincount(rows)
        if zero.size * counts.max() > _MOST_ENTRIES:
            return []
        indices = np.repeat(size + np.arange(zero.size)[:, None], counts.max(), axis=1)
        indices[np.arange(counts.max()) < counts[:, None]] = columns[np.argsort(rows, kind="stable")]
        tables.append(GatherTable(zero.shape, indices, floor, extreme=extreme))
    return tables


def _entries(column: Any, number: int) -> tuple[Any, Any, Any]:
    rows = np.flatnonzero(column)
    return rows, np.full(len(rows), number), column[rows]


def _probes(zeros: Any) -> Iterator[Any]:
    """A clip, a threshold or a guard against NaN looks linear on ordinary numbers."""
    random, dtype = np.random.default_rng(1), zeros.dtype
    if is_float(zeros):
        largest = float(float_info(dtype).max)
        for scale in (1, 1, 1e-3, 30, largest**-0.75, largest**0.75):
            noise = random.normal(size=zeros.shape) * scale
            yield from (cast(noise, dtype), cast(-noise, dtype))
        yield from (np.full_like(zeros, value) for value in (np.nan, np.inf, -np.inf))
    else:
        low, high = (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        yield from (np.asarray(random.integers(low, high, zeros.shape, dtype, endpoint=True)) for _ in range(8))
        yield from (np.full_like(zeros, value) for value in (low, high))


def _gives(table: GatherTable, result: Any, operand: Any) -> bool:
    if result.shape != table.shape:
        return False
    elements, result = table.elements(operand), result.ravel()
    if table.extreme:  # each runtime has its own way with a NaN, and its own least float
        is_ordinary = np.isfinite(operand.astype(float)).all()
        return not is_ordinary or bool((getattr(elements, table.extreme)(axis=1) == result).all())
    if table.weights is None:
        return bool(((elements == result) | ((elements != elements) & (result != result))).all())
    terms, result, info = (
        elements.astype(float) * table.weights.astype(float),
        result.astype(float),
        float_info(result.dtype),
    )
    ours, size = terms.sum(1), abs(terms).sum(1)
    if not np.isfinite(operand.astype(float)).all():
        return not (np.isfinite(result) & ~np.isfinite(ours)).any()
    allowed = 8 * float(info.eps) * (size + size.mean()) + float(info.tiny)
    return bool((abs(ours - result) <= allowed).all())
