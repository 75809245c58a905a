"""Writes a sum or an extreme along rows as a vector of partial results, which are then joined in pairs.

The order of the additions changes, so this is part of `fast_math`. `Schedule.rfactor` would test each element of a
ragged row.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import tvm_ffi
from tvm import tirx

from tvm_nbdebug.dialects.relax.schedule.contraction import lies_along, plain_nests, size_of, uses
from tvm_nbdebug.dialects.relax.schedule.statements import at, block, loop_nest, unflattened
from tvm_nbdebug.dialects.tir.reading import REDUCTION, nodes_in

_KIND = tirx.ForKind
#: With fewer steps than this, starting the threads takes longer than they save.
WORTH_THREADS = 32_768
#: Several registers, so that each addition need not wait for the one before.
_MOST_LANES, _FEWEST_LANES = 64, 8


def row_reductions(function: Any) -> Iterator[tuple[Any, Any]]:
    """Each plain nest, with its block, that reduces float32 elements that are neighbours in memory."""
    for nest, own in plain_nests(function):
        store, init = own.body, own.init
        if not (isinstance(store, tirx.BufferStore) and isinstance(init, tirx.BufferStore)):
            continue
        value, last = store.value, own.iter_vars[-1]
        starts_right = isinstance(init.value, tirx.FloatImm) and not (isinstance(value, tirx.Add) and init.value.value)
        if not isinstance(value, tirx.Add | tirx.Max | tirx.Min) or str(value.ty) != "float32" or not starts_right:
            continue
        loads, spatial = nodes_in(value.b, "TensorLoad"), [a.var for a in own.iter_vars if a.iter_type != REDUCTION]
        if (
            tvm_ffi.structural_equal(value.a, tirx.BufferLoad(store.buffer, store.indices))
            and all(tvm_ffi.structural_equal(place.indices, spatial) for place in (store, init))
            and last.iter_type == REDUCTION
            and size_of(last) >= 2 * _FEWEST_LANES
            and not any(load.source.same_as(store.buffer) for load in loads)
            and all(lies_along(load, last) for load in loads if uses(load, last))
        ):
            yield nest, own


def with_partial_sums(own: Any) -> Any:
    """The loops that take the place of a row reduction's."""
    store, last = own.body, own.iter_vars[-1]
    spatial = [axis for axis in own.iter_vars if axis.iter_type != REDUCTION]
    outer = [axis for axis in own.iter_vars[:-1] if axis.iter_type == REDUCTION]
    number, length, join = partial(tirx.IntImm, str(last.var.ty)), last.dom.extent, type(store.value)
    most = min(size_of(last), _MOST_LANES) if isinstance(length, tirx.IntImm) else 2 * _FEWEST_LANES
    width = 1 << (most.bit_length() - 1)
    lanes = tirx.decl_buffer([number(width)], "float32", "lanes")

    def update(lane: Any, value: Any) -> Any:
        held = tirx.BufferLoad(lanes, [lane])
        # TVM's `max` and `min` keep a NaN only as their second operand, so another order would lose one.
        joined = join(held, value) if join is tirx.Add else tirx.Select(tirx.isnan(held), held, join(held, value))
        return tirx.BufferStore(lanes, joined, [lane])

    def each_lane(count: int, statement: Any) -> Any:
        return loop_nest([(number(count), _KIND.VECTORIZED)], statement)

    def one_row(place: list[Any], *indices: Any) -> Any:
        def add(step: Any, lane: Any) -> Any:
            return update(lane, at(store.value.b, [*spatial, *outer, last], [*place, *indices, step * width + lane]))

        whole = loop_nest([(length // width, _KIND.SERIAL)], lambda step: each_lane(width, partial(add, step)))
        return tirx.SeqStmt([whole, loop_nest([(length % width, _KIND.SERIAL)], partial(add, length // width))])

    def one_result(index: Any) -> Any:
        place = unflattened(index, [axis.dom.extent for axis in spatial])
        halves = (width >> level for level in range(1, width.bit_length()))
        steps = [
            each_lane(width, lambda lane: tirx.BufferStore(lanes, own.init.value, [lane])),
            loop_nest([(axis.dom.extent, _KIND.SERIAL) for axis in outer], partial(one_row, place)),
            *(each_lane(half, lambda i, half=half: update(i, tirx.BufferLoad(lanes, [i + half]))) for half in halves),
            tirx.BufferStore(store.buffer, tirx.BufferLoad(lanes, [number(0)]), place),
        ]
        return block("row", steps, [lanes])

    kind = _KIND.PARALLEL if math.prod(map(size_of, own.iter_vars)) >= WORTH_THREADS else _KIND.SERIAL
    return loop_nest([(math.prod((axis.dom.extent for axis in spatial), start=number(1)), kind)], one_result)
