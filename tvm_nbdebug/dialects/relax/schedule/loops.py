"""Schedules for the loops that are no contraction. LLVM makes vectors of the innermost loops that they leave."""

import math
from contextlib import suppress
from itertools import product
from typing import Any

import tvm_ffi
from tvm import s_tir, tirx

from tvm_nbdebug.dialects.relax.schedule.contraction import contractions, lies_along, plain_nests, size_of, uses
from tvm_nbdebug.dialects.relax.schedule.partial_sums import WORTH_THREADS, row_reductions
from tvm_nbdebug.dialects.tir.reading import REDUCTION, kind_of, nodes_in

#: A window, as of a pooling, that is short enough to unroll.
_WINDOW = 49
#: Rows that are reduced together, so that each addition need not wait for the one before.
_ROWS = 8
#: LLVM makes no vector of a row of up to this length.
_SHORT_ROW = 16


def with_plain_loops_scheduled(function: Any, leaves_rows: bool) -> Any:
    """Contractions are left as they are, and so are row reductions if `leaves_rows`."""
    schedule = s_tir.Schedule(function)
    root = schedule.get_sblock("root")
    for block in schedule.get_child_blocks(root):
        if _is_worth_inlining(schedule, block):
            with suppress(s_tir.ScheduleError):
                schedule.compute_inline(block)
    inlined = schedule.mod["main"]
    left = [ways[0].block for ways in contractions(inlined)] + [own for _, own in row_reductions(inlined)] * leaves_rows
    plain = [block for _, block in plain_nests(inlined) if not any(map(block.same_as, left))]
    blocks = [b for b in schedule.get_child_blocks(root) if any(map(schedule.get(b).same_as, plain))]
    for step, block in product((_separate_phases, _schedule), blocks):
        with suppress(s_tir.ScheduleError):  # each primitive either keeps the results or refuses
            step(schedule, block)
    return schedule.mod["main"]


def _is_worth_inlining(schedule: Any, block: Any) -> bool:
    """Its one reader reads each element once, so nothing is computed twice."""
    own, readers = schedule.get(block), [schedule.get(reader) for reader in schedule.get_consumers(block)]
    if len(readers) != 1 or own.init is not None or len(own.writes) != 1:
        return False
    if _is_a_copy(own.body):  # such as a padding of zero
        return True
    reads = [load for load in nodes_in(readers[0].body, "TensorLoad") if load.source.same_as(own.writes[0].source)]
    is_contraction = readers[0].init is not None and len(readers[0].reads) > 1
    is_once = bool(reads) and all(tvm_ffi.structural_equal(reads[0], load) for load in reads)
    return is_once and not is_contraction and _steps(readers[0].iter_vars) <= _steps(own.iter_vars)


def _is_a_copy(store: Any) -> bool:
    is_moved = isinstance(store, tirx.BufferStore) and kind_of(store.value) == "TensorLoad"
    return is_moved and tvm_ffi.structural_equal(store.indices, store.value.indices)


def _has_short_rows(own: Any) -> bool:
    """Whether it moves a window along rows that are too short for LLVM."""
    spatial, reduced = ([a for a in own.iter_vars if (a.iter_type == REDUCTION) is wanted] for wanted in (False, True))
    return len(spatial) > 1 < size_of(spatial[-1]) <= _SHORT_ROW and 1 < _steps(reduced) <= _WINDOW


def _separate_phases(schedule: Any, block: Any) -> None:
    """Lays out a temporary array that a window strides over, so that what it reads together lies together."""
    own, temporary = schedule.get(block), schedule.get(schedule.get_sblock("root")).alloc_buffers
    if not _has_short_rows(own) or len(producers := schedule.get_producers(block)) != 1:
        return
    last = [axis for axis in own.iter_vars if axis.iter_type != REDUCTION][-1]
    for load in nodes_in(own.body, "TensorLoad"):
        steps = [n.b for n in nodes_in(load.indices[-1], "Mul") if n.a.same_as(last.var)] if load.indices else []
        is_private = any(map(load.source.same_as, temporary)) and len(schedule.get_consumers(producers[0])) == 1
        if is_private and len(steps) == 1 and all(isinstance(n, tirx.IntImm) for n in [*steps, *load.source.shape]):
            *others, index = indices = [tirx.Var("i", size.ty) for size in load.source.shape]
            phases = tirx.IndexMap(indices, [*others, index % steps[0], index // steps[0]], None)
            schedule.transform_layout(producers[0], ("write", 0), phases, tirx.const(0, load.source.dtype))
            return


def _schedule(schedule: Any, block: Any) -> None:
    own = schedule.get(block)
    pairs = list(zip(schedule.get_loops(block), own.iter_vars, strict=True))
    spatial = [(loop, axis) for loop, axis in pairs if axis.iter_type != REDUCTION and size_of(axis) > 1]
    reduced = [(loop, axis) for loop, axis in pairs if axis.iter_type == REDUCTION]
    if not spatial:
        return
    (inner, last), sums = spatial[-1], [loop for loop, _ in reduced]
    outer = [loop for loop, axis in pairs if axis.iter_type != REDUCTION and not axis.same_as(last)]
    loads = [load for load in nodes_in(own.body, "TensorLoad") if any(uses(load, axis) for _, axis in reduced)]
    is_across = any(uses(load.indices[-1], last) for load in loads)
    if _has_short_rows(own) and is_across and all(lies_along(load, last) for load in loads if uses(load, last)):
        height = int(schedule.get(outer[-1]).extent) if isinstance(schedule.get(outer[-1]).extent, tirx.IntImm) else 1
        outer[-1], rows = schedule.split(outer[-1], [None, max(n for n in range(1, _ROWS + 1) if not height % n)])
        schedule.reorder(*outer, *sums, rows, inner)
        for loop in [*sums, rows]:
            schedule.unroll(loop)
        schedule.vectorize(inner)
    elif not reduced or (_steps([axis for _, axis in reduced]) <= _WINDOW and is_across):
        schedule.reorder(*outer, inner, *sums)
        for loop in sums:
            schedule.unroll(loop)
        sums = []
    elif is_across:
        schedule.reorder(*outer, *sums, inner)
    else:
        strip, inner = schedule.split(inner, [None, math.gcd(size_of(last), _ROWS)])
        outer.append(strip)
        schedule.reorder(*outer, *sums, inner)
        schedule.unroll(inner)
    if outer and _steps(own.iter_vars) >= WORTH_THREADS:
        # TVM cannot always take a fused loop apart again if two of its lengths are symbolic.
        symbolic = [at for at, loop in enumerate(outer) if not isinstance(schedule.get(loop).extent, tirx.IntImm)]
        schedule.parallel(schedule.fuse(*outer[symbolic[-2] + 1 if symbolic[1:] else 0 :]))
    if sums:
        schedule.decompose_reduction(block, sums[0])


def _steps(axes: Any) -> int:
    return math.prod(map(size_of, axes))
