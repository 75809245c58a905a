"""A built model, loaded once so that it can be run many times, and timed by kernel."""

from abc import ABC, abstractmethod
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.perform import inputs_of, is_kernel
from tvm_nbdebug.dialects.tir.running import arguments_of, called, written_by
from tvm_nbdebug.trial.arrays import arrays_in
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.timing import Clock, KernelCall, clock_for


class Machine(ABC):
    """The job's module is the one that was built. Only a trial makes one."""

    def __init__(self, built: Any, job: Job) -> None:
        assert job.build and job.run  # noqa: PT018
        dialect = dialects.current()
        kind = dialect.device_kind(job.build)
        self.built, self.job, self.entry, self.device = built, job, job.run.entry, dialect.tvm.device(kind)
        #: None on a device.
        self.threads = int(dialect.tvm.runtime.num_threads()) if kind == "cpu" else None
        self.clock: Clock = clock_for(self.threads)
        given = dict(enumerate(arguments_of(job.run))) if is_kernel(job) else inputs_of(job)
        self.inputs = {key: dialect.to_tensor(value, job.build) for key, value in given.items()}

    def run(self) -> Any:
        """Gives the outputs, once the device has finished."""
        outputs = self._start()
        self.wait()
        return outputs

    def outputs(self) -> list[Any]:
        return [array.copy() for array in arrays_in(self.run())]

    def wait(self) -> None:
        if self.threads is None:
            self.device.sync()

    @abstractmethod
    def calls(self) -> list[KernelCall]:
        """Those of one more run, in order. Empty if this TVM cannot time them."""

    @abstractmethod
    def _start(self) -> Any: ...


class KernelMachine(Machine):
    """One function of TIR. Its outputs are the arrays that it writes."""

    def __init__(self, built: Any, job: Job) -> None:
        super().__init__(built, job)
        self.entry = called(job.module, job)[0]
        self._function, self._arguments = built[self.entry], list(self.inputs.values())
        self._outputs = [self._arguments[position] for position in written_by(job)]

    def calls(self) -> list[KernelCall]:
        started = self.clock()
        self.run()
        return [KernelCall(self.entry, self.clock() - started, shapes_in(self._arguments))]

    def _start(self) -> Any:
        self._function(*self._arguments)
        return self._outputs


def shapes_in(arguments: Any) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(map(int, argument.shape)) for argument in arguments if hasattr(argument, "shape"))
