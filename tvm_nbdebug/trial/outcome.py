"""How a trial ended."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tvm_nbdebug.trial.failure import Failure

Kind = Literal["passed", "failed", "crashed", "differs", "timed-out", "invalid"]


class PassSeen(NamedTuple):
    """A pass that a trial ran."""

    name: str
    opt_level: int
    #: It changed the module, or was running at the failure.
    mattered: bool
    #: The index of the job's step that ran it. One more than the last is the build.
    stage: int


@dataclass
class Outcome:
    """ "invalid" is a candidate that could not even be made, so it tells nothing about the failure."""

    kind: Kind
    #: Which failure, for "failed", "crashed" and "differs".
    failure: Failure | None = None
    #: One line: the error, the difference, or what was invalid.
    detail: str = ""
    #: What the trial's work returned. For a job that ran, its outputs.
    value: Any = None
    failed_pass: str | None = None
    passes: list[PassSeen] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.kind == "passed"
