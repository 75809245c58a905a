"""Dtypes, tuples and function signatures that do not agree."""

import re

from tvm_nbdebug.hints.messages.clues import line_of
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
    """A function uses variables that are not among its parameters."""
    match = evidence.search(r"(?:contains|There are) free variables:? ?(.*)", r"false: (Var \w+) is not defined")
    if not match:
        return None
    names = re.findall(r"Var[( ]([^,)]{1,80})", match[1])
    return Advice(
        f"The function uses {listed(names) or 'variables'} without declaring a parameter",
        "Variables are matched by identity, so a second one of the same name is another variable. List each as a "
        "parameter; `relay.analysis.free_vars(body)` and `relax.analysis.free_vars(body)` find them.",
    )


@rule("tuple-for-tensor", "shape-type-mismatch")
def tuple_for_tensor(evidence: Evidence) -> Advice | None:
    """An operator that returns several results was used as one tensor, or the reverse."""
    if evidence.search(r"TupleGetItem expect input type to be TupleType"):
        return Advice("A tensor was indexed as a tuple", "Take elements of a tensor with `take` or `strided_slice`.")
    if not evidence.search(r"to be a tensor\. +However, the argument .{1,200}? is instead of type \w\.Tuple"):
        return None
    remedy = "The operator before returns several results, as `split` and `batch_norm` do. Take one, as in `y[0]`."
    return Advice("A tuple was passed where a tensor is needed", remedy)


@rule("variable-without-type", "shape-type-mismatch")
def variable_without_type(evidence: Evidence) -> Advice | None:
    """A Relax variable was made without a shape and dtype."""
    if not (match := evidence.search(r"Var (\w+) does not have (?:struct info|type)\.")):
        return None
    remedy = 'Give one when you make it: `relax.Var(name, R.Tensor((1, 4), "float32"))`.'
    return Advice(f"{code(match[1])} has no type", remedy)
