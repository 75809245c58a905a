"""A scheduled TE or TIR function as a `Program`. Its parts are the schedule's primitives."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.program import Program, Selection
from tvm_nbdebug.dialects.tir.schedules import buffers, scheduled
from tvm_nbdebug.dialects.whole_reference import WholeReference
from tvm_nbdebug.dialects.writing.arrays import ArrayWriter
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.inputs import seeded_inputs
from tvm_nbdebug.trial.job import Context, Job, Run, Scheduling, Written
from tvm_nbdebug.trial.reference import Part, Reference, Type, Values

_WORDS = "the unscheduled function on LLVM", "It cannot show a fault in the function itself.", None


class KernelProgram(Program):
    """A job that has a run with no inputs gets seeded ones."""

    unit = "primitives"

    def __init__(self, job: Job, scheduling: Scheduling) -> None:
        self.job, self._scheduling = job, scheduling
        if job.build and job.run and not job.run.inputs:
            with suppress(TypeError, ValueError, AttributeError):  # it takes a scalar, or has symbolic sizes
                found = buffers(job.module, job.build.options.get("args"))
                types = {f"{name} {index}": Type(dtype, shape) for index, (name, shape, dtype) in enumerate(found)}
                *_, feed = (
                    seeded_inputs(types) if any("int" in dtype for *_, dtype in found) else [next(seeded_inputs(types))]
                )
                self.job = replace(job, run=Run(inputs=feed, site=job.run.site))

    @cached_property
    def parts(self) -> list[Part]:
        lines = enumerate(self._scheduling.primitives)
        return [
            Part(str(n), line.partition("sch.")[2].partition("(")[0], attributes={"line": line}) for n, line in lines
        ]

    @property
    def feed(self) -> Values:
        return self.job.run.inputs if self.job.run else {}

    def references(self, outputs: int) -> Iterator[Reference]:
        plain = replace(self.job, module=self._scheduling.original).with_build(target="llvm", context=Context())
        yield WholeReference(plain, self.feed, outputs, _WORDS)

    def written(self) -> Written:
        arrays = ArrayWriter()
        keeps_values = bool(self.selection and self.selection.values)
        texts = {n: arrays.kept(a, False) if keeps_values else arrays.stand_in(a) for n, a in self.feed.items()}
        return replace(super().written(), arrays=tuple(arrays.needed), feeds=texts)

    def run_text(self, written: Written) -> list[str]:
        assert self.job.build
        dialect = dialects.current()
        tensors = (
            f"{dialect.tensor}({text}, tvm.{dialect.device_kind(self.job.build)}())" for text in written.feeds.values()
        )
        return [
            f"buffers = [{', '.join(tensors)}]",
            "built(*buffers)",
            "outputs = [buffer.numpy() for buffer in buffers]",
        ]

    def piece(self, selection: Selection, job: Job | None = None, values: Values | None = None) -> Program:
        if not self.parts:
            raise InapplicableError("a TE schedule keeps no trace")
        original, lines = self._scheduling.original, tuple(part.attributes["line"] for part in selection.parts)
        piece = KernelProgram(replace(job or self.job, module=scheduled(original, lines)), Scheduling(original, lines))
        piece.selection = selection
        return piece
