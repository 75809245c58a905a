"""Packages, libraries and compiled models that come from different builds."""

import re

from tvm_nbdebug.dialects.build_options import flag_for
from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.clues import line_of, outside_user_code, user_statement
from tvm_nbdebug.hints.phrases import code, quoted

_SAME_BUILD = (
    "Check `tvm.__file__`, `PYTHONPATH` and `TVM_LIBRARY_PATH` for a second TVM, and rebuild the library after every "
    "`git pull` or checkout."
)
_SAME_MODEL = "Compile the model again with the TVM that runs it, or update the runtime and the app together."


table(
    "version-skew",
    row(
        "tvm-symbol",
        "Two TVM libraries come from different builds",
        "$1 is TVM's own symbol, and the library that was loaded lacks it. Install TVM, `apache-tvm-ffi` and whatever "
        f"is built on them as one matching set. {_SAME_BUILD}",
        r"(?:undefined symbol:|[Ss]ymbol not found:|cannot locate symbol) \"?(_{0,2}(?:TVM|Z\w{1,8}?3tvm)\w+)",
        r"function '(TVM\w+)' not found",
        r"dlsym\(\w+, (TVM\w+)\): symbol not found",
        fault="environment",
    ),
    row(
        "onnx-too-new",
        "The installed onnx is too new for this TVM",
        "onnx is installed, whatever TVM's message suggests, but 1.19 removed `onnx.mapping`. Run `pip install "
        '"onnx<1.19"` and restart the kernel.',
        r"No module named 'onnx\.mapping'|module 'onnx' has no attribute 'mapping'|import name 'mapping' from 'onnx'",
        fault="environment",
    ),
    row(
        "numpy-too-new",
        "The installed NumPy is too new for this TVM",
        'TVM uses `np.$w1`, which NumPy removed. Run `pip install "numpy<1.24"`, or update TVM.',
        r"module 'numpy' has no attribute '(int|float|bool|object|str)'",
        frame=r"(?:^|/)tvm/",
        when=outside_user_code,
        fault="environment",
    ),
    row(
        "numpy-too-new",
        "The installed NumPy is too new for this TVM",
        'TVM uses `np.$w1`, which NumPy removed. Run `pip install "numpy<2"`, or update TVM.',
        r"(?:`np\.(?=\w+` was removed in the NumPy 2)|module 'numpy' has no attribute ')(\w+)",
        frame=r"(?:^|/)tvm/",
        when=outside_user_code,
        fault="environment",
    ),
    row(
        "numpy-scalar-as-tensor",
        "TVM took one of its own NumPy scalars for a tensor",
        'NumPy 2.6 lets scalars be exported as tensors, which this TVM does not expect. Run `pip install "numpy<2.6"`.',
        r"calling: `\w+\._Op\w+\(.{0,200}but got `ffi\.Tensor`",
        frame=r"/topi/",
        fault="environment",
    ),
    row(
        "weight-missing",
        "The weights hold no $1",
        "The library and the weights were made for different models, quantizations or versions. Convert the weights "
        "and compile the library from one configuration, with one installation.",
        r"Cannot find parameter in cache: ([\w.]*\w)",
        confidence="medium",
    ),
)


@text_rule(
    "function-not-registered",
    "version-skew",
    r"Cannot find (?:global function|PackedFunc) '?([\w.]*\w)",
    r"Cannot find function ([\w.]*\w) in (?:the imported modules|registry|either)",
    r"module '(?:tvm|mlc|tilelang)[\w.]*\._(?:ffi_\w+|make|api_internal|\w+)' has no attribute '(\w+)'",
)
def function_not_registered(evidence: Evidence, match: Match) -> Advice | None:
    """Python code or a compiled model calls a global function that the loaded TVM library does not have."""
    need(not flag_for(match[0]) and not evidence.advice("stopgaps-not-enabled"))
    ours = re.match(r"(?:vm|tvm|runtime|relax|relay|tirx?|ir|ffi|mlc|node|target|module|script|tl)\.", match[1])
    if not (ours or match[0].startswith("module") or evidence.frame(r"tvm/.*:<module>")):
        return Advice(
            f"Nothing is registered as {code(match[1])}",
            "Register the function (`tvm.register_global_func`; `tvm.register_func` before 0.22), or load the library "
            "that does, in this process and before the call. If it belongs to TVM, the library is of another version.",
            confidence="medium",
        )
    return _skew(
        f"The loaded TVM library has no {code(match[1])}",
        "The caller was written or compiled for another version of TVM than the library in this process, or that "
        f"library is the runtime alone. {_SAME_MODEL if match[1].startswith(('vm.', 'mlc.')) else _SAME_BUILD}",
    )


