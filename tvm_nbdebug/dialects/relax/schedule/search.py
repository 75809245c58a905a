"""Times a kernel alone with each of a few tiles."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import tvm

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.processor import vector_bits
from tvm_nbdebug.dialects.relax.schedule import scheduled
from tvm_nbdebug.dialects.relax.schedule.contraction import contractions
from tvm_nbdebug.dialects.tir.reading import parameters_of
from tvm_nbdebug.trial.job import Build
from tvm_nbdebug.trial.timing import clock_for, race

#: Of each way to run the vectors.
_TILES = 4


def best_tile(
    function: Any, constants: Collection[int], shapes: Sequence[Sequence[int]], target: Any
) -> tuple[int, ...] | None:
    """None unless one beats the default. `shapes` are those of a call, and tell the symbolic sizes."""
    found, bits = contractions(function, constants), vector_bits(target)
    if len(found) != 1 or [is_buffer for _, is_buffer in parameters_of(function)] != [True] * len(shapes):
        return None
    tiles, sides = [tile for way in found[0] for tile in way.tiles(bits)[:_TILES]], []
    for tile in tiles:
        kernel, packing = scheduled(function, bits, tile, constants)
        sizes = (packing[i].panels.shape if i in packing else shape for i, shape in enumerate(shapes))
        # Zero is a valid index. Floats are not zero, or all their pages would be one.
        arrays = (
            np.full([*map(int, shape)], "float" in str(buffer.dtype), str(buffer.dtype))
            for shape, buffer in zip(sizes, kernel.params, strict=True)
        )
        tensors = [dialects.current().to_tensor(array, Build("", target)) for array in arrays]
        sides.append(partial(tvm.compile(kernel.with_attr("global_symbol", "main"), target)["main"], *tensors))
    timings = race(sides, clock_for(tvm.runtime.num_threads()), 0.3)
    best = min(range(len(tiles)), key=lambda index: timings[index].usual)
    return tiles[best][: 2 + tiles[best].in_place] if timings[best].beats(timings[0]) else None
