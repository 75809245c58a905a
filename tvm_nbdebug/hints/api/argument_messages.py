"""Arguments that cannot cross from Python to TVM's library, or are the result of the wrong step."""

import re

from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, table, text_rule
from tvm_nbdebug.hints.phrases import code

_MISMATCHES = (
    r"Expected `(?P<wanted>[^`]{1,200})` but got `(?P<got>[^`]{1,200})`",
    r"Cannot convert from type `(?P<got>[^`]{1,200})` to `(?P<wanted>[^`]{1,200})`",
    r'has wrong type\. Expected "(?P<wanted>[^"]{1,200})", but gets: "(?P<got>[^"]{1,200})"',
    r"(?:\) ?:? +|\d: |Error: |false: |^)[Ee]xpect(?:ed)? (?:type )?(?P<wanted>(?:[\w.<>\[\]]|, (?!but)){1,80}),? "
    r"but g[eo]t "
    r"(?:type )?(?P<got>[a-zA-Z][\w.<>\[\]]*(?: \d+: [\w.]+\])?)",
)
#: What the function wants, what it got, and the remedy. The first row that fits wins.
_REMEDIES = (
    (r"^int", r"float|double", "Pass an `int`: in Python `/` always gives a float, so use `//` or `int(...)`."),
    (r"^(int|float|double|bool)", r"[Ss]tr", "Convert the string to a number first."),
    (r"^(int|float|double)", r"Object|Expr|Constant", "Pass a plain Python number here, not a constant or expression."),
    (r"IRModule", r"", "Wrap the function or expression with `tvm.IRModule.from_expr(...)`."),
    (r"Operation", r"Tensor", "Pass the tensor's `.op`."),
    (r"Device|Context", r"", "Pass a device such as `tvm.cpu()`, not a target or its name."),
    (r"LoopRV", r"BlockRV", "Pass one of the block's loops, from `sch.get_loops(block)`."),
    (r"", r"^(NULL|None|nullptr)", "The value is `None`: look for a function or visitor that does not `return`."),
    (r"TVMType|DLDataType", r"bytes", "Pass the dtype as a `str`, not as `bytes`."),
    (r"(?<!Prim)Expr|^Object", r"^(int|float)|Tensor|NDArray", "Wrap the value with `relay.const` or `relax.const`."),
    (r"Array|^list", r"^(?!.*Array)", "Pass a list or tuple, even for one value."),
    (r"Tensor|NDArray", r"", "Pass a TVM tensor: `tvm.runtime.tensor(x)`, or `tvm.nd.array(x)` before 0.22."),
)


table(
    "ffi-arg-mismatch",
    row(
        "invalid-type-code",
        "An argument has the unexpected type tag $1",
        "A caller in C or another language must set each argument's tag to the kind that the function takes, and zero "
        "the rest of the value. If no code of yours packs arguments, the caller and the library were built against "
        "different versions of the FFI.",
        r"Cannot find type info for type_index=(\d+)",
        r"[Uu]nknown type_code=(\d+)",
        confidence="medium",
        fault="unknown",
    ),
    row(
        "pass-not-called",
        "A pass must be created before it is used",
        "Call it once to make the pass, and again to run it: `$w1()(mod)`.",
        r"\w\.\w*transform\.(\w+)\(.{0,1000}?but got `?(?:ir\.)?IRModule",
    ),
    row(
        "pass-not-called",
        "A pass must be created before it is used",
        "In a `Sequential`, list `SomePass()`, with the parentheses.",
        r"FunctionHandle|\d: ffi\.Function",
        frame=r"transform\.py:__init__",
    ),
    row(
        "not-a-device",
        "This needs a device object",
        'Pass `tvm.cpu()`, `tvm.cuda(0)` or `tvm.device("opencl", 0)`.',
        r"(?:dev|ctx) (?:is expected to be Device|has to be the type of)",
        r"Unknown device(?: type)?: ",
    ),
    row(
        "not-a-module",
        "`GraphModule` was given the library, not an executor",
        'Create the executor from the built library first: `GraphModule(lib["default"](device))`.',
        r"Module has no function '(?:set_input|get_input_index)'",
    ),
    row(
        "not-a-module",
        "The virtual machine needs a compiled module",
        "Compile it first: `relax.VirtualMachine(tvm.compile(mod, target), device)`.",
        r"Expect the rt_mod to be an? runtime\.Module",
    ),
    row(
        "not-a-module",
        "The build needs an `IRModule`",
        "Unpack a `(mod, params)` pair, take a schedule's `sch.mod`, or wrap an expression with "
        "`tvm.IRModule.from_expr`.",
        r"parameter mod must be tvm\.IRModule|Function input must be a PrimFunc|Inputs must be te\.Schedule",
    ),
)


@text_rule("argument-type", "ffi-arg-mismatch", *_MISMATCHES)
def argument_type(evidence: Evidence, match: Match) -> Advice | None:
    """A function of TVM's library got an argument of the wrong type."""
    need(not evidence.search(r"ErrorContext\(|Target creation from|[ \[]tirx?\.Any\b"))
    need(not any(map(evidence.advice, ["pass-not-called", "numpy-scalar-as-tensor"])))
    wanted, got = match["wanted"], match["got"].rstrip(".")
    call = evidence.search(r"(?:In function |when calling:\s+`)([\w.]+)\(", r'In "([\w.]+)", "\w+" has wrong type')
    position = evidence.search(r"(?:converting argument |on argument #)(\d+)")
    parameter = evidence.search(r'", "(\w+)" has wrong type')
    which = code(parameter[1]) if parameter else f"Argument {position[1]} (from 0)" if position else "An argument"
    of = f" of {code(call[1].replace('._make', ''))}" if call else ""
    remedies = (remedy for want, have, remedy in _REMEDIES if re.search(want, wanted) and re.search(have, got))
    remedy = next(remedies, "Check the order and types of the arguments against the function's signature.")
    return Advice(
        f"{which}{of} must be {code(wanted)}, not {code(got)}",
        f"TVM checks types only when the call reaches C++, so the value may have been set earlier. {remedy}",
    )


@text_rule(
    "unconvertible-value",
    "ffi-arg-mismatch",
    r"[Dd]on't know how to (?:handle|convert) type <(?:class|type) '([\w.]+)'",
    r'convert "(.{0,200}?)" with `const` first',
)
def unconvertible_value(_: Evidence, match: Match) -> Advice | None:
    """A Python value has no counterpart in TVM, such as a NumPy array in a place that needs a TVM tensor."""
    if "const" in match[0].partition('" ')[2]:
        return Advice(f"{code(match[1])} is not a Relay expression", "Wrap it: `relay.const(value, dtype)`.")
    if "TupleWrapper" in match[1]:
        remedy = "The operator before returns several results. Take one, as in `y[0]`, or all with `y.astuple()`."
    elif re.match(r"numpy\.(?:u?int|float|bool)", match[1]):
        remedy = "Convert the NumPy scalar to a Python number with `.item()`."
    elif re.search(r"ndarray|Tensor", match[1]):
        remedy = (
            "To call compiled code, wrap the array with `tvm.nd.array(x)` (`tvm.runtime.tensor(x)` from 0.22). "
            "To use it in a graph, wrap it with `relay.const` or `relax.const`."
        )
    else:
        remedy = "Pass numbers, strings, lists and dicts of these, or TVM's own objects."
    return Advice(f"TVM cannot take a {code(match[1])} here", remedy)
