"""Names that TVM does not find, and objects that are used as something else."""

from tvm_nbdebug.hints import Advice, Evidence, Match, row, table, text_rule
from tvm_nbdebug.hints.phrases import choices, code, names_in, respelling

table(
    "api-misuse",
    row(
        "unknown-operator",
        "No operator is named $1",
        "Use the full name, such as `nn.conv2d` in Relay and `relax.nn.conv2d` in Relax. `tvm.ir.Op.list_op_names()` "
        "lists them. An operator added in C++ needs the library to be rebuilt.",
        r"Operator ([\w.]+) is not registered",
        confidence="medium",
        last_resort=True,
    ),
    row(
        "unknown-function",
        "The module has no function $1",
        "A kernel keeps the name that it had in the `IRModule`, usually `main`. A library from `relay.build` has "
        '`lib["default"](device)`, and a Relax model\'s functions are reached through `relax.VirtualMachine`.',
        r"Module has no function '(\w+)'",
        confidence="medium",
        last_resort=True,
    ),
    row(
        "callee-is-not-an-operator",
        "This call's `op` is a $1, which has no `name`",
        "A module that was fused, partitioned or legalised calls functions as well as operators. Test "
        "`isinstance(call.op, tvm.ir.Op)` first, or run your pass before those.",
        r"\b(Function|GlobalVar|ExternFunc)(?:'>|'? object)? has no attributed? '?name\b",
    ),
    row(
        "duplicate-name",
        "Two parameters are named $1",
        "`params` binds by name. Give each `relay.var` a name of its own, or reuse one variable for a shared weight.",
        r"Multiple args in the function have name (\S+)",
    ),
    row(
        "tensor-is-not-an-array",
        "A TVM tensor is not a NumPy array",
        "A runtime tensor only holds data. Call `.numpy()` on it, and work with the array.",
        r"'(?:NDArray|Tensor)' object (?:is not subscript|has no attribute '(?:argmax|astype|reshape|flatten)')",
        r"unsupported operand type\(s\) for \S{1,3}: (?:'[\w.]{1,40}' and )?'(?:NDArray|Tensor)'",
        confidence="medium",
    ),
    row(
        "several-results",
        "This is a tuple of results, not one tensor",
        "The function has several outputs. Take one with `[0]` before `.$w1`, or unpack them all.",
        r"\b(?:ADT|Array|TupleWrapper)(?:'>|'? object)? has no attributed? '?(\w*numpy|shape|dtype|astype)\b",
    ),
    row(
        "builder-scope",
        "An `nn.Module` cannot be run directly",
        "Its operators only record a graph. Call `export_tvm(spec)` and compile the result, or use `jit`.",
        r"'NoneType' object has no attribute 'emit",
        frame=r"frontend/nn/",
    ),
    row(
        "builder-scope",
        "The builder's function is not open, or has no output",
        'Call `bb.emit` inside `with bb.function("main", params):`, and end it with one `bb.emit_func_output`.',
        r"no block is being built|emit_func_output must be called",
    ),
    row(
        "nn-spec",
        "The export spec does not match the module",
        "It failed with $message The keys are method names, then that method's parameter names: "
        '`{"forward": {"x": nn.spec.Tensor((1, 4), "float32")}}`.',
        r"Invalid spec for argument|required positional argument|object has no attribute",
        raised_in=r"frontend/nn/(?:spec|subroutine|exporter)\.py",
        confidence="medium",
    ),
)


@text_rule(
    "unknown-name",
    "api-misuse",
    r"Invalid (config option) '([^']{0,200})' candidates are:(.+)",
    r'Cannot find (global var) "([^"]{0,200})" in the Module\s+candidates are:(.+)',
    r'does not have (parameter) with name "([^"]{0,200})"\. +Function parameters are named(.+)',
    r"Unknown pre-built (pipeline) ([^,]{0,200}), ?candidates are(.+)",
)
def unknown_name(_: Evidence, match: Match) -> Advice | None:
    """A function, parameter, pipeline or pass option is not among those that TVM lists. The hint picks the nearest."""
    kind = match[1].replace("global var", "function")
    given, valid = match[2], names_in(match[3])
    explanation = choices(given, valid) or "There is none."
    return Advice(f"There is no {kind} named {code(given)}", explanation, respelling=respelling(given, valid))
