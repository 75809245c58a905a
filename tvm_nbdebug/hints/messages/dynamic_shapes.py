"""Symbolic sizes and control flow in parts of TVM that need everything fixed."""

import re

from tvm_nbdebug.hints.messages.phrases import code, quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule

_FIX_SHAPE = "Give every input a static shape (the importer's `shape=` or `shape_dict=`)"


@rule("graph-executor-dynamic", "dynamic-shape")
def graph_executor_dynamic(evidence: Evidence) -> Advice | None:
    """`relay.build` plans memory ahead of time, so it cannot compile a tensor of unknown size."""
    if not (match := evidence.search(r"Cannot allocate memory symbolic tensor shape ?(.*)")):
        return None
    shape = re.sub(r"T\.Any\(\)|\(nullptr\)", "?", match[1])
    return Advice(
        f"The graph executor cannot allocate a tensor of shape {code(shape or '?')}",
        f"{_FIX_SHAPE}, and run `relay.transform.DynamicToStatic()` to fold the sizes that follow from it. If a size "
        "really depends on the data, compile with `relay.vm.compile` instead of `relay.build`.",
    )


@rule("graph-executor-control-flow", "dynamic-shape")
def graph_executor_control_flow(evidence: Evidence) -> Advice | None:
    """`relay.build` compiles straight-line graphs only: no `If`, loops or recursion."""
    if not evidence.search(
        r"(?m)(?:^|: )(?:if|If|[Mm]atch|[Rr]ef) is not supported",
        r"(?:[Gg]raph (?:executor|runtime)|GraphExecutorCodegen) (?:does not|doesn't) support",
        r"only support calls to primitive functions",
    ):
        return None
    return Advice(
        "The graph executor cannot run control flow",
        "The model has a branch, a loop or a call of another function. Compile it for the virtual machine with "
        '`relay.vm.compile`, or `create_executor("vm", ...)`. A branch between two cheap values can also become '
        "`relay.where`.",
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
    if not match:
        return None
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
