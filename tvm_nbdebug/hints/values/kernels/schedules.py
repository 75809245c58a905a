"""TIR schedule primitives that refused."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code, listed, respelling
from tvm_nbdebug.live.edits import comment_out, fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.live.user_call import look_up
from tvm_nbdebug.report import Fix

_SCHEDULE = r"\.schedule\.schedule:"


@live_rule("reduction-loop", "schedule-primitive")
def reduction_loop(evidence: Evidence, scene: Scene) -> Advice | None:
    """`parallel`, `vectorize` or `bind` was applied to a reduction loop. The hint names the loops that can take it."""
    call, schedule = scene.user_call, scene.local("self", _SCHEDULE)
    if not evidence.search(r"not a data parallel block iter") or not call or not (loop := call.argument(0)):
        return None
    spatial = list(_free_spatial_loops(scene, schedule))
    edit, caveat = comment_out(call), "The loop stays serial."
    if spatial and call.name != "vectorize":
        edit, caveat = call.source.replace(loop, spatial[0]), f"It applies {call.name} to {spatial[0]} instead."
    return Advice(
        f"{code(call.source.text_of(loop))} is a reduction loop, which {code(call.name)} cannot take",
        "Its iterations all add into the same element. "
        + (f"The spatial loops here are {listed(spatial)}. " if spatial else "")
        + "To share out the reduction itself, `rfactor` it first.",
        fix=fix(scene, edit, caveat=caveat),
    )


@live_rule("block-name", "schedule-primitive")
def block_name(evidence: Evidence, scene: Scene) -> Advice | None:
    """The schedule's function has no block of that name. The hint lists its blocks."""
    live = scene.frame(rf"{_SCHEDULE}get_s?block$")
    if not live or not evidence.search(r"Cannot find a block with the name"):
        return None
    given = live.locals["name"]
    blocks = [name for name in re.findall(r'T\.s?block\("([^"]*)"', str(live.locals["self"].mod)) if name != "root"]
    return Advice(
        f"No block is named {code(given)}",
        f"The blocks are {listed(blocks)}. A block from `te.compute` takes that call's `name`, not the variable's.",
        respelling=respelling(given, blocks),
    )


@fixes("schedule-precondition")
def infer_outer_factor(evidence: Evidence, scene: Scene) -> Fix | None:
    call = scene.user_call
    factors = call.argument("factors") or call.argument(1) if call and call.name == "split" else None
    if not call or not isinstance(factors, ast.List) or not evidence.search(r"product of factors"):
        return None
    return fix(scene, call.source.replace(factors.elts[0], "None"), caveat="TVM works out the outer factor.")


@fixes("schedule-precondition")
def move_the_consumer(evidence: Evidence, scene: Scene) -> Fix | None:
    """An output has no consumer to move into, so it can only move into its producer."""
    call = scene.user_call
    if not call or call.name not in ("compute_at", "compute_inline") or not evidence.search(r"is an output block"):
        return None
    method = call.source.text_of(call.node.func).removesuffix(call.name) + f"reverse_{call.name}"
    return fix(scene, call.source.replace(call.node.func, method))


@fixes("schedule-precondition")
def reorder_before_fusing(evidence: Evidence, scene: Scene) -> Fix | None:
    """Tiles that `split` left interleaved: bring the fused loops together, outside the others."""
    call = scene.user_call
    if not call or call.name != "fuse" or not evidence.search(r"is not the parent of the inner loop"):
        return None
    fused = [call.source.text_of(argument) for argument in call.node.args]
    loops = list(_free_spatial_loops(scene, scene.local("self", _SCHEDULE)))
    if not {*fused} <= {*loops}:
        return None
    places = [loops.index(name) for name in fused]
    order = ", ".join([*fused, *(name for name in loops[min(places) : max(places)] if name not in fused)])
    reorder = f"{call.source.text_of(call.node.func).removesuffix('fuse')}reorder({order})"
    return fix(scene, call.source.insert_before(call.node, reorder), caveat=f"The loops are reordered to {order}.")


@fixes("argument-type")
def list_the_factors(_: Evidence, scene: Scene) -> Fix | None:
    """`split(loop, 8)`, as in TE, names the inner size."""
    call = scene.user_call
    written = call.argument("factors") or call.argument(1) if call and call.name == "split" else None
    if not call or not written or not isinstance(look_up(written, scene.variables), int):
        return None
    return fix(scene, call.source.replace(written, f"[None, {call.source.text_of(written)}]"))


@fixes("which-function")
def work_on_its_function(_: Evidence, scene: Scene) -> Fix | None:
    """The one function that has a block of the name that was asked for."""
    live, call = scene.frame(rf"{_SCHEDULE}get_s?block$"), scene.user_call
    if not live or not call:
        return None
    functions = live.locals["self"].mod.functions.items()
    names = [var.name_hint for var, function in functions if f'block("{live.locals["name"]}")' in str(function)]
    schedule = call.source.text_of(call.node.func).rpartition(".")[0]
    edits = (call.source.insert_before(call.node, f"{schedule}.work_on({literal(name)})") for name in names)
    return fix(scene, *edits) if len(names) == 1 else None


def _free_spatial_loops(scene: Scene, schedule: Any) -> Iterator[str]:
    """The user's names for the schedule's serial, spatial loops, outermost first."""
    script = str(schedule.mod)
    reduced = set()
    for kinds, loops in re.findall(r'axis\.remap\("([SR]+)", \[(.*)\]', script):
        reduced |= {loop for kind, loop in zip(kinds, loops.split(", "), strict=True) if kind == "R"}
    reduced |= {name for binding in re.findall(r"axis\.reduce\((.*)", script) for name in re.findall(r"\w+", binding)}
    nesting = [name for names in re.findall(r"for (.*) in ", script) for name in names.split(", ")]
    loops = {}
    for name, value in scene.program.namespace.items():
        with suppress(Exception):  # a handle of another schedule, or of a loop that is gone
            if type(value).__name__ == "LoopRV" and not name.startswith("_"):
                loop = schedule.get(value)
                if int(loop.kind) == 0 and str(loop.loop_var) not in reduced:
                    loops[name] = nesting.index(str(loop.loop_var))
    yield from sorted(loops, key=loops.__getitem__)
