"""Builds that have no tuning records."""

import sys
from pathlib import Path
from typing import Any

from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.fixes.call_sites import module_argument
from tvm_nbdebug.fixes.edits import lines
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code, guess, nearest
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Fix
from tvm_nbdebug.trace.places import function_name
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up

_MOST_ROWS = 60
_TUNE = """
    from tvm import autotvm

    tasks = autotvm.task.extract_from_program({module}, target={target}, params={params})
    # For another device, replace LocalRunner by an RPCRunner.
    measure = autotvm.measure_option(autotvm.LocalBuilder(), autotvm.LocalRunner(number=4))
    trials = 64  # for each task; more find faster kernels
    for task in tasks:
        autotvm.tuner.RandomTuner(task).tune(
            n_trial=min(trials, len(task.config_space)),
            measure_option=measure,
            callbacks=[autotvm.callback.progress_bar(trials), autotvm.callback.log_to_file("tuning.log")],
        )
    with autotvm.apply_history_best("tuning.log"), tvm.transform.PassContext(opt_level={level}):
        {build}
"""


@live_rule("untuned-workloads", "fallback-config", on_success=True)
def untuned_workloads(_: Evidence, scene: Scene) -> Advice | None:
    """Workloads were built on AutoTVM's fallback configs. The note lists their tiles, and its cell tunes them."""
    fallbacks = need({w: c for w, c in scene.recording.fallbacks.items() if c.is_fallback and c.space_map})
    get_workload = sys.modules["tvm.autotvm.task"].get_workload
    lowerings = (lowering for group in scene.recording.lowered for lowering in group)
    complex_only = (lowering for lowering in lowerings if lowering.complexity >= 4)
    workloads = dict.fromkeys(get_workload(list(lowering.outputs)) for lowering in complex_only)
    used = need([workload for workload in workloads if workload in fallbacks])
    rows = [[workload[0], _shapes(workload), _tiles(fallbacks[workload])] for workload in used[:_MOST_ROWS]]
    return Advice(
        f"{len(used)} workload{'s' * (len(used) > 1)} ran on fallback configs",
        "No tuning record matched, so AutoTVM guessed the tile sizes. Tuned kernels are usually faster."
        + f" The first {_MOST_ROWS} are listed." * (len(used) > _MOST_ROWS),
        fault="unknown",
        table=[["workload", "inputs", "tiles"], *rows],
        fix=_tuning_cell(scene),
    )


@live_rule("tuning-log-missing", "tuning-measure")
def tuning_log_missing(_: Evidence, scene: Scene) -> Advice | None:
    """The file of tuning records does not exist: tuning has not run, or wrote it elsewhere."""
    error, call = need_a(FileNotFoundError, scene.error), need(scene.user_call)
    need(error.filename and scene.frame(r"^tvm\.autotvm\.(record|task\.dispatcher):"))
    path = Path(error.filename)
    meant = nearest(path.name, (other.name for other in path.parent.glob(f"*{path.suffix}")), cutoff=0.8)
    written = call.argument(0) if call.name == "apply_history_best" and not meant else None
    return Advice(
        f"The tuning log {code(path)} does not exist",
        guess(meant)
        + "It is written by a tuner's `log_to_file` callback, so tune first. A relative path starts at the kernel's "
        "working directory.",
        fix=offer(scene, call.source.replace(written, "[]") if written else None, caveat="It builds untuned."),
        respelling=(str(error.filename), str(path.with_name(meant))) if meant else None,
    )


def _shapes(workload: tuple[Any, ...]) -> str:
    return " ".join(shape_text(part[1]) for part in workload if isinstance(part, tuple) and part[:1] == ("TENSOR",))


def _tiles(config: Any) -> str:
    splits = (knob for knob in config.space_map if hasattr(config[knob], "size"))
    return ", ".join(f"{knob}={[*map(int, config[knob].size)]}" for knob in splits)


def _tuning_cell(scene: Scene) -> Offer:
    builds = scene.recording.calls_to("relay.build", "relay.vm.compile")
    call = scene.written(builds[-1]) if builds else None
    module = module_argument(call)
    if not call or not module or call.name not in ("build", "compile") or not call.text("target"):
        return None
    if look_up(call.argument("target"), scene.variables) == "c":
        return None  # a runner cannot load C source
    if builds[-1].site and function_name(builds[-1].site.f_code.co_name) != "<module>":
        return None  # its arguments are local to a function
    cell = lines(_TUNE).format(
        module=call.source.text_of(module),
        target=call.text("target"),
        params=call.text("params") or "{}",
        level=int(builds[-1].context.opt_level),
        build=f"tuned = {call.source.text_of(call.node)}",
    )
    return Fix(f"import tvm\n{cell}".rstrip(), caveat="Tuning takes minutes for each workload, and writes tuning.log.")
