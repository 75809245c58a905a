"""Operators that a target does not implement, and code that its generator rejects."""

import re

from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.clues import calling_package, error_type, failing_frame, message, raised_in, statement
from tvm_nbdebug.hints.phrases import choices, code, quoted

_LAYOUTS = (
    "The usual pairs of data and kernel layout are NCHW with OIHW, and NHWC with HWIO (HWOI for depthwise). Set both, "
    'or run `ConvertLayout({"nn.conv2d": ["NCHW", "default"]})` under `opt_level=3`.'
)
_UNLOWERED = (
    r"CodeGenVM(?:TIR)? cannot handle this intrinsic now:?\s*(?:Op\((?:relax\.)?([\w.]+)\))?",
    r"CodeGenVM(?:TIR)? cannot emit this Relax operator directly(?:.{0,200}\sOffending call:\s+R\.([\w.]+))?",
)
#: Operators that a pass other than `LegalizeOps` removes.
_LOWERED_BY = {
    r"batch_norm|tensor_to_shape": "`DecomposeOpsForInference`",
    r"sort|topk|cumsum|cumprod": "`relax.backend.DispatchSortScan`, inside `with target:`",
    r"multinomial": "`relax.backend.DispatchSampling`, inside `with target:`",
    r"call_tir|call_dps": "`CallTIRRewrite`",
    r"alloc_tensor": "`LowerAllocTensor`",
}

table(
    "op-strategy-gap",
    row(
        "schedule-without-workload",
        "The schedule and the compute do not belong together",
        "This schedule reads a workload that only its own compute function attaches. Use the matching pair, such as "
        "`topi.cuda.conv2d_nchw` with `schedule_conv2d_nchw`. In `relay.build`, the target's strategy has paired them "
        "wrongly for this layout or dtype: try NCHW and `float32`, and report it.",
        r"Cannot find (?:TOPI )?workload\b",
        fault="unknown",
    ),
    row(
        "no-implementation",
        "$2 has no implementation of this $1",
        "None of the target's implementations takes these layouts, dtypes and attributes. Try `float32`, for a "
        "convolution NCHW with OIHW or NHWC with HWIO, or run this operator on the CPU.",
        r"No valid (?:Op\()?([\w.]+)\)? implementations for (\w+)",
        fault="tvm",
    ),
    row(
        "no-implementation",
        "No schedule is registered for $1",
        "The operator has only a generic schedule, which works for `llvm` and `c` alone. Check that the target's "
        "`keys` include `cpu` or `gpu`, run this operator on the CPU, or register a strategy for the target.",
        r"(?:[Ss]chedule\w{0,40} (?:is )?not registered for|No schedule for current target:) ?'?(\w+)",
        fault="tvm",
    ),
    row(
        "no-implementation",
        "$1 cannot be lowered as it is",
        "TVM's own operators of this kind are rewritten first, by `SimplifyInference` or `qnn.transform."
        "CanonicalizeOps`: check `opt_level` and `disabled_pass`. An operator of your own needs `register_strategy`.",
        r"(?<!\S)([\w.]{1,80}) doesn't have an FTVMStrategy registered",
        r"Attribute (?:FTVM\w+|TOpPattern) has not been registered for (?:Operator )?([\w.]+)",
        fault="unknown",
        confidence="medium",
    ),
    row(
        "no-gradient",
        "$1 has no gradient",
        "Express it with operators that have one, or supply one with `register_gradient`.",
        r"the operator ([\w.]+) does not have a registered gradient",
        r"FPrimalGradient has not been registered for (?:Operator )?([\w.]+)",
        fault="tvm",
    ),
)
table(
    "codegen-failure",
    row(
        "intrinsic-not-lowered",
        "The target has no $1 for this dtype",
        "Math functions are mostly defined for floats alone, so cast the operand to `float32`. If it is one already, "
        "write the function with simpler ones, or add a rule with `register_intrin_lowering`.",
        r"Cannot find intrinsic declaration, possible type mismatch: ([\w.]+)",
        r"(?:Unresolved (?:call|intrinsic)|[Uu]nknown intrinsic) (?:Op\(|ir\.Op\(.{0,80}?name=\")?([\w.]+)",
        confidence="medium",
    ),
    row(
        "dtype-not-generated",
        "The $w2 generator has no type for $1",
        "The program is valid, but this target lacks that vector width: vectorise by 2 or 4.",
        r"Cannot convert type (\w+\dx\d+) to (\w+) type",
        fault="tvm",
    ),
    row(
        "dtype-not-generated",
        "The $w2 generator has no type for $1",
        "The program is valid, but not for this target. Cast those tensors to a dtype such as `float32` or `int32`.",
        r"Cannot convert type (\w+) to (\w+) type",
        fault="tvm",
    ),
)


