"""Relax's virtual machine, timed through its instrument."""

from typing import Any

from tvm import relax

from tvm_nbdebug.dialects.machine import Machine, shapes_in
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.timing import KernelCall


class RelaxMachine(Machine):
    def __init__(self, built: Any, job: Job) -> None:
        super().__init__(built, job)
        self._function = relax.VirtualMachine(built, self.device)[self.entry]
        self._arguments = list(self.inputs.values())
        self._instrumented: Any = None
        self._calls: list[KernelCall] = []
        #: When each call that is running began, and how many had ended by then.
        self._running: list[tuple[float, int]] = []

    def calls(self) -> list[KernelCall]:
        if self._instrumented is None:  # an instrument cannot be taken off again
            self._instrumented = relax.VirtualMachine(self.built, self.device)
            self._instrumented.set_instrument(self._note)
        self._calls = []
        self._instrumented[self.entry](*self._arguments)
        return self._calls

    def _start(self) -> Any:
        return self._function(*self._arguments)

    def _note(self, _: Any, name: str, is_before: bool, __: Any, *arguments: Any) -> None:
        if name.startswith("vm.builtin."):
            return
        self.wait()
        if is_before:
            self._running.append((self.clock(), len(self._calls)))
            return
        ended, (started, earlier) = self.clock(), self._running.pop()
        if earlier == len(self._calls):  # otherwise it is a Relax function, whose kernels have been counted
            self._calls.append(KernelCall(str(name), ended - started, shapes_in(arguments)))
