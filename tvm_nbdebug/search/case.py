"""What every search is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Report
from tvm_nbdebug.trial.crash.record import Cell
from tvm_nbdebug.trial.failure import DIFFERS, Failure
from tvm_nbdebug.trial.job import Expectation, Job


class Thrown(NamedTuple):
    """An exception of another process, and the lines that its host would show for it."""

    name: str
    text: str
    traceback: list[str]


@dataclass
class Ending:
    """How a cell ended in a copy of its host. After a crash, `stage` numbers the one that was running, if one was."""

    raised: Thrown | None = None
    report: Report | None = None
    timed_out: bool = False
    stage: int = 0
    #: What the copy found out after the cell had ended.
    findings: list[Any] = field(default_factory=list)


class Host(Protocol):
    """Where the user's code runs."""

    def try_cell(self, cell: Cell, seconds: float, *, afterwards: Callable[[Scene], object]) -> Ending:
        """Run a cell in a confined copy, and ask `afterwards` there about it."""


@dataclass
class Case:
    """A search runs in a process of its own. It changes `report`, and hands it to its budget after each finding."""

    report: Report
    scene: Scene
    #: None for a failure outside any import, pass, build or run.
    job: Job | None
    host: Host
    #: The closeness assertion that failed, if one did.
    expectation: Expectation | None = None

    @property
    def differs(self) -> bool:
        return bool(self.report.comparison and self.report.comparison.verdict == "differs")

    @property
    def failure(self) -> Failure:
        return DIFFERS if self.report.comparison else Failure.of(self.report)

    @property
    def tolerance(self) -> tuple[float, float] | None:
        return (self.expectation.rtol, self.expectation.atol) if self.expectation else None
