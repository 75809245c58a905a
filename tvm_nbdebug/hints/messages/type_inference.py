"""What type inference reports when it does not name a particular mismatch."""

import re

from tvm_nbdebug.hints.messages.clues import error_type, in_operator, last_resort, line_of, message
from tvm_nbdebug.hints.messages.phrases import code, quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("types-do-not-unify", "shape-type-mismatch")
def types_do_not_unify(evidence: Evidence) -> Advice | None:
    """Relay inferred one type for a value that was declared with another."""
    match = evidence.search(
        r"unable to show the following types match:\s+(\S.{0,300})\n\s*(\S.*)",
        r"In particular `([^`]{1,300})` does not match `([^`]{1,300})`",
        r"[Uu]nable to unify:? `([^`]{1,300})` and `([^`]{1,300})`",
        r"Error unifying `([^`]{1,300})` and `([^`]{1,300})`",
    )
    if not match:
        return None
    axis = evidence.search(r"dimension (\d+) conflicts:? (\d+) does not match (\d+)")
    detail = f"They differ on axis {axis[1]}: {axis[2]} against {axis[3]}. " if axis else ""
    return Advice(
        f"{code(match[1])} does not match {code(match[2])}",
        f"{detail}One type is what an operator derives from its data and attributes, and the other is what its weight, "
        "bias or scale really has. Check the input's shape and layout, `channels` and `kernel_size`, and for "
        "per-channel values the operator's `axis`.",
    )


def _type_rule_message(evidence: Evidence) -> str:
    if not (evidence.report.layer == "type-inference" or evidence.frame(r"\wRel$")):
        return ""
    if error_type(evidence) != "DiagnosticError":
        return message(evidence)
    noise = r"diagnostic|unable to infer|under constrained|^note: |[Ww]arning|fallback|not been tuned|^\s|^$"
    lines = f"{message(evidence)}\n{evidence.report.output[-2000:]}".splitlines()
    return next((line for line in lines if not re.search(noise, line)), "")


@rule("shapes-disagree", "shape-type-mismatch")
@last_resort
def shapes_disagree(evidence: Evidence) -> Advice | None:
    """An operator's type rule rejected its inputs, in a way that no other hint covers."""
    match = evidence.search(
        r"requires all tensors have the same|only support \w+ layouts that|cannot squeeze axis",
        r"Shape inconsistent|(?:expects|requires) [^\n]{1,300}?\. +However, |Error in operator \w+:",
        r"Incompatible attr in node|Invalid layout \w+: |Expected (?:type is|quantized) \w+",
    )
    words = line_of(match) if match else _type_rule_message(evidence)
    if not words:
        return None
    return Advice(
        f"The inputs' shapes or types are not accepted{in_operator(evidence)}",
        f"The operator's type rule said: {quoted(words)} Compare its inputs' shapes, dtypes and layouts with its "
        "attributes. In an imported model, start with the input shapes that you gave.",
        confidence="medium" if match else "low",
    )


@rule("type-not-inferred", "shape-type-mismatch")
@last_resort
def type_not_inferred(evidence: Evidence) -> Advice | None:
    """Relay could not work out an expression's type, usually because an input has no shape."""
    if not evidence.search(r"unable to infer a type for this expression|Cannot resolve type of|could not solve"):
        return None
    return Advice(
        "Relay cannot work out a type",
        "No operator reported a conflict, so something is undeclared. Give every input `relay.var` a `shape`, give a "
        "convolution `channels` and `kernel_size` when its weight has no shape, and index an operator that returns a "
        "tuple, such as `batch_norm(...)[0]`.",
        confidence="low",
    )


@rule("diagnostics-missing", "shape-type-mismatch")
@last_resort
def diagnostics_missing(evidence: Evidence) -> Advice | None:
    """Relay's type inference failed, and printed its reason apart from the exception."""
    emitted = evidence.search(r"one or more error diagnostics were emitted|an internal invariant was violated while")
    if not (emitted and evidence.report.layer == "type-inference"):
        return None
    return Advice(
        "Type inference failed, and the reason is not in the exception",
        "Relay writes the reason to the process's stderr, above the traceback or in the terminal that started Jupyter. "
        "Look there for two shapes or dtypes that disagree, or run the cell under `%%tvmdebug`, which captures it.",
        fault="unknown",
        confidence="low",
    )
