"""What every search is given."""

from dataclasses import dataclass

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Report
from tvm_nbdebug.trial.ending import CellRunner
from tvm_nbdebug.trial.failure import DIFFERS, Failure
from tvm_nbdebug.trial.job import Expectation, Job


@dataclass
class Case:
    """A search runs in a process of its own. It changes `report`, and hands it to its budget after each finding."""

    report: Report
    scene: Scene
    #: None for a failure outside any import, pass, build or run.
    job: Job | None
    host: CellRunner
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
