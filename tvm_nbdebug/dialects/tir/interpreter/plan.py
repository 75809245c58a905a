"""Which loops run all their iterations at once, and which buffers each iteration then has a copy of.

A plan is a guess. The machine checks it as it runs, and starts again with a more careful one if it was wrong.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from tvm_nbdebug.dialects.tir.interpreter.tree import Access, Function, Loop, Storage, Store

#: An access in fewer lanes takes about as long as one in this many, and counts as much.
LEAST_LANES = 200


class ReplanError(Exception):
    """The plan was wrong and has been changed, so what has been run counts for nothing."""


class Work(NamedTuple):
    """Of one iteration of a loop: about how many accesses it makes, and in how many lanes at most."""

    accesses: int
    lanes: int


class Plan:
    def __init__(self, function: Function) -> None:
        self._function = function
        #: The loops that run one iteration after the other.
        self.ordered = {loop for loop in function.loops if loop.needs_order and loop.kind == "serial"}
        #: For a storage that is not allocated where the function says, the loop in each iteration of which it is.
        self.homes: dict[Storage, Loop] = {}
        #: By loop, the storages that it writes and does not allocate.
        self.outer: defaultdict[Loop, dict[Storage, list[Store]]] = defaultdict(dict)
        #: Those that it only sums into, so that the order of its iterations does not matter.
        self.summed: defaultdict[Loop, set[Storage]] = defaultdict(set)
        self._around = {storage: _common_loops(storage.accesses) for storage in function.storages}
        self._refused: set[tuple[Storage, Loop]] = set()
        self._guess()

    def conflict(self, loop: Loop, storage: Storage) -> bool:
        """Take in that the loop's iterations meet in a storage. False if nothing keeps them apart."""
        if self._can_move(storage, loop):
            if not self.is_private(storage, loop):
                self.homes[storage] = loop
        elif loop.kind == "serial":
            self.ordered.add(loop)
        else:
            return False
        return True

    def missed(self, storage: Storage) -> bool:
        """Take in a read of what nothing wrote. True if the plan may be to blame, and has changed."""
        home = self.homes.get(storage)
        if home is None or home.kind == "launch":
            return False
        self._refused.add((storage, home))
        del self.homes[storage]
        self._guess()
        return True

    def was_moved(self, storage: Storage) -> bool:
        return any(storage is other for other, _ in self._refused)

    def is_private(self, storage: Storage, loop: Loop) -> bool:
        """Whether each iteration has its own."""
        around, home = self._around[storage], self.homes.get(storage)
        return home is not None and loop in around and around.index(home) >= around.index(loop)

    def common(self, loop: Loop) -> set[Storage]:
        """The storages that its iterations write and have in common."""
        return {storage for storage in self.outer[loop] if not self.is_private(storage, loop)}

    def work(self, length: Callable[[Loop], int]) -> dict[Loop | None, Work]:
        """For each loop, and under None for the whole function."""
        lengths = {loop: length(loop) for loop in self._function.loops}
        found = dict.fromkeys((*lengths, None), Work(1, 1))
        for access in self._function.accesses:
            turns = lanes = 1
            for loop in (*reversed(access.loops), None):
                cost = turns * (lanes if loop else max(lanes, LEAST_LANES))
                found[loop] = Work(found[loop].accesses + cost, max(found[loop].lanes, lanes))
                if loop in self.ordered:
                    turns *= lengths[loop]
                elif loop:
                    lanes *= lengths[loop]
        return found

    def _guess(self) -> None:
        self.outer.clear()
        for store in self._function.stores:
            storage = store.target.buffer.storage
            for loop in store.target.loops:
                if loop not in storage.loops or storage.is_shared:
                    self.outer[loop].setdefault(storage, []).append(store)
        for storage, around in self._around.items():
            launch = next((loop for loop in around if loop.kind == "launch"), None)
            is_outside = launch not in storage.loops and not storage.scope.startswith("global")
            if launch and not storage.is_argument and (is_outside or storage.is_shared or storage.reduced_over):
                self.homes.setdefault(storage, launch)
        for loop, written in self.outer.items():
            for storage, stores in written.items() if loop.kind != "launch" else ():
                if loop.kind == "serial" and _only_sums(loop, storage, stores):
                    self.summed[loop].add(storage)
                elif loop.kind == "virtual" or any(loop.var not in store.target.address for store in stores):
                    self.conflict(loop, storage)

    def _can_move(self, storage: Storage, loop: Loop) -> bool:
        """A copy for each iteration changes nothing, as long as none reads what another wrote."""
        return (
            loop in self._around[storage]
            and loop.kind != "launch"
            and (storage, loop) not in self._refused
            and not (storage.is_argument or storage.is_shared or storage.reduced_over)
            and (storage.is_movable or loop.kind != "parallel")
        )


def _common_loops(accesses: list[Access]) -> list[Loop]:
    levels = zip(*(access.loops for access in accesses), strict=False)
    return [loops[0] for loops in levels if len(set(loops)) == 1]


def _only_sums(loop: Loop, storage: Storage, stores: list[Store]) -> bool:
    """Whether all that the loop does with the storage is one update, after stores that may start it off."""
    *starts, last = stores
    loads = [access for access in storage.accesses if loop in access.loops and not access.is_store]
    return bool(last.update and loads == [last.update.load]) and not (starts and loop.var in last.target.address)
