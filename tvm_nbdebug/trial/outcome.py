"""How a trial ended."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tvm_nbdebug.trial.failure import Failure

Kind = Literal["passed", "failed", "crashed", "differs", "timed-out", "invalid", "fault"]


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
    """An "invalid" candidate could not even be made, and a "fault" is ours. Neither tells anything of the failure."""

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
    #: Its outputs were held against a reference that can vouch for them.
    is_compared: bool = False
    #: For "differs": the name of the first part that is wrong, and why TVM may yet be right, if it may.
    culprit: str | None = None
    doubt: str | None = None

    @property
    def passed(self) -> bool:
        return self.kind == "passed"

    @property
    def has_stopped(self) -> bool:
        return self.kind in ("failed", "crashed")
