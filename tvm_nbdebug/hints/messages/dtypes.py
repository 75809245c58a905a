"""Dtypes, type arguments and missing types."""

import re

from tvm_nbdebug.hints.messages.clues import last_resort, line_of
from tvm_nbdebug.hints.messages.phrases import code, listed, quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("mixed-dtypes", "shape-type-mismatch")
def mixed_dtypes(evidence: Evidence) -> Advice | None:
    """The operands of an operator have different dtypes. TVM does not promote them as NumPy does."""
    match = evidence.search(
        r"data types (\w+) and (\w+) ?do not match",
        r"uses datatype (?:T\.)?(\w+) on the LHS.{0,400}?and datatype (?:T\.)?(\w+) on the RHS",
        r"Data types (\w+) and (\w+) must be equal",
        r"mismatched types\. (\w+) vs\. (\w+)",
        r"Cannot match type (\w+) vs (\w+)",
        r"a\.dtype\(\) == b\.dtype\(\) \((\w+) vs\. (\w+)\)",
    )
    if not match:
        return None
    dtypes = {match[1], match[2]}
    if dtypes == {"int32", "int64"} and evidence.report.layer in ("tir", "te-compiler", "codegen", "topi-compute"):
        return Advice(
            "32-bit and 64-bit indices were mixed during lowering",
            "Some sizes or indices in the program are `int64` and others `int32`, and this part of TVM does not "
            "reconcile them. Give every shape one integer type; if they came from an importer, report it.",
            fault="tvm",
            confidence="medium",
        )
    numpy = " NumPy makes 64-bit values unless told otherwise." * bool(dtypes & {"float64", "int64"})
    return Advice(
        f"{code(match[1])} is mixed with {code(match[2])}",
        f"TVM never promotes dtypes. Convert one operand with `astype`, or make the constant or weight in the other's "
        f"dtype (`.to(dtype)` for an `nn.Module`).{numpy}",
    )


@rule("dtype-not-accepted", "shape-type-mismatch")
def dtype_not_accepted(evidence: Evidence) -> Advice | None:
    """An operator needs integers where it got floats, or the reverse."""
    match = evidence.search(
        r"must be tensor of (integer)", r"requires the input [\w ]{1,30}? to have (float|integer|bool\w*) dtype"
    )
    if not match:
        return None
    dtype = {"integer": "int64", "float": "float32"}.get(match[1], "bool")
    return Advice(
        f"This operator needs {match[1]} values",
        f'TVM said: {quoted(line_of(match))} Declare that input with such a dtype, or convert it: `astype("{dtype}")`.',
    )


@rule("type-arguments", "shape-type-mismatch")
def type_arguments(evidence: Evidence) -> Advice | None:
    """A Relay call has another number of type arguments or arguments than its function takes."""
    if match := evidence.search(r"Incorrect number of type args in .{0,200}?Expected (\d+) but got (\d+)"):
        return Advice(
            f"A call has {match[2]} type arguments where its function takes {match[1]}",
            "`type_args` belong on the call of the polymorphic function itself, not on a call of the function that it "
            "returns. Leave `type_args` out and let inference fill them in.",
        )
    match = evidence.search(r"function is provided too (?:many|few) arguments.{0,20}?expected (\d+), found (\d+)")
    if not match:
        return None
    return Advice(
        f"A call has {match[2]} arguments where its function takes {match[1]}",
        "Pass one argument for each parameter. `IRModule.from_expr` makes each free variable a parameter.",
    )


@rule("free-variables", "shape-type-mismatch")
def free_variables(evidence: Evidence) -> Advice | None:
    """A Relay function uses variables that are not among its parameters."""
    if not (match := evidence.search(r"(?:contains|There are) free variables:? ?(.*)")):
        return None
    names = re.findall(r"Var\(([^,)]{1,80})", match[1])
    return Advice(
        f"The function uses {listed(names) or 'variables'} without declaring them",
        "Variables are matched by identity, so a second `relay.var` of the same name is another variable. Build the "
        "function as `relay.Function(relay.analysis.free_vars(body), body)`.",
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
        confidence="medium",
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
