"""The reports that this process has made, and for the last few failures, what they came from."""

import re
import traceback
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from tvm_nbdebug import dialects
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.snapshots import copies
from tvm_nbdebug.probe.stderr import without_lines
from tvm_nbdebug.trial import NoFailureError, TrialError

if TYPE_CHECKING:
    from tvm_nbdebug.debugger.host import Host
    from tvm_nbdebug.live.scene import Scene
    from tvm_nbdebug.report import Hint, Report
    from tvm_nbdebug.trial.crash.record import Cell
    from tvm_nbdebug.trial.job import Build

#: A scene holds its frames' variables, and so whole models.
MOST_SCENES = 3
MOST_REPORTS = 100
#: In elements, of a run whose arrays were too large to copy each time, and that the next run will overwrite.
_MOST_COPIED = 16_000_000


@dataclass
class Live:
    """A failure in this process. `variables` are those that its cell and its fixes name, as they were then."""

    host: "Host"
    scene: "Scene"
    variables: dict[str, Any] = field(default_factory=dict)
    #: For a report on a run's numbers: the latest run when it was made, which need not be the one that it is about.
    latest_run: object = None


@dataclass
class Isolated:
    """A cell that failed in a copy, and so has to run again. `stage` numbers the one in which it crashed."""

    host: "Host"
    cell: "Cell"
    stage: int


class ReportStore:
    """Reports by id, each with what a search needs to replay it."""

    def __init__(self) -> None:
        self._reports: dict[str, Report] = {}
        self._origins: dict[str, Live | Isolated] = {}
        self._first_hints: dict[str, list[Hint]] = {}
        #: By a note's id, the build that it is about. A note keeps no model alive.
        self.builds: WeakValueDictionary[str, Build] = WeakValueDictionary()
        #: By a report's id, the user's arrays that its reproducer reads. They are in no report.
        self.arrays: dict[str, tuple[Any, ...]] = {}

    def add(self, report: "Report", origin: Live | Isolated | None = None) -> None:
        self._reports[report.id] = report
        if origin:
            self._origins[report.id] = _settled(origin, report) if isinstance(origin, Live) else origin
            report.replayable = True
        if len(self._reports) > MOST_REPORTS:
            del self._reports[next(iter(self._reports))]
        if len(self._origins) > MOST_SCENES:
            _release(self._origins.pop(next(iter(self._origins))))
        self._first_hints = {id: hints for id, hints in self._first_hints.items() if id in self._origins}
        self.arrays = {id: arrays for id, arrays in self.arrays.items() if id in self._origins}

    def report(self, id: str | None = None) -> "Report":
        """The report with this id, or the latest. A note, as a fixed build may give, does not hide a failure."""
        if id is None and not self._reports:
            raise NoFailureError("there is no report yet: run a failing cell under %%tvmdebug")
        if id is not None and id not in self._reports:
            raise TrialError(f"report {id} was not made by this kernel, or is too old: run its cell again")
        latest = [*reversed(self._reports.values())]
        return (
            self._reports[id]
            if id
            else next((r for r in latest if r.failed or r.comparison or r.profile or r.passes), latest[0])
        )

    def origin(self, report: "Report") -> Live | Isolated:
        if not report.replayable or report.id not in self._reports:
            refusal = TrialError if report.failed else NoFailureError
            raise refusal("this report is not of a failure in this kernel: run the failing cell under %%tvmdebug")
        if report.id not in self._origins:
            raise TrialError(f"only the last {MOST_SCENES} failures can be replayed: run this one's cell again")
        return self._origins[report.id]

    def first_hints(self, report: "Report") -> "list[Hint]":
        """The report's hints from before its first Investigate, whose finding may absorb or overrule one."""
        return [] if report.comparison else self._first_hints.setdefault(report.id, report.hints)

    @property
    def latest_build(self) -> "Build | None":
        """The build that the latest report is about, if that report is a note on a build."""
        return self.builds.get(next(reversed(self._reports), ""))

    def since(self, run: object) -> "Report | None":
        """The latest report on numbers that was made while this run was the latest, as by a failed assertion."""
        lives = ((id, origin) for id, origin in reversed(self._origins.items()) if isinstance(origin, Live))
        return next((self._reports.get(id) for id, live in lives if live.latest_run is run), None)

    def clear(self) -> None:
        self._reports.clear()
        self.arrays.clear()
        while self._origins:
            _release(self._origins.popitem()[1])


def _settled(live: Live, report: "Report") -> Live:
    """The user may go on to rebind a variable, to change a module in place, or to run the model on other inputs."""
    scene = live.scene
    live.latest_run = ledger.last_run if report.comparison and (report.error or scene.job is ledger.last_run) else None
    texts = [*(source.text for source in scene.program.sources[-1:]), *(h.fix.code for h in report.hints if h.fix)]
    names = set(re.findall(r"[^\W\d]\w*", " ".join(texts))) & scene.program.namespace.keys()
    live.variables = {name: _frozen(scene.program.namespace[name]) for name in names}
    if scene.job and (run := scene.job.run):
        (outputs, *given), _ = copies(
            [run.outputs, *run.inputs.values()], _MOST_COPIED * (not run.is_copied), from_devices=True
        )
        inputs = dict(zip(run.inputs, given, strict=True))
        scene.job = replace(scene.job, run=replace(run, inputs=inputs, outputs=outputs))
    return live


def _frozen(value: Any) -> Any:
    return dialects.current().copy(value) if type(value).__name__ == "IRModule" else value


@without_lines("BlockBuilder destroyed with remaining blocks")  # of an old failure, and so no news to the running cell
def _release(origin: Live | Isolated) -> None:
    """An exception and its frames refer to each other, so without this the weights wait for a full collection."""
    if isinstance(origin, Isolated):
        return
    scene = origin.scene
    origin.variables.clear()
    if scene.error:
        traceback.clear_frames(scene.error.__traceback__)
        for frame, _line in traceback.walk_tb(scene.error.__traceback__):
            _ = frame.f_locals  # before Python 3.13 this is a copy, which reading it brings up to date
    scene.recording.clear()
    vars(scene).clear()


report_store = ReportStore()
