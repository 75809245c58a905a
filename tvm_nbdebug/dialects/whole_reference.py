"""The reference for a program that cannot be computed an operator at a time: a plain build of all of it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.perform import outputs_of
from tvm_nbdebug.trace.exception import first_line
from tvm_nbdebug.trial.job import Job, Run
from tvm_nbdebug.trial.reference import Part, Reference, Type, UnsupportedError, Values


class WholeReference(Reference):
    """`job` is the plain one, and `depth` how many operators it has."""

    def __init__(
        self, job: Job, feed: Values, outputs: int, words: tuple[str, str, str | None], depth: int = 1
    ) -> None:
        """`words` are its name, its blind spot, and why agreeing with it would show nothing, if it would not."""
        self._job, self._built = job, None
        engine, self.blind_spot, self._doubt = words
        self.engines = (engine,)
        self.inputs = {name: Type(array.dtype.name, array.shape) for name, array in feed.items()}
        self.outputs = [f"output {number}" for number in range(outputs)]
        self.parts = [Part("the whole", "program", tuple(self.inputs), tuple(self.outputs), depth=depth)]

    def evaluate(self, part: Part, operands: Values, engine: str) -> Values:
        job = self._job
        assert job.build and job.run  # noqa: PT018
        if not all(self.inputs[name].admits(array) for name, array in operands.items()):
            raise UnsupportedError("it takes only the dtypes that it declares")
        try:
            self._built = self._built or plain_build(job)
            arrays = outputs_of(self._built, replace(job, run=Run(job.run.entry, operands)))
        except Exception as error:
            raise UnsupportedError(first_line(error)) from error
        if self.outputs and len(arrays) != len(self.outputs):
            raise UnsupportedError(f"it gives {len(arrays)} outputs")
        return dict(zip(self.outputs, arrays, strict=False))

    def constant(self, name: str) -> None:
        return None

    def declared(self, name: str) -> Type | None:
        return self.inputs.get(name)

    def doubt(self, parts: Iterable[Part]) -> str | None:
        return self._doubt


def plain_build(job: Job) -> Any:
    """What TVM builds of a loaded job's module, with none of its passes."""
    assert job.build
    with dialects.current().entered(job.build.context):
        return dialects.current().build(job.module, job.build)
