"""Code written for another release of TVM."""

import re

from tvm_nbdebug.dialects.moved_api import REMOVED, RENAMED_MEMBERS, RENAMES, later_names, removal_of
from tvm_nbdebug.hints import Advice, Evidence, need, row, rule, table
from tvm_nbdebug.hints.clues import error_type, message, user_statement
from tvm_nbdebug.hints.phrases import code, listed

table(
    "api-moved",
    row(
        "te-build-call",
        "`build` no longer takes these arguments",
        "Since 0.20 it takes one function or module and a target. Write `tvm.build(te.create_prim_func([A, B, C]), "
        "target=target)`, and give the host as `Target(target, host=...)`.",
        r"\bbuild\(\) got multiple values for argument 'target'",
        r"\bbuild\(\) got an unexpected keyword argument '(?:name|target_host)'",
    ),
)


@rule("name-moved", "api-moved")
def name_moved(evidence: Evidence) -> Advice | None:
    """The code uses a module or function that TVM has since moved, renamed or removed."""
    name = need(_missing_name(evidence))
    # A module that lacks a member is itself still there, so only the member's own entry counts.
    whole_module = evidence.search(r"No module named")
    later = later_names(name) if whole_module or name in RENAMES else ()
    removal = removal_of(name) if whole_module else REMOVED.get(name)
    if later:
        since = f", and later {listed(later[1:])}" if later[1:] else ""
        gone = removal_of(later[-1])
        end = f" That too was removed after {gone.last}: {gone.instead}." if gone else ""
        return Advice(
            f"{code(name)} was renamed",
            f"This code was written for an older TVM. The name became {code(later[0])}{since}.{end}",
            confidence="high" if message(evidence) else "medium",
        )
    removal = need(removal)
    unimported = evidence.search(r"module 'tvm(?:\.contrib)?' has no attribute '(?!lower|TVMError|tir')")
    return Advice(
        f"{removal.what} was removed after TVM {removal.last}",
        (f"If this TVM is no newer than that, it lacks only {code('import ' + name)}. " if unimported else "")
        + f"To keep {code(name)}, use TVM {removal.last} in an environment of its own. Otherwise {removal.instead}.",
        confidence="medium" if unimported or not message(evidence) else "high",
    )


@rule("name-too-new", "api-moved")
def name_too_new(evidence: Evidence) -> Advice | None:
    """The code uses a name from a later TVM than the one installed."""
    name = need(_missing_name(evidence))
    need(not later_names(name) and not removal_of(name))
    earlier = [old for old, later in RENAMES.items() if name in later]
    need(earlier or name in ("tvm.relax", "tvm.s_tir", "tvm.compile", "tvm.script", "tvm.ir"))
    before = f"Before, it was {listed(earlier)}. " if earlier else ""
    install = "Install `apache-tvm-ffi`" if name == "tvm_ffi" else "Install a newer TVM"
    return Advice(
        f"{code(name)} is newer than this TVM, or not installed",
        f"{before}{install}, or use the examples of the installed release. If you expected a newer one, "
        "`tvm.__version__` and `tvm.__file__` show what Python imported.",
        fault="environment",
        confidence="medium",
    )


@rule("member-renamed", "api-moved")
def member_renamed(evidence: Evidence) -> Advice | None:
    """The code uses a method or attribute of a TVM object under its old name."""
    match = need(
        evidence.search(
            r"'(?:Tensor|NDArray|Schedule|Module|IRModule|Device|Var|DataflowVar|GlobalVar|Call|Function|Executable)' "
            r"object has no attribute '(\w+)'",
            r"Module has no function '(\w+)'",
        )
    )
    need(match[1] in RENAMED_MEMBERS)
    first, *later = RENAMED_MEMBERS[match[1]]
    since = f", and later {listed(later)}" if later else ""
    return Advice(
        f"{code('.' + match[1])} was renamed",
        f"This code was written for an older TVM. The name became {code(first)}{since}.",
    )


@rule("name-unknown", "api-moved", last_resort=True)
def name_unknown(evidence: Evidence) -> Advice | None:
    """A TVM module lacks a name that is not among the known renames."""
    name = _missing_name(evidence)
    need(name and name.startswith(("tvm.", "topi.")))
    return Advice(
        f"This TVM has no {code(name)}",
        "If it is a submodule, import it first: `import tvm` does not load them all. Otherwise it is misspelt, or the "
        "code is for another release than `tvm.__version__`. `tvm.__file__` shows whether a folder named `tvm` is "
        "hiding the real package.",
        confidence="low",
    )


def _missing_name(evidence: Evidence) -> str | None:
    """The dotted name that could not be found, completed from the user's line where that goes on."""
    match = evidence.search(
        r"cannot import name '(?P<name>\w+)' from '(?P<home>[\w.]+)'",
        r"module '(?P<home>[\w.]+)' has no attribute '(?P<name>\w+)'",
        r"No module named '?(?P<home>)(?P<name>[\w.]+)",
    )
    need(not evidence.frame(r"script/(?:\w+/)?parser"))
    if not match:  # a log that is cut before its message still shows the line
        need(error_type(evidence) == "AttributeError" and not message(evidence))
        names = re.findall(r"\btvm(?:\.\w+)+", user_statement(evidence))
        return next((name for name in names if name in RENAMES | REMOVED), None)
    name = f"{match['home']}.{match['name']}".lstrip(".")
    member = re.search(rf"\b{re.escape(match['name'])}(?:\.| import )(\w+)", user_statement(evidence))
    return f"{name}.{member[1]}" if member and f"{name}.{member[1]}" in RENAMES | REMOVED else name
