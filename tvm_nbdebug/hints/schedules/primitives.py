"""Schedule primitives that refused the loop or block that they were given."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.phrases import code, listed, respelling
from tvm_nbdebug.live.edits import comment_out, fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.live.user_call import UserCall, look_up
from tvm_nbdebug.report import Fix

_SCHEDULE = r"\.schedule\.schedule:"
_GONE = r"loop no longer exists|has already been split|that has already been|Operate on iter var"
_ON_INNER_LOOPS = ("vectorize", "unroll", "tensorize")


@live_rule("reduction-loop", "schedule-primitive")
def reduction_loop(evidence: Evidence, scene: Scene) -> Advice | None:
    """`parallel`, `vectorize` or `bind` was applied to a reduction loop. The hint names the loops that can take it."""
    call, schedule = need(scene.user_call), scene.local("self", _SCHEDULE)
    if not evidence.search(r"not a data parallel block iter") or not (loop := call.argument(0)):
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
    live = need(scene.frame(rf"{_SCHEDULE}get_s?block$"))
    need(evidence.search(r"Cannot find a block with the name"))
    given = live.locals["name"]
    blocks = [name for name in re.findall(r'T\.s?block\("([^"]*)"', str(live.locals["self"].mod)) if name != "root"]
    return Advice(
        f"No block is named {code(given)}",
        f"The blocks are {listed(blocks)}. A block from `te.compute` takes that call's `name`, not the variable's.",
        respelling=respelling(given, blocks),
    )


@fixes("schedule-precondition")
def infer_outer_factor(evidence: Evidence, scene: Scene) -> Fix | None:
    call = need(scene.user_call)
    factors = call.argument("factors") or call.argument(1) if call.name == "split" else None
    if not isinstance(factors, ast.List) or not evidence.search(r"product of factors"):
        return None
    return fix(scene, call.source.replace(factors.elts[0], "None"), caveat="TVM works out the outer factor.")


@fixes("schedule-precondition")
def move_the_consumer(evidence: Evidence, scene: Scene) -> Fix | None:
    """An output has no consumer to move into, so it can only move into its producer."""
    call = need(scene.user_call)
    need(call.name in ("compute_at", "compute_inline") and evidence.search(r"is an output block"))
    method = call.source.text_of(call.node.func).removesuffix(call.name) + f"reverse_{call.name}"
    return fix(scene, call.source.replace(call.node.func, method))


@fixes("schedule-precondition")
def reorder_before_fusing(evidence: Evidence, scene: Scene) -> Fix | None:
    """Tiles that `split` left interleaved: bring the fused loops together, outside the others."""
    call = need(scene.user_call)
    need(call.name == "fuse" and evidence.search(r"is not the parent of the inner loop"))
    fused = [call.source.text_of(argument) for argument in call.node.args]
    loops = list(_free_spatial_loops(scene, scene.local("self", _SCHEDULE)))
    need({*fused} <= {*loops})
    places = [loops.index(name) for name in fused]
    order = ", ".join([*fused, *(name for name in loops[min(places) : max(places)] if name not in fused)])
    reorder = f"{call.source.text_of(call.node.func).removesuffix('fuse')}reorder({order})"
    return fix(scene, call.source.insert_before(call.node, reorder), caveat=f"The loops are reordered to {order}.")


@fixes("argument-type")
def list_the_factors(_: Evidence, scene: Scene) -> Fix | None:
    """`split(loop, 8)`, as in TE, names the inner size."""
    call = need(scene.user_call)
    written = need(call.argument("factors") or call.argument(1) if call.name == "split" else None)
    if not isinstance(look_up(written, scene.variables), int):
        return None
    return fix(scene, call.source.replace(written, f"[None, {call.source.text_of(written)}]"))


@fixes("which-function")
def work_on_its_function(_: Evidence, scene: Scene) -> Fix | None:
    """The one function that has a block of the name that was asked for."""
    live, call = need(scene.frame(rf"{_SCHEDULE}get_s?block$")), need(scene.user_call)
    functions = live.locals["self"].mod.functions.items()
    names = [var.name_hint for var, function in functions if f'block("{live.locals["name"]}")' in str(function)]
    schedule = call.source.text_of(call.node.func).rpartition(".")[0]
    edits = (call.source.insert_before(call.node, f"{schedule}.work_on({literal(name)})") for name in names)
    return fix(scene, *edits) if len(names) == 1 else None


@live_rule("consumed-loop", "schedule-primitive")
def consumed_loop(evidence: Evidence, scene: Scene) -> Advice | None:
    """A primitive was given a loop that `split`, `fuse` or `tile` had replaced. The hint names what replaced it."""
    call = need(scene.user_call)
    need(evidence.search(_GONE))
    for written in call.node.args:
        name = ast.unparse(written)
        if not (found := _consumer(scene, call, name)):
            continue
        consumer, heirs = found
        heir = ", ".join(heirs) if call.name == "reorder" else heirs[-1 if call.name in _ON_INNER_LOOPS else 0]
        is_new = not {*heirs} & {ast.unparse(argument) for argument in call.node.args}
        return Advice(
            f"{code(name)} was replaced by {listed(heirs)}",
            f"{code(consumer.source.text_of(consumer.node))} consumed it, so {code(call.name)} must be given what "
            "that call returned.",
            fix=fix(
                scene,
                call.source.replace(written, heir) if is_new else None,
                caveat=f"It applies {call.name} to {heir}.",
            ),
        )
    return None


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


def _consumer(scene: Scene, failed: UserCall, name: str) -> tuple[UserCall, list[str]] | None:
    """The latest earlier call that took this loop, and the user's names for the loops that it made of it."""
    nodes = ((source, node) for source in scene.program.sources for node in ast.walk(source.tree))
    calls = [UserCall(source, node, None) for source, node in nodes if isinstance(node, ast.Call)]
    for call in (call for call in reversed(calls) if call.name in ("split", "fuse", "tile")):
        statement, taken = call.source.statement_of(call.node), [ast.unparse(a) for a in call.node.args]
        is_earlier = call.source is not failed.source or call.node.lineno < failed.node.lineno
        if is_earlier and name in taken and isinstance(statement, ast.Assign):
            heirs = re.findall(r"\w+", ast.unparse(statement.targets[0]))
            heirs = heirs[taken.index(name) :: 2] if call.name == "tile" else heirs
            is_whole = len(heirs) > 1 or call.name == "fuse"
            return (call, heirs) if is_whole and not {name, "_"} & {*heirs} else None
    return None
