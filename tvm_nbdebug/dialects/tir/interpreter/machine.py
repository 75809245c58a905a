"""Runs a function's statements, each for many iterations and threads at once."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter import tree
from tvm_nbdebug.dialects.tir.interpreter.checker import Checker
from tvm_nbdebug.dialects.tir.interpreter.faults import Faults, Who
from tvm_nbdebug.dialects.tir.interpreter.lanes import Lanes
from tvm_nbdebug.dialects.tir.interpreter.plan import LEAST_LANES, Plan, Work
from tvm_nbdebug.dialects.tir.interpreter.tree import BLOCK, GLOBAL_THREAD, THREAD, Expr, Loop

#: A loop runs in pieces of about this many lanes, which fit a processor's cache, and this many accesses at most.
_PIECE_LANES, _PIECE_ACCESSES = 1 << 15, 1 << 22
#: For the plan, the length of a loop that is not known before it starts.
_USUAL_LENGTH = 16


class ExhaustedError(Exception):
    """The run has taken as long as it may."""


class Evaluator:
    """One run. With `ends`, a loop runs only that many of its first iterations, and of its last."""

    def __init__(self, function: tree.Function, plan: Plan, *, inserts_barriers: bool, finds_races: bool) -> None:
        self._function, self._plan, self._inserts_barriers = function, plan, inserts_barriers
        self.root, self.faults = Lanes(), Faults(function)
        self.checker = Checker(self, plan, self.faults, finds_races=finds_races)
        self.ends: int | None = None
        #: Some iterations have been left out.
        self.is_cut = False
        self.accesses = self._allowance = 0
        self._work: dict[Loop | None, Work] = {}
        #: The lengths of the launch's block axes and of its thread axes, the one that varies slowest first.
        self._grid: dict[str, int] = {}
        self._block: dict[str, int] = {}
        #: Since the last barrier.
        self._shared = tree.SharedUse(frozenset(), frozenset())
        self._rules: Mapping[type, Callable[[Any, Lanes], Any]] = {
            tree.Const: lambda node, _: node.value,
            tree.Var: lambda node, lanes: lanes[node],
            tree.Apply: lambda node, lanes: node.function(*[self.value(arg, lanes) for arg in node.args]),
            tree.Partial: self._partly_defined,
            tree.Choice: self._choose,
            tree.After: self._after,
            tree.Exchange: self._exchange,
            tree.First: self._is_first,
            tree.Access: self.checker.load,
            tree.Store: self.checker.store,
            tree.Bind: lambda node, lanes: lanes.update({node.var: self.value(node.value, lanes)}),
            tree.If: self._branch,
            tree.Loop: self._loop,
            tree.InTurn: self._in_turn,
            tree.Allocate: self._allocate,
            tree.Barrier: lambda *_: self._barrier(),
            tree.SharedUse: self._use_shared,
            tree.Require: self._require,
        }

    def run(self, allowance: int) -> None:
        """Raises `ExhaustedError` after about the time of that many accesses."""
        self._allowance, self._work = allowance, self._plan.work(partial(self._length, _USUAL_LENGTH))
        self._run(self._function.body, self.root)

    def estimate(self) -> int:
        """About how many accesses a run counts as. A loop whose length is not known yet is taken to be short."""
        return self._plan.work(partial(self._length, 2 * self.ends if self.ends else 1))[None].accesses

    def value(self, expression: Expr, lanes: Lanes) -> Any:
        return self._rules[type(expression)](expression, lanes)

    def spend(self, accesses: int) -> None:
        self.accesses += accesses
        self._allowance -= max(accesses, LEAST_LANES)
        if self._allowance < 0:
            self.checker.check_plan()
            raise ExhaustedError

    def actor(self, loop: Loop, actor: tree.Var, number: int) -> Who:
        """An iteration, a block or a thread, as the user's code counts it."""
        if loop.kind != "launch":
            return {loop.name: number + int(getattr(loop.start, "value", 0))}
        axes = self._grid if actor is BLOCK else self._grid | self._block
        return dict(sorted(zip(axes, map(int, _unravel(np.int64(number), axes.values())), strict=True)))

    def _length(self, unknown: int, loop: Loop) -> int:
        def length(extent: Expr, *, is_whole: bool = False) -> int:
            found = unknown
            with suppress(tree.InterpreterError):  # it is in a variable that is not set yet
                if all(isinstance(source, str) or source in self._function.scalars for source in extent.sources):
                    found = max(int(self.value(extent, self.root)), 0)
            return found if is_whole or not self.ends else min(found, 2 * self.ends)

        if loop.kind == "launch":
            return math.prod(length(size, is_whole=not _is_block(tag)) for tag, (_, size) in loop.axes.items())
        return unknown if loop.condition else length(loop.extent, is_whole=loop.kind == "virtual")

    # Branches

    def _run(self, body: tree.Body, lanes: Lanes | None) -> None:
        if lanes is not None:
            for statement in body:
                self._rules[type(statement)](statement, lanes)

    def _after(self, after: tree.After, lanes: Lanes) -> Any:
        self._run(after.body, lanes)
        return self.value(after.value, lanes)

    def _partly_defined(self, call: tree.Partial, lanes: Lanes) -> Any:
        operands = [self.value(arg, lanes) for arg in call.args]
        if call.is_undefined(*operands).any():
            self.faults.unknown.add(call.what)
        return call.function(*operands)

    def _branch(self, branch: tree.If, lanes: Lanes) -> None:
        condition = self.value(branch.condition, lanes).astype(bool, copy=False)
        self._run(branch.then, lanes.where(condition))
        if branch.otherwise:
            self._run(branch.otherwise, lanes.where(~condition))

    def _choose(self, choice: tree.Choice, lanes: Lanes) -> Any:
        condition = self.value(choice.condition, lanes).astype(bool, copy=False)
        if condition.ndim == 2:  # for a vector of conditions, TVM computes both sides
            return np.where(condition, self.value(choice.yes, lanes), self.value(choice.no, lanes))
        yes, no = lanes.where(condition), lanes.where(~condition)
        if yes is None or no is None:
            return self.value(choice.no if yes is None else choice.yes, lanes)
        first, second = self.value(choice.yes, yes), self.value(choice.no, no)
        result = np.empty((*np.broadcast_shapes(first.shape[:-1], second.shape[:-1]), lanes.count), first.dtype)
        result[..., condition], result[..., ~condition] = first, second
        return result

    def _require(self, require: tree.Require, lanes: Lanes) -> None:
        if not self.value(require.condition, lanes).all() and self.faults.is_known(require.condition.sources):
            self.checker.check_plan()
            raise tree.InterpreterError("an assertion that fails on these arguments")

    def _allocate(self, allocate: tree.Allocate, lanes: Lanes) -> None:
        if allocate.storage.accesses and allocate.storage not in self._plan.homes:
            self.checker.allocate(allocate.storage, lanes)

    # Loops

    def _loop(self, loop: Loop, lanes: Lanes) -> None:
        if loop.kind == "launch":
            self._launch(loop, lanes)
        elif loop.condition:
            self._while(loop, loop.condition, lanes)
        else:
            with self.checker.racing(loop, loop.var) if loop.kind == "parallel" else nullcontext():
                self._for(loop, lanes)

    def _for(self, loop: Loop, lanes: Lanes) -> None:
        lanes[loop.extent] = extent = self.value(loop.extent, lanes)
        for piece in self._pieces(loop, int(extent.max()), lanes.count):
            lanes[loop.var] = piece[0]
            inner = lanes.spread(loop.var, piece) if len(piece) > 1 else lanes
            with self.checker.guessing(loop) if len(piece) > 1 and loop.kind == "serial" else nullcontext():
                self._iterate(loop, inner.where(inner[loop.var] < inner[loop.extent]) if extent.ndim else inner)

    def _while(self, loop: Loop, condition: Expr, lanes: Lanes) -> None:
        going, extent = np.arange(lanes.count), lanes.full(self.value(loop.extent, lanes))
        for count in range(int(extent.max())):
            self.spend(0)
            lanes[loop.var] = np.int64(count)
            if (asked := Lanes(lanes, going := going[count < extent[going]])).count:
                going = going[asked.full(self.value(condition, asked).astype(bool))]
            if not len(going):
                return
            self._iterate(loop, Lanes(lanes, going))
            if not self.faults.is_known(condition.sources):  # it might never end
                self._leave_out(loop)
                return

    def _iterate(self, loop: Loop, lanes: Lanes | None) -> None:
        for storage, home in self._plan.homes.items():
            if home is loop and lanes is not None:
                self.checker.allocate(storage, lanes)
        self._run(loop.body, lanes)

    def _pieces(self, loop: Loop, length: int, lanes: int) -> Iterator[Any]:
        """The iterations to run, as arrays of those that run at once."""
        ends = self.ends if self.ends and length > 2 * self.ends and loop.kind != "virtual" else None
        yield from self._cut(loop, range(ends or length), lanes)
        if ends:
            self.is_cut = True
            self._leave_out(loop)
            yield from self._cut(loop, range(length - ends, length), lanes)

    def _cut(self, loop: Loop, iterations: range, lanes: int) -> Iterator[Any]:
        work = self._work[loop]
        size = min(_PIECE_LANES // (lanes * work.lanes), _PIECE_ACCESSES // (lanes * work.accesses))
        size = max(1, len(iterations) if loop.kind == "virtual" else 1 if loop in self._plan.ordered else size)
        for start in iterations[::size]:
            self.spend(0)
            yield np.arange(start, min(start + size, iterations.stop))

    def _leave_out(self, loop: Loop) -> None:
        for storage in self._plan.common(loop):
            self.faults.spoil(storage, is_unfinished=True)

    # Threads

    def _launch(self, launch: Loop, lanes: Lanes) -> None:
        lengths = {tag: int(self.value(size, lanes).max()) for tag, (_, size) in sorted(launch.axes.items())[::-1]}
        self._grid = {tag: length for tag, length in lengths.items() if _is_block(tag)}
        self._block = {tag: length for tag, length in lengths.items() if not _is_block(tag)}
        threads = math.prod(self._block.values())
        with self.checker.racing(launch, BLOCK):
            for blocks in self._blocks(launch, threads) if min(lengths.values(), default=1) > 0 else ():
                inner = lanes.spread(BLOCK, blocks).spread(THREAD, np.arange(threads))
                inner[GLOBAL_THREAD] = inner[BLOCK] * threads + inner[THREAD]
                for number, axes in ((BLOCK, self._grid), (THREAD, self._block)):
                    places = zip(axes, _unravel(inner[number], axes.values()), strict=True)
                    inner.update({launch.axes[tag][0]: place for tag, place in places})
                self._allocate_for_threads(launch, inner)
                with self.checker.racing(launch, GLOBAL_THREAD):
                    self._run(launch.body, inner)
                    self._barrier()

    def _blocks(self, launch: Loop, threads: int) -> Iterator[Any]:
        ends, grid = self.ends, list(self._grid.values())
        if not ends or max(grid, default=0) <= 2 * ends:
            yield from self._cut(launch, range(math.prod(grid)), threads)
            return
        kept = [np.unique(np.r_[: min(ends, size), max(size - ends, 0) : size]) for size in grid]
        blocks = np.ravel_multi_index(np.ix_(*kept), grid).ravel()
        yield from (blocks[piece] for piece in self._cut(launch, range(len(blocks)), threads))
        self.is_cut = True
        self._leave_out(launch)

    def _allocate_for_threads(self, launch: Loop, lanes: Lanes) -> None:
        for storage in (storage for storage, home in self._plan.homes.items() if home is launch):
            copies = np.arange(lanes.count) // math.prod(self._block.values())
            for tag, length in self._block.items():
                if not storage.is_shared and tag not in storage.reduced_over:
                    copies = copies * length + lanes[launch.axes[tag][0]]
            self.checker.allocate(storage, lanes, copies)

    def _barrier(self) -> None:
        self._shared = tree.SharedUse(frozenset(), frozenset())
        self.checker.barrier()

    def _use_shared(self, use: tree.SharedUse, _: Lanes) -> None:
        if self._inserts_barriers and (use.reads & self._shared.writes or use.writes & self._shared.reads):
            self._barrier()
        self._shared = tree.SharedUse(self._shared.reads | use.reads, self._shared.writes | use.writes)

    def _in_turn(self, statement: tree.InTurn, lanes: Lanes) -> None:
        turns = self.value(statement.turn, lanes)
        for turn in np.unique(turns):
            self._run(statement.body, lanes.where(turns == turn))

    def _is_first(self, first: tree.First, lanes: Lanes) -> Any:
        others = (lanes[first.launch.axes[tag][0]] for tag in self._block.keys() - first.bound)
        return sum(others, np.int64(0)) == 0

    def _exchange(self, exchange: tree.Exchange, lanes: Lanes) -> Any:
        values, threads = lanes.full(self.value(exchange.value, lanes)), lanes.full(lanes[GLOBAL_THREAD])
        partners = threads - lanes[THREAD] + self.value(exchange.partner, lanes)
        places = np.searchsorted(threads, partners).clip(0, lanes.count - 1)
        return values[..., np.where(threads[places] == partners, places, np.arange(lanes.count))]


def _is_block(tag: str) -> bool:
    return tag.startswith("blockIdx")


def _unravel(number: Any, lengths: Collection[int]) -> tuple[Any, ...]:
    return np.unravel_index(number, tuple(lengths)) if lengths else ()
