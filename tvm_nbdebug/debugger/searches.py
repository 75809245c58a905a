"""The searches on a kept report. Each runs in a confined copy, and updates the report in place.

The time limit and Ctrl-C keep what was found until then.
"""

import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.debugger.host import EndOfTrial, Host
from tvm_nbdebug.debugger.report_store import Isolated, Live, report_store
from tvm_nbdebug.debugger.reports import run_report
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.unseen_runs import later_run
from tvm_nbdebug.probe import Watch, forget_watches
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.probe.sandbox import redirect_libraries
from tvm_nbdebug.report import Hint, Report
from tvm_nbdebug.search import compare as comparing
from tvm_nbdebug.search import investigate as investigating
from tvm_nbdebug.search import profile as profiling
from tvm_nbdebug.search import reduce as reducing
from tvm_nbdebug.search import verify as verifying
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.conclude import Conclusion
from tvm_nbdebug.search.findings import Compared, Finding, Limit, Reproducer
from tvm_nbdebug.trial import TrialError, fork
from tvm_nbdebug.trial.budget import Budget, SearchDiedError, supervise
from tvm_nbdebug.trial.job import Job, Run
from tvm_nbdebug.trial.shadow import is_in_trial
from tvm_nbdebug.usercode.code import UserCode

Search = Callable[[Case, Budget], Iterator[Finding]]
_ADVICE = "build and run the model under %%tvmdebug or %tvmdebug on"


def verify(report: Report, seconds: float | None = None) -> Report:
    """`seconds` is for each fix."""
    each = seconds or verifying.SECONDS
    search = partial(verifying.verify, at_most=each)
    _search(Conclusion(report, report.hints), search, each * len(report.hints) + verifying.SECONDS)
    return report


def reduce(report: Report, seconds: float | None = None) -> Report:
    _refuse_profile(report)
    earlier, seconds = report.reduced, seconds or reducing.SECONDS
    if not _search(Conclusion(report, report.hints), reducing.reduce, seconds) and report.reduced == earlier:
        raise TrialError(f"{seconds:g} s passed before any script failed in the same way")
    return report


def investigate(report: Report, seconds: float | None = None, *, repairs: bool = True) -> Report:
    """Find the cause and a fix by experiment. For a report on a run's numbers, it compares first."""
    _refuse_profile(report)
    origin = report_store.origin(report)
    job = origin.scene.job if isinstance(origin, Live) else None
    seconds = seconds or investigating.seconds_for(
        job, is_slow=bool(report.stopped_after) or not isinstance(origin, Live)
    )
    conclusion = Conclusion(report, report_store.first_hints(report), anew=True)
    return _to_the_end(conclusion, partial(investigating.investigate, repairs=repairs), seconds)


def profile(report: Report, seconds: float | None = None) -> Report:
    """Time the model of a report from `to_profile`, and search for a faster build."""
    seconds = seconds or profiling.SECONDS
    if not _to_the_end(Conclusion(report, [], anew=True), profiling.profile, seconds).profile:
        raise TrialError(report.notices[-1])
    return report


def _to_the_end(conclusion: Conclusion, search: Search, seconds: float) -> Report:
    """A search that stops early leaves a notice."""
    try:
        if not _search(conclusion, search, seconds):
            conclusion.stop(f"its {seconds:g} s had passed. --timeout=SECONDS allows longer")
    except KeyboardInterrupt:
        conclusion.stop("it was interrupted")
        raise
    except SearchDiedError as death:
        conclusion.stop(str(death))
    return conclusion.report


def investigate_at_once(report: Report, seconds: float | None = None) -> None:
    """Investigate a report that has not been shown yet. A refusal becomes a notice on it."""
    try:
        investigate(report, seconds)
    except KeyboardInterrupt:
        return
    except TrialError as refusal:
        Conclusion(report, report.hints).stop(str(refusal))


def compare(report: Report, seconds: float | None = None) -> Report:
    """Check a run's numbers against a reference, and where they differ, find out why."""
    _refuse_profile(report)
    if not report.comparison:
        raise TrialError("this report is of an error, and has no numbers to compare: investigate it instead")
    return investigate(report, seconds or comparing.SECONDS, repairs=False)


