"""Writes a contraction as tiles that are summed in vector registers.

A tile that overhangs the output repeats the last row or column, so its inner loop has no test at
any size. `Schedule.split` would put one there, which is why these loops are written out. Each element is still summed
in the same order.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import tvm_ffi
from tvm import tirx

from tvm_nbdebug.dialects.relax.schedule.contraction import Contraction, Tile, size_of
from tvm_nbdebug.dialects.relax.schedule.statements import at, block, loop_nest, sequence, unflattened

_KIND = tirx.ForKind


class Tiling:
    """`panels` is the weight, packed so that each tile reads its part in one sweep."""

    def __init__(self, contraction: Contraction, tile: Tile) -> None:
        self._of, self._tile = contraction, tile
        self._dtype = contraction.column.var.ty
        self._count = self._tiles_along(contraction.column, tile.columns)
        shape = [self._count, *(axis.dom.extent for axis in contraction.weight_axes), self._number(tile.columns)]
        self.panels = tirx.decl_buffer(shape, contraction.weight.source.dtype, "panels")

    def packed(self, weight: Any) -> Any:
        """The value of `panels`, from the weight's NumPy array."""
        axes, indices = [self._of.column, *self._of.weight_axes], self._of.weight.indices
        grid = np.ix_(*(np.arange(size_of(axis)) for axis in axes))
        places = (next((g for g, axis in zip(grid, axes, strict=True) if axis.var.same_as(i)), 0) for i in indices)
        ordered = weight[tuple(places)]
        padded = np.pad(ordered, [(0, -len(ordered) % self._tile.columns)] + [(0, 0)] * (ordered.ndim - 1), "edge")
        return np.ascontiguousarray(np.moveaxis(padded.reshape(-1, self._tile.columns, *ordered.shape[1:]), 1, -1))

    def packing(self) -> Any:
        """The loops that fill `panels`, for a weight that is known only at run time."""
        of, width = self._of, self._tile.columns

        def copy(panel: Any, *indices: Any) -> Any:
            column = self._clamped(of.column, panel, width, indices[-1])
            value = at(of.weight, [*of.weight_axes, of.column], [*indices[:-1], column])
            return tirx.BufferStore(self.panels, value, [panel, *indices])

        inner = [(extent, _KIND.SERIAL) for extent in list(self.panels.shape)[1:]]
        return loop_nest([(self._count, _KIND.PARALLEL), *inner], copy)

    def loops(self) -> Any:
        """The loops that take the place of the contraction's own. Tiles that share a panel follow each other."""
        of = self._of
        own = [axis for axis in of.spatial if any(map(axis.same_as, of.weight_axes))]
        tiled = [of.column] if of.row is None else [of.column, of.row]
        rest = [axis for axis in of.spatial if not any(map(axis.same_as, [*own, *tiled]))]
        strips = self._number(1) if of.row is None else self._tiles_along(of.row, self._tile.rows)
        extents = [self._count, *(axis.dom.extent for axis in [*own, *rest]), strips]

        def one_tile(number: Any) -> Any:
            indices = unflattened(number, extents)
            return self._one_tile(indices[0], indices[-1], [*own, *rest], indices[1:-1])

        return loop_nest([(np.prod(np.array(extents, object)), _KIND.PARALLEL)], one_tile)

    def _one_tile(self, panel: Any, strip: Any, axes: list[Any], indices: list[Any]) -> Any:
        of, (height, width, _), store = self._of, self._tile, self._of.block.body
        # A buffer for each row, since TVM puts only small ones on the stack, and only those stay in registers.
        sums = [tirx.decl_buffer([self._number(width)], store.buffer.dtype, f"sums{i}") for i in range(height)]
        rows = [[] if of.row is None else [self._clamped(of.row, strip, height, i)] for i in range(height)]
        axes = [*axes, of.column, *([] if of.row is None else [of.row])]
        first = start = panel * width
        if of.in_place and not _divides(width, of.column):  # it has no padding, so the last tile moves back
            start = tirx.min(first, of.column.dom.extent - width)

        def each_row(statement: Callable[..., Any], columns: Any = None) -> Any:
            loop = (self._number(width), _KIND.VECTORIZED) if columns is None else (columns, _KIND.SERIAL)
            return sequence([loop_nest([loop], partial(statement, i)) for i in range(height)])

        def add(reduced: Sequence[Any], i: int, j: Any) -> Any:
            def moved(load: Any) -> Any:
                if load.source.same_as(store.buffer):
                    return tirx.BufferLoad(sums[i], [j])
                if of.in_place or not tvm_ffi.structural_equal(load, of.weight):
                    return load
                return tirx.BufferLoad(self.panels, [panel, *(axis.var for axis in of.weight_axes), j])

            value = tvm_ffi.structural_map(store.value, (type(of.weight), moved))
            place = [*reduced, *indices, start + j if of.in_place else first, *rows[i]]
            return tirx.BufferStore(sums[i], at(value, [*of.reduced, *axes], place), [j])

        def write(i: int, j: Any) -> Any:
            target = [at(index, axes, [*indices, first + j, *rows[i]]) for index in store.indices]
            return tirx.BufferStore(store.buffer, tirx.BufferLoad(sums[i], [first - start + j]), target)

        reduction, inside = [(a.dom.extent, _KIND.SERIAL) for a in of.reduced], self._inside(of.column, panel, width)
        if of.column.same_as(of.spatial[-1]):
            writing = tirx.IfThenElse(inside >= width, each_row(write), each_row(write, inside))
        else:
            writing = loop_nest([(inside, _KIND.SERIAL)], lambda j: sequence([write(i, j) for i in range(height)]))
        clearing = each_row(lambda i, j: tirx.BufferStore(sums[i], of.block.init.value, [j]))
        adding = loop_nest(reduction, lambda *reduced: each_row(partial(add, reduced)))
        return block("tile", [clearing, adding, writing], sums)

    def _number(self, value: int) -> Any:
        return tirx.IntImm(str(self._dtype), value)

    def _tiles_along(self, axis: Any, size: int) -> Any:
        return (axis.dom.extent + (size - 1)) // size

    def _clamped(self, axis: Any, tile: Any, size: int, offset: Any) -> Any:
        index = tile * size + offset
        return index if _divides(size, axis) else tirx.min(index, axis.dom.extent - 1)

    def _inside(self, axis: Any, tile: Any, size: int) -> Any:
        """How many of a tile's columns lie inside the output."""
        return self._number(size) if _divides(size, axis) else tirx.min(axis.dom.extent - tile * size, size)


def _divides(size: int, axis: Any) -> bool:
    return isinstance(axis.dom.extent, tirx.IntImm) and size_of(axis) % size == 0
