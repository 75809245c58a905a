"""Code that a generator rejects, and Relax operators that reach it unlowered."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, rule, text_rule
from tvm_nbdebug.hints.clues import message, raised_in
from tvm_nbdebug.hints.phrases import code, quoted
from tvm_nbdebug.hints.rows import Row, table
from tvm_nbdebug.hints.rules import Match

_UNLOWERED = (
    r"CodeGenVM(?:TIR)? cannot handle this intrinsic now:?\s*(?:Op\((?:relax\.)?([\w.]+)\))?",
    r"CodeGenVM(?:TIR)? cannot emit this Relax operator directly(?:.{0,200}\sOffending call:\s+R\.([\w.]+))?",
)
#: Operators that a pass other than `LegalizeOps` removes.
_LOWERED_BY = {
    r"batch_norm|dropout": "`DecomposeOpsForInference`",
    r"sort|topk|cumsum|cumprod": "`relax.backend.DispatchSortScan`",
    r"multinomial": "`relax.backend.DispatchSampling`",
    r"call_tir|call_dps": "`CallTIRRewrite`",
    r"tensor_to_shape": "`DecomposeOpsForInference`",
    r"alloc_tensor": "`LowerAllocTensor`",
}


table(
    "codegen-failure",
    Row(
        "intrinsic-not-lowered",
        (
            r"Cannot find intrinsic declaration, possible type mismatch: ([\w.]+)",
            r"(?:Unresolved (?:call|intrinsic)|[Uu]nknown intrinsic) (?:Op\(|ir\.Op\(.{0,80}?name=\")?([\w.]+)",
        ),
        "The target has no $1 for this dtype",
        "Math functions are mostly defined for floats alone, so cast the operand to `float32`. If it is one already, "
        "write the function with simpler ones, or add a rule with `register_intrin_lowering`.",
        confidence="medium",
    ),
)


@text_rule("not-legalized", "relax-op-not-legalized", *_UNLOWERED)
def not_legalized(_: Evidence, match: Match) -> Advice | None:
    """A high-level Relax operator reached the VM's code generator without being lowered to TIR."""
    name = match[1] or ""
    own_pass = next((lowering for words, lowering in _LOWERED_BY.items() if re.search(words, name)), None)
    return Advice(
        f"{code(name) if name else 'A Relax operator'} was never lowered to TIR",
        f"This operator is removed by {own_pass}: run that pass before the build."
        if own_pass
        else "If the pipeline is your own, it lacks `LegalizeOps`. Otherwise that pass skipped the call, which it does "
        "silently for an unknown shape: use one symbolic variable for sizes that are equal, and `match_cast` after a "
        "data-dependent operator. A few operators and attributes have no lowering at all.",
        fault="user" if own_pass else "unknown",
    )


@text_rule("dtype-not-generated", "codegen-failure", r"Cannot convert type (\w+) to (\w+) type")
def dtype_not_generated(_: Evidence, match: Match) -> Advice | None:
    """The target's code generator has no type for one of the program's dtypes."""
    remedy = (
        "That is a vector width that it lacks: vectorise by 2 or 4."
        if re.search(r"\dx\d", match[1])
        else "Cast those tensors to a dtype that it has, such as `float32` or `int32`."
    )
    return Advice(
        f"The {match[2]} generator has no type for {code(match[1])}",
        f"The program is valid, but not for this target. {remedy}",
        fault="tvm",
    )


@text_rule(
    "llvm-rejected",
    "codegen-failure",
    r"LLVM module verification failed with the following errors:\s*(.*)",
    r"LLVM ERROR: (?!out of memory|64-bit code)(.+)",
    r"/llvm/lib/\S{1,100} .{0,1000}?Assertion `(.+)",
)
def llvm_rejected(_: Evidence, match: Match) -> Advice | None:
    """LLVM rejected the code that TVM generated, or stopped the process."""
    instruction = re.search(r"Cannot select|bad signature|[Ii]ntrinsic|split the result", match[1])
    remedy = (
        "This is typical of a CPU-specific instruction, such as VNNI or a dot product, that does not fit the `mcpu` "
        "or this LLVM version. Try an older `mcpu` that suits the `mtriple`."
        if instruction
        else "TVM's generator and this LLVM version disagree. Try a TVM built with another LLVM, and report both."
    )
    if "dbg_declare" in match[1]:
        remedy = (
            "This TVM's debug information for common subexpressions is not valid in new LLVM releases. Build under "
            '`PassContext(config={"tir.disable_cse_tir": True})`.'
        )
    words = re.search(r'&& "([^"]{1,200})"', match[1]) or match
    return Advice("LLVM rejected the generated code", f"It said: {quoted(words[1])} {remedy}", fault="tvm")


@rule("generator-failed", "codegen-failure", last_resort=True)
def generator_failed(evidence: Evidence) -> Advice | None:
    """A code generator met a construct that it cannot emit."""
    place = raised_in(evidence, r"codegen::(?!Build$)|(?:target|codegen)/(?:llvm|source|spirv)/|codegen/codegen_")
    need(place and message(evidence))
    return Advice(
        f"The code generator failed in {code(place)}",
        f"It said: {quoted(message(evidence))} Build for plain `llvm` to see whether the target is the cause. If so, "
        "look for an unusual dtype or vector width in the operator.",
        fault="tvm",
        confidence="low",
    )
