"""From a running program to its report."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from tvm_nbdebug import dialects
from tvm_nbdebug.bounds import bounded
from tvm_nbdebug.debugger import stalls
from tvm_nbdebug.debugger.first_look import name_in_model
from tvm_nbdebug.debugger.tuning import tuning_note
from tvm_nbdebug.dialects.devices import ILLEGAL_ADDRESS
from tvm_nbdebug.dialects.environment import environment, target_text
from tvm_nbdebug.hints import Evidence, find_hints
from tvm_nbdebug.live.assertions import expectation_in
from tvm_nbdebug.live.culprit import find_culprit
from tvm_nbdebug.live.databases import empty_query
from tvm_nbdebug.live.operator import describe_operator
from tvm_nbdebug.live.pipeline import add_passes, failing_ir
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.stack import add_locals, add_source, frame_at, frame_of, read_stack
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.probe.watcher import unwatched
from tvm_nbdebug.report import Comparison, Operator, Pass, Report, Tensor
from tvm_nbdebug.trace.exception import chain_of, hide_our_frames, raw_traceback
from tvm_nbdebug.trace.layers import assign_layers, concerns_tvm
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import innermost_pass
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.usercode.code import UserCode

_UNCHECKED = "These values come from a watched run. Find the difference says where they first go wrong, and why."


def conclude(
    watch: Watch,
    error: BaseException | None,
    program_of: Callable[[BaseException | None], UserCode],
    with_locals: bool = False,
) -> tuple[Report, Scene] | None:
    """Stop a watch and report on how its program ended. None if there is nothing to say, or if saying it failed."""
    watch.stop()  # making a report runs passes of its own
    with unwatched(), _optional("contents, so the traceback stands"):
        if error:
            if watch.recording.stall and isinstance(error, KeyboardInterrupt | TimeoutError):
                stalls.blame(error, watch.recording)
            hide_our_frames(error)
            return diagnose(error, watch.recording, program_of(error), output=watch.output(), with_locals=with_locals)
        if watch.recording.tuning and (found := _tuned(watch.recording, program_of(None), watch.output())):
            return found
        if watch.recording.calls:
            return _review(watch.recording, program_of(None), watch.output())
    return None


@unwatched()
def diagnose(
    error: BaseException, recording: Recording, program: UserCode, *, output: str = "", with_locals: bool = False
) -> tuple[Report, Scene] | None:
    """The report of a failure and the scene behind it, or None if the failure is not TVM's."""
    if not (found := _read(error, recording, program)):
        return None
    report, scene = found
    report.output, report.traceback, scene.output = output, raw_traceback(error), output
    with dialects.using(scene.dialect):
        _describe(report, scene, with_locals)
    return bounded(report), scene


def _describe(report: Report, scene: Scene, with_locals: bool) -> None:
    recording, program = scene.recording, scene.program
    running = [run.name for run in recording.failed_passes] if scene.call else _passes_on_stack(scene)
    report.failed_pass = innermost_pass(running)
    assign_layers(report)
    with _optional("source"):
        for frame in (*report.frames, *(frame for cause in report.causes for frame in cause.frames)):
            add_source(frame)
    with _optional("locals"):
        for live in scene.stack if with_locals else ():
            add_locals(live)
    with _optional("environment"):
        report.environment, report.target = environment(), target_text(scene.target)
    with _optional("operator"):
        find_culprit(scene, report)
        report.operator = describe_operator(scene, scene.culprit) if scene.culprit else None
    known = scene.culprit, scene.origin
    if recording.stall and scene.error is recording.job_error:
        report.hints = [stalls.describe_stall(report, scene, recording.stall)]
    elif not scene.expectation:
        report.hints = find_hints(Evidence(report, scene))
    with _optional("tuning trials"):
        if tuned := recording.tuning and _tuned(recording, program, scene.output):
            report.hints += tuned[0].hints
    with _optional("operator that a hint blames"):
        if scene.culprit and (scene.culprit, scene.origin) != known:
            report.operator = describe_operator(scene, scene.culprit)
    with _optional("node of the source model"):
        name_in_model(report, scene)
    with _optional("passes"):
        add_passes(report, scene)
    with _optional("IR"):
        report.ir = failing_ir(scene)


