"""Bring Your Own Codegen: composite and offloaded functions."""

from tvm_nbdebug.hints.messages.clues import failing_frame, line_of, message, raised_in
from tvm_nbdebug.hints.messages.phrases import code, quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("composite-not-partitioned", "byoc")
def composite_not_partitioned(evidence: Evidence) -> Advice | None:
    """Functions made by `MergeComposite` reached the ordinary build without being handed to a code generator."""
    named = evidence.search(r"primitive functions not set on Relay function|Functions can not contain nested functions")
    # Older releases fail on the tensor constant that the composite function holds.
    frame = failing_frame(evidence, r"(?:ScheduleBuilder|ScheduleGetter|LowerToTECompute)::VisitExpr_")
    if not (named or (frame and "ConstantNode" in (frame.signature or ""))):
        return None
    return Advice(
        "A composite function has no code generator",
        "`MergeComposite` only marks patterns. To offload them, follow it with `AnnotateTarget`, "
        "`MergeCompilerRegions` and `PartitionGraph`. To build them with TVM after all, inline them again with "
        "`InferType` and `DefuseOps`.",
        confidence="high" if named else "medium",
    )


@rule("external-codegen-missing", "byoc")
def external_codegen_missing(evidence: Evidence) -> Advice | None:
    """The model was partitioned for an external compiler that is not registered."""
    match = evidence.search(
        r"Failed to find the (?:external )?codegen tool for ([\w.-]*\w)", r"Codegen is not found: ([\w.-]*\w)"
    )
    if not match:
        return None
    return Advice(
        f"No code generator is registered as {code(match[1])}",
        "Partitioning sent part of the model to that compiler. Build TVM with its `USE_*` flag, or register your own "
        "under exactly that name with `register_func` (`register_global_func` from 0.22). To build without it, leave "
        "out the partitioning: `AnnotateTarget` and `PartitionGraph`, or `RunCodegen` in Relax.",
    )


@rule("external-codegen-refused", "byoc")
def external_codegen_refused(evidence: Evidence) -> Advice | None:
    """An external code generator was handed an operator that it does not implement."""
    match = evidence.search(
        r"Unrecognized op\b|Unknown composite function|Unrecognized \w+ pattern|Unsupported composite",
        r"(?:JSON runtime|DNNL codegen) (?:only supports|doesn't support|does not support)",
        r"Only composite functions are supported",
    )
    if not (
        match or (raised_in(evidence, r"backend/contrib/|(?:relay|relax|backend)::contrib::") and message(evidence))
    ):
        return None
    return Advice(
        "The external code generator cannot handle its part of the model",
        f"It said: {quoted(line_of(match) if match else message(evidence))} The annotation rules claim more than the "
        "generator implements; the example `ccompiler` has only `add`, `subtract` and `multiply`. Narrow the patterns, "
        "or add the operator to the generator.",
        confidence="high" if match else "medium",
    )
