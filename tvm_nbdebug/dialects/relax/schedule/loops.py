"""Schedules for the loops that are no contraction. LLVM makes vectors of the innermost loops that they leave."""

import math
from contextlib import suppress
from typing import Any

from tvm import s_tir

from tvm_nbdebug.dialects.relax.schedule.contraction import contractions, plain_nests, size_of, uses
from tvm_nbdebug.dialects.tir.reading import REDUCTION, nodes_in

#: With fewer steps than this, starting the threads takes longer than they save.
_WORTH_THREADS = 32_768
#: A window, as of a pooling, that is short enough to unroll.
_WINDOW = 49
#: Rows that are reduced together, so that each addition need not wait for the one before.
_ROWS = 8


def with_plain_loops_scheduled(function: Any) -> Any:
    schedule = s_tir.Schedule(function)
    root = schedule.get_sblock("root")
    for block in schedule.get_child_blocks(root):
        if _is_worth_inlining(schedule, block):
            with suppress(s_tir.ScheduleError):
                schedule.compute_inline(block)
    inlined = schedule.mod["main"]
    tiled = [ways[0].block for ways in contractions(inlined)]
    plain = [block for _, block in plain_nests(inlined) if not any(map(block.same_as, tiled))]
    for block in [b for b in schedule.get_child_blocks(root) if any(map(schedule.get(b).same_as, plain))]:
        with suppress(s_tir.ScheduleError):  # each primitive either keeps the results or refuses
            _schedule(schedule, block)
    return schedule.mod["main"]


def _is_worth_inlining(schedule: Any, block: Any) -> bool:
    """Its one reader reads each element once, so nothing is computed twice."""
    own, readers = schedule.get(block), [schedule.get(reader) for reader in schedule.get_consumers(block)]
    if len(readers) != 1 or own.init is not None or readers[0].init is not None or len(own.writes) != 1:
        return False
    reads = [load for load in nodes_in(readers[0].body, "TensorLoad") if load.source.same_as(own.writes[0].source)]
    return len(reads) == 1 and _steps(readers[0].iter_vars) <= _steps(own.iter_vars)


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
    if not reduced or (_steps([axis for _, axis in reduced]) <= _WINDOW and is_across):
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
    fused = schedule.fuse(*outer) if outer and _steps(own.iter_vars) >= _WORTH_THREADS else None
    if fused is not None:
        schedule.parallel(fused)
    if sums:
        schedule.decompose_reduction(block, sums[0])


def _steps(axes: Any) -> int:
    return math.prod(map(size_of, axes))
