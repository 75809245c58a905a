"""Verify, Reduce, Investigate and Compare on a kept report. Each runs in a confined copy, and updates it in place.

The time limit and Ctrl-C keep what was found until then.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug.bounds import bounded
from tvm_nbdebug.debugger.host import EndOfTrial, Host
from tvm_nbdebug.debugger.report_store import Isolated, Live, report_store
from tvm_nbdebug.debugger.reports import run_report
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe import Watch, forget_watches
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.probe.sandbox import redirect_libraries
from tvm_nbdebug.report import Hint, Report
from tvm_nbdebug.search import compare as comparing
from tvm_nbdebug.search import investigate as investigating
from tvm_nbdebug.search import reduce as reducing
from tvm_nbdebug.search import verify as verifying
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.finding import notify
from tvm_nbdebug.search.models import has_model
from tvm_nbdebug.search.schedules import reduce_schedule
from tvm_nbdebug.trial import TrialError, fork
from tvm_nbdebug.trial.budget import Budget, supervise
from tvm_nbdebug.trial.shadow import is_in_trial

_STOPPED = "The search was stopped after"


def verify(report: Report, seconds: float | None = None) -> Report:
    """`seconds` is for each fix."""
    each = seconds or verifying.SECONDS
    _search(report, partial(verifying.verify, at_most=each), each * len(report.hints) + verifying.SECONDS)
    return report


def reduce(report: Report, seconds: float | None = None) -> Report:
    earlier = report.reduced
    if not _search(report, _reduce, seconds or reducing.SECONDS) and report.reduced == earlier:
        raise TrialError(f"{seconds or reducing.SECONDS:g} s passed before any script failed in the same way")
    return report


def investigate(report: Report, seconds: float | None = None, *, repairs: bool = True) -> Report:
    """For a report on a run's numbers, it compares first."""
    origin = report_store.origin(report)
    is_imported = not isinstance(origin, Live) or has_model(origin.scene.job)
    seconds = seconds or (investigating.MODEL_SECONDS if is_imported else investigating.SECONDS)
    report.notices = [notice for notice in report.notices if not notice.startswith(_STOPPED)]
    try:
        has_ended = _search(report, partial(_investigate, report_store.first_hints(report), repairs), seconds)
    except KeyboardInterrupt:
        report.notices.append(f"{_STOPPED} an interrupt, with what it had found.")
        raise
    if not has_ended:
        report.notices.append(f"{_STOPPED} {seconds:g} s, with what it had found. --timeout=SECONDS allows longer.")
    return report


def investigate_at_once(report: Report, seconds: float | None = None) -> None:
    """For `--investigate`: the report is still to be shown, so a refusal or an interrupt becomes its notice."""
    try:
        investigate(report, seconds)
    except (TrialError, KeyboardInterrupt) as stop:
        report.notices.append(f"Investigate stopped: {str(stop) or 'it was interrupted'}.")


def compare(report: Report, seconds: float | None = None) -> Report:
    """Where the numbers differ, it goes on to find out why."""
    if not report.comparison:
        raise TrialError("this report is of an error, and has no numbers to compare: investigate it instead")
    return investigate(report, seconds or comparing.SECONDS, repairs=False)


def latest_run(host: Host) -> Report:
    """The report to compare for the latest watched run: that of a failed assertion about it, or else a new one."""
    if not (job := ledger.last_run):
        raise TrialError("no run has been watched yet: build and run the model under %%tvmdebug or %tvmdebug on")
    if report := report_store.of_run(job.run):
        report_store.add(report)
        return report
    report, scene = run_report(job, host.program(None))
    report_store.add(report, Live(host, scene))
    return report


def _search(report: Report, search: Callable[[Case, Budget], None], seconds: float) -> bool:
    if is_in_trial():
        raise EndOfTrial
    origin: Live | Isolated | bytes = report_store.origin(report)
    if not fork.can_fork():
        from tvm_nbdebug.debugger.sending import packed

        origin, unsent = packed(report_store.origin(report))
        why = "has started a GPU driver" if fork.has_fork() else "cannot fork"
        notice = f"This kernel {why}, so trials run in a fresh process. Left behind: {', '.join(unsent)}."
        if unsent:
            notify(report, notice)
    work = partial(_work, search, report, origin)
    return supervise(work, seconds, lambda found: vars(report).update(vars(bounded(found))))


def _work(
    search: Callable[[Case, Budget], None], report: Report, origin: Live | Isolated | bytes, budget: Budget
) -> None:
    forget_watches()
    redirect_libraries()
    if isinstance(origin, bytes):
        from tvm_nbdebug.debugger.sending import unpacked

        origin = unpacked(origin)
    origin.host.cut_off()
    scene = _restored(origin) if isinstance(origin, Live) else _run_again(origin, report)
    search(Case(report, scene, scene.job, origin.host, scene.expectation), budget)


def _investigate(hints: list[Hint], repairs: bool, case: Case, budget: Budget) -> None:
    case.report.hints = hints
    investigating.investigate(case, budget, repairs=repairs)


def _reduce(case: Case, budget: Budget) -> None:
    if not reduce_schedule(case, budget):
        reducing.reduce(case, budget)


def _restored(live: Live) -> Scene:
    live.scene.program.namespace.update(live.variables)
    return live.scene


def _run_again(isolated: Isolated, report: Report) -> Scene:
    """The scene of an isolated cell: at its exception, or just before the stage that crashed."""
    host, cell = isolated.host, isolated.cell
    if report.origin == "crash" and not isolated.stage:
        return Scene(None, Recording(), replace(host.program(None), kept_variables=False))
    numpy = sys.modules.get("numpy")
    host.prepare = partial(_reset, host.namespace, dict(host.namespace), numpy and numpy.random.get_state())
    scene = host.run_again(cell, Watch(observer=_Brake(isolated.stage)))
    scene.program.namespace = dict(host.namespace)
    if isolated.stage and (job := scene.recording.job):
        scene.job = job
        scene.call = None if job.run or job.module is None else next(reversed(scene.recording.calls.values()))
    return scene


def _reset(namespace: dict[str, Any], variables: dict[str, Any], random_state: Any) -> None:
    """A fix runs in the kernel as it is, where an isolated cell has left nothing."""
    namespace.clear()
    namespace.update(variables)
    if random_state:
        sys.modules["numpy"].random.set_state(random_state)


class _Brake(Observer):
    def __init__(self, stage: int) -> None:
        self._stage = stage

    def stage_changed(self, number: int) -> None:
        if number and number == self._stage:
            raise KeyboardInterrupt  # which the cell's own `except Exception` lets through
