"""Dtypes, tuples and function signatures that do not agree."""

import re

from tvm_nbdebug.hints import Advice, Evidence, Match, row, table, text_rule
from tvm_nbdebug.hints.phrases import choices, code, listed, respelling

_DTYPES = {"float": (32, 16, 64), "bfloat": (16,), "int": (8, 16, 32, 64), "uint": (8, 16, 32), "bool": ("",)}

table(
    "shape-type-mismatch",
    row(
        "type-arguments",
        "A call has $2 type arguments where its function takes $1",
        "`type_args` belong on the call of the polymorphic function itself, not on a call of the function that it "
        "returns. Leave `type_args` out and let inference fill them in.",
        r"Incorrect number of type args in .{0,200}?Expected (\d+) but got (\d+)",
    ),
    row(
        "type-arguments",
        "A call has $2 arguments where its function takes $1",
        "Pass one argument for each parameter. `IRModule.from_expr` makes each free variable a parameter.",
        r"function is provided too (?:many|few) arguments.{0,20}?expected (\d+), found (\d+)",
    ),
    row(
        "tuple-for-tensor",
        "A tensor was indexed as a tuple",
        "Take elements of a tensor with `take` or `strided_slice`.",
        r"TupleGetItem expect input type to be TupleType",
    ),
    row(
        "tuple-for-tensor",
        "A tuple was passed where a tensor is needed",
        "The operator before returns several results, as `split` and `batch_norm` do. Take one, as in `y[0]`.",
        r"to be a tensor\. +However, the argument .{1,200}? is instead of type \w\.Tuple",
    ),
    row(
        "dtype-not-accepted",
        "This operator needs $w1 values",
        'TVM said: $said Declare that input with such a dtype, or convert it: `astype("float32")`, `astype("int64")`.',
        r"must be tensor of (integer)",
        r"requires the input [\w ]{1,30}? to have (float|integer|bool\w*) dtype",
    ),
    row(
        "variable-without-type",
        "$1 has no type",
        'Give one when you make it: `relax.Var(name, R.Tensor((1, 4), "float32"))`.',
        r"Var (\w+) does not have (?:struct info|type)\.",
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
    spelt_out = re.sub("^fp?(?=\\d)", "float", match[1].replace("bf16", "bfloat16"))
    spelt_out = {"half": "float16", "double": "float64"}.get(spelt_out, spelt_out)
    dtypes = [f"{kind}{bits}" for kind, sizes in _DTYPES.items() for bits in sizes]
    meant = (match[1], spelt_out) if spelt_out in dtypes else respelling(match[1], dtypes)
    return Advice(f"TVM has no dtype {code(match[1])}", choices(match[1], dtypes), respelling=meant)
