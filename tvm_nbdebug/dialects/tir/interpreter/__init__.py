"""Runs a TIR function's logic in NumPy, whatever its target, and checks each access to memory.

It shares nothing with TVM's lowering. Threads run in step, and so do a loop's iterations where `plan` allows that.
"""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter import arguments as given
from tvm_nbdebug.dialects.tir.interpreter import tree
from tvm_nbdebug.dialects.tir.interpreter.faults import Fault
from tvm_nbdebug.dialects.tir.interpreter.machine import Evaluator, ExhaustedError
from tvm_nbdebug.dialects.tir.interpreter.plan import Plan, ReplanError
from tvm_nbdebug.dialects.tir.interpreter.translate import translate
from tvm_nbdebug.dialects.tir.interpreter.tree import Buffer, InterpreterError, Storage
from tvm_nbdebug.dialects.tir.reading import kind_of, nodes_in

__all__ = ["MOST_ACCESSES", "Fault", "Interpreter", "InterpreterError", "Result"]

#: A function that makes more is run in part: the first and the last iterations of each loop.
MOST_ACCESSES = 20_000_000
#: The short run's accesses, and the most elements that it makes up.
_GLANCE_ACCESSES, _GLANCE_ELEMENTS = 50_000, 1 << 22
#: An array that is too short at equal sizes is tried so many times longer, as the input of a pooling would be.
_LONGER = 8


@dataclass
class Result:
    #: By position, what the arrays that the function writes hold afterwards. None where that is not known.
    outputs: dict[int, Any] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    #: What was not checked, each as a phrase.
    unchecked: list[str] = field(default_factory=list)
    #: The positions of the arrays that it writes, and whose first values it reads.
    in_place: set[int] = field(default_factory=set)
    #: By position, for each array that it writes only in part: its name, and a mask of the other elements.
    unwritten: dict[int, tuple[str, Any]] = field(default_factory=dict)
    #: Its symbolic sizes and scalars.
    sizes: dict[str, Any] = field(default_factory=dict)
    accesses: int = 0


class _Strays(NamedTuple):
    """The accesses outside an argument at some made-up sizes."""

    #: One for each that no made-up integer accounts for.
    phrases: list[str]
    exist: bool


