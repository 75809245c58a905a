"""Checks that fail inside TVM's passes, and functions that are marked for offloading."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, row, rule, table
from tvm_nbdebug.hints.clues import calling_package, failing_frame, line_of, message, raised_in
from tvm_nbdebug.hints.phrases import code, quoted


def _is_inside_a_build(evidence: Evidence) -> bool:
    """With no callback of the user's between the build and the failure."""
    frames = evidence.report.frames
    is_build = [bool(re.search(r"relay/(?:build_module|backend/vm)\.py", frame.file or "")) for frame in frames]
    return any(is_build) and all(frame.layer != "user" for frame in frames[is_build.index(True) :])


table(
    "pass-internal-check",
    row(
        "types-not-inferred",
        "One of the build's passes read types that no pass had inferred",
        "A build runs TVM's own passes in TVM's own order, so calling `InferType` yourself will not help. Investigate "
        "finds the pass to switch off.",
        r"type checker has not populated the checked_type",
        when=_is_inside_a_build,
        fault="unknown",
    ),
    row(
        "types-not-inferred",
        "Types have not been inferred yet",
        "Run `mod = relay.transform.InferType()(mod)` first, and read expressions from the module that it returns. A "
        "pass called on its own does not run its prerequisites, and every rewrite makes nodes without types.",
        r"type checker has not populated the checked_type",
    ),
    row(
        "layout-list-too-short",
        "`ConvertLayout` needs a kernel layout too",
        'Give each convolution two layouts, data then kernel: `["NHWC", "OHWI"]` in Relax, `["NHWC", "default"]` in '
        "Relay.",
        r"A desired layout is expected for both|Index 1 out of bounds 1|indexing 1 on an array of size 1",
        when=lambda e: e.report.failed_pass == "ConvertLayout" or e.frame("InferLayoutConv") or e.search("A desired"),
    ),
    row(
        "returned-none",
        "TVM got `None` in place of IR",
        "A pass, a `visit_*` method, a pattern's `callback` and `forward` must return their result on every path, even "
        "when nothing changed. Look for one that returns None.",
        r"return value of a module pass must be set|Expect a not null value of|Found null pointer node while",
        r"Unsupported return type: <class 'NoneType'>",
        when=lambda evidence: not evidence.frame(r"/frontend/(?!nn/)"),
        confidence="medium",
    ),
    row(
        "divide-by-zero",
        "An index expression divides by zero",
        "A size became 0 while TVM was simplifying. Look for an empty axis, a stride or split factor of 0, or a tile "
        "smaller than the threads or vector lanes that share it. If there is none, the pass is at fault: report it.",
        r"Check failed: .{0,80}?Divide by zero",
        fault="unknown",
        confidence="medium",
    ),
)
table(
    "byoc",
    row(
        "external-codegen-missing",
        "No code generator is registered as $1",
        "Partitioning sent part of the model to that compiler. Build TVM with its `USE_*` flag, or register your own "
        "under exactly that name with `register_func` (`register_global_func` from 0.22). To build without it, leave "
        "out the partitioning: `AnnotateTarget` and `PartitionGraph`, or `RunCodegen` in Relax.",
        r"Failed to find the (?:external )?codegen tool for ([\w.-]*\w)",
        r"Codegen is not found: ([\w.-]*\w)",
    ),
)


@rule("internal-check", "pass-internal-check", last_resort=True)
def internal_check(evidence: Evidence) -> Advice | None:
    """One of TVM's internal assumptions failed inside a pass."""
    report = evidence.report
    need(evidence.search(r"Check failed|InternalError|Downcast from|have a default for|out of bounds|indexing \d+ on"))
    need(report.layer in ("graph-pass", "tir", "te-compiler"))
    name = report.failed_pass or raised_in(evidence, r"::|\.(?:cc|h)\b")
    if name and re.search(r"\b(?:must|requires?|expects?|only supports?)\b", words := quoted(message(evidence))):
        explanation = f"It said: {words} Change the program so that this holds. If it does already, report it."
        return Advice(f"{code(name)} does not take this program", explanation, fault="unknown", confidence="low")
    title = f"An internal check failed in {code(name) if name else 'a pass'}"
    if package := calling_package(evidence):
        explanation = (
            f"The compiler did not expect this IR: {quoted(message(evidence))} {code(package)} chooses the passes, so "
            "try its latest release, and report this to that project with the kernel or model that fails."
        )
        return Advice(title, explanation, fault="unknown", confidence="low")
    failed = report.failed_pass
    disable = f"`disabled_pass=[...]` with {code(failed)}" if failed else "a lower `opt_level`"
    return Advice(
        title,
        f"TVM did not expect this IR: {quoted(message(evidence))} If you run passes yourself, put them in a "
        "`Sequential` under `opt_level=3` so that their prerequisites run. Otherwise it is probably TVM's defect, and "
        "worth a report with a reduced model.",
        to_try={f"without {failed}" if failed else "opt_level": f"Try {disable} in the `PassContext`."},
        fault="tvm",
        confidence="low",
    )


@rule("composite-not-partitioned", "byoc")
def composite_not_partitioned(evidence: Evidence) -> Advice | None:
    """Functions made by `MergeComposite` reached the ordinary build without being handed to a code generator."""
    named = evidence.search(r"primitive functions not set on Relay function|Functions can not contain nested functions")
    # Older releases fail on the tensor constant that the composite function holds.
    frame = failing_frame(evidence, r"(?:ScheduleBuilder|ScheduleGetter|LowerToTECompute)::VisitExpr_")
    need(named or (frame and "ConstantNode" in (frame.signature or "")))
    return Advice(
        "A composite function has no code generator",
        "`MergeComposite` only marks patterns. To offload them, follow it with `AnnotateTarget`, "
        "`MergeCompilerRegions` and `PartitionGraph`. To build them with TVM after all, inline them again with "
        "`InferType` and `DefuseOps`.",
        confidence="high" if named else "medium",
    )


@rule("external-codegen-refused", "byoc")
def external_codegen_refused(evidence: Evidence) -> Advice | None:
    """An external code generator was handed an operator that it does not implement."""
    match = evidence.search(
        r"Unrecognized op\b|Unknown composite function|Unrecognized \w+ pattern|Unsupported composite",
        r"(?:JSON runtime|DNNL codegen) (?:only supports|doesn't support|does not support)",
        r"Only composite functions are supported",
    )
    need(match or (raised_in(evidence, r"backend/contrib/|(?:relay|relax|backend)::contrib::") and message(evidence)))
    return Advice(
        "The external code generator cannot handle its part of the model",
        f"It said: {quoted(line_of(match) if match else message(evidence))} The annotation rules claim more than the "
        "generator implements; the example `ccompiler` has only `add`, `subtract` and `multiply`. Narrow the patterns, "
        "or add the operator to the generator.",
        confidence="high" if match else "medium",
    )
