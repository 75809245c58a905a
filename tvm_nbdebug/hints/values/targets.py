"""Targets that are missing, malformed, or beyond this build of TVM."""

import ast
import re

from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.values.edits import build_call, fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import Edit, literal
from tvm_nbdebug.report import Fix

_GPUS = ("cuda", "opencl", "cl", "gpu", "rocm", "vulkan", "metal")
_LIST_OPTIONS = ("mattr", "libs", "keys", "cl-opt")


@live_rule("target-not-in-effect", "target-config")
def target_not_in_effect(evidence: Evidence, scene: Scene) -> Advice | None:
    """A pass or a schedule reads the current target. The program has one, but this statement is not under it."""
    if not evidence.search(r"Target context required|[Tt]arget is not set|target is missing") or not scene.user_call:
        return None
    if scene.call and scene.call.name.startswith("relay."):
        return None
    names = [name for name, value in scene.program.namespace.items() if isinstance(value, scene.tvm.target.Target)]
    written = [text for call in scene.calls_named("compile", "build") if (text := call.text("target"))]
    names = [name for name in names if not name.startswith("_")]
    if not names and not written:
        return None
    target = names[-1] if names else f"tvm.target.Target({written[0]})"
    return Advice(
        f"{code(evidence.report.failed_pass or scene.user_call.name)} runs outside the target's scope",
        f"It reads `Target.current()`, which only a `with` block sets: making a target is not enough. "
        f"Put the statement under {code(f'with {target}:')}.",
        fix=fix(scene, scene.user_call.source.enclose(scene.user_call.node, f"with {target}:")),
    )


@live_rule("target-dict", "target-config")
def target_dict(evidence: Evidence, scene: Scene) -> Advice | None:
    """`tvm.compile` was given a target as a plain dict, which it mistakes for a `Target`."""
    call = build_call(scene)
    if not isinstance(scene.target, dict) or not evidence.search(r"'builtin_function_or_method' is not iterable"):
        return None
    text = call.text("target") if call else None
    return Advice(
        "This build takes a `Target`, not a dict",
        "TVM's own errors recommend the dict form, but the build reads `target.keys` before it converts one. "
        "Wrap the dict in `tvm.target.Target`.",
        fault="tvm",
        fix=fix(scene, call.set("target", f"tvm.target.Target({text})") if call and text else None),
    )


@fixes("no-current-target")
def name_a_target(_: Evidence, scene: Scene) -> Fix | None:
    call = build_call(scene)
    is_build = call and call.name in ("build", "compile") and not call.argument("target")
    return fix(scene, call.set("target", '"llvm"') if call and is_build else None, caveat="It builds for this CPU.")


@fixes("target-string")
def write_as_dict(evidence: Evidence, scene: Scene) -> Fix | None:
    edits = []
    for source in scene.program.sources[-1:]:
        for node in ast.walk(source.tree):
            if isinstance(node, ast.Constant) and re.fullmatch(r"\w+( +--?[\w-]+([= ][^\s-]\S*)?)+", str(node.value)):
                is_wrapped = getattr(getattr(source.parent(node), "func", None), "attr", "") == "Target"
                table = literal(_as_dict(str(node.value)))
                edits.append(source.replace(node, table if is_wrapped else f"tvm.target.Target({table})"))
    return fix(scene, *edits)


@fixes("codegen-not-built", "device-not-built")
def use_the_cpu(evidence: Evidence, scene: Scene) -> Fix | None:
    """Only where the cell binds no GPU threads itself: that schedule cannot run on a CPU."""
    source = scene.program.sources[-1]
    if re.search(r"threadIdx|dlight|GPUSchedule", source.text) or evidence.report.environment.get("USE_LLVM") != "ON":
        return None
    edits: list[Edit] = []
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Constant) and str(node.value).partition(" ")[0] in _GPUS:
            edits.append(source.replace(node, '"llvm"'))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _GPUS:
            owner = source.text_of(node.func.value)
            edits.append(
                source.replace(node, f'{owner}.Target("llvm")' if owner.endswith("target") else f"{owner}.cpu()")
            )
    return fix(scene, *edits, caveat="It builds for the CPU and runs there, not on the GPU.")


@fixes("llvm-rejected", "illegal-instruction")
def drop_the_processor(evidence: Evidence, scene: Scene) -> Fix | None:
    """TVM picks kernels with hand-written intrinsics by `-mcpu` and `-mattr`."""
    texts = (
        node.value
        for source in scene.program.sources[-1:]
        for node in ast.walk(source.tree)
        if isinstance(node, ast.Constant)
    )
    target = next((text for text in texts if isinstance(text, str) and re.match(r"llvm .*-m(cpu|attr)=", text)), None)
    if not target or not evidence.search(r"(?i)intrinsic|bad signature|Cannot select|SIGILL"):
        return None
    generic = re.sub(r" +-m(cpu|attr)=\S+", "", target)
    return fix(scene, *scene.respell(target, generic), caveat="The code is for a generic processor, so it is slower.")


def _as_dict(target: str) -> dict[str, object]:
    table: dict[str, object] = {"kind": target.split()[0]}
    for name, value in re.findall(r" --?([\w-]+)(?:[= ]([^\s-]\S*))?", target):
        table[name] = value.split(",") if name in _LIST_OPTIONS else int(value) if value.isdigit() else value or True
    return table
