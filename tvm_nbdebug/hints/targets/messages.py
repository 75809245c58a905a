"""Targets that are malformed, incomplete or missing."""

from tvm_nbdebug.dialects.targets import KINDS, modern_target
from tvm_nbdebug.hints import Advice, Evidence, need, rule, text_rule
from tvm_nbdebug.hints.phrases import choices, code, names_in, quoted, respelling
from tvm_nbdebug.hints.rows import Row, table
from tvm_nbdebug.hints.rules import Match

table(
    "target-config",
    Row(
        "no-current-target",
        (
            r"Target context required|Target is not set in env|Requires a current target|Need a target context",
            r"The target is missing either in the current context",
        ),
        "No target is in effect",
        "This step reads `Target.current()`, and a target passed to a later build does not reach it. Run it inside "
        "`with target:`, where `target = tvm.target.Target(...)`, or pass `target=` if the call takes one.",
    ),
    Row(
        "llvm-triple",
        (
            r'No available targets are compatible with (?:this )?triple(?: "([^"]{1,80})")?',
            r"[Uu]nable to (?:find|get) target for (?:this triple|'([^']{1,80})')",
        ),
        "LLVM cannot generate code for $1|this triple|",
        "Check `mtriple` against what `gcc -dumpmachine` prints on the device, such as `aarch64-linux-gnu`. If it is "
        "right, TVM's LLVM was built without that backend: see `llvm-config --targets-built`.",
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
    return Advice("Targets with options are now dicts", f"This string is for an older TVM. Pass {code(config)}.")


@rule("target-option", "target-config")
def target_option(evidence: Evidence) -> Advice | None:
    """A target option is misspelt, or has a value of the wrong form."""
    if match := evidence.search(
        r"Cannot recognize '([^']{0,80})'\. Candidates are: ([^.\n]*)",
        r"Unknown config option '([^']{0,80})'\. Known options: ([^.\n]*)",
    ):
        known = {"target": "It is now called `mtriple`.", "march": "The processor is named by `mcpu`."}.get(match[1])
        return Advice(f"This target has no option {code(match[1])}", known or choices(match[1], names_in(match[2])))
    match = need(
        evidence.search(
            r"Error when parsing target.+", r"Option '[\w-]+': expected type.+", r"target has to be a str.+"
        )
    )
    return Advice(
        "The target is malformed",
        f"TVM said: {quoted(match[0].partition('. Target creation')[0])} A target is a kind such as `llvm`, a dict "
        'such as `{"kind": "llvm", "num-cores": 4}`, or in older releases a string of `-key=value` options.',
    )


@text_rule(
    "target-attribute-missing",
    "target-config",
    r'Target does not have attribute "([\w-]+)"',
    r'"(\w+)" is not defined in the target',
    r"missing attribute `(\w+)` in the target",
    r"(arch)\(sm_xy\) is not passed",
    r"please either add -(\w+)=",
)
def target_attribute_missing(_: Evidence, match: Match) -> Advice | None:
    """Tuning or scheduling needs a fact about the hardware that the target does not state."""
    remedy = (
        'Give the number of physical cores: `Target({"kind": "llvm", "num-cores": 4})`. The dict works in every '
        "release; the string that TVM's message may suggest no longer parses in current ones."
        if match[1] == "num-cores"
        else 'Add it to the target, or use a tag that describes the device, such as `Target("nvidia/nvidia-a100")`.'
    )
    return Advice(f"The target does not state {code(match[1])}", remedy)


@rule("llvm-cpu", "target-config")
def llvm_cpu(evidence: Evidence) -> Advice | None:
    """LLVM stopped because the target's `mcpu` does not belong to its `mtriple`."""
    need(evidence.search(r"64-bit code requested on a subtarget"))
    cpu = evidence.search(r"'([\w.-]{1,40})' is not a recognized processor")
    return Advice(
        f"{code(cpu[1]) if cpu else 'The `mcpu`'} is not a 64-bit CPU of this triple",
        "Without `mtriple` the code is for this machine's architecture, whatever `mcpu` says. Give both, or correct "
        "the CPU's name; `llc -mcpu=help` lists them.",
    )


@rule("cannot-run-here", "target-config")
def cannot_run_here(evidence: Evidence) -> Advice | None:
    """A module that was compiled for another CPU architecture was run in this process."""
    need(evidence.search(r"Cannot run module, architecture mismatch"))
    machines = evidence.search(r"module=(\S{1,80}) (?:host|system)=(\S+)")
    return Advice(
        f"The code is for {code(machines[1])}, not {code(machines[2])}" if machines else "The code is for another CPU",
        "A cross-compiled module cannot run in this process. Export it and run it on the device, over RPC for example, "
        "or build for plain `llvm` to test it here.",
    )
