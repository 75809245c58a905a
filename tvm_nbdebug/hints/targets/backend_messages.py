"""Parts of TVM that this build was made without."""

import re

from tvm_nbdebug.dialects.build_options import FLAGS, flag_for, setting
from tvm_nbdebug.hints import Advice, Evidence, Match, need, rule, text_rule
from tvm_nbdebug.hints.phrases import code, listed


@text_rule(
    "codegen-not-built",
    "backend-not-built",
    r"(?:target\.build\.|codegen\.build_)(\w+) is not enabled",
    r"Target (\w+)(?: [^\n]{0,200}?)? is not enabled",
    r"\b(CUDA|LLVM) (?:is not enabled|version is not available)",
    r"TVM was not built with (LLVM)",
)
def codegen_not_built(evidence: Evidence, match: Match) -> Advice | None:
    """This TVM was built without the code generator that the target needs."""
    return Advice(
        f"This TVM has no {code(match[1].lower())} code generator",
        f"The target is valid, but its generator was left out of the build. {_rebuild(evidence, flag_for(match[1]))}",
        fault="environment",
    )


@text_rule("device-not-built", "backend-not-built", r"Device API (\w+) is not enabled")
def device_not_built(evidence: Evidence, match: Match) -> Advice | None:
    """This TVM runtime was built without the device's API, so it cannot allocate or run there."""
    return Advice(
        f"This TVM runtime cannot use {code(match[1])} devices",
        "Running needs the device's runtime, which a build can lack even when it generates code for it. "
        + _rebuild(evidence, flag_for(match[1])),
        fault="environment",
    )


@text_rule(
    "loader-not-built",
    "backend-not-built",
    r"[Bb]inary was created using \{?([\w.]+)\}? but a loader",
    r"loadbinary_(\w{1,40})\)? is not present",
    r"load_from_bytes\.([\w.]{1,60}) is not (?:enabled|registered)",
    r"(?:loadfile_|load_from_file\.)(ptx|cubin|cl|vulkan|metal|ll)\)",
)
def loader_not_built(evidence: Evidence, match: Match) -> Advice | None:
    """A compiled module holds code for a backend that the loading runtime was built without."""
    # The loaders of TVM's own formats are in every build of their age: see `module-format`.
    need(not re.search(r"Factory|Executable|metadata|const_loader", match[1]))
    return Advice(
        f"This runtime cannot load {code(match[1])} modules",
        "The model is fine, but the runtime that loads it, on the device or in the app, lacks that backend. "
        + _rebuild(evidence, flag_for(match[1])),
        fault="environment",
    )


@rule("feature-not-built", "backend-not-built")
def feature_not_built(evidence: Evidence) -> Advice | None:
    """A function of an optional library is not registered. This often shows as an `AttributeError` on `_ffi_api`."""
    match = evidence.search(
        r"Cannot find (?:global )?function '?([\w.]+)",
        r"module '[\w.]*(?:_ffi_api|codegen|_make)' has no attribute '(\w*llvm\w*)'",
        r"module '(tvm\.(?:rpc|micro))\.(?:_ffi_api|base)' has no attribute",
        r"has no attribute '(llvm_\w+)'|name '_(?:Connect|ServerLoop)' is not defined",
    )
    name = (match[1] or "rpc").rstrip(".") if match else ""
    told = evidence.search(r"(?:[Pp]lease|not built|Did you|Set) [^\n]{0,40}?\b(USE_[A-Z_]+)")
    flag = need(told[1] if told else flag_for(name))
    missing = f"{code(name)} is missing because that part" if name else "The call needs a part that"
    return Advice(
        f"This TVM was built without `{flag}`",
        f"{missing} was not compiled in. {_rebuild(evidence, flag)}",
        fault="environment",
    )


def _rebuild(evidence: Evidence, flag: str | None) -> str:
    line = code(setting(flag)) if flag else "its `USE_*` flag on"
    enabled = [name for name, value in evidence.report.environment.items() if name in FLAGS.values() and value == "ON"]
    has = f"This build has {listed(enabled)}." if enabled else "`tvm.__file__` shows which TVM Python imports."
    return f"Rebuild TVM with {line} in `build/config.cmake`, or install a build that has it. {has}"
