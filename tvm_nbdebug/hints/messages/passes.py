"""Checks that fail inside TVM's passes."""

import re

from tvm_nbdebug.hints.messages.clues import last_resort, message, raised_in
from tvm_nbdebug.hints.messages.phrases import code, quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("types-not-inferred", "pass-internal-check")
def types_not_inferred(evidence: Evidence) -> Advice | None:
    """A pass, or your code, read the type of a Relay expression before type inference had run."""
    if not evidence.search(r"type checker has not populated the checked_type"):
        return None
    return Advice(
        "Types have not been inferred yet",
        "Run `mod = relay.transform.InferType()(mod)` first, and read expressions from the module that it returns. "
        "A pass called on its own does not run its prerequisites, and every rewrite makes nodes without types.",
    )


@rule("layout-list-too-short", "pass-internal-check")
def layout_list_too_short(evidence: Evidence) -> Advice | None:
    """`ConvertLayout` was given a data layout for a convolution, but no kernel layout."""
    in_pass = evidence.report.failed_pass == "ConvertLayout" or evidence.frame(r"InferLayoutConv")
    short = in_pass and evidence.search(r"Index 1 out of bounds 1|indexing 1 on an array of size 1")
    if not (short or evidence.search(r"A desired layout is expected for both")):
        return None
    return Advice(
        "`ConvertLayout` needs a kernel layout too",
        'Give each convolution two layouts, data then kernel: `["NHWC", "OHWI"]` in Relax, `["NHWC", "default"]` in '
        "Relay.",
    )


@rule("divide-by-zero", "pass-internal-check")
def divide_by_zero(evidence: Evidence) -> Advice | None:
    """TVM's simplifier met a division or a modulo by zero."""
    if not evidence.search(r"Check failed: .{0,80}?Divide by zero"):
        return None
    return Advice(
        "An index expression divides by zero",
        "A size became 0 while TVM was simplifying. Look for an empty axis, a stride or split factor of 0, or a tile "
        "smaller than the threads or vector lanes that share it. If there is none, the pass is at fault: report it.",
        fault="unknown",
        confidence="medium",
    )


@rule("internal-check", "pass-internal-check")
@last_resort
def internal_check(evidence: Evidence) -> Advice | None:
    """One of TVM's internal assumptions failed inside a pass."""
    report = evidence.report
    if report.layer not in ("graph-pass", "tir", "te-compiler") or not evidence.search(
        r"Check failed|InternalError|Downcast from|Do not have a default for|out of bounds|indexing \d+ on an array"
    ):
        return None
    name = report.failed_pass or raised_in(evidence, r"::|\.(?:cc|h)\b")
    if name and re.search(r"\b(?:must|requires?|expects?|only supports?)\b", words := quoted(message(evidence))):
        explanation = f"It said: {words} Change the program so that this holds. If it does already, report it."
        return Advice(f"{code(name)} does not take this program", explanation, fault="unknown", confidence="low")
    disable = f"`disabled_pass=[...]` with {code(report.failed_pass)}" if report.failed_pass else "a lower `opt_level`"
    return Advice(
        f"An internal check failed in {code(name) if name else 'a pass'}",
        f"TVM did not expect this IR: {quoted(message(evidence))} If you run passes yourself, put them in a "
        "`Sequential` under `opt_level=3` so that their prerequisites run. Otherwise it is probably TVM's defect: try "
        f"{disable} in the `PassContext`, and report it with a reduced model.",
        fault="tvm",
        confidence="low",
    )


@rule("returned-none", "pass-internal-check")
def returned_none(evidence: Evidence) -> Advice | None:
    """A pass, a rewrite or a `forward` method left `None` where TVM needs IR."""
    if not evidence.search(
        r"return value of a module pass must be set|Expect a not null value of|Found null pointer node while",
        r"Unsupported return type: <class 'NoneType'>",
    ) or evidence.frame(r"/frontend/(?!nn/)"):
        return None
    return Advice(
        "TVM got `None` in place of IR",
        "A pass, a `visit_*` method, a pattern's `callback` and `forward` must return their result on every path, even "
        "when nothing changed. Look for one that returns None.",
        confidence="medium",
    )
