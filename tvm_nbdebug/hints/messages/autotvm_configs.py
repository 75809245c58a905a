"""AutoTVM fallbacks and records that do not fit their schedule."""

import re

from tvm_nbdebug.hints.messages.clues import failing_frame, statement
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("knob-does-not-fit", "fallback-config")
def knob_does_not_fit(evidence: Evidence) -> Advice | None:
    """An AutoTVM config, usually the fallback, gives a knob a different number of factors than its schedule reads."""
    match = evidence.search(r"values to unpack \(expected (\d+)(?:, got (\d+))?\)")
    frame = failing_frame(evidence, r"topi/|autotvm/")
    knob = re.search(r"""cfg\[["'](\w+)["']\]""", statement(frame))
    if not (match and knob):
        return None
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
    match = missing or evidence.search(r"Cannot find feasible fallback split entity for node: (\w+)")
    if not match:
        return None
    return Advice(
        f"The AutoTVM config has no usable {code(match[1])}",
        "The tuning record was made for another template or TVM version, or the fallback does not cover this shape. "
        "Build without `apply_history_best` to tell which, then tune this workload again with this TVM.",
        fault="unknown",
        confidence="medium",
    )
