"""Finds the loop nests that combine two arrays along shared axes, as every matrix product and convolution does."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import tvm_ffi
from tvm import s_tir, tirx

from tvm_nbdebug.dialects.tir.reading import REDUCTION, kind_of, nodes_in

#: Stands for a symbolic size, where sizes only rank the choices.
_LARGE = 1024
_NARROWEST = 4
_MANY, _LONG = 16, 128
#: Each row of a tile takes a register for its address.
_MOST_ROWS = 8


class Tile(NamedTuple):
    """The part of the output that is summed in registers."""

    rows: int
    columns: int
    #: Its vectors run along the output's last axis, and are read from the operand as that lies, with no packing.
    in_place: bool = False


@dataclass
class Contraction:
    """Vectors run along `column`, an axis that only `weight` has. `row` is one that only the other operand has."""

    nest: Any
    block: Any
    weight: Any
    column: Any
    row: Any | None
    #: The other operand is the same for this many neighbouring columns, as in a grouped convolution. 0 means all.
    group: int
    in_place: bool = False

    @property
    def spatial(self) -> list[Any]:
        return [axis for axis in self.block.iter_vars if axis.iter_type != REDUCTION]

    @property
    def reduced(self) -> list[Any]:
        return [axis for axis in self.block.iter_vars if axis.iter_type == REDUCTION]

    @property
    def weight_axes(self) -> list[Any]:
        """In the order in which a tile reads them, less the column."""
        axes = [*self.spatial, *self.reduced]
        return [axis for axis in axes if uses(self.weight, axis) and not axis.same_as(self.column)]

    def fitted(self, tile: Tile) -> Tile:
        """The tile, narrowed so that it lies within one group, or within the operand that it reads in place."""
        columns = (
            min(tile.columns, _power_below(size_of(self.column)))
            if self.in_place
            else math.gcd(tile.columns, self.group)
        )
        return Tile(1 if self.row is None else tile.rows, columns, self.in_place)

    @property
    def is_worth_packing(self) -> bool:
        """Each packed element is used for many rows, and each sum is long enough to pay for a scattered store."""
        rows = math.prod(size_of(axis) for axis in self.spatial if not uses(self.weight, axis))
        return rows >= _MANY and math.prod(map(size_of, self.reduced)) >= _LONG

    def tiles(self, vector_bits: int) -> list[Tile]:
        """The two best of each width that fit the registers. Those that waste and load the least come first."""
        lanes, registers = vector_bits // 32, 32 if vector_bits >= 512 else 16
        height, width = size_of(self.row) if self.row is not None else 1, size_of(self.column)

        def cost(tile: Tile) -> float:
            vectors = math.ceil(tile.columns / lanes)
            steps = math.ceil(height / tile.rows) * math.ceil(width / tile.columns)
            return steps * (max(tile.rows * vectors, 8) + (tile.rows + vectors) / 2)

        widths = {min(lanes * vectors, 1 << (width - 1).bit_length()): vectors for vectors in (8, 4, 2, 1)}
        fitting = [
            [
                self.fitted(Tile(rows, columns))
                for rows in range(1, min(height, (registers - 1) // n - 1, _MOST_ROWS) + 1)
            ]
            for columns, n in widths.items()
        ]
        return sorted({tile for tiles in fitting for tile in sorted(tiles, key=cost)[:2]}, key=cost)


def size_of(axis: Any) -> int:
    extent = axis.dom.extent
    return int(extent) if isinstance(extent, tirx.IntImm) else _LARGE


def _power_below(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def uses(expression: Any, axis: Any) -> bool:
    return any(map(axis.var.same_as, nodes_in(expression, "Var")))


def plain_nests(function: Any) -> Iterator[tuple[Any, Any]]:
    """Each outermost loop that is as TVM's operators write it, with its block: one serial loop for each axis."""
    body = function.body.block.body if isinstance(function.body, s_tir.SBlockRealize) else None
    for nest in body.seq if isinstance(body, tirx.SeqStmt) else [body]:
        loops, inner = [], nest
        while isinstance(inner, tirx.For) and inner.kind == tirx.ForKind.SERIAL and inner.step is None:
            loops.append(inner)
            inner = inner.body
        if loops and isinstance(inner, s_tir.SBlockRealize) and len(loops) == len(inner.iter_values):
            bound = zip(loops, inner.iter_values, inner.block.iter_vars, strict=True)
            if _is(inner.predicate, 1) and all(
                loop.loop_var.same_as(value)
                and _is(loop.min, 0)
                and tvm_ffi.structural_equal(loop.extent, axis.dom.extent)
                for loop, value, axis in bound
            ):
                yield nest, inner.block