@text_rule(
    "argument-count",
    "version-skew",
    r"(?<!Invoking function )\b(?:expects|Expect) (\d+) arguments,? but (\d+) were provided",
    r"Mismatched number of arguments when calling: .{0,2000}?Expected (\d+) but got (\d+)",
    r"Expect (\d+) arguments but get (\d+)",
    r"not enough argument passed, (?=\d+ passed ?but request arg\[(\d+)\])(\d+)",
)
def argument_count(evidence: Evidence, match: Match) -> Advice | None:
    """A function of TVM's library was called with another number of arguments than this version takes."""
    function = evidence.search(r"(?:Function |when calling: `)([\w.]+)\(")
    name = function[1] if function else ""
    wanted = f"more than {match[1]}" if match[0].startswith("not enough") else match[1]
    return _skew(
        f"{code(name) if name else 'A library function'} takes {wanted} arguments but got {match[2]}",
        "Unless your own code makes this call, its two sides come from different versions of TVM. "
        + (_SAME_MODEL if name.startswith(("vm.", "mlc.")) else _SAME_BUILD),
    )


@rule("type-not-registered", "version-skew")
def type_not_registered(evidence: Evidence) -> Advice | None:
    """TVM's Python package, or saved IR, names an object type or field that the loaded library does not know."""
    match = evidence.search(
        r"Cannot find (?:object )?type (?:index|key)(?: for)? [`']?([\w.]*\w)",
        r"Cannot find type `?([\w.]*\w)`?\. Did you forget to register",
        r"(?:Node type|Object type|TypeKey) [`']([\w.]+)[`'] is not registered",
        r"JSONReader: cannot find field (\w+)",
        r"Attrs(?::|`) does not have field ['`](\w+)",
    )
    if not match and evidence.frame(r"tvm/.*:<module>"):
        match = evidence.search(r"Operator ([\w.]+) is not registered")
    match = need(match)
    return _skew(
        f"The loaded TVM library does not know {code(match[1])}",
        f"The Python package, or the IR being loaded, comes from another build than the library. {_SAME_BUILD}",
    )


@rule("module-format", "version-skew")
def module_format(evidence: Evidence) -> Advice | None:
    """A compiled model was written in a format that this TVM runtime does not read."""
    match = evidence.search(
        r"Invalid VM file format in the \w+ section",
        r"(?:inary was created using \{?|loadbinary_|load_from_bytes\.)[\w.]{0,20}?"
        r"(?:Factory|Executable|metadata|const_loader)",
        r"Module has no function '(?:vm_load_executable|_metadata)'",
        r"(?:fload_exec|vm_load_executable)[^\n]{0,80}?(?:cannot|is false|not found)",
        r"Client protocol version mismatch|no such function in module: ",
    )
    if not match and evidence.frame(r"/mlc_(?:llm|chat)/"):
        match = evidence.search(r"Module has no function '")
    match = need(match)
    return _skew(
        "The model and the runtime come from different TVM versions",
        f"The runtime said: {quoted(line_of(match))} TVM's formats are not stable between releases. {_SAME_MODEL}"
        + " A library that holds only kernels, with no Relax model, fails this way too." * ("vm_load" in match[0]),
    )


@text_rule(
    "registered-twice",
    "version-skew",
    r"Global (?:PackedFunc|Function) `?([\w.]+)`? is already registered",
    r"Attribute \w+ of (?:operator )?([\w.]+) is already registered with same plevel",
    r"(?:TensorIntrin|TypeAttr|[Tt]ype) [`']([\w.]+)[`'] (?:is |has )?already (?:been )?registered",
)
def registered_twice(evidence: Evidence, match: Match) -> Advice | None:
    """A global name was registered twice: a cell ran again, or two TVM libraries are loaded in one process."""
    title = f"{code(match[1])} is already registered"
    if re.search(r"regist", user_statement(evidence)):
        remedy = "Pass `override=True`, or a higher `level` for an operator attribute, or restart the kernel."
        return Advice(
            title, f"Registrations last as long as the process, so a cell that runs again repeats them. {remedy}"
        )
    return _skew(
        title,
        "If your code registers it, pass `override=True`. Otherwise two copies of TVM are loaded in this process, "
        "such as a package's bundled one and your own, or both `libtvm` and `libtvm_runtime`: keep one.",
    )


def _skew(title: str, explanation: str) -> Advice:
    return Advice(title, explanation, fault="environment", confidence="medium")
