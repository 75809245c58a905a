"""Targets that are malformed, incomplete or missing."""

from tvm_nbdebug.dialects.targets import KINDS, RETIRED_OPTIONS, modern_target
from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.clues import message
from tvm_nbdebug.hints.phrases import choices, code, listed, names_in, quoted, respelling

table(
    "target-config",
    row(
        "no-current-target",
        "No target is in effect",
        "This step reads `Target.current()`, and a target passed to a later build does not reach it. Run it inside "
        "`with target:`, where `target = tvm.target.Target(...)`, or pass `target=` if the call takes one.",
        r"Target context required|Target is not set in env|Requires a current target|Need a target context",
        r"The target is missing either in the current context|Target not found\. Please ensure",
    ),
    row(
        "target-attribute-missing",
        "The target does not state `num-cores`",
        'Give the number of physical cores: `Target({"kind": "llvm", "num-cores": 4})`. The dict works in every '
        "release; the string that TVM's message may suggest no longer parses in current ones.",
        r'Target does not have attribute "num-cores"',
    ),
    row(
        "target-attribute-missing",
        "The target does not state $1",
        'If the device has that capability, add `"$w1": 1` to the target\'s dict. `"from_device": 0` reads them all '
        "from the first Vulkan device.",
        r"please either add -(\w+)=",
    ),
    row(
        "target-attribute-missing",
        "The target does not state $1",
        "Add it to the target, with the device's own value. `tvm.target.list_tags()` lists ready-made targets that "
        "state such limits, one of which may be your device's.",
        r'Target does not have attribute "([\w-]+)"',
        r'"(\w+)" is not defined in the target',
        r"missing attribute `(\w+)` in the target",
        r"(arch)\(sm_xy\) is not passed",
    ),
    row(
        "llvm-cpu",
        "$1|The `mcpu`| is not a processor of $2|this triple|",
        "`mcpu` does not choose the architecture. Add the `-mtriple` that it belongs to, such as `aarch64-linux-gnu` "
        "for a 64-bit Arm core, or correct its name; `llc -mcpu=help` lists them.",
        r"`-mcpu=([\w.-]+)` is not valid in `-mtriple=([\w.-]+)`",
        r"'([\w.-]{1,40})' is not a recognized processor",
        r"64-bit code requested on a subtarget",
        # Both are also printed by builds that go on, and fail for another reason.
        when=lambda e: not e.report.error or "-mcpu=" in message(e) or e.search("64-bit code requested"),
    ),
    row(
        "cannot-run-here",
        "The code is for $1|another CPU|, not for $2|this one|",
        "A cross-compiled module cannot run in this process. Export it and run it on the device, over RPC for example, "
        "or build for plain `llvm` to test it here.",
        r"Cannot run module, architecture mismatch(?:.{0,40}?module=(\S{1,80}) (?:host|system)=(\S+))?",
    ),
    row(
        "threads-on-cpu",
        "The schedule binds GPU threads, but the target is a CPU",
        "Build it for a GPU target, or use `parallel` and `vectorize` in place of `bind`.",
        raised_in=r"codegen_llvm\.cc",
        when=lambda evidence: message(evidence) == "not implemented",
    ),
    row(
        "llvm-triple",
        "LLVM cannot generate code for $1|this triple|",
        "Check `mtriple` against what `gcc -dumpmachine` prints on the device, such as `aarch64-linux-gnu`. If it is "
        "right, TVM's LLVM was built without that backend: see `llvm-config --targets-built`.",
        r'No available targets are compatible with (?:this )?triple(?: "([^"]{1,80})")?',
        r"[Uu]nable to (?:find|get) target for (?:this triple|'([^']{1,80})')",
    ),
)


@rule("target-kind", "target-config")
def target_kind(evidence: Evidence) -> Advice | None:
    """The target's kind or tag is not one that TVM knows."""
    if evidence.search(r'Field "kind" is not found'):
        return Advice("The target has no `kind`", 'A target dict starts with one: `{"kind": "llvm", "mcpu": ...}`.')
    match = need(evidence.search(r'Target kind "([^"]{0,200})" is not defined', r"Unknown target name (\S+)"))
    kind = {"cpu": "llvm", "x86": "llvm", "arm": "llvm", "gpu": "cuda", "mali": "opencl"}.get(match[1].lower())
    if "/" in match[1]:
        remedy = "`tvm.target.list_tags()` lists the tags. Or give a kind and its options, such as `cuda` and `arch`."
    elif kind:
        remedy = f"A target names a code generator, not a device: use `{kind}`."
    else:
        remedy = choices(match[1], KINDS)
    return Advice(
        f"{code(match[1])} is not a target", remedy, respelling=respelling(match[1], [kind] if kind else KINDS)
    )


@text_rule(
    "target-string", "target-config", r'Cannot parse target string "(\w+)( [^"]{0,500})"\. CLI target string form'
)
def target_string(_: Evidence, match: Match) -> Advice | None:
    """The target is a string of options, which current TVM no longer parses. The hint gives it as a dict."""
    config = str(need(modern_target(match[1] + match[2]))).replace("'", '"')
    retired = listed(name for name in RETIRED_OPTIONS if f"-{name}" in match[2])
    gone = f" {retired} is no longer a target's option." * bool(retired)
    return Advice("Targets with options are now dicts", f"This string is for an older TVM. Pass {code(config)}.{gone}")


@text_rule(
    "target-option",
    "target-config",
    r"(?:Cannot recognize|Unknown config option) '([^']{0,80})'\. (?:Candidates are|Known options): ([^.\n]*)",
    r"Error when parsing target.+|Option '[\w-]+': expected type.+|target has to be a str.+",
)
def target_option(_: Evidence, match: Match) -> Advice | None:
    """A target option is misspelt, or has a value of the wrong form."""
    if match.lastindex:
        known = dict.fromkeys(RETIRED_OPTIONS, "It is no longer an option of targets: leave it out.")
        known |= {"target": "It is now called `mtriple`.", "march": "The processor is named by `mcpu`."}
        remedy = known.get(match[1]) or choices(match[1], names_in(match[2]))
        return Advice(f"This target has no option {code(match[1])}", remedy)
    return Advice(
        "The target is malformed",
        f"TVM said: {quoted(match[0].partition('. Target creation')[0])} A target is a kind such as `llvm`, a dict "
        'such as `{"kind": "llvm", "num-cores": 4}`, or in older releases a string of `-key=value` options.',
    )
