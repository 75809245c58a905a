"""Shrinks a failure to a short script. Every candidate is such a script, so what is shown is what was tried.

`search` finds the `Case`, a `writer` and an `action` turn a case into a script, and `attempt` runs one.
"""

import tempfile
from functools import partial

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.notebook.kernel import Isolated, Kernel
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.recording import Call
from tvm_nbdebug.report import Reduced, Report
from tvm_nbdebug.search.reduce.attempt import attempt_afresh
from tvm_nbdebug.search.reduce.search import NO_MODULE, search
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.failure import Failure
from tvm_nbdebug.trial.fork import Child, Send
from tvm_nbdebug.trial.progress import Progress

#: For the search. The check in a fresh process gets as long again.
SECONDS = 600
#: In characters. The script is saved in the notebook.
LONGEST_SCRIPT = 100_000
_UNFINISHED = "The reduction was stopped early, so a smaller script may exist."


def reduce(report: Report, kernel: Kernel, scene: Scene | Isolated, seconds: float = SECONDS) -> None:
    """Set `report.reduced`. A time-out or an interrupt keeps the best so far."""
    if isinstance(scene, Isolated) and report.origin == "crash" and scene.call is None:
        raise TrialError(NO_MODULE)
    found: list[Reduced | TrialError] = []
    with Progress() as progress, tempfile.TemporaryDirectory(prefix="tvm-nbdebug-") as folder:
        work = partial(_work, report, kernel, scene, seconds, folder)
        progress.say("Looking for the failure")
        try:
            with Child(work, seconds, tick=progress.tick) as child:
                for message in child:
                    found.append(message)
                    if isinstance(message, Reduced):
                        progress.say(f"Down to {message.operators:,} of {message.original_operators:,} operators")
        except KeyboardInterrupt:
            if found:
                _accept(found[-1], report, progress, SECONDS, finished=False)
            raise
        if not found:
            reason = f"{seconds:g} s passed" if child.status is None else "reading the module failed"
            raise TrialError(f"{reason} before any script failed in the same way")
        _accept(found[-1], report, progress, max(seconds, SECONDS), finished=child.status == 0 and not child.fault)


def _accept(best: Reduced | TrialError, report: Report, progress: Progress, seconds: float, *, finished: bool) -> None:
    if isinstance(best, TrialError):
        raise best
    if len(best.code) > LONGEST_SCRIPT:
        raise TrialError(f"the smallest script found has {best.operators:,} operators, and is too long to show")
    progress.say("Checking the script in a fresh process")
    if attempt_afresh(best.code, seconds, progress.tick) != Failure.of(report):
        raise TrialError(
            "the reduced script does not fail the same way in a fresh process: the failure depends on something else "
            "in this kernel, such as a registered function, a module of yours or a file"
        )
    report.reduced = best
    report.notices = [notice for notice in report.notices if notice != _UNFINISHED] + [_UNFINISHED] * (not finished)


def _work(report: Report, kernel: Kernel, scene: Scene | Isolated, seconds: float, folder: str, send: Send) -> None:
    tempfile.tempdir = folder  # this process may be killed before it can tidy up
    try:
        search(report, _run_again(scene, kernel) if isinstance(scene, Isolated) else scene, seconds, send)
    except TrialError as error:
        send(error)


def _run_again(isolated: Isolated, kernel: Kernel) -> Scene:
    """The scene of an isolated cell: at its exception, or just before the call that crashed."""
    brake = _Brake(isolated.call)
    _, scene = kernel.execute(isolated.cell, Watch(observer=brake))
    if brake.call:
        scene.call = brake.call
    return scene


class _Brake(Observer):
    def __init__(self, number: int | None) -> None:
        self._left = number or -1
        self.call: Call | None = None

    def call_started(self, call: Call) -> None:
        self._left -= 1
        if not self._left:
            self.call = call
            raise KeyboardInterrupt  # which the cell's own `except Exception` lets through
