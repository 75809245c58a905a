"""How a cell ended in a copy of the process that holds the user's variables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from tvm_nbdebug.report import Report
from tvm_nbdebug.trial.crash.record import Cell


class Thrown(NamedTuple):
    """An exception of another process, and the lines that its host would show for it."""

    name: str
    text: str
    traceback: list[str]


@dataclass
class Ending:
    """What a cell raised, and the report on that. A crash and a time-out count as raised."""

    raised: Thrown | None = None
    report: Report | None = None
    timed_out: bool = False
    #: Why only part of the cell could run, as a clause for the user. `raised` is then no evidence against the cell.
    limit: str | None = None
    #: After a crash, the number of the import, pass, build or run that was going on. 0 if none was.
    stage: int = 0
    #: What the copy found out after the cell had ended.
    findings: list[Any] = field(default_factory=list)


class CellRunner(Protocol):
    """What a search needs of the notebook, script or test in which the user's code runs."""

    def try_cell(self, cell: Cell, seconds: float, *, afterwards: Callable[[Any], object]) -> Ending:
        """Run a cell in a confined copy. Unless it fails of itself, `afterwards` is then given its `Scene` there."""