def crash_report(crash: Crash, program: UserCode) -> Report:
    """`program` ends with the cell or script that crashed."""
    program = replace(program, stopped_at=crash.top[1], can_fix=bool(crash.top[1]), kept_variables=False)
    frames = [frame_at(*entry, program) for entry in crash.stack] + crash.native_frames()
    report = Report(crash.error, frames=frames, failed_pass=crash.failed_pass, origin="crash", output=crash.output)
    report.passes = [Pass(name, depth=depth, failed=True) for depth, name in enumerate(crash.passes)]
    report.target, report.environment, report.traceback = crash.call.get("target"), crash.environment, crash.dump
    # An operator is recorded once it has been lowered, so inside `lower_call` the record holds an earlier one.
    if crash.operator and all(frame.function != "lower_call" for frame in frames):
        inputs = [Tensor(role, shape=shape, dtype=dtype) for role, shape, dtype in crash.operator["inputs"]]
        report.operator = Operator(crash.operator["name"], inputs=inputs)
    assign_layers(report)
    for frame in frames:
        add_source(frame)
        if frame.language == "native" and frame.layer == "user":  # the C library names its files by relative paths
            frame.layer = "other"
    report.hints = find_hints(Evidence(report, Scene(None, Recording(), program)))
    return bounded(report)


def run_report(job: Job, program: UserCode) -> tuple[Report, Scene]:
    """The report of a run that raised nothing, before its numbers are compared. A fix goes on from the run's cell."""
    site = job.run and (job.run.statement or job.run.site)
    source = program.source_of(site.f_code.co_filename) if site else None
    if source in program.sources:
        program = replace(program, sources=program.sources[: program.sources.index(source) + 1])
    report = Report(None, origin="live", environment=environment(), target=target_text(job.build and job.build.target))
    report.comparison = Comparison(
        "unchecked", "none yet", summary="The comparison was stopped before it had a result."
    )
    if site and source:
        report.frames = [frame_of(site, program)]
        report.frames[0].layer = "user"
        add_source(report.frames[0])
    return report, Scene(None, Recording(made=ledger.made), program, job=job)


def _tuned(recording: Recording, program: UserCode, output: str) -> tuple[Report, Scene] | None:
    """The note on a tuning run in which trials failed."""
    scene = Scene(None, recording, replace(program, tunes_again=True))
    if not recording.tuning or not (report := tuning_note(recording.tuning, scene, output)):
        return None
    report.origin, report.environment = "live", environment()
    return bounded(report), scene


def _review(recording: Recording, program: UserCode, output: str) -> tuple[Report, Scene] | None:
    """The report of a program that worked, or None if there is nothing to say."""
    report, scene = Report(None, origin="live", output=output), Scene(None, recording, program)
    with dialects.using(scene.dialect):
        report.hints = find_hints(Evidence(report, scene))
        with _optional("passes"):
            add_passes(report, scene)
    report.output = ""
    return (bounded(report), scene) if report.hints or report.passes else None


def _read(error: BaseException, recording: Recording, program: UserCode) -> tuple[Report, Scene] | None:
    """The first exception that is TVM's, among this one and those that it was raised `from`."""
    if not (isinstance(error, Exception) or error is recording.job_error) or isinstance(error, SyntaxError):
        return None
    chain = chain_of(error)
    stacks = [read_stack(link, recording, program) for link in chain]
    for link, ((root, *_), stack) in zip(chain, stacks, strict=True):
        report, scene = Report(root.error, frames=root.frames, origin="live"), Scene(link, recording, program, stack)
        if recording.job_error in chain:
            scene.job = recording.job
        elif (ran := ledger.last_run) and ran.run and re.search(ILLEGAL_ADDRESS, root.error.message):
            scene.job = replace(ran, run=replace(ran.run, outputs=None))  # a GPU tells of a fault at its next use
        elif asserted := expectation_in(link, stack, ledger.runs):
            (scene.job, scene.expectation), recording.made = asserted, recording.made or ledger.made
            report.comparison = Comparison("unchecked", "your expected values", summary=_UNCHECKED)
        if (
            scene.expectation
            or link is recording.job_error
            or concerns_tvm(report)
            or _misuses_tvm(scene)
            or empty_query(scene)
        ):
            report.causes = [cause for causes, _ in stacks for cause in causes if cause is not root]
            return report, scene
        if not link.__cause__:
            break
    return None


def _passes_on_stack(scene: Scene) -> list[str]:
    """In a cell that was not watched, only the passes that Python called are known."""
    return [str(live.locals["self"].info.name) for live in scene.stack if live.place == "tvm.ir.transform:__call__"]


def _misuses_tvm(scene: Scene) -> bool:
    """Python itself refused an attribute or a call, so no frame is TVM's."""
    error = scene.error
    if isinstance(error, AttributeError):
        subject = error.obj if isinstance(error.obj, type) else type(error.obj)
    elif isinstance(error, TypeError) and scene.user_call and not scene.callee:
        subject = scene.user_call.function
    else:
        return False
    return str(getattr(subject, "__module__", "")).partition(".")[0] in ("tvm", "tvm_ffi")


@contextmanager
def _optional(detail: str) -> Iterator[None]:
    """A fault of ours, or a TVM that we do not know, costs only one detail."""
    try:
        yield
    except Exception:
        logging.getLogger(__name__).debug("the report lacks its %s", detail, exc_info=True)