def latest_run(host: Host) -> Report:
    """The report to compare for the latest watched run: that of a failed assertion about it, or else a new one."""
    job, program = _latest_job(), host.program(None)
    seen_in = job.run and job.run.statement and program.source_of(job.run.statement.f_code.co_filename)
    if seen_in and (unseen := later_run(program, seen_in)):
        raise TrialError(f"cell [{unseen.cell}] ran a model more recently, without the debugger: {_ADVICE}")
    if report := report_store.since(job):
        report_store.add(report)
        return report
    report, scene = run_report(job, program)
    report_store.add(report, Live(host, scene))
    return report


def to_profile(host: Host, about: Report | None = None) -> Report:
    """A new report for the latest watched run, or for the build or the run that another report is about."""
    if about and (about.replayable or about.failed):
        origin = report_store.origin(about)
        if not isinstance(origin, Live) or not (job := origin.scene.job) or not job.run:
            raise TrialError("this report is of no run: only a model that builds and runs can be profiled")
        return new_profile(host, job, origin.scene.program)
    build = report_store.builds.get(about.id) if about else None if ledger.last_run else report_store.latest_build
    job = None if about or ledger.last_run or not ledger.executor else ledger.job_of(ledger.executor())
    if (job := job or (ledger.latest_with(build) if build else None)) and job.build:
        return new_profile(host, replace(job, run=job.run or Run(site=job.build.site)), host.program(None))
    if about:
        raise TrialError("this note's build is no longer kept: run its cell again")
    return new_profile(host, _latest_job(), host.program(None))


def new_profile(host: Host, job: Job, program: UserCode) -> Report:
    report, scene = run_report(job, program)
    report.comparison = None
    report_store.add(report, Live(host, scene))
    return report


def _refuse_profile(report: Report) -> None:
    if report.profile:
        raise TrialError("this report is a profile, and tells of no failure. `%tvmdebug compare` checks the latest run")


def _latest_job() -> Job:
    if not (job := ledger.last_run) or not job.run:
        why = (
            "the latest watched build or run has failed, or its run was not seen"
            if ledger.runs
            else "no run has been watched yet"
        )
        raise TrialError(f"{why}: {_ADVICE}")
    return job


def _search(conclusion: Conclusion, search: Search, seconds: float) -> bool:
    """True if it ran to its end."""
    if is_in_trial():
        raise EndOfTrial
    report = conclusion.report
    origin: Live | Isolated | bytes = report_store.origin(report)
    if not fork.can_fork():
        from tvm_nbdebug.debugger.sending import packed

        origin, unsent = packed(report_store.origin(report))
        why = "has started a GPU driver" if fork.has_fork() else "cannot fork"
        if unsent:
            conclusion.add(Limit(f"This process {why}, so trials run in a fresh one. It lacks: {', '.join(unsent)}."))
    return supervise(partial(_work, search, report, conclusion.hints, origin), seconds, partial(_keep, conclusion))


def _keep(conclusion: Conclusion, finding: Finding) -> None:
    """What later searches and exports need of a finding is kept beside the report."""
    conclusion.add(finding)
    if isinstance(finding, Reproducer):
        report_store.arrays[conclusion.report.id] = finding.arrays
    origin = report_store.origin(conclusion.report)
    if (
        isinstance(finding, Compared)
        and finding.is_of_the_other_run
        and isinstance(origin, Live)
        and origin.scene.expectation
    ):
        origin.scene.job, origin.scene.expectation = origin.scene.expectation.source, None


def _work(search: Search, report: Report, hints: list[Hint], origin: Live | Isolated | bytes, budget: Budget) -> None:
    forget_watches()
    redirect_libraries()
    if isinstance(origin, bytes):
        from tvm_nbdebug.debugger.sending import unpacked

        origin = unpacked(origin)
    origin.host.cut_off()
    scene = _restored(origin) if isinstance(origin, Live) else _run_again(origin, report)
    with dialects.using(scene.dialect):
        for finding in search(Case(report, scene, scene.job, origin.host, scene.expectation, deepcopy(hints)), budget):
            budget.keep(finding)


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
