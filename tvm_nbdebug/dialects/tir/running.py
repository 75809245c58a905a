"""A kernel's call: its function, its arguments and what it writes. Only a trial makes one."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import is_for_gpu, needs_emulation
from tvm_nbdebug.dialects.tir.emulation import MemoryFaultError, NotEmulatedError, interpreter_of, results_of
from tvm_nbdebug.dialects.tir.faults import described
from tvm_nbdebug.dialects.tir.functions import entry_in, inserts_barriers, kernels_in
from tvm_nbdebug.dialects.tir.interpreter import Interpreter, InterpreterError
from tvm_nbdebug.dialects.tir.lowering import changing_stages, lowered
from tvm_nbdebug.dialects.tir.reading import functions_in, parameters_of, uses_threads
from tvm_nbdebug.trial import WrongResultError
from tvm_nbdebug.trial.arrays import to_numpy
from tvm_nbdebug.trial.job import Job, Run

#: Each trial of a schedule checks its memory too, and so only this far.
_CHECKED_ACCESSES = 2_000_000


def called(module: Any, job: Job) -> tuple[str, Any]:
    """The name and the function, in this module, that the job's run calls. Raises `NotEmulatedError`."""
    return _entry(kernels_in(module, job.build), job)


def unscheduled(job: Job) -> Any:
    return job.schedule.original if job.schedule else job.module


def arguments_of(run: Run) -> list[Any]:
    """As NumPy arrays and numbers."""
    return [value if isinstance(value, int | float) else to_numpy(value) for value in run.inputs.values()]


def written_by(job: Job) -> list[int]:
    """The positions of the arguments that are its outputs."""
    function = called(unscheduled(job), job)[1]
    with suppress(InterpreterError):
        return Interpreter(function).written
    return [position for position, (_, is_buffer) in enumerate(parameters_of(function)) if is_buffer]


def kernel_outputs(built: Any, job: Job) -> list[Any]:
    """Call what was built of the job's module. Raises `WrongResultError` where it meets a memory fault."""
    assert job.build and job.run  # noqa: PT018
    arguments = arguments_of(job.run)
    if job.schedule and job.schedule.primitives:
        _refuse_faults(job, arguments)
    if job.run.lowered_by is None and not needs_emulation(job.build):
        return real_outputs(built, job, arguments)
    passes = job.run.lowered_by
    if passes is None and is_for_gpu(job.build) and not uses_threads(called(job.module, job)[1]):
        raise NotEmulatedError("it binds no loop to a thread, so nothing of it would run on the GPU")
    if passes is None or passes < 0:
        kernels = lowered(job.module, job.build).kernels
    else:
        kernels = functions_in(changing_stages(job.module, job.build)[passes].module)
    try:
        written = results_of(interpreter_of(_entry(kernels, job)[1]), arguments)
    except MemoryFaultError as fault:
        raise WrongResultError(str(fault)) from None
    return [written.get(position, arguments[position]) for position in written_by(job)]


def real_outputs(built: Any, job: Job, arguments: Sequence[Any]) -> list[Any]:
    assert job.build
    given = [dialects.current().to_tensor(item, job.build) if hasattr(item, "shape") else item for item in arguments]
    kernels = kernels_in(job.module, job.build)
    (built[_entry(kernels, job)[0]] if len(kernels) > 1 else built)(*given)
    return [to_numpy(given[position]) for position in written_by(job)]


def _entry(kernels: dict[str, Any], job: Job) -> tuple[str, Any]:
    if (name := entry_in(kernels, job.run.entry if job.run else "main")) is None:
        raise NotEmulatedError("it has no one function to call")
    return name, kernels[name]


def _refuse_faults(job: Job, arguments: list[Any]) -> None:
    """A race may give the right numbers every time that it is tried."""
    name, function = called(job.module, job)
    with suppress(InterpreterError):
        interpreter = Interpreter(function, inserts_barriers=inserts_barriers(job.build))
        for fault in interpreter.check(arguments, most=_CHECKED_ACCESSES).faults:
            raise WrongResultError(described(fault, name).title)
