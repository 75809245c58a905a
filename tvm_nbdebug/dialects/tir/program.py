"""A TIR or TE kernel as a `Program`. Its parts are the primitives of its schedule, if it has a trace of those."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import is_for_gpu
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.perform import evaluate
from tvm_nbdebug.dialects.program import Program, Selection
from tvm_nbdebug.dialects.tir.emulation import QUICK_ACCESSES, NotEmulatedError
from tvm_nbdebug.dialects.tir.interpreter import Interpreter, InterpreterError
from tvm_nbdebug.dialects.tir.reading import kind_of, parameters_of, uses_threads
from tvm_nbdebug.dialects.tir.reference import LogicReference, PlainReference
from tvm_nbdebug.dialects.tir.running import arguments_of, called, unscheduled, written_by
from tvm_nbdebug.dialects.tir.schedules import scheduled
from tvm_nbdebug.dialects.writing.arrays import ArrayWriter
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.job import Job, Run, Scheduling, Written
from tvm_nbdebug.trial.reference import Part, Reference, Values

#: Of a function for which there is no other reference.
_MOST_ACCESSES = 100_000_000


class KernelProgram(Program):
    """A job that has a run with no inputs gets random ones."""

    noun, unit = "kernel", "primitives"
    #: Whether only other builds of it will be judged, so that its own can vouch for them.
    is_baseline = False

    def __init__(self, job: Job, scheduling: Scheduling | None = None) -> None:
        self._scheduling = scheduling or job.schedule or Scheduling(job.module)
        self.job = job = replace(job, schedule=self._scheduling)
        if job.run and not job.run.inputs:
            with suppress(NotEmulatedError, InterpreterError):
                inputs = dict(enumerate(Interpreter(called(unscheduled(job), job)[1]).seeded()))
                self.job = replace(job, run=replace(job.run, inputs=inputs))

    @cached_property
    def parts(self) -> list[Part]:
        lines = enumerate(self._scheduling.primitives)
        return [
            Part(str(n), line.partition("sch.")[2].partition("(")[0], attributes={"line": line}) for n, line in lines
        ]

    @property
    def size(self) -> int:
        """A function with no schedule counts as one."""
        return len(self.parts) or 1

    @cached_property
    def feed(self) -> Values:
        """Without the arrays that it only writes, since those may hold anything."""
        return {name: self._arguments[position] for name, position in self._inputs.items()}

    @property
    def is_in_place(self) -> bool:
        """Whether it overwrites an array that it reads."""
        return not set(self._inputs.values()).isdisjoint(written_by(self.job))

    @cached_property
    def _arguments(self) -> list[Any]:
        return arguments_of(self.job.run) if self.job.run else []

    @cached_property
    def _inputs(self) -> dict[str, int]:
        function = called(unscheduled(self.job), self.job)[1]
        unread: set[int] = set()
        with suppress(InterpreterError):
            interpreter = Interpreter(function)
            result = interpreter.check(self._arguments, most=QUICK_ACCESSES)
            unread = set(interpreter.written) - result.in_place if not interpreter.function.calls else set()
        names = [str(parameter.name) for parameter, _ in parameters_of(function)]
        arrays = (at for at, item in enumerate(self._arguments) if hasattr(item, "shape") and at not in unread)
        return {names[at] + f" ({at})" * (names.count(names[at]) > 1): at for at in arrays}

    def references(self, outputs: int) -> Iterator[Reference]:
        job = self.job
        assert job.build
        is_as_given = unscheduled(job) is job.module and not job.steps
        is_same_build = is_as_given and target_text(job.build.target or "llvm") == "llvm" and not self.is_baseline
        builds_for_cpu = not uses_threads(called(unscheduled(job), job)[1])
        yield LogicReference(
            job, self._inputs, QUICK_ACCESSES if builds_for_cpu and not is_same_build else _MOST_ACCESSES
        )
        if builds_for_cpu:
            yield PlainReference(
                job, self._inputs, "The only reference is the very same build." if is_same_build else None
            )

    def selections(self, parts: Sequence[Part]) -> Iterator[Selection]:
        yield Selection(tuple(parts))
        yield Selection(tuple(parts), values=tuple(self._inputs) if self._arguments else ())

    def piece(self, selection: Selection, job: Job | None = None, values: Values | None = None) -> Program:
        lines = tuple(part.attributes["line"] for part in selection.parts)
        job = rescheduled(replace(job or self.job, schedule=self._scheduling), lines)
        if job.build and job.run:
            writer = ArrayWriter()
            feeds = {str(at): self._text(at, selection.values, writer) for at in range(len(self._arguments))}
            written = replace(job.module, arrays=tuple(writer.needed), feeds=feeds)
            inputs = evaluate("", f"[{', '.join(feeds.values())}]", arrays=written.arrays)
            # Half a schedule for a GPU binds too few of its loops to be built.
            lowered_by = -1 if is_for_gpu(job.build) and len(lines) < len(self.parts) else None
            job = replace(job, module=written, run=Run(job.run.entry, dict(enumerate(inputs)), lowered_by=lowered_by))
        piece = KernelProgram(job)
        piece.selection = selection
        return piece

    def _text(self, position: int, kept: tuple[str, ...], writer: ArrayWriter) -> str:
        argument = self._arguments[position]
        if not hasattr(argument, "shape"):
            return literal(argument)
        if position not in self._inputs.values():
            return writer.stand_in(np.ones_like(argument), is_seeded=False)
        is_kept = any(self._inputs[name] == position for name in kept)
        return writer.kept(argument, False) if is_kept else writer.stand_in(argument)

    def run_text(self, written: Written) -> list[str]:
        assert self.job.build
        dialect = dialects.current()
        tensor = f"{dialect.tensor}({{}}, tvm.{dialect.device_kind(self.job.build)}())"
        pairs = zip(written.feeds.values(), self._arguments, strict=True)
        texts = (tensor.format(text) if hasattr(item, "shape") else text for text, item in pairs)
        return [
            f"arguments = [{', '.join(texts)}]",
            "built(*arguments)",
            f"outputs = [{', '.join(f'arguments[{position}].numpy()' for position in written_by(self.job))}]",
        ]


def rescheduled(job: Job, lines: Sequence[str]) -> Job:
    """The job with these primitives in place of its own."""
    original = unscheduled(job)
    if kind_of(original) not in ("IRModule", "PrimFunc"):
        raise InapplicableError("a TE schedule keeps no trace")
    inspect.getmodule(inspect.currentframe(), "<none>")  # TVMScript needs this cache, which takes a trial seconds
    return replace(job, module=scheduled(original, lines), schedule=Scheduling(original, tuple(lines)))
