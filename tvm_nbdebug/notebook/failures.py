"""The reports that this kernel has made, for `%tvmdebug verify`, `reduce` and `export`."""

import traceback
from typing import TYPE_CHECKING

from IPython.core.error import UsageError

if TYPE_CHECKING:
    from tvm_nbdebug.live.scene import Scene
    from tvm_nbdebug.notebook.kernel import Isolated
    from tvm_nbdebug.report import Report

#: A scene holds its frames' variables, and so whole models.
MOST_SCENES = 3
MOST_REPORTS = 100


class Failures:
    """The latest reports by id, and the scenes of the last few."""

    def __init__(self) -> None:
        self._reports: dict[str, Report] = {}
        self._scenes: dict[str, Scene | Isolated] = {}

    def add(self, report: "Report", scene: "Scene | Isolated | None" = None) -> None:
        self._reports[report.id] = report
        if scene:
            self._scenes[report.id] = scene
            report.replayable = True
        if len(self._reports) > MOST_REPORTS:
            del self._reports[next(iter(self._reports))]
        if len(self._scenes) > MOST_SCENES:
            _release(self._scenes.pop(next(iter(self._scenes))))

    def report(self, id: str | None) -> "Report":
        """The report with this id, or the latest."""
        if id is None and not self._reports:
            raise UsageError("there is no report yet: run a failing cell under %%tvmdebug")
        if id is not None and id not in self._reports:
            raise UsageError(f"report {id} was not made by this kernel, or is too old: run its cell again")
        return self._reports[id or next(reversed(self._reports))]

    def scene(self, report: "Report") -> "Scene | Isolated":
        if not report.replayable:
            raise UsageError("this report is not of a failure in this kernel: run the failing cell under %%tvmdebug")
        if report.id not in self._scenes:
            raise UsageError(f"only the last {MOST_SCENES} failures can be replayed: run this one's cell again")
        return self._scenes[report.id]


def _release(scene: "Scene | Isolated") -> None:
    """An exception and its frames refer to each other, so without this the weights wait for a full collection."""
    if isinstance(scene, tuple):
        return
    if scene.error:
        traceback.clear_frames(scene.error.__traceback__)
        for frame, _line in traceback.walk_tb(scene.error.__traceback__):
            _ = frame.f_locals  # before Python 3.13 this is a copy, which reading it brings up to date
    scene.recording.clear()
    vars(scene).clear()
