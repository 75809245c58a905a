"""Candidates that cannot be measured or ranked, and configs that do not fit."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, rule
from tvm_nbdebug.hints.clues import error_type, failing_frame, message, raised_in, statement
from tvm_nbdebug.hints.phrases import code, quoted
from tvm_nbdebug.hints.rows import Row, table

_TIMEOUT = "Raise the {}'s `timeout` (`timeout_sec` in MetaSchedule); a few timeouts among many trials are normal."
#: AutoTVM's and the auto-scheduler's `MeasureErrorNo`.
_MEASURE_ERRORS = {
    1: ("InstantiationError", "The config is invalid for this device. That is normal unless every trial does it."),
    2: ("CompileHostError", "Build the task once without tuning to see the whole error, and check `build_func`."),
    3: ("CompileDeviceError", "The device's compiler rejected the kernel: check the target against the device."),
    4: ("RuntimeDeviceError", "Check that the target's triple and architecture are the device's, and read its log."),
    5: ("WrongAnswerError", "The result differs from the reference output, so the schedule or the reference is wrong."),
    6: ("BuildTimeoutError", _TIMEOUT.format("builder")),
    7: ("RunTimeoutError", _TIMEOUT.format("runner") + " Waiting for a free device counts too."),
    8: ("UnknownError", "Build and run the task once without tuning to see the whole error."),
}


table(
    "tuning-measure",
    Row(
        "unknown-tuning-task",
        r"Attempting to invoke a missing task (\S+?)\.(?:It|\s)",
        "No AutoTVM template is named $1",
        "The name must equal the one in `@autotvm.template(name)`, and the module that defines it must be imported. A "
        "tuning log from another TVM version can also name templates that no longer exist.",
    ),
)


@rule("measure-error", "tuning-measure")
def measure_error(evidence: Evidence) -> Advice | None:
    """A tuning trial failed to build or run. The hint decodes its error number."""
    text = evidence.text
    found = [int(number) for number in re.findall(r"error_no=(?:<?MeasureErrorNo\.\w+: )?([1-8])\b", text)]
    for number, (name, _) in _MEASURE_ERRORS.items():
        constant = re.sub(r"(?<!^)(?=[A-Z])", "_", name.removesuffix("Error")).upper()
        found += [number] * len(re.findall(rf"error_type: ?{name}|error_no=MeasureErrorNo\.{constant}", text))
    found += [6] * text.count("Builder: Timeout, killed") + [7] * text.count("Runner: Timeout, killed")
    found += [2] * text.count("Builder: An exception occurred") + [4] * text.count("Runner: An exception occurred")
    if not found:
        return None
    number = max(found, key=found.count)
    name, remedy = _MEASURE_ERRORS[number]
    return Advice(
        f"A tuning trial failed with error {number}, `{name}`",
        f"The tuner records a failed trial and carries on, so tuning can finish with nothing measured. {remedy}",
        fault="unknown",
    )


@rule("no-tuning-device", "tuning-measure")
def no_device(evidence: Evidence) -> Advice | None:
    """The tuner's runner could not get a device from the RPC tracker."""
    need(evidence.search(r"Cannot get remote devices from the tracker"))
    if evidence.search(r"LocalRunner") or any("LocalRunner" in statement(frame) for frame in evidence.report.frames):
        remedy = (
            "`LocalRunner` starts a private tracker and server, so querying a tracker, as TVM advises, will not help. "
            "Check that this build can open the target's device (`tvm.device(kind).exist`), that nothing blocks local "
            'ports from 9000 up, and on macOS and Windows that tuning runs under `if __name__ == "__main__":`.'
        )
    else:
        remedy = (
            "Run `python -m tvm.exec.query_rpc_tracker --host HOST --port PORT`: the runner's `key` must be listed "
            "with a free device. The server's build must also be able to open the target's device."
        )
    return Advice("The tuner found no device to measure on", remedy, fault="environment")


@rule("no-valid-trial", "tuning-measure", last_resort=True)
def no_valid_trial(evidence: Evidence) -> Advice | None:
    """Tuning ended, or went into debug mode, without one successful measurement."""
    if not evidence.search(
        r"Could not find any valid schedule|Too many errors happen|No valid (?:schedule|state) found",
        r"No configuration successfully compiled",
    ):
        return None
    log = evidence.search(r"errors has been written to (\S+?\.log)")
    where = f"Each trial's error is in {code(log[1])}." if log else "The tuner's debug log has each trial's error."
    return Advice(
        "No tuning trial could be measured",
        f"When every trial fails, the set-up is at fault, not the schedules. {where} Build and run the task once "
        "without tuning, then check the runner's device key and both timeouts.",
        fault="environment",
        confidence="medium",
    )