class Interpreter:
    """Of one `PrimFunc`. It raises `InterpreterError` for a function, or for arguments, that it cannot run at all.

    `inserts_barriers` says whether the build does, as TVM's `ThreadSync` pass does between uses of shared memory.
    If `wide`, it takes and computes floats that are one size wider than the function's.
    """

    def __init__(self, function: Any, *, inserts_barriers: bool = True, wide: bool = False) -> None:
        with _contained():
            self.function = translate(function, wide=wide)
        self._longest_tile = _longest_tile(function) if self.function.scalars else 0
        self._plan, self._inserts_barriers = Plan(self.function), inserts_barriers
        written = {store.target.buffer.storage for store in self.function.stores}
        self._arrays = {
            at: item.storage for at, item in enumerate(self.function.parameters) if isinstance(item, Buffer)
        }
        #: The positions of the arguments that it writes.
        self.written = [at for at, storage in self._arrays.items() if storage in written or storage.fed_by]

    def seeded(self, like: Sequence[Any] | None = None) -> list[Any]:
        """Made-up arguments, with the sizes and the scalars of those."""
        sizes = (given.USUAL_SIZE,) if like else self._fitting_sizes
        return given.seeded(self._machine(like, finds_races=False, sizes=sizes), self.function)

    def run(self, arguments: Sequence[Any], most: int) -> Result:
        """For its outputs: it looks for no races, and so takes little memory however long it runs."""
        if self.cost(arguments) > most:
            raise InterpreterError(f"more than {most:,} accesses")
        return self._result(*self._attempt(arguments, (), most, finds_races=False))

    def cost(self, arguments: Sequence[Any] | None) -> int:
        """About how many accesses a run counts as."""
        return self._machine(arguments, finds_races=False).estimate()

    def check(
        self, arguments: Sequence[Any] | None = None, empty: Collection[int] = (), most: int = MOST_ACCESSES
    ) -> Result:
        """On NumPy arrays and numbers, or else on random ones. The arrays at the positions in `empty` hold nothing."""
        machine, unchecked = self._attempt(arguments or self.seeded(), empty, most)
        result = self._result(machine, unchecked)
        if arguments is None:
            self._drop_made_up(result)
            if self._strays and not self._strays[self._fitting_sizes].phrases:
                result.unchecked += [phrases[0] for phrases, _ in self._strays.values() if phrases][:1]
            if self._symbolic_sizes and min(self._fitting_sizes) <= 2 * self._longest_tile and self._longest_tile > 1:
                result.unchecked.append(f"sizes of more than two tiles of {self._longest_tile:,}")
        elif (agreeing := machine.checker.agreeing) and not result.faults:
            # Two threads that write the same do not race. With arrays of ones, any two may.
            again = self._attempt(self.seeded(arguments), empty, most)[0].faults.found
            races = (fault for fault in again if fault.other and agreeing & {fault.access, fault.other[0]})
            result.faults = [fault for fault in races if not any(s.is_argument for s in _storages(fault.causes))]
        return result

    def drop_overwritten(self, result: Result) -> None:
        """Drop the faults that depend on an array which the function writes, for arguments from after its call."""
        written = {self._arrays[position] for position in self.written}
        doubted = {source for fault in result.faults for source in written & fault.causes}
        result.faults = [fault for fault in result.faults if doubted.isdisjoint(fault.causes)]
        result.unchecked += sorted(f"the accesses that depend on `{s.name}`, which it overwrote" for s in doubted)

    def certain_faults(self) -> list[Fault]:
        """Those that a short run finds, and that no argument and no symbolic size has a part in."""
        if self.function.scalars or self._elements((given.USUAL_SIZE,)) > _GLANCE_ELEMENTS:
            return []
        faults = self.check(most=_GLANCE_ACCESSES).faults
        return [fault for fault in faults if not any(storage.is_argument for storage in _storages(fault.causes))]

    @property
    def _fitting_sizes(self) -> tuple[int, ...]:
        """The caller may promise something of sizes and scalars, such as that a length is at most a table's."""
        return min(self._strays, key=lambda sizes: list(map(bool, self._strays[sizes])), default=(given.USUAL_SIZE,))

    @cached_property
    def _usual_size(self) -> int:
        """Past two tiles, so that each loop over them runs again, unless the arrays would then be too large."""
        size = given.size_past(2 * self._longest_tile)
        return size if self._elements((size,)) <= _GLANCE_ELEMENTS else given.USUAL_SIZE

    @cached_property
    def _strays(self) -> dict[tuple[int, ...], "_Strays"]:
        """For each choice of made-up sizes, the accesses outside an argument that a short run finds."""
        symbols, scalars, size, found = self._symbolic_sizes, self.function.scalars, self._usual_size, {}
        unequal = [(size + 16, size + 6, size), (size, size + 6, size + 16)] * (len(symbols) > 1)
        choices: list[tuple[int, ...]] = [(size,), *unequal] if scalars else []
        for sizes in choices:
            arguments = given.seeded(self._machine(None, finds_races=False, sizes=sizes), self.function)
            result = self._result(*self._attempt(arguments, (), _GLANCE_ACCESSES, finds_races=False))
            is_outside = any(f.kind == "out-of-bounds" and f.access.buffer.storage.is_argument for f in result.faults)
            self._drop_made_up(result)
            buffers = [fault.access.buffer for fault in result.faults if fault.kind == "out-of-bounds"]
            made_up = ", ".join(f"{name} = {size}" for name, size in result.sizes.items())
            outside = (buffer.name for buffer in buffers if buffer.storage.is_argument)
            phrases = [f"whether your sizes keep it inside `{name}`, which `{made_up}` does not" for name in outside]
            found[sizes] = _Strays(phrases, is_outside)
            if sizes != (size,) or not is_outside:
                continue
            short = tree.sources_of(*(length for buffer in buffers for length in buffer.shape))
            longer = tuple(given.size_past(_LONGER * size) if var in short else size for var in scalars)
            if not short:
                choices += [tuple(given.SMALL_SIZE if buffers or var not in symbols else size for var in scalars)]
                choices += [tuple(size if var in symbols else 1 for var in scalars)] * (not buffers)
            elif symbols - short and self._elements(longer) <= _GLANCE_ELEMENTS * _LONGER:
                choices.append(longer)
        return found

    def _elements(self, sizes: Sequence[int]) -> int:
        """Of all the arguments."""
        machine = self._machine(None, finds_races=False, sizes=sizes)
        buffers = (parameter for parameter in self.function.parameters if isinstance(parameter, Buffer))
        return sum(math.prod(given.shape_of(machine, buffer)) for buffer in buffers)

    @property
    def _symbolic_sizes(self) -> set[tree.Source]:
        buffers = (parameter for parameter in self.function.parameters if isinstance(parameter, Buffer))
        return {source for buffer in buffers for source in tree.sources_of(*buffer.shape, *buffer.strides)}

    def _machine(
        self, arguments: Sequence[Any] | None, *, finds_races: bool, sizes: Sequence[int] = (given.USUAL_SIZE,)
    ) -> Evaluator:
        if arguments is not None and len(arguments) != len(self.function.parameters):
            raise InterpreterError(f"{len(self.function.parameters)} parameters, for {len(arguments)} arguments")
        machine = Evaluator(self.function, self._plan, inserts_barriers=self._inserts_barriers, finds_races=finds_races)
        given.bind_scalars(machine, self.function, arguments, sizes)
        return machine

    def _attempt(
        self, arguments: Sequence[Any], empty: Collection[int], most: int, *, finds_races: bool = True
    ) -> tuple[Evaluator, list[str]]:
        """The machine after a run whose plan held, and what that left out."""
        aim = most
        while True:
            machine = self._machine(arguments, finds_races=finds_races)
            given.bind_arrays(machine, self.function, arguments)
            machine.checker.empty = {self._arrays[position] for position in empty}
            if aim < most or machine.estimate() > most:
                _shorten(machine, min(aim, MOST_ACCESSES // 10))
            try:
                with _contained():
                    machine.run(2 * most)
            except ReplanError:
                continue
            except ExhaustedError:
                if aim == most:  # its loops are longer than they seemed
                    aim = most // 2
                    continue
                machine.faults.unknown |= set(self.function.storages)
                return machine, [f"all but its first {machine.accesses:,} accesses"]
            part = f"all but the first and last {machine.ends or 0:,} iterations of each loop"
            return machine, [f"{part}, since the kernel is too long to run whole"] * machine.is_cut

    def _result(self, machine: Evaluator, unchecked: list[str]) -> Result:
        faults, checker, result = machine.faults, machine.checker, Result(accesses=machine.accesses)
        unset = {fault.access.buffer.storage for fault in faults.found if fault.kind == "uninitialised"}
        # TVM gives each parallel iteration its own copy of those. They were shared here only to see who writes them.
        private = {storage for storage in unset if self._plan.was_moved(storage) and storage.is_movable}
        result.faults = [f for f in faults.found if f.kind != "race" or f.access.buffer.storage not in private]
        result.unchecked = [f"what `{name}` does" for name in sorted(self.function.calls)] + unchecked
        undefined = faults.unknown - {*self.function.calls, tree.ATOMIC_RESULT, tree.ADDRESS}
        result.unchecked += sorted(f"what follows from {what}" for what in undefined if isinstance(what, str))
        if any(tree.ATOMIC_RESULT in tree.origins(access.steering) for access in self.function.accesses):
            result.unchecked.append(f"the accesses that depend on {tree.ATOMIC_RESULT}")
        for position in self.written:
            storage, buffer = self._arrays[position], self.function.parameters[position]
            assert isinstance(buffer, Buffer)
            shape = given.shape_of(machine, buffer) + (buffer.width,) * (buffer.width > 1)
            is_known = faults.is_known({storage}) and not machine.is_cut and not result.faults
            result.outputs[position] = checker.memories[storage].values[:-1].reshape(shape) if is_known else None
            if is_known and not (written := checker.memories[storage].written[:-1]).all():
                result.unwritten[position] = buffer.name, ~written.reshape(shape)
        result.in_place = {position for position in self.written if self._arrays[position] not in checker.unread}
        result.sizes = {var.name: machine.root[var].item() for var in self.function.scalars if var in machine.root}
        return result

    def _drop_made_up(self, result: Result) -> None:
        """The caller may promise something of an integer argument, such as that no index comes twice."""
        made_up: set[Any] = {storage for storage in self._arrays.values() if storage.dtype.kind in "iub"}
        made_up |= self.function.scalars.keys() - self._symbolic_sizes
        result.faults = [fault for fault in result.faults if fault.is_update or made_up.isdisjoint(fault.causes)]
        steering = tree.origins({source for access in self.function.accesses for source in access.steering})
        result.unchecked += sorted(f"the accesses that depend on `{source.name}`" for source in made_up & steering)


@contextmanager
def _contained() -> Iterator[None]:
    """Arithmetic overflows in silence, as a kernel's does, and a fault of ours costs only this function."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        logging.getLogger(__name__).debug("cannot interpret a function", exc_info=True)
        raise InterpreterError(f"code that the interpreter does not understand ({type(error).__name__})") from error


def _longest_tile(function: Any) -> int:
    """The largest number that a loop's length divides a size by."""
    lengths = [loop.extent for loop in nodes_in(function.body, "For")]
    lengths += [item.value for item in nodes_in(function.body, "AttrStmt") if item.attr_key == "thread_extent"]
    divisors = (node.b for length in lengths for kind in ("FloorDiv", "Div") for node in nodes_in(length, kind))
    return max((int(divisor) for divisor in divisors if kind_of(divisor) == "IntImm"), default=0)


def _shorten(machine: Evaluator, most: int) -> None:
    """Shorten the machine's loops until it makes at most that many accesses, or as far as they can be."""
    machine.ends = 1 << 20
    while machine.ends > 1 and machine.estimate() > most:
        machine.ends //= 2


def _storages(sources: set[tree.Source]) -> list[Storage]:
    return [source for source in sources if isinstance(source, Storage)]