@rule("generator-failed", "codegen-failure", last_resort=True)
def generator_failed(evidence: Evidence) -> Advice | None:
    """A code generator failed for a reason that no other rule knows."""
    place = need(raised_in(evidence, r"codegen::(?!Build$)|(?:target|codegen)/(?:llvm|source|spirv)/|codegen/codegen_"))
    control = {"target llvm": "Build for plain `llvm` to see whether the target is the cause."}
    return Advice(
        f"The code generator failed in {code(place)}",
        f"It said: {quoted(need(message(evidence)))} Look for an unusual dtype or vector width in the operator.",
        fault="tvm",
        confidence="low",
        to_try={} if evidence.report.target == "llvm" else control,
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


@text_rule("resize-method", "op-strategy-gap", r"Unknown resize method:[', ]{0,5}(\w+)")
def resize_method(_: Evidence, match: Match) -> Advice | None:
    """A resize names an interpolation method that TVM does not have. This is noticed only when it is lowered."""
    return Advice(f"{code(match[1])} is no resize method", choices(match[1], ["nearest_neighbor", "linear", "cubic"]))


@rule("implementation-limit", "op-strategy-gap", last_resort=True)
def implementation_limit(evidence: Evidence) -> Advice | None:
    """An operator's implementation refused a shape or an attribute that it does not cover."""
    frame = need(failing_frame(evidence, r"op/strategy/|topi/"))
    need(re.search(r"(?i)support|must be|only|divis", message(evidence)) or error_type(evidence) == "AssertionError")
    words = need(message(evidence) or statement(frame))
    return Advice(
        f"{code(frame.function)} does not cover this case",
        f"It requires: {quoted(words)} Change that attribute, shape or layout in the model, or use a target whose "
        "implementation covers it.",
        fault="tvm",
        confidence="low",
    )


@text_rule("not-legalized", "relax-op-not-legalized", *_UNLOWERED)
def not_legalized(evidence: Evidence, match: Match) -> Advice | None:
    """A high-level Relax operator reached the VM's code generator without being lowered to TIR."""
    name = match[1] or ""
    if "dropout" in name:
        remedy = "No pass of this TVM removes it. It does nothing in inference, so use its input in its place."
        return Advice(f"{code(name)} has no lowering", remedy, fault="tvm")
    own_pass = next((lowering for words, lowering in _LOWERED_BY.items() if re.search(words, name)), None)
    node = evidence.scene.culprit if evidence.scene and not own_pass else None
    is_typed = node and node.expr is not None and node.shape is not None and node.label in name
    if node and is_typed and "." not in node.label.removeprefix("nn.") and node.expr.op.get_attr("FLegalize") is None:
        remedy = "This TVM has no rule that lowers it, whatever its shapes. Write it with other operators."
        return Advice(f"{code(name)} was never lowered to TIR", remedy, fault="unknown")
    return Advice(
        f"{code(name) if name else 'A Relax operator'} was never lowered to TIR",
        f"This operator is removed by {own_pass}: run that pass before the build."
        if own_pass
        else "If the pipeline is your own, it lacks `LegalizeOps`. Otherwise that pass skipped the call, which it does "
        "silently for an unknown shape: use one symbolic variable for sizes that are equal, and `match_cast` after a "
        "data-dependent operator. A few operators and attributes have no lowering at all.",
        fault="user" if own_pass else "unknown",
    )


@text_rule(
    "llvm-rejected",
    "codegen-failure",
    r"LLVM module verification failed with the following errors:\s*(.*)",
    r"LLVM ERROR: (?!out of memory|64-bit code)(.+)",
    r"/llvm/lib/\S{1,100} .{0,1000}?Assertion `(.+)",
)
def llvm_rejected(evidence: Evidence, match: Match) -> Advice | None:
    """LLVM rejected the code that TVM generated, or stopped the process."""
    instruction = re.search(r"Cannot select|bad signature|[Ii]ntrinsic|split the result", match[1])
    remedy = (
        "This is typical of a CPU-specific instruction, such as VNNI or a dot product, that does not fit the `mcpu` "
        "or this LLVM version. Try an older `mcpu` that suits the `mtriple`."
        if instruction
        else "TVM's generator and this LLVM version disagree. Try a TVM built with another LLVM, and report both."
    )
    to_try = {}
    if "dbg_declare" in match[1]:
        remedy = "This TVM writes debug information that new LLVM releases reject: use one built with an older LLVM."
        config = 'In some models `PassContext(config={"tir.disable_cse_tir": True})` avoids it.'
        if not calling_package(evidence):
            advice = "Investigate looks for a way round it." if evidence.scene else config
            to_try = {"without tir.CommonSubexprElimTIR": advice}
    words = re.search(r'&& "([^"]{1,200})"', match[1]) or match
    return Advice(
        "LLVM rejected the generated code", f"It said: {quoted(words[1])} {remedy}", fault="tvm", to_try=to_try
    )
