"""Finds an element that one iteration or thread writes and another touches."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter.memory import NOWHERE, Memory
from tvm_nbdebug.dialects.tir.interpreter.tree import Access, Storage, Var

#: An update writes what it has made of the element's old value.
Mode = Literal["read", "write", "update", "atomic"]


class Touch(NamedTuple):
    """One run of an access: the slot in each lane, who ran that lane, counted from 1, and what a write wrote."""

    access: Access
    mode: Mode
    slots: Any
    actors: Any
    values: Any


class Side(NamedTuple):
    access: Access
    mode: Mode
    actor: int


class Race(NamedTuple):
    element: tuple[int, ...]
    shape: tuple[int, ...]
    writer: Side
    other: Side


class Log:
    """What the values of `actor` have done to some storages, in a stretch of the program that has no order."""

    def __init__(self, actor: Var, storages: Container[Storage]) -> None:
        self.actor, self.storages = actor, storages
        self.touches: defaultdict[Memory, list[Touch]] = defaultdict(list)
        #: The stores by which several wrote the same value to one element. That is no race.
        self.agreeing: set[Access] = set()

    def conflicts(self) -> Iterator[Storage]:
        """The storages for which the order of the actors may matter."""
        for memory, touches in self.touches.items():
            with _writers(memory, [touch for touch in touches if touch.mode != "read"]) as writers:
                found = any(_rivalled(touch, writers).any() for touch in touches)
            if found:
                yield touches[0].access.buffer.storage

    def races(self) -> list[Race]:
        """At most one for each storage. The log is then empty."""
        found = [race for memory, touches in self.touches.items() if (race := self._race(memory, touches))]
        self.touches.clear()
        return found

    def _race(self, memory: Memory, touches: list[Touch]) -> Race | None:
        plain = [touch for touch in touches if touch.mode in ("write", "update")]
        atomic = [touch for touch in touches if touch.mode == "atomic"]
        reads = [touch for touch in touches if touch.mode == "read"]
        with _writers(memory, plain) as writers:
            race = self._between_writes(memory, plain, writers) or _first(memory, plain, reads + atomic, writers)
        with _writers(memory, atomic) as writers:
            return race or _first(memory, atomic, reads if atomic else [], writers)

    def _between_writes(self, memory: Memory, writes: list[Touch], writers: Any) -> Race | None:
        """Where all wrote the same, `writers` is left with nobody, since each may read back its own."""
        contested = [(touch, rivalled) for touch in writes if (rivalled := _rivalled(touch, writers)).any()]
        if not contested:
            return None
        last = np.zeros_like(memory.values)
        for touch in writes:
            last[touch.slots] = touch.values
        for touch, rivalled in contested:
            theirs = last[touch.slots]
            same = (theirs == touch.values) | ((theirs != theirs) & (touch.values != touch.values))  # NaN too
            if (wrong := rivalled & ~(same & (touch.mode == "write"))).any():
                return _described(memory, writes, touch, wrong, writers)
        for touch, rivalled in contested:
            writers[touch.slots[rivalled]] = 0
            self.agreeing.add(touch.access)
        return None


@contextmanager
def _writers(memory: Memory, writes: Sequence[Touch]) -> Iterator[Any]:
    """For each slot, the last of those who wrote it, or 0."""
    marks = memory.marks
    for touch in writes:
        marks[touch.slots] = touch.actors
    marks[NOWHERE] = 0
    try:
        yield marks
    finally:
        for touch in writes:
            marks[touch.slots] = 0


def _rivalled(touch: Touch, writers: Any) -> Any:
    found = writers.take(touch.slots)
    return (found != touch.actors) & (found != 0)


def _first(memory: Memory, writes: list[Touch], others: list[Touch], writers: Any) -> Race | None:
    for touch in others:
        if (rivalled := _rivalled(touch, writers)).any():
            return _described(memory, writes, touch, rivalled, writers)
    return None


def _described(memory: Memory, writes: list[Touch], touch: Touch, rivalled: Any, writers: Any) -> Race:
    slot, actor = (int(np.broadcast_to(part, rivalled.shape)[rivalled][0]) for part in (touch.slots, touch.actors))
    rival = int(writers[slot])
    write = next(write for write in reversed(writes) if ((write.slots == slot) & (write.actors == rival)).any())
    return Race(
        memory.index(slot),
        memory.shape,
        Side(write.access, write.mode, rival - 1),
        Side(touch.access, touch.mode, actor - 1),
    )
