"""Makes a run's loads and stores, and finds their faults."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter import tree
from tvm_nbdebug.dialects.tir.interpreter.conflicts import Log, Mode, Race, Touch
from tvm_nbdebug.dialects.tir.interpreter.faults import Fault, Faults, Who
from tvm_nbdebug.dialects.tir.interpreter.lanes import Lanes
from tvm_nbdebug.dialects.tir.interpreter.memory import NOWHERE, Memory, SparseMemory
from tvm_nbdebug.dialects.tir.interpreter.plan import Plan, ReplanError
from tvm_nbdebug.dialects.tir.interpreter.tree import GLOBAL_THREAD, Access, Expr, Loop, Storage

#: The copies of a storage are kept whole up to this many elements.
_MOST_DENSE = 1 << 21


class Runner(Protocol):
    """What the checker asks of the machine."""

    def value(self, expression: Expr, lanes: Lanes) -> Any: ...
    def spend(self, accesses: int) -> None: ...
    def actor(self, loop: Loop, actor: tree.Var, number: int) -> Who: ...


class Checker:
    def __init__(self, runner: Runner, plan: Plan, faults: Faults, *, finds_races: bool) -> None:
        self._runner, self._plan, self._faults, self._finds_races = runner, plan, faults, finds_races
        self.memories: dict[Storage, Memory] = {}
        #: The arguments whose first values the function never asks for, as far as it has run.
        self.unread: set[Storage] = set()
        #: The arguments that hold nothing when it starts.
        self.empty: set[Storage] = set()
        #: The stores by which several threads wrote the same value to one element.
        self.agreeing: set[Access] = set()
        self._logs: list[tuple[Loop, Log]] = []

    def allocate(self, storage: Storage, lanes: Lanes, copies: Any = None) -> None:
        """`copies` says which copy each lane uses. Without it, each has its own."""
        *shape, size = (max(int(self._runner.value(part, lanes).max()), 0) for part in (*storage.shape, storage.size))
        copies = np.arange(lanes.count) if copies is None else copies
        layout, count = (storage.dtype, tuple(shape), size), int(copies.max()) + 1
        is_dense = size * count <= _MOST_DENSE or (count == 1 and not storage.loops)
        self.memories[storage] = Memory(*layout, count) if is_dense else SparseMemory(*layout)
        lanes[storage] = copies * size if count > 1 else np.int64(0)

    def load(self, access: Access, lanes: Lanes) -> Any:
        memory, slots = self._locate(access, lanes)
        self._check_written(access, lanes, memory, slots)
        self._note(access, "read", lanes, slots)
        return memory.values.take(slots).view(access.buffer.dtype)

    def store(self, store: tree.Store, lanes: Lanes) -> None:
        target, update, storage = store.target, store.update, store.target.buffer.storage
        values = self._runner.value(update.operand if update else store.value, lanes).view(storage.dtype)
        memory, slots = self._locate(target, lanes)
        slots = lanes.full(slots)
        if update:
            self._runner.spend(slots.size)
            self._check_written(update.load, lanes, memory, slots)
            # Lane by lane, so that it adds in the function's own order.
            update.combine.at(memory.values, slots.T.ravel(), np.broadcast_to(values, slots.shape).T.ravel())
            if update.combine in (np.minimum, np.maximum) and (values != values).any():  # targets differ on NaN
                self._faults.unknown.add(storage)
        else:
            memory.values[slots] = values
        memory.written[slots], memory.values[NOWHERE] = True, 0
        mode: Mode = "atomic" if store.is_atomic else "update" if store.rewrites else "write"
        self._note(target, mode, lanes, slots, values, is_sum=bool(update))

    @contextmanager
    def guessing(self, loop: Loop) -> Iterator[None]:
        """Around iterations that run at once, and must give what they would one after the other."""
        self._logs.append((loop, Log(loop.var, self._plan.common(loop))))
        yield
        self.check_plan(len(self._logs) - 1)
        self._logs.pop()

    def check_plan(self, outermost: int = 0) -> None:
        """Raise `ReplanError` if iterations that are running at once have met."""
        for loop, log in self._logs[outermost:]:
            if loop.kind == "serial" and [self._plan.conflict(loop, storage) for storage in log.conflicts()]:
                raise ReplanError

    @contextmanager
    def racing(self, loop: Loop, actor: tree.Var) -> Iterator[None]:
        """Logs the accesses of unordered iterations or threads, to find the races between them."""
        shared = {storage for storage in self._plan.outer[loop] if storage.is_shared and actor is GLOBAL_THREAD}
        self._logs.append((loop, log := Log(actor, self._plan.common(loop) | shared if self._finds_races else ())))
        yield
        self._find_races(loop, log)
        self._logs.pop()

    def barrier(self) -> None:
        """What a block's threads have done so far comes before all that they do next."""
        for loop, log in self._logs:
            if log.actor is GLOBAL_THREAD:
                self._find_races(loop, log)

    def _locate(self, access: Access, lanes: Lanes) -> tuple[Memory, Any]:
        value, buffer, storage = self._runner.value, access.buffer, access.buffer.storage
        memory, indices, outside = self.memories[storage], [value(index, lanes) for index in access.indices], None
        while True:
            shape = [value(size, lanes) for size in buffer.shape]
            outside = self._check_bounds(access, buffer.name, indices, shape, lanes, outside)
            if not buffer.window:
                break
            buffer, starts = buffer.window
            padded = [np.int64(0)] * (len(starts) - len(indices)) + indices
            indices = [value(start, lanes) + index for start, index in zip(starts, padded, strict=True)]
        address = self._address(buffer, indices, shape, lanes)
        if buffer.offset or buffer.strides or buffer.shape is not storage.shape:
            outside = self._check_bounds(access, storage.name, [address], [np.int64(memory.size)], lanes, outside)
        self._runner.spend(lanes.count * (len(address) if address.ndim == 2 else 1))
        if outside is None:
            return memory, memory.slots(address + start if (start := lanes[storage]).ndim else address)
        return memory, np.where(outside, NOWHERE, memory.slots(np.where(outside, 0, address) + lanes[storage]))

    def _address(self, buffer: tree.Buffer, indices: list[Any], shape: list[Any], lanes: Lanes) -> Any:
        address: Any = np.int64(0)
        indices = [index.astype("int64", copy=False) for index in indices]
        if buffer.strides:
            for index, stride in zip(indices, buffer.strides, strict=True):
                address = address + index * self._runner.value(stride, lanes)
        elif indices:
            address = indices[0]
            for index, size in zip(indices[1:], shape[1:], strict=True):
                address = address * size + index
        if buffer.offset:
            address = address + self._runner.value(buffer.offset, lanes)
        if buffer.width > 1:
            rows = np.atleast_2d(address)[:, None] * buffer.width + np.arange(buffer.width)[:, None]
            address = rows.reshape(-1, rows.shape[-1])
        return address

    def _note(
        self, access: Access, mode: Mode, lanes: Lanes, slots: Any, values: Any = None, *, is_sum: bool = False
    ) -> None:
        storage = access.buffer.storage
        for loop, log in self._logs:
            if storage in log.storages and not (access.is_reduction and log.actor is GLOBAL_THREAD):
                # A sum counts as the first iteration's, which alone may start it off.
                is_first = is_sum and storage in self._plan.summed[loop]
                actors = np.int64(1) if is_first else lanes[log.actor] + 1
                log.touches[self.memories[storage]].append(Touch(access, mode, lanes.full(slots), actors, values))

    def _check_bounds(
        self, access: Access, name: str, indices: list[Any], shape: list[Any], lanes: Lanes, outside: Any
    ) -> Any:
        """The lanes that are out of bounds, here or before. None if there are none."""
        for index, size in zip(indices, shape, strict=True):
            if index.min() >= 0 and index.max() < size.min() if index.ndim or size.ndim else 0 <= index < size:
                continue
            wrong = lanes.full(np.broadcast_arrays((index < 0) | (index >= size), *indices)[0])
            wrong = wrong if outside is None else wrong & ~outside
            if wrong.any():
                at, sizes = (tuple(_first(part, wrong) for part in parts) for parts in (indices, shape))
                self._faults.add(Fault("out-of-bounds", access, name, at, sizes, _who(access, lanes, wrong)))
                self._faults.spoil(access.buffer.storage, is_unfinished=access.is_store)
                outside = wrong if outside is None else outside | wrong
        return outside

    def _check_written(self, access: Access, lanes: Lanes, memory: Memory, slots: Any) -> None:
        storage = access.buffer.storage
        is_given = storage.is_argument and storage not in self.empty
        if (is_given and storage not in self.unread) or (written := memory.written.take(slots)).all():
            return
        if is_given:
            self.unread.remove(storage)
            return
        if self._faults.has_all_writes(storage):
            if self._plan.missed(storage):
                raise ReplanError
            wrong = lanes.full(~written)
            index, who = memory.index(_first(slots, wrong)), _who(access, lanes, wrong)
            self._faults.add(Fault("uninitialised", access, storage.name, index, memory.shape, who))
        self._faults.spoil(storage)

    def _find_races(self, loop: Loop, log: Log) -> None:
        for race in log.races():
            if self._plan.conflict(loop, race.writer.access.buffer.storage):
                raise ReplanError
            self._faults.add(self._as_fault(race, loop, log.actor))
        self.agreeing |= log.agreeing

    def _as_fault(self, race: Race, loop: Loop, actor: tree.Var) -> Fault:
        writer, other = (self._runner.actor(loop, actor, side.actor) for side in (race.writer, race.other))
        write = race.writer.access
        fault = Fault("race", write, write.buffer.storage.name, race.element, race.shape, writer)
        fault.other, fault.is_update = (race.other.access, other), race.writer.mode == "update"
        return fault


def _who(access: Access, lanes: Lanes, wrong: Any) -> Who:
    named = {tag: var for loop in access.loops for tag, (var, _) in sorted(loop.axes.items())}
    named |= {loop.name: loop.shown for loop in access.loops if loop.shown}
    return {name: _first(lanes[var], wrong) for name, var in named.items()}


def _first(value: Any, wrong: Any) -> int:
    """Its value in the first lane that is wrong."""
    value, wrong = np.broadcast_arrays(value, wrong)
    return int(value.T[wrong.T][0])
