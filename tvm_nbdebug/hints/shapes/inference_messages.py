"""What type inference reports when it names no particular mismatch, or a size is symbolic."""

import re

from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.clues import error_type, in_operator, line_of, message
from tvm_nbdebug.hints.phrases import code, quoted

_FIX_SHAPE = "Give every input a static shape (the importer's `shape=` or `shape_dict=`)"


table(
    "shape-type-mismatch",
    row(
        "type-not-inferred",
        "Relay cannot work out a type",
        "No operator reported a conflict, so something is undeclared. Give every input `relay.var` a `shape`, give a "
        "convolution `channels` and `kernel_size` when its weight has no shape, and index an operator that returns a "
        "tuple, such as `batch_norm(...)[0]`.",
        r"unable to infer a type for this expression|Cannot resolve type of",
        confidence="low",
        last_resort=True,
    ),
    row(
        "diagnostics-missing",
        "Type inference failed, and the reason is not in the exception",
        "Relay prints the reason to stderr (stdout up to 0.11): above the traceback, or in the terminal that started "
        "Jupyter. Look there for two shapes or dtypes that disagree.",
        r"one or more error diagnostics were emitted|an internal invariant was violated while",
        when=lambda evidence: evidence.report.layer == "type-inference" and not evidence.parsed("type-not-inferred"),
        fault="unknown",
        confidence="low",
        last_resort=True,
    ),
)
table(
    "dynamic-shape",
    row(
        "graph-executor-control-flow",
        "The graph executor cannot run control flow",
        "The model has a branch, a loop or a call of another function. Compile it for the virtual machine with "
        '`relay.vm.compile`, or `create_executor("vm", ...)`. A branch between two cheap values can also become '
        "`relay.where`.",
        r"(?m)(?:^|: )if (?:is )?not supported",
        r"Graph executor does not support|only support calls to primitive functions",
    ),
)


@text_rule(
    "types-do-not-unify",
    "shape-type-mismatch",
    r"unable to show the following types match:\s+(\S.{0,300})\n\s*(\S.*)",
    r"In particular `([^`]{1,300})` does not match `([^`]{1,300})`",
    r"[Uu]nable to unify:? `([^`]{1,300})` and `([^`]{1,300})`",
    r"Error unifying `([^`]{1,300})` and `([^`]{1,300})`",
)
def types_do_not_unify(evidence: Evidence, match: Match) -> Advice | None:
    """Relay inferred one type for a value that was declared with another."""
    axis = evidence.search(r"dimension (\d+) conflicts:? (\d+) does not match (\d+)")
    detail = f"They differ on axis {axis[1]}: {axis[2]} against {axis[3]}. " if axis else ""
    return Advice(
        f"{code(match[1])} does not match {code(match[2])}",
        f"{detail}One type is what an operator derives from its data and attributes, and the other is what its weight, "
        "bias or scale really has. Check the input's shape and layout, `channels` and `kernel_size`, and for "
        "per-channel values the operator's `axis`.",
    )


@rule("shapes-disagree", "shape-type-mismatch", last_resort=True)
def shapes_disagree(evidence: Evidence) -> Advice | None:
    """An operator's type rule rejected its inputs, in a way that no other hint covers."""
    match = evidence.search(
        r"requires all tensors have the same|only support \w+ layouts that|cannot squeeze axis",
        r"[Ss]hape inconsistent|(?:expects|requires) [^\n]{1,300}?\. +However, |Error in operator \w+:",
        r"Incompatible attr in node|Invalid layout \w+: |Expected (?:type is|quantized) \w+",
    )
    words = need(line_of(match) if match else _type_rule_message(evidence))
    return Advice(
        f"The inputs' shapes or types are not accepted{in_operator(evidence)}",
        f"The operator's type rule said: {quoted(words)} Compare its inputs' shapes, dtypes and layouts with its "
        "attributes. In an imported model, start with the input shapes that you gave.",
        confidence="medium" if match else "low",
    )


@text_rule(
    "graph-executor-dynamic",
    "dynamic-shape",
    r"Cannot allocate memory symbolic tensor shape ?(.*)",
    r"(?:Executor|Runtime) only supports static graphs(?:.{0,80}?TensorType\((\[[^\]]{0,200}\]))?",
)
def graph_executor_dynamic(_: Evidence, match: Match) -> Advice | None:
    """`relay.build` plans memory ahead of time, so it cannot compile a tensor of unknown size."""
    shape = re.sub(r"T\.Any\(\)|\(nullptr\)", "?", match[1] or "")
    return Advice(
        f"The graph executor cannot allocate a tensor of shape {code(shape or '?')}",
        f"{_FIX_SHAPE}, and run `relay.transform.DynamicToStatic()` to fold the sizes that follow from it. If a size "
        "really depends on the data, compile with `relay.vm.compile` instead of `relay.build`.",
    )


@rule("symbolic-size", "dynamic-shape")
def symbolic_size(evidence: Evidence) -> Advice | None:
    """A symbolic size reached Python code, a schedule or a code generator that needs a number."""
    match = evidence.search(
        r"'(?:Any|Var|SizeVar)' object (?:cannot be interpreted as an integer|has no attribute '?value)",
        r"int\(\) argument must be .{0,80}?not '(?:Any|Var|SizeVar|Mul|Add|FloorDiv)'",
        r"\.(?:Any|Var|SizeVar)'> has no attribute value|tir\.(?:Any|Var|SizeVar) object has no attributed? value",
        r"Expect value to be constant int|Can only handle constant size stack allocation|Need constant extent",
        r"Do not support symbolic shape|Downcast from \w+\.(?:Any|Var|SizeVar) to \S{0,9}IntImm",
        r"Expect(?:ed)? \S{0,9}Int\S{0,9} but g[eo]t .{0,30}?tirx?\.(?:Any|Var|SizeVar)\b",
        r"does not have an known symbolic shape|[Dd]ynamic (?:input )?shapes? (?:is |are )?not supported",
    )
    if not match and evidence.report.layer != "user" and evidence.frame(r"topi/|relay/op/|/frontend/"):
        match = evidence.search(r"Cannot use and / or / not operator to Expr")
    match = need(match)
    frame = evidence.frame(r"topi/(?!utils?\.)|relay/op/|/frontend/(?!nn/(?:core|exporter|subroutine)\.py)")
    place = f"{code(frame.function)} needs" if frame else "This step needs"
    return Advice(
        "A symbolic size reached code that needs a number",
        f"{place} the size while compiling, and failed with {quoted(match[0])} {_FIX_SHAPE}, and compile once for "
        "each size that you use. In your own kernel, loop with `te.compute` or `T.serial`, not Python's `range`.",
        fault="tvm" if frame else "user",
        confidence="medium",
        frame=frame,
    )


def _type_rule_message(evidence: Evidence) -> str:
    if not (evidence.report.layer == "type-inference" or evidence.frame(r"\wRel$")):
        return ""
    if error_type(evidence) != "DiagnosticError":
        return message(evidence)
    noise = r"diagnostic|unable to infer|under constrained|^note: |[Ww]arning|fallback|not been tuned|^\s|^$"
    lines = f"{message(evidence)}\n{evidence.report.output[-2000:]}".splitlines()
    return next((line for line in lines if not re.search(noise, line)), "")
