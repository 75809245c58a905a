"""Checks the memory of the kernels that the user wrote or scheduled, alone or inside a model. Only a trial calls it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import needs_emulation
from tvm_nbdebug.dialects.perform import inputs_of, loaded, modules_of
from tvm_nbdebug.dialects.tir.emulation import hollow, interpreter_of, results_of, run_relax
from tvm_nbdebug.dialects.tir.faults import KernelFault, described
from tvm_nbdebug.dialects.tir.functions import entry_in, inserts_barriers, kernels_in
from tvm_nbdebug.dialects.tir.interpreter import MOST_ACCESSES, Interpreter, InterpreterError
from tvm_nbdebug.dialects.tir.lowering import lowered
from tvm_nbdebug.dialects.tir.reading import is_scheduled, kind_of, nodes_in
from tvm_nbdebug.dialects.tir.running import arguments_of
from tvm_nbdebug.trial import WrongResultError
from tvm_nbdebug.trial.job import Job

#: Once a model's kernels have made so many accesses in all, each of the rest is checked only once, and in part.
_MOST_IN_ALL, _FEW_ACCESSES = 5 * MOST_ACCESSES, 200_000


class Unwritten(NamedTuple):
    """The elements of an output that a kernel's call has left as they were."""

    kernel: str
    buffer: str
    #: The output's number, and a mask of those elements.
    output: int
    mask: Any
    was_empty: bool


@dataclass
class MemoryCheck:
    faults: list[KernelFault] = field(default_factory=list)
    #: The kernels that were checked, each with the sizes that were made up for it; None if its arguments were real.
    kernels: dict[str, Mapping[str, Any] | None] = field(default_factory=dict)
    #: By kernel, what could not be checked.
    unchecked: dict[str, list[str]] = field(default_factory=dict)
    unwritten: list[Unwritten] = field(default_factory=list)
    #: The faults are not in the function that the schedule started from.
    is_the_schedules: bool = False


def has_own_kernels(job: Job) -> bool:
    """Whether the job may hold a kernel that the user wrote or scheduled. No pass is run."""
    dialect = dialects.current()
    if job.module is None or not job.build:
        return False
    return not dialect.is_model(job.module) or (
        not dialects.has_relay() and bool(job.steps or (not job.source and kernels_in(job.module, job.build)))
    )


def check_memory(job: Job, empty: Collection[int], is_stale: bool) -> MemoryCheck:
    """`empty` are the positions of the arrays that held nothing when a kernel was called.

    If `is_stale`, those that it writes are as that call has left them.
    """
    *_, module = modules_of(job := loaded(job))
    checker, kernels = _Checker(job), kernels_in(module, job.build)
    if dialects.current().is_model(module):
        given = {} if job.source else kernels_in(job.module, job.build)
        kernels = given | {name: f for name, f in kernels.items() if name in given or is_scheduled(f)}
        if kernels and job.run:
            with suppress(Exception):  # those that it has not reached are checked below
                checker.check_in_model(replace(job, module=module), kernels)
    elif job.run and job.run.inputs and (name := entry_in(kernels, job.run.entry)):
        checker.is_direct, checker.is_stale = True, is_stale
        checker.check(name, kernels[name], arguments_of(job.run), empty)
    for name in kernels.keys() - checker.found.kernels.keys():
        checker.check(name, kernels[name], None)
    if checker.found.faults and (job.schedule or job.steps) and not dialects.current().is_model(module):
        plain = replace(job, module=job.schedule.original if job.schedule else job.module, schedule=None, steps=())
        checker.found.is_the_schedules = not check_memory(plain, empty, is_stale).faults
    return checker.found


class _Checker:
    #: Whether the user called the kernel, and not a model.
    is_direct = is_stale = False

    def __init__(self, job: Job) -> None:
        self.found, self._job, self._accesses = MemoryCheck(), job, 0

    def check(self, name: str, function: Any, arguments: Sequence[Any] | None, empty: Collection[int] = ()) -> bool:
        """Whether it is clean, as far as it was checked."""
        found, is_spent = self.found, self._accesses > _MOST_IN_ALL
        if is_spent and name in found.kernels:
            self._note(name, ["its later calls"])
            return True
        try:
            interpreter = Interpreter(function, inserts_barriers=inserts_barriers(self._job.build))
            result = interpreter.check(arguments, empty, _FEW_ACCESSES if is_spent else MOST_ACCESSES)
        except InterpreterError as error:
            self._note(name, [f"any of it, since it has {error}"])
            return True
        if arguments and self.is_direct:
            found.unwritten += [
                Unwritten(name, buffer, interpreter.written.index(position), mask, position in empty)
                for position, (buffer, mask) in result.unwritten.items()
            ]
        if arguments and self.is_stale:
            interpreter.drop_overwritten(result)
        self._accesses += max(result.accesses, _FEW_ACCESSES)
        found.kernels[name] = None if arguments else result.sizes
        self._note(name, result.unchecked)
        if all(fault.kernel != name for fault in found.faults):
            found.faults += [described(fault, name) for fault in result.faults]
        return not result.faults

    def check_in_model(self, job: Job, kernels: dict[str, Any]) -> None:
        """On the arrays that the model gives them. The run ends before one that has a fault, which may crash."""
        assert job.build and job.run  # noqa: PT018
        made, operands = lowered(job.module, job.build), _operand_counts(job.module)
        is_emulated = needs_emulation(job.build)

        def stand_in(name: str, arguments: list[Any]) -> Mapping[int, Any] | None:
            arrays = [position for position, argument in enumerate(arguments) if isinstance(argument, np.ndarray)]
            if name in kernels and not self.check(
                name, kernels[name], arguments, arrays[operands.get(name, len(arrays)) :]
            ):
                raise WrongResultError(name)
            return (
                results_of(interpreter_of(made.kernels[name]), arguments)
                if is_emulated and name in made.kernels
                else None
            )

        built, build = (
            (hollow(made.stages), dialects.current().plain_builds[-1]) if is_emulated else (made.built, job.build)
        )
        run_relax(built, build, job.run.entry, inputs_of(job), stand_in)

    def _note(self, name: str, phrases: list[str]) -> None:
        if phrases:
            self.found.unchecked[name] = list(dict.fromkeys([*self.found.unchecked.get(name, []), *phrases]))


def _operand_counts(module: Any) -> dict[str, int]:
    """For each kernel that only `call_tir` calls, how many arrays it is given. Those after them are new."""
    functions = (function for function in module.functions.values() if kind_of(function) == "Function")
    calls = [call for function in functions for call in nodes_in(function.body, "Call") if len(call.args)]
    calls = [(str(call.args[0].name_hint), call) for call in calls if kind_of(call.args[0]) == "GlobalVar"]
    others = {name for name, call in calls if getattr(call.op, "name", "") != "relax.call_tir"}
    return {name: len(call.args[1].fields) for name, call in calls if name not in others}
