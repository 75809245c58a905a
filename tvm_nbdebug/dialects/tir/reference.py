"""The references for a kernel: its logic before any schedule or pass, run in NumPy; or else a plain build of that."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tvm_nbdebug.dialects.tir.emulation import NotEmulatedError, interpreter_of, results_of
from tvm_nbdebug.dialects.tir.interpreter import Interpreter
from tvm_nbdebug.dialects.tir.reading import parameters_of
from tvm_nbdebug.dialects.tir.running import arguments_of, called, real_outputs, unscheduled, written_by
from tvm_nbdebug.dialects.whole_reference import plain_build
from tvm_nbdebug.trace.exception import first_line
from tvm_nbdebug.trial.arrays import cast, widened
from tvm_nbdebug.trial.job import Context, Job
from tvm_nbdebug.trial.reference import Part, Reference, Type, UnsupportedError, Values


class KernelReference(Reference):
    """The whole function is its one part. `inputs` are the positions of the arrays whose values it reads, by name."""

    def __init__(self, job: Job, inputs: dict[str, int]) -> None:
        assert job.run
        self._job, self._arguments, self._positions = job, arguments_of(job.run), inputs
        self._kernel, self._function = called(unscheduled(job), job)
        names = [str(parameter.name) for parameter, _ in parameters_of(self._function)]
        self._written = {f"{names[position]}, afterwards ({position})": position for position in written_by(job)}
        self.inputs = {name: self._type(position) for name, position in inputs.items()}
        self.outputs = list(self._written)
        self.parts = [Part(self._kernel, self._kernel, tuple(self.inputs), tuple(self.outputs))]

    def constant(self, name: str) -> None:
        return None

    def declared(self, name: str) -> Type | None:
        return self._type(self._written[name]) if name in self._written else self.inputs.get(name)

    def _type(self, position: int) -> Type:
        return Type(self._arguments[position].dtype.name, self._arguments[position].shape)

    def _with(self, operands: Values) -> list[Any]:
        given = {self._positions[name]: array for name, array in operands.items()}
        return [given.get(position, argument) for position, argument in enumerate(self._arguments)]

    def _is_wide(self, operands: Values) -> bool:
        return not all(self.inputs[name].admits(array) for name, array in operands.items())


class LogicReference(KernelReference):
    """It runs functions of up to `most` accesses."""

    is_independent = is_the_program = True
    blind_spot = "That is your own code, so it cannot show a mistake in what the code says."

    def __init__(self, job: Job, inputs: dict[str, int], most: int) -> None:
        super().__init__(job, inputs)
        self._most, self._interpreters = most, dict[bool, Interpreter]()
        is_scheduled = unscheduled(job) is not job.module or job.steps
        self.engines = (f"the {'unscheduled ' * bool(is_scheduled)}function's logic, run in NumPy",)

    def evaluate(self, part: Part, operands: Values, engine: str) -> Values:
        arguments, is_wide = self._with(operands), self._is_wide(operands)
        if is_wide:
            arguments = [
                item if position in self._positions.values() else widened(item)
                for position, item in enumerate(arguments)
            ]
        try:
            if is_wide not in self._interpreters:
                self._interpreters[is_wide] = interpreter_of(self._function, wide=is_wide)
            results = results_of(self._interpreters[is_wide], arguments, self._most)
        except NotEmulatedError as error:
            raise UnsupportedError(str(error)) from error
        return {name: results[position] for name, position in self._written.items()}

    def sample(self, part: Part, operands: Values) -> Values:
        """In wider floats, so that the spread holds what a long sum loses in this one order of adding."""
        results = self.compute(part, operands, wide=True)
        return {name: cast(array, self._type(self._written[name]).dtype) for name, array in results.items()}


class PlainReference(KernelReference):
    """For a function that is too long for the interpreter, or that calls what the interpreter does not have."""

    engines = ("the unscheduled function on LLVM",)
    blind_spot = "It cannot show a fault in the function itself, or in TVM's lowering of it."

    def __init__(self, job: Job, inputs: dict[str, int], doubt: str | None) -> None:
        super().__init__(job, inputs)
        self._doubt, self._built = doubt, None

    def evaluate(self, part: Part, operands: Values, engine: str) -> Values:
        if self._is_wide(operands):
            raise UnsupportedError("it takes only the dtypes that it declares")
        plain = replace(self._job, module=unscheduled(self._job)).with_build(target="llvm", context=Context())
        try:
            self._built = self._built or plain_build(plain)
            return dict(zip(self.outputs, real_outputs(self._built, plain, self._with(operands)), strict=True))
        except Exception as error:
            raise UnsupportedError(first_line(error)) from error

    def doubt(self, parts: Iterable[Part]) -> str | None:
        return self._doubt
