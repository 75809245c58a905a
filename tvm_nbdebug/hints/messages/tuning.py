"""Tuning candidates that cannot be built or measured."""

import re

from tvm_nbdebug.hints.messages.clues import last_resort, raised_in, statement
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.rules import Advice, Evidence, rule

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
    if not evidence.search(r"Cannot get remote devices from the tracker"):
        return None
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


@rule("no-valid-trial", "tuning-measure")
@last_resort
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


@rule("unknown-tuning-task", "tuning-measure")
def unknown_task(evidence: Evidence) -> Advice | None:
    """AutoTVM was asked for a template that is not registered in this process."""
    if not (match := evidence.search(r"Attempting to invoke a missing task (\S+?)\.(?:It|\s)")):
        return None
    return Advice(
        f"No AutoTVM template is named {code(match[1])}",
        "The name must equal the one in `@autotvm.template(name)`, and the module that defines it must be imported. "
        "A tuning log from another TVM version can also name templates that no longer exist.",
    )


@rule("measuring-failed", "tuning-measure")
@last_resort
def measuring_failed(evidence: Evidence) -> Advice | None:
    """The tuner's builder or runner itself failed, as opposed to one of its trials."""
    if not (place := raised_in(evidence, r"(?:autotvm|auto_scheduler)/measure|meta_schedule/(?:builder|runner)/")):
        return None
    return Advice(
        f"The tuner could not set up measuring, in {code(place)}",
        'Builders and runners work in other processes. Run tuning under `if __name__ == "__main__":`, define templates '
        "and build functions in a module that those can import, and check that the task builds without tuning.",
        fault="unknown",
        confidence="low",
    )
