"""The elements of a storage, and which of them have been written."""

import math
from typing import Any

import numpy as np

#: The slot that takes every access which is out of bounds. It counts as written, and holds 0.
NOWHERE = -1
_SCATTER = np.int64(0x9E3779B97F4A7C15 - 2**64)


class Memory:
    """Holds `copies` of `size` elements, one for each thread or iteration that has its own.

    An address counts through all the copies, and a slot is where its element is kept.
    """

    def __init__(self, dtype: Any, shape: tuple[int, ...], size: int, copies: int = 1) -> None:
        self.shape, self.size = shape if math.prod(shape) == size else (size,), size
        self.values, self.written = np.zeros(size * copies + 1, dtype), np.zeros(size * copies + 1, bool)
        self.written[NOWHERE] = True
        self._marks = np.zeros(0, "int64")

    def slots(self, addresses: Any) -> Any:
        return addresses

    def index(self, slot: int) -> tuple[int, ...]:
        """Of the element in a slot, within its copy."""
        return tuple(map(int, np.unravel_index(self._address(slot) % self.size, self.shape)))

    def _address(self, slot: int) -> int:
        return slot

    @property
    def marks(self) -> Any:
        """A zero for each slot, to work in. Whoever changes one puts it back."""
        if len(self._marks) != len(self.values):
            self._marks = np.zeros(len(self.values), "int64")
        return self._marks


class SparseMemory(Memory):
    """Holds only what is touched. Until it is lowered, a thread's small tile has the shape of the whole tensor."""

    def __init__(self, dtype: Any, shape: tuple[int, ...], size: int) -> None:
        super().__init__(dtype, shape, size, 0)
        #: The address in each slot, and a hash table of the slots, which is kept at most a quarter full.
        self._addresses, self._table, self._used = np.full(1, -1), np.full(4, NOWHERE), 0

    def slots(self, addresses: Any) -> Any:
        wanted = np.ravel(addresses)
        slots = self._table.take(self._hashed(wanted))
        missed = np.flatnonzero(self._addresses.take(slots) != wanted)
        if len(missed):
            self._reserve(self._used + len(missed))
            slots[missed] = self._probe(wanted[missed])
        return slots.reshape(np.shape(addresses))

    def _address(self, slot: int) -> int:
        return int(self._addresses[slot])

    def _hashed(self, addresses: Any) -> Any:
        return (addresses * _SCATTER >> 32) & (len(self._table) - 1)

    def _probe(self, wanted: Any) -> Any:
        """The slots of these addresses. One that has none gets the next."""
        slots, pending, places = np.empty_like(wanted), np.arange(len(wanted)), self._hashed(wanted)
        while len(pending):
            free = np.flatnonzero(self._table[places] == NOWHERE)
            self._table[places[free]] = free  # where several want one place, one of them stays
            won = free[self._table[places[free]] == free]
            fresh = np.arange(self._used, self._used + len(won))
            self._table[places[won]], self._addresses[fresh] = fresh, wanted[won]
            self._used += len(won)
            slots[pending] = found = self._table[places]
            left = self._addresses[found] != wanted
            pending, wanted, places = pending[left], wanted[left], (places[left] + 1) & (len(self._table) - 1)
        return slots

    def _reserve(self, count: int) -> None:
        if count < len(self.values):
            return
        room, used = 2 << count.bit_length(), self._used
        self.values, self.written, self._addresses = (
            np.concatenate([array[:used], np.zeros(room - used - 1, array.dtype), array[NOWHERE:]])
            for array in (self.values, self.written, self._addresses)
        )
        self._table = np.full(4 * room, NOWHERE)
        slots, places = np.arange(used), self._hashed(self._addresses[:used])
        while len(slots):
            free = self._table[places] == NOWHERE
            self._table[places[free]] = slots[free]
            left = self._table[places] != slots
            slots, places = slots[left], (places[left] + 1) & (len(self._table) - 1)
