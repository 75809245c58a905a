"""Edits to the target that a program names."""

import ast
import os
import re
from dataclasses import replace

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.targets import GPU_KINDS, KINDS, RETIRED_OPTIONS, modern_target, parse_target
from tvm_nbdebug.fixes.edits import build_call, written_anywhere
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.phrases import code, names_in, nearest
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.source import Edit

_GPUS = (*GPU_KINDS, "cl", "gpu")


@live_rule("target-not-in-effect", "target-config")
def target_not_in_effect(evidence: Evidence, scene: Scene) -> Advice | None:
    """A pass or a schedule reads the current target. The program has one, but this statement is not under it."""
    failed = need(scene.user_call)
    need(evidence.parsed("no-current-target") and not (scene.call and scene.call.name.startswith("relay.")))
    names = [name for name, value in scene.variables.items() if isinstance(value, scene.tvm.target.Target)]
    written = [text for call in scene.calls_named("compile", "build") if (text := call.text("target"))]
    # Among several targets, only a build's says which one is meant.
    target = f"tvm.target.Target({written[0]})" if written else need(names[0] if len(names) == 1 else None)
    target = written[0] if written and written[0] in names else target
    return Advice(
        f"{code(evidence.report.failed_pass or failed.name)} runs outside the target's scope",
        f"It reads `Target.current()`, which only a `with` block sets: making a target is not enough. "
        f"Put the statement under {code(f'with {target}:')}.",
        fix=offer(scene, failed.source.enclose(failed.node, f"with {target}:")),
    )


@live_rule("target-dict", "target-config")
def target_dict(evidence: Evidence, scene: Scene) -> Advice | None:
    """`tvm.compile` was given a target as a plain dict, which it mistakes for a `Target`."""
    call = build_call(scene)
    need(isinstance(scene.target, dict) and evidence.search(r"'builtin_function_or_method' is not iterable"))
    text = call.text("target") if call else None
    return Advice(
        "This build takes a `Target`, not a dict",
        "TVM's own errors recommend the dict form, but the build reads `target.keys` before it converts one. "
        "Wrap the dict in `tvm.target.Target`.",
        fault="tvm",
        fix=offer(scene, call.set("target", f"tvm.target.Target({text})") if call and text else None),
    )


@fixes("no-current-target")
def name_a_target(_: Evidence, scene: Scene) -> Offer:
    call = build_call(scene)
    is_build = call and call.name in ("build", "compile") and not call.argument("target")
    return offer(scene, call.set("target", '"llvm"') if call and is_build else None, caveat="It builds for this CPU.")


@fixes("target-attribute-missing")
def state_the_cores(evidence: Evidence, scene: Scene) -> Offer:
    need(evidence.search(r"num-cores"))
    cores = os.cpu_count() or 1
    target = f"tvm.target.Target({literal({'kind': 'llvm', 'num-cores': cores})})"
    edits = (replace(edit, text=target) for edit in scene.respell("llvm", ""))
    return offer(scene, *edits, caveat=f"It tunes for this machine's {cores} cores.")


@fixes("target-option")
def rename_the_option(evidence: Evidence, scene: Scene) -> Offer:
    match = need(evidence.parsed("target-option"))
    need(match.lastindex)
    meant = need({"target": "mtriple", "march": "mcpu"}.get(match[1]) or nearest(match[1], names_in(match[2])))
    target = need(next((text for text in _targets(scene) if f" -{match[1]}=" in text), None))
    return offer(scene, *scene.respell(target, target.replace(f" -{match[1]}=", f" -{meant}=")))


@fixes("target-string")
def write_as_dict(evidence: Evidence, scene: Scene) -> Offer:
    edits = []
    for source, node in written_anywhere(scene, _has_options):
        is_wrapped = getattr(getattr(source.parent(node), "func", None), "attr", "") == "Target"
        table = literal(modern_target(node.value))
        edits.append(source.replace(node, table if is_wrapped else f"tvm.target.Target({table})"))
    retired = [name for name in RETIRED_OPTIONS if any(f"-{name}" in text for text in _targets(scene))]
    return offer(scene, *edits, caveat=f"It leaves out {', '.join(retired)}." if retired else None)


@fixes("codegen-not-built", "device-not-built")
def use_the_cpu(evidence: Evidence, scene: Scene) -> Offer:
    """Only where the cell binds no GPU threads itself: that schedule cannot run on a CPU."""
    mentions = written_anywhere(scene, _names_a_gpu)
    cells = "".join({scene.program.sources[-1].text, *(source.text for source, _ in mentions)})
    need(not re.search(r"threadIdx|dlight|GPUSchedule", cells) and evidence.report.environment.get("USE_LLVM") == "ON")
    edits: list[Edit] = []
    for source, node in mentions:
        owner = source.text_of(node.func).rpartition(".")[0] if isinstance(node, ast.Call) else None
        cpu = '"llvm"' if not owner else f'{owner}.Target("llvm")' if owner.endswith("target") else f"{owner}.cpu()"
        edits.append(source.replace(node, cpu))
    return offer(scene, *edits, caveat="It builds for the CPU and runs there, not on the GPU.")


@live_rule("cpu-ignored", "target-config", on_success=True)
def cpu_ignored(evidence: Evidence, _: Scene) -> Advice | None:
    """`-mcpu` names a processor of another architecture than the triple's, so LLVM built generic code."""
    return evidence.advice("llvm-cpu")


def _targets(scene: Scene) -> list[str]:
    """Targets with options, as the user wrote them, the latest first."""
    return [node.value for _, node in reversed(written_anywhere(scene, _has_options))]


def _has_options(node: ast.expr) -> bool:
    config = parse_target(node.value) if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
    return bool(config and config["kind"] in KINDS and len(config) > 1)


def _names_a_gpu(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Attribute) and node.func.attr in _GPUS
    return isinstance(node, ast.Constant) and str(node.value).partition(" ")[0] in _GPUS
