"""GPU builds whose loops are bound to no threads."""

import ast
import re
from typing import Any

from tvm_nbdebug.dialects import has_relay
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.targets import GPU_KINDS
from tvm_nbdebug.dialects.tir import reading
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.call_sites import module_argument
from tvm_nbdebug.fixes.edits import comment_out, last_build, lines
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.clues import user_statement
from tvm_nbdebug.hints.phrases import code, listed
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Call
from tvm_nbdebug.usercode.code import Offer

_BIND_STAGES = """
    {schedule} = te.create_schedule(list({schedule}.outputs))
    for stage in {schedule}.stages:
        if isinstance(stage.op, te.ComputeOp):
            block, thread = stage.split(stage.fuse(*stage.op.axis), factor={threads})
            stage.bind(block, te.thread_axis("blockIdx.x"))
            stage.bind(thread, te.thread_axis("threadIdx.x"))
"""
_SCHEDULE_BY_DEFAULT = """
    with tvm.target.Target({target}):
        scheduled = {package}.transform.DefaultGPUSchedule()({module})
"""
_SCHEDULE_BY_DLIGHT = """
    from tvm import dlight

    with tvm.target.Target({target}):
        scheduled = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())({module})
"""


@fixes("unbound-kernel")
def bind_threads(_: Evidence, scene: Scene) -> Offer:
    call = scene.written(scene.call)
    if not call or not scene.call or type(scene.call.module).__name__ != "Schedule":
        return _schedule_by_default(scene, scene.call)
    schedule = need_a(ast.Name, module_argument(call))
    threads = min(64, int(scene.tvm.target.Target(scene.target).attrs.get("max_num_threads", 64)))
    edit = call.source.insert_before(call.node, lines(_BIND_STAGES).format(schedule=schedule.id, threads=threads))
    return offer(scene, edit, caveat=f"A plain GPU schedule, of {threads} threads a block, replaces yours.")


@fixes("threads-on-cpu")
def drop_the_bindings(_: Evidence, scene: Scene) -> Offer:
    """Threads that share memory cannot simply run one after another."""
    calls = [call for call in scene.calls_named("bind") if isinstance(call.source.parent(call.node), ast.Expr)]
    need(not any(re.search(r"[\"'](shared|warp)", call.source.text) for call in calls))
    return offer(scene, *map(comment_out, calls), caveat="The loops that were bound to threads stay serial.")


@live_rule("no-kernel-to-show", "gpu-unbound", dialect="relax")
def no_kernel_to_show(evidence: Evidence, scene: Scene) -> Advice | None:
    """The cell looks for the GPU code of a module that has none, because no loop was bound to threads."""
    need(isinstance(scene.error, IndexError))
    return built_without_kernel(evidence, scene) if re.search(r"\bimports\b", user_statement(evidence)) else None


@live_rule("built-without-kernel", "gpu-unbound", on_success=True, dialect="relax")
def built_without_kernel(_: Evidence, scene: Scene) -> Advice | None:
    """Unscheduled TIR was compiled for a GPU. Current TVM accepts that, and makes host code with no kernel."""
    build = need(last_build(scene))
    target, module = need(target_text(build.arguments.get("target"))), build.module
    unbound = reading.functions_in(module) if isinstance(module, scene.tvm.IRModule) else {"main": module}
    # Relax's pipeline schedules its functions.
    need(target.startswith(GPU_KINDS) and not _holds_relax(module))
    need(not any(map(reading.uses_threads, unbound.values())))
    return Advice(
        f"The build for {code(target)} made no GPU kernel",
        f"No loop of {listed(unbound)} is bound to `blockIdx` or `threadIdx`, so TVM compiled it as host code "
        "without a word. Bind loops with `sch.bind`, or apply the default GPU schedule.",
        fix=_schedule_by_default(scene, build),
    )


def _holds_relax(module: Any) -> bool:
    functions = [function for _, function in module.functions.items()] if hasattr(module, "functions") else [module]
    return any(type(function).__name__ != "PrimFunc" for function in functions)


def _schedule_by_default(scene: Scene, build: Call | None) -> Offer:
    call = scene.written(build)
    argument = module_argument(call)
    if not build or not call or not argument or not (target := call.text("target")):
        return None
    module = call.source.text_of(argument)
    if not isinstance(build.module, scene.tvm.IRModule):
        module = f"tvm.IRModule.from_expr({module})"
    elif build.name == "relax.build" or _holds_relax(build.module):
        module = f"relax.transform.LegalizeOps()({module})"
    # In TVM 0.19 the default schedule passes over these targets.
    is_skipped = has_relay() and (target_text(scene.target) or "").startswith(("opencl", "vulkan"))
    template = _SCHEDULE_BY_DLIGHT if is_skipped else _SCHEDULE_BY_DEFAULT
    scheduling = lines(template).format(target=target, package=vocabulary().scheduling, module=module)
    return offer(scene, call.source.insert_before(call.node, scheduling), call.source.replace(argument, "scheduled"))
