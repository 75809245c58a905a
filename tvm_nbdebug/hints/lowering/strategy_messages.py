"""Operators that a target has no implementation for, in this layout or with this attribute."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, rule, text_rule
from tvm_nbdebug.hints.clues import error_type, failing_frame, message, statement
from tvm_nbdebug.hints.phrases import choices, code, quoted
from tvm_nbdebug.hints.rows import Row, table
from tvm_nbdebug.hints.rules import Match

_LAYOUTS = (
    "The usual pairs of data and kernel layout are NCHW with OIHW, and NHWC with HWIO (HWOI for depthwise). Set both, "
    'or run `ConvertLayout({"nn.conv2d": ["NCHW", "default"]})` under `opt_level=3`.'
)


table(
    "op-strategy-gap",
    Row(
        "schedule-without-workload",
        r"Cannot find (?:TOPI )?workload\b",
        "The schedule and the compute do not belong together",
        "This schedule reads a workload that only its own compute function attaches. Use the matching pair, such as "
        "`topi.cuda.conv2d_nchw` with `schedule_conv2d_nchw`. In `relay.build`, the target's strategy has paired them "
        "wrongly for this layout or dtype: try NCHW and `float32`, and report it.",
        fault="unknown",
    ),
    Row(
        "no-gradient",
        (
            r"the operator ([\w.]+) does not have a registered gradient",
            r"FPrimalGradient has not been registered for (?:Operator )?([\w.]+)",
        ),
        "$1 has no gradient",
        "Express it with operators that have one, or supply one with `register_gradient`.",
        fault="tvm",
    ),
)


@rule("layout-not-implemented", "op-strategy-gap")
def layout_not_implemented(evidence: Evidence) -> Advice | None:
    """The target has no implementation of the operator for this data or kernel layout."""
    line = statement(failing_frame(evidence, r"op/strategy/|topi/"))
    if error_type(evidence) == "AssertionError" and (needs := re.match(r'assert (\w*layout) == "(\w+)"', line)):
        return Advice(f"This target needs {code(needs[1])} to be {code(needs[2])} here", _LAYOUTS)
    match = need(
        evidence.search(
            r"Unsupported [\w ]{0,40}?layout:? \(?([A-Z]\w+)",
            r"(?:Data layout|[Nn]ot support this layout) ([A-Z]\w+) (?:not supported|yet)",
        )
    )
    need(evidence.report.layer != "frontend")
    return Advice(f"This target does not implement the layout {code(match[1])} here", _LAYOUTS)


@rule("no-implementation", "op-strategy-gap")
def no_implementation(evidence: Evidence) -> Advice | None:
    """No compute or schedule is registered for the operator on this target."""
    if match := evidence.search(r"No valid (?:Op\()?([\w.]+)\)? implementations for (\w+)"):
        remedy = _LAYOUTS if "conv" in match[1] else "Try another dtype or layout, or run this operator on the CPU."
        return Advice(
            f"{code(match[2])} has no implementation of this {code(match[1])}",
            f"None of the target's implementations takes these layouts, dtypes and attributes. {remedy}",
            fault="tvm",
        )
    if match := evidence.search(
        r"(?:[Ss]chedule\w{0,40} (?:is )?not registered for|No schedule for current target:) ?'?(\w+)"
    ):
        return Advice(
            f"No schedule is registered for {code(match[1])}",
            "The operator has only a generic schedule, which works for `llvm` and `c` alone. Check that the target's "
            "`keys` include `cpu` or `gpu`, run this operator on the CPU, or register a strategy for the target.",
            fault="tvm",
        )
    match = need(
        evidence.search(
            r"(?<!\S)([\w.]{1,80}) doesn't have an FTVMStrategy registered",
            r"Attribute (?:FTVM\w+|TOpPattern) has not been registered for (?:Operator )?([\w.]+)",
        )
    )
    return Advice(
        f"{code(match[1])} cannot be lowered as it is",
        "TVM's own operators of this kind are rewritten first, by `SimplifyInference` or `qnn.transform."
        "CanonicalizeOps`: check `opt_level` and `disabled_pass`. An operator of your own needs `register_strategy`.",
        fault="unknown",
        confidence="medium",
    )


@text_rule("resize-method", "op-strategy-gap", r"Unknown resize method:[', ]{0,5}(\w+)")
def resize_method(_: Evidence, match: Match) -> Advice | None:
    """A resize names an interpolation method that TVM does not have. This is noticed only when it is lowered."""
    return Advice(
        f"{code(match[1])} is not a resize method", choices(match[1], ["nearest_neighbor", "linear", "cubic"])
    )


@rule("implementation-limit", "op-strategy-gap", last_resort=True)
def implementation_limit(evidence: Evidence) -> Advice | None:
    """An operator's implementation refused a shape or an attribute that it does not cover."""
    frame = failing_frame(evidence, r"op/strategy/|topi/")
    refused = (
        re.search(r"(?i)support|must be|only|divis", message(evidence)) or error_type(evidence) == "AssertionError"
    )
    if not (frame and refused and (words := message(evidence) or statement(frame))):
        return None
    return Advice(
        f"{code(frame.function)} does not cover this case",
        f"It requires: {quoted(words)} Change that attribute, shape or layout in the model, or use a target whose "
        "implementation covers it.",
        fault="tvm",
        confidence="low",
    )