@rule("measuring-failed", "tuning-measure", last_resort=True)
def measuring_failed(evidence: Evidence) -> Advice | None:
    """The tuner's builder or runner itself failed, as opposed to one of its trials."""
    place = need(raised_in(evidence, r"(?:autotvm|auto_scheduler)/measure|meta_schedule/(?:builder|runner)/"))
    return Advice(
        f"The tuner could not set up measuring, in {code(place)}",
        'Builders and runners work in other processes. Run tuning under `if __name__ == "__main__":`, define templates '
        "and build functions in a module that those can import, and check that the task builds without tuning.",
        fault="unknown",
        confidence="low",
    )


@rule("feature-length", "tuning-cost-model")
def feature_length(evidence: Evidence) -> Advice | None:
    """AutoTVM's XGBoost model got feature vectors of different lengths from one task."""
    match = need(evidence.search(r"could not broadcast input array from shape \((\d+),?\) into shape \((\d+),?\)"))
    need(evidence.frame(r"xgboost_cost_model"))
    return Advice(
        f"The cost model's features differ in length: {match[1]} and {match[2]}",
        "The default `itervar` features depend on the loop structure, which varies between this template's configs. "
        'Use `XGBTuner(task, feature_type="knob")`, or a tuner without a model such as `GATuner`.',
        fault="tvm",
    )


@rule("xgboost", "tuning-cost-model")
def xgboost(evidence: Evidence) -> Advice | None:
    """The tuner's cost model needs XGBoost, which is missing or of a version that this TVM does not support."""
    if evidence.search(r"XGBoost is required|No module named '?xgboost"):
        remedy = "Run `pip install xgboost` in this environment, or use a tuner or cost model that is random."
        return Advice("The cost model needs XGBoost", remedy, fault="environment")
    if evidence.search(r"Use 'rank-binary' instead of 'rank'|label must be either 0 or 1"):
        remedy = 'XGBoost 2 changed its ranking loss. Pass `loss_type="rank-binary"` or `"reg"` to `XGBTuner`.'
        return Advice("This XGBoost does not take AutoTVM's `rank` loss", remedy, fault="environment")
    need(not evidence.advice("feature-length"))
    in_model = evidence.frame(r"xgboost_cost_model|xgb_model") and failing_frame(evidence, r"xgb|/feature\.py")
    need(in_model or evidence.search(r"from 'xgboost[\w.]*'|XGBoostError|module 'xgboost"))
    return Advice(
        "The XGBoost cost model failed",
        f"It said: {quoted(message(evidence) or error_type(evidence))} XGBoost has changed its callback interface "
        "more than once, so install a release of about the same age as this TVM (`xgboost<1.6` up to TVM 0.9). "
        "A random or genetic tuner needs no model.",
        fault="environment",
        confidence="medium",
    )


@rule("knob-does-not-fit", "fallback-config")
def knob_does_not_fit(evidence: Evidence) -> Advice | None:
    """An AutoTVM config, usually the fallback, gives a knob a different number of factors than its schedule reads."""
    match = need(evidence.search(r"values to unpack \(expected (\d+)(?:, got (\d+))?\)"))
    frame = failing_frame(evidence, r"topi/|autotvm/")
    knob = need(re.search(r"""cfg\[["'](\w+)["']\]""", statement(frame)))
    nhwc = any("NHWC" in statement(caller) or "nhwc" in caller.function for caller in evidence.report.frames)
    layout = " Or convert the layout to NCHW with `ConvertLayout`, under `opt_level=3`." if nhwc else ""
    return Advice(
        f"AutoTVM's config for {code(knob[1])} does not fit this schedule",
        f"The schedule reads {match[1]} factors from {code(knob[1])}, but the config has {match[2] or 'more'}. "
        "With no tuning record for this workload, that config is TVM's own fallback. Tune the task, or apply a "
        f"record that gives each split {match[1]} factors, such as `[-1, 2, 4]` for three.{layout}",
        fault="tvm",
    )


@rule("stale-config", "fallback-config")
def stale_config(evidence: Evidence) -> Advice | None:
    """A schedule reads a knob that its tuning record or fallback config does not have."""
    missing = evidence.search(r"KeyError: '(\w+)'") if failing_frame(evidence, r"autotvm/task/space") else None
    match = need(missing or evidence.search(r"Cannot find feasible fallback split entity for node: (\w+)"))
    return Advice(
        f"The AutoTVM config has no usable {code(match[1])}",
        "The tuning record was made for another template or TVM version, or the fallback does not cover this shape. "
        "Build without `apply_history_best` to tell which, then tune this workload again with this TVM.",
        fault="unknown",
        confidence="medium",
    )
