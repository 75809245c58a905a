"""Candidates that cannot be measured or ranked, and configs that do not fit."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, row, rule, table
from tvm_nbdebug.hints.clues import failing_frame, statement
from tvm_nbdebug.hints.phrases import code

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
    row(
        "unknown-tuning-task",
        "No AutoTVM template is named $1",
        "The name must equal the one in `@autotvm.template(name)`, and the module that defines it must be imported. A "
        "tuning log from another TVM version can also name templates that no longer exist.",
        r"Attempting to invoke a missing task (\S+?)\.(?:It|\s)",
    ),
    row(
        "no-valid-trial",
        "No tuning trial could be measured",
        "When every trial fails, the set-up is at fault, not the schedules. Each trial's error is in $1|the tuner's "
        "debug log|. Build and run the task once without tuning, then check the runner's device key and both timeouts.",
        r"errors has been written to (\S+?\.log)",
        r"Could not find any valid schedule|Too many errors happen|No valid (?:schedule|state) found",
        r"No configuration successfully compiled",
        fault="environment",
        confidence="medium",
        last_resort=True,
    ),
    row(
        "measuring-failed",
        "The tuner could not set up measuring, in $place",
        'Builders and runners work in other processes. Run tuning under `if __name__ == "__main__":`, define templates '
        "and build functions in a module that those can import, and check that the task builds without tuning.",
        raised_in=r"(?:autotvm|auto_scheduler)/measure|meta_schedule/(?:builder|runner)/",
        fault="unknown",
        confidence="low",
        last_resort=True,
    ),
)
table(
    "tuning-cost-model",
    row(
        "feature-length",
        "The cost model's features differ in length: $1|one size| and $2|another|",
        "The default `itervar` features depend on the loop structure, which varies between this template's configs. "
        'Use `XGBTuner(task, feature_type="knob")`, or a tuner without a model such as `GATuner`.',
        r"could not broadcast input array from shape \((\d+),?\) into shape \((\d+),?\)",
        r"setting an array element with a sequence|Feature shape mismatch|feature_names mismatch",
        frame=r"autotvm/tuner/",
        fault="tvm",
    ),
    row(
        "xgboost",
        "The cost model needs XGBoost",
        "Run `pip install xgboost` in this environment, or use a tuner or cost model that is random.",
        r"XGBoost is required|No module named '?xgboost",
        fault="environment",
    ),
    row(
        "xgboost",
        "This XGBoost does not take AutoTVM's `rank` loss",
        'XGBoost 2 changed its ranking loss. Pass `loss_type="rank-binary"` or `"reg"` to `XGBTuner`.',
        r"Use 'rank-binary' instead of 'rank'|label must be either 0 or 1",
        fault="environment",
    ),
    row(
        "xgboost",
        "The XGBoost cost model failed",
        "It said: $message If that names a part of XGBoost, such as a callback, install a release of about the same "
        "age as this TVM (`xgboost<1.6` up to TVM 0.9). A random or genetic tuner needs no model.",
        when=lambda evidence: _in_xgboost(evidence) and not evidence.advice("feature-length"),
        fault="unknown",
        confidence="medium",
    ),
)
table(
    "fallback-config",
    row(
        "stale-config",
        "The AutoTVM config has no usable $1",
        "The tuning record was made for another template or TVM version, or the fallback does not cover this shape. "
        "Build without `apply_history_best` to tell which, then tune this workload again with this TVM.",
        r"(?:KeyError: '|Cannot find feasible fallback split entity for node: )(\w+)",
        when=lambda evidence: failing_frame(evidence, r"autotvm/task/space") or evidence.search("feasible fallback"),
        fault="unknown",
        confidence="medium",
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
    number = max(need(found), key=found.count)
    name, remedy = _MEASURE_ERRORS[number]
    if number == 7 and (raised := evidence.search(r"costs=\(.{0,4000}?\b(\w{1,40}Error)\(")) and "Timeout" not in text:
        remedy = f"AutoTVM gives this number to any exception of its worker. Here it was {code(raised[1])}."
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


@rule("knob-does-not-fit", "fallback-config")
def knob_does_not_fit(evidence: Evidence) -> Advice | None:
    """An AutoTVM config, usually the fallback, gives a knob a different number of factors than its schedule reads."""
    match = need(evidence.search(r"values to unpack \(expected (\d+)(?:, got (\d+))?\)"))
    frame = failing_frame(evidence, r"topi/|autotvm/")
    knob = need(re.search(r"""\[["'](\w+)["']\]\.(?:apply|size)""", statement(frame)))
    nhwc = any("NHWC" in statement(caller) or "nhwc" in caller.function for caller in evidence.report.frames)
    layout = " Or convert the layout to NCHW with `ConvertLayout`, under `opt_level=3`." if nhwc else ""
    return Advice(
        f"AutoTVM's config for {code(knob[1])} does not fit this schedule",
        f"The schedule reads {match[1]} factors from {code(knob[1])}, but the config has {match[2] or 'more'}. "
        "With no tuning record for this workload, that config is TVM's own fallback. Tune the task, or apply a "
        f"record that gives each split {match[1]} factors, such as `[-1, 2, 4]` for three.{layout}",
        fault="tvm",
    )


def _in_xgboost(evidence: Evidence) -> object:
    in_model = evidence.frame(r"xgboost_cost_model|xgb_model") and failing_frame(evidence, r"xgb|/feature\.py")
    return in_model or evidence.search(r"from 'xgboost[\w.]*'|XGBoostError|module 'xgboost")
