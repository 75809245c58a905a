"""A run of the user's, with its reference and the judge's verdict."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.report import Comparison, Verdict
from tvm_nbdebug.search.findings import Compared
from tvm_nbdebug.search.judging import Judge, Judgement
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.measuring import Measurement
from tvm_nbdebug.trial.reference import Part


class Traced(NamedTuple):
    """PyTorch's outputs for a traced model, which has no nodes to compare one by one."""

    name: str
    outputs: list[Any]


@dataclass
class JudgedRun:
    #: Such as "The run at Cell [3], line 5".
    name: str
    job: Job
    program: Program
    judge: Judge
    measured: Measurement
    actual: list[Any]
    judgement: Judgement
    traced: Traced | None = None

    @property
    def culprit(self) -> Part | None:
        return self.judge.part(self.judgement.culprit) if self.judgement.culprit else None

    @property
    def is_wrong_again(self) -> bool:
        """Whether its culprit was judged in a new build. One that makes an output may have been on the user's run."""
        return bool(self.culprit and set(self.culprit.outputs).isdisjoint(self.judge.reference.outputs))

    @property
    def reference_name(self) -> str:
        return (self.traced or self.measured).name

    @property
    def scope(self) -> str:
        """What its agreement with the reference shows, and what it cannot show."""
        reference = self.judge.reference
        sentences = [f"On these inputs, every element is within rounding of {self.reference_name}."]
        if self.judge.lowered:
            name, dtype = self.judge.lowered
            sentences.append(f"That is the rounding of {dtype}, which your pass `{name}` asks for.")
        if reference.is_independent and self.measured.name != reference.engines[0]:
            sentences.append(f"{reference.engines[1]} shares some of TVM's faults, and so cannot show those.")
        if reference.blind_spot and not self.traced:
            sentences.append(reference.blind_spot)
        return " ".join(sentences)

    def compared(self, verdict: Verdict, predicate: str, reference: str | None = None) -> Compared:
        """A verdict whose summary is the run's name and then `predicate`."""
        return Compared(Comparison(verdict, reference or self.measured.name, summary=f"{self.name} {predicate}"))