def contractions(function: Any, constants: Collection[int] = ()) -> list[list[Contraction]]:
    """For each such nest, its best way with a packed weight and its way in place, if it has those. The likelier first.

    `constants` are the positions of the parameters whose values are known, which make the best weights.
    """
    known, found = [function.params[position] for position in constants], []

    def merit(way: Contraction) -> tuple[bool, bool, int]:
        place = next(index for index, axis in enumerate(way.spatial) if axis.same_as(way.column))
        return size_of(way.column) >= 2 * _NARROWEST, any(map(way.weight.source.same_as, known)), place

    for nest, block in plain_nests(function):
        ways = list(_ways(nest, block))
        packed = max((way for way in ways if not way.in_place), key=merit, default=None)
        in_place = next((way for way in ways if way.in_place), None)
        is_free = packed and merit(packed)[1] and packed.column.same_as(packed.spatial[-1])
        ordered = [packed, in_place] if packed and (is_free or packed.is_worth_packing) else [in_place, packed]
        found.append([way for way in ordered if way])
    return [ways for ways in found if ways]


def _ways(nest: Any, block: Any) -> Iterator[Contraction]:
    store = block.body
    if not isinstance(store, tirx.BufferStore) or not isinstance(block.init, tirx.BufferStore):
        return
    spatial = [axis for axis in block.iter_vars if axis.iter_type != REDUCTION]
    loads = nodes_in(store.value, "TensorLoad")
    operands = [load for load in loads if not load.source.same_as(store.buffer)]
    places = [store.indices, block.init.indices, *(load.indices for load in loads if load.source.same_as(store.buffer))]
    if len(operands) != 2 or not all(tvm_ffi.structural_equal(place, [a.var for a in spatial]) for place in places):
        return
    if nodes_in(store.value, "Call") or nodes_in(block.init.value, "Var"):  # a load may be guarded
        return
    for weight, other in (operands, operands[::-1]):
        rows = [axis for axis in spatial if not uses(weight, axis) and size_of(axis) > 1]
        is_window = not rows and math.prod(size_of(a) for a in block.iter_vars if a.iter_type == REDUCTION) < _LONG
        if spatial and not is_window and _can_stay_in_place(weight, spatial[-1]) and not uses(other, spatial[-1]):
            yield Contraction(nest, block, weight, spatial[-1], rows[-1] if rows else None, 0, in_place=True)
        indices = [kind_of(index) for index in weight.indices if not _is(index, 0)]
        if indices != ["Var" for axis in block.iter_vars if uses(weight, axis)]:  # packing it is no mere transposition
            continue
        for column in (axis for axis in spatial if uses(weight, axis)):
            if (group := _group(other, column)) is not None and math.gcd(group, 64) >= _NARROWEST <= size_of(column):
                yield Contraction(nest, block, weight, column, rows[-1] if rows else None, group)


def _can_stay_in_place(load: Any, axis: Any) -> bool:
    return isinstance(axis.dom.extent, tirx.IntImm) and size_of(axis) >= _MANY and lies_along(load, axis)


def lies_along(load: Any, axis: Any) -> bool:
    """Whether neighbours on an axis are neighbours in memory."""
    *outer, last = list(load.indices) or [None]
    terms = [last.a, last.b] if isinstance(last, tirx.Add) else [last]
    moving = [term for term in terms if term is not None and uses(term, axis)]
    return len(moving) == 1 and axis.var.same_as(moving[0]) and not any(uses(i, axis) for i in outer)


def _group(load: Any, column: Any) -> int | None:
    """None if the load is another for each column."""
    divisions = [node for node in nodes_in(load, "FloorDiv") if node.a.same_as(column.var)]
    if not uses(load, column):
        return 0
    if len(divisions) != 1 or not isinstance(divisions[0].b, tirx.IntImm):
        return None
    rest = tvm_ffi.structural_map(load, (tirx.FloorDiv, lambda node: node.b if node.a.same_as(column.var) else node))
    return None if uses(rest, column) else int(divisions[0].b)


def _is(expression: Any, number: int) -> bool:
    return isinstance(expression, tirx.IntImm) and int(expression) == number
