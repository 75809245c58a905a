"""The report of an import, pass, build or run that was stopped because it took too long."""

from collections import defaultdict

from tvm_nbdebug.live.failing_kernel import slow_kernel
from tvm_nbdebug.live.mentions import operator_of_kernel
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.activity import Activity
from tvm_nbdebug.probe.recording import Recording, Stall
from tvm_nbdebug.report import Error, Hint, Report
from tvm_nbdebug.trace.exception import entries

_MOST_ROWS = 5


def blame(error: BaseException, recording: Recording) -> None:
    """Make an interrupt or a time-out the failure of the stage that it stopped."""
    assert recording.stall and recording.job  # noqa: PT018
    recording.job_error, own = error, error.__traceback__
    # As an exception's would, it starts where it was caught: for a cell, in IPython's `run_code`.
    frames = entries(recording.stall.stack)
    starts = (e for e in frames if (e.tb_frame is own.tb_frame if own else e.tb_frame.f_code.co_name == "run_code"))
    error.__traceback__ = next(reversed(list(starts)), own or recording.stall.stack)
    started = (call for call in recording.calls.values() if call.context is not None and call.result is None)
    if not recording.job.run and (call := next(reversed(list(started)), None)):
        call.error, recording.failed_call = error, call
    for run in recording.failed_passes:
        run.ended = recording.stall.started + recording.stall.seconds


def describe_stall(report: Report, scene: Scene, stall: Stall) -> Hint:
    """Set the report's message, and the scene's culprit where one kernel was being worked on."""
    assert report.error and scene.job  # noqa: PT018
    activity = Activity.of(scene.job, scene.recording.failed_passes, stall.kernels, stall.seconds)
    place, took = f", {activity.place}" * bool(activity.place), f"{stall.seconds:.0f} s"
    report.error = Error(report.error.type, f"stopped after {took}{place}".replace("`", ""))
    report.stopped_after = round(stall.seconds, 1)
    if activity.running or activity.kernels:
        report.layer = "codegen" if not activity.running else "tir" if activity.kernels else report.layer
    alone = slow_kernel(scene) if activity.kernels[1:] else None
    if kernel := alone or (activity.kernels[0] if len(activity.kernels) == 1 else None):
        scene.blame(operator_of_kernel(kernel, scene.graph.operators()))
    explanation = (
        f"It was stopped{place}.{f' Compiled alone, `{alone}` is slow too.' * bool(alone)} "
        "Investigate looks for the operators that need so long, and for a change that "
        "makes them quick. If the model is simply large, let it run longer"
        + ": `--timeout=SECONDS` allows that."
        * (report.error.type == "TimeoutError")
    )
    rows = _time_by_pass(scene.recording, stall, activity)
    table = [["Pass", "Time"], *rows] if rows else []
    title = f"{activity.stage} had not ended after {took}"
    return Hint("too-long", "too-long", title, explanation.rstrip(".") + ".", "medium", table=table)


def _time_by_pass(recording: Recording, stall: Stall, activity: Activity) -> list[list[str]]:
    """Each without the passes inside it, the slowest first."""
    now, spent, outer = stall.started + stall.seconds, defaultdict[str, float](float), ["Outside any pass"]
    runs = [run for run in recording.passes if stall.started <= run.started < now]
    spent[outer[0]] = stall.seconds
    for run in runs:
        outer[run.depth + 1 :] = [f"`{run.name}`"]
        took = min(run.ended or now, now) - run.started
        spent[outer[-1]] += took
        spent[outer[-2]] -= took
    if runs and activity.kernels and not activity.running:
        spent["Generating code"] = now - max(run.ended or now for run in runs)
        spent[outer[0]] -= spent["Generating code"]
    slowest = sorted(spent, key=spent.__getitem__, reverse=True)[:_MOST_ROWS] if runs else []
    return [[name, f"{spent[name]:.1f} s"] for name in slowest if spent[name] >= 0.05]
