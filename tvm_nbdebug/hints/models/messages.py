"""TVMScript that the parser rejects."""

import re

from tvm_nbdebug.dialects.moved_api import RENAMED_MEMBERS
from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule, unless
from tvm_nbdebug.hints.phrases import code, quoted

table(
    "tvmscript-parse",
    row(
        "script-needs-s-tir",
        "A function with blocks needs `s_tir=True`",
        "Decorate it with `@T.prim_func(s_tir=True)`. Turning off `check_well_formed`, as TVM suggests, only hides the "
        "cause.",
        r"TIR verifier does not support statement s_tir\.",
    ),
    row(
        "script-ill-formed",
        "The program is not well-formed",
        "The check gave $1|nothing| as its reason. Each `R.call_tir` must have the arguments and output shape of its "
        "kernel's buffers, and no variable may be used outside its block. Turning off `check_well_formed`, as TVM "
        "suggests, only hides the cause.",
        r"This IR is not well[ -]formed: (.+)",
        r"Traceback: (.+)",
        r"Program is not well-formed",
        when=lambda evidence: evidence.search("Program is not well-formed") and unless("script-needs-s-tir")(evidence),
        confidence="medium",
    ),
    row(
        "script-source",
        "TVMScript cannot find the function's source",
        "Code typed at the plain prompt or run by `exec` has no source file. Put it in a file or a notebook cell, or "
        "pass the text to `tvm.script.from_source`.",
        r"could not get source code|source code not available|is a built-in class",
        frame=r"/script/",
    ),
)


@text_rule("script-undefined", "tvmscript-parse", r"(?:Undefined variable:|Unknown identifier) (\w+)")
def script_undefined(evidence: Evidence, match: Match) -> Advice | None:
    """TVMScript uses a name that is not in scope there."""
    name, line = match[1], _marked_line(evidence)
    remedy = (
        f"Another function of the module is reached through its class: {code('MyModule.' + name)}."
        if re.search(rf"call_tir\({name}\b|\b{name}\(", line)
        else "A variable made in `R.dataflow()` leaves it only through `R.output(...)`, and a symbolic size must be "
        "declared first, as in `n = T.int64()`."
    )
    return Advice(f"{code(name)} is not defined in this script", f"{remedy}{line}")


@rule("script-name", "tvmscript-parse")
def script_name(evidence: Evidence) -> Advice | None:
    """The script uses a `T.` or `R.` name that this version of TVMScript does not have."""
    match = need(evidence.search(r"module 'tvm\.[\w.]{0,40}script[\w.]{0,40}' has no attribute '(\w+)'"))
    need(_in_parser(evidence))
    earlier = [old for old, later in RENAMED_MEMBERS.items() if match[1] in later]
    if later := RENAMED_MEMBERS.get(match[1]):
        remedy = f"It is now called {code(later[-1])}."
    elif earlier:
        remedy = f"In this older TVM it is called {code(earlier[0])}."
    else:
        remedy = "It is misspelt, or from another release. `mod.show()` prints any module in this release's syntax."
    return Advice(f"This TVMScript has no {code(match[1])}", f"{remedy}{_marked_line(evidence)}")


@rule("script-rejected", "tvmscript-parse", last_resort=True)
def script_rejected(evidence: Evidence) -> Advice | None:
    """The TVMScript parser rejected a line. The hint gives its reason and the line."""
    match = need(evidence.search(r"(?m)^(?:\w+: )?(?:error: )?(.+)\n *--> ", r"(?m)(?:^|: )error: (.+)"))
    need(_in_parser(evidence))
    return Advice(
        "TVMScript rejected this code",
        f"The parser said: {quoted(match[1])}{_marked_line(evidence)} TVMScript is a subset of Python that changes "
        "between releases: `mod.show()` prints any module in this release's syntax.",
        confidence="medium",
    )


def _in_parser(evidence: Evidence) -> bool:
    return evidence.report.layer == "script" or bool(evidence.frame(r"script/(?:\w+/)?parser"))


def _marked_line(evidence: Evidence) -> str:
    match = evidence.search(r"(?m)^ *(\d{1,9}) \| +(\S.*)")
    return f" Line {match[1]} is {code(match[2])}." if match else ""
