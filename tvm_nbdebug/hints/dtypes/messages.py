"""Dtypes, tuples and function signatures that do not agree."""

import re

from tvm_nbdebug.hints import Advice, Evidence, text_rule
from tvm_nbdebug.hints.clues import line_of
from tvm_nbdebug.hints.phrases import choices, code, listed, quoted, respelling
from tvm_nbdebug.hints.rows import Row, table
from tvm_nbdebug.hints.rules import Match

table(
    "shape-type-mismatch",
    Row(
        "type-arguments",
        r"Incorrect number of type args in .{0,200}?Expected (\d+) but got (\d+)",
        "A call has $2 type arguments where its function takes $1",
        "`type_args` belong on the call of the polymorphic function itself, not on a call of the function that it "
        "returns. Leave `type_args` out and let inference fill them in.",
    ),
    Row(
        "type-arguments",
        r"function is provided too (?:many|few) arguments.{0,20}?expected (\d+), found (\d+)",
        "A call has $2 arguments where its function takes $1",
        "Pass one argument for each parameter. `IRModule.from_expr` makes each free variable a parameter.",
    ),
    Row(
        "tuple-for-tensor",
        r"TupleGetItem expect input type to be TupleType",
        "A tensor was indexed as a tuple",
        "Take elements of a tensor with `take` or `strided_slice`.",
    ),
    Row(
        "tuple-for-tensor",
        r"to be a tensor\. +However, the argument .{1,200}? is instead of type \w\.Tuple",
        "A tuple was passed where a tensor is needed",
        "The operator before returns several results, as `split` and `batch_norm` do. Take one, as in `y[0]`.",
    ),
    Row(
        "variable-without-type",
        r"Var (\w+) does not have (?:struct info|type)\.",
        "$1 has no type",
        'Give one when you make it: `relax.Var(name, R.Tensor((1, 4), "float32"))`.',
    ),
)


@text_rule(
    "mixed-dtypes",
    "shape-type-mismatch",
    r"data types (\w+) and (\w+) ?do not match",
    r"uses datatype (?:T\.)?(\w+) on the LHS.{0,400}?and datatype (?:T\.)?(\w+) on the RHS",
    r"Data types (\w+) and (\w+) must be equal",
    r"mismatched types\. (\w+) vs\. (\w+)",
    r"Cannot match type (\w+) vs (\w+)",
    r"a\.dtype\(\) == b\.dtype\(\) \((\w+) vs\. (\w+)\)",
)
def mixed_dtypes(evidence: Evidence, match: Match) -> Advice | None:
    """The operands of an operator have different dtypes. TVM does not promote them as NumPy does."""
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


@text_rule(
    "dtype-not-accepted",
    "shape-type-mismatch",
    r"must be tensor of (integer)",
    r"requires the input [\w ]{1,30}? to have (float|integer|bool\w*) dtype",
)
def dtype_not_accepted(_: Evidence, match: Match) -> Advice | None:
    """An operator needs integers where it got floats, or the reverse."""
    dtype = {"integer": "int64", "float": "float32"}.get(match[1], "bool")
    return Advice(
        f"This operator needs {match[1]} values",
        f'TVM said: {quoted(line_of(match))} Declare that input with such a dtype, or convert it: `astype("{dtype}")`.',
    )


@text_rule(
    "free-variables",
    "shape-type-mismatch",
    r"(?:contains|There are) free variables:? ?(.*)",
    r"false: (Var \w+) is not defined",
)
def free_variables(_: Evidence, match: Match) -> Advice | None:
    """A function uses variables that are not among its parameters."""
    names = re.findall(r"Var[( ]([^,)]{1,80})", match[1])
    return Advice(
        f"The function uses {listed(names) or 'variables'} without declaring a parameter",
        "Variables are matched by identity, so a second one of the same name is another variable. List each as a "
        "parameter; `relay.analysis.free_vars(body)` and `relax.analysis.free_vars(body)` find them.",
    )


@text_rule(
    "array-dtype",
    "runtime-input-mismatch",
    r"Do ?not know how to handle type ([^\s<]+|<U\d+)",
    r"unknown dtype `([^`]{1,40})`",
    r": unknown type (\w+)",
)
def array_dtype(_: Evidence, match: Match) -> Advice | None:
    """A dtype is misspelt, or an array holds objects or strings, which a TVM tensor cannot."""
    if re.match(r"object|[<|][US]|str|bytes", match[1]):
        return Advice(
            f"The array's dtype is {code(match[1])}, which is not numeric",
            "NumPy makes such an array from strings, ragged lists, `None`, or another library's tensor. Convert the "
            'value to a numeric NumPy array first (`.numpy()`, `.asnumpy()`, or `np.asarray(x, "float32")`).',
        )
    dtypes = [
        "float32",
        "float16",
        "float64",
        "bfloat16",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "bool",
    ]
    spelt_out = {"half": "float16", "double": "float64"}.get(
        match[1], match[1].replace("fp", "float").replace("bf", "bfloat")
    )
    meant = (match[1], spelt_out) if spelt_out in dtypes else respelling(match[1], dtypes)
    return Advice(f"TVM has no dtype {code(match[1])}", choices(match[1], dtypes), respelling=meant)
