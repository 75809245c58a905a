"""Schedule primitives that refused the loop or block that they were given."""

import ast
import re
from contextlib import suppress
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.tir import reading
from tvm_nbdebug.fixes.edits import comment_out
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code, listed, respelling
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.user_call import UserCall

_SCHEDULE = r"\.schedule\.schedule:"
_GONE = r"loop no longer exists|has already been split|that has already been|Operate on iter var"
_ON_INNER_LOOPS = ("vectorize", "unroll", "tensorize")


@live_rule("reduction-loop", "schedule-primitive", r"not a data parallel block iter")
def reduction_loop(_: Evidence, scene: Scene) -> Advice | None:
    """`parallel`, `vectorize` or `bind` was applied to a reduction loop. The hint names the loops that can take it."""
    call, schedule = need(scene.user_call), scene.local("self", _SCHEDULE)
    loop, spatial = need(call.argument(0)), _free_spatial_loops(scene, schedule)
    edit, caveat = comment_out(call), "The loop stays serial."
    if spatial and call.name != "vectorize":
        edit, caveat = call.source.replace(loop, spatial[0]), f"It applies {call.name} to {spatial[0]} instead."
    return Advice(
        f"{code(call.source.text_of(loop))} is a reduction loop, which {code(call.name)} cannot take",
        "Its iterations all add into the same element. "
        + (f"The spatial loops here are {listed(spatial)}. " if spatial else "")
        + "To share out the reduction itself, `rfactor` it first.",
        fix=offer(scene, edit, caveat=caveat),
    )


@live_rule("block-name", "schedule-primitive", r"Cannot find a block with the name")
def block_name(_: Evidence, scene: Scene) -> Advice | None:
    """The schedule's function has no block of that name. The hint lists its blocks."""
    live = need(scene.frame(rf"{_SCHEDULE}get_s?block$"))
    given = live.locals["name"]
    blocks = [name for f in reading.functions_in(live.locals["self"].mod).values() for name in reading.block_names(f)]
    return Advice(
        f"No block is named {code(given)}",
        f"The blocks are {listed(blocks)}. A block from `te.compute` takes that call's `name`, not the variable's.",
        respelling=respelling(given, blocks),
    )


@fixes("schedule-precondition")
def infer_outer_factor(evidence: Evidence, scene: Scene) -> Offer:
    call = need(scene.user_call)
    need(call.name == "split" and evidence.search(r"product of factors"))
    factors = need_a(ast.List, call.argument("factors") or call.argument(1))
    return offer(scene, call.source.replace(factors.elts[0], "None"), caveat="TVM works out the outer factor.")


@fixes("schedule-precondition")
def move_the_consumer(evidence: Evidence, scene: Scene) -> Offer:
    """An output has no consumer to move into, so it can only move into its producer."""
    call = need(scene.user_call)
    need(call.name in ("compute_at", "compute_inline") and evidence.search(r"is an output block"))
    method = call.source.text_of(call.node.func).removesuffix(call.name) + f"reverse_{call.name}"
    return offer(scene, call.source.replace(call.node.func, method))


@fixes("schedule-precondition")
def reorder_before_fusing(evidence: Evidence, scene: Scene) -> Offer:
    """Tiles that `split` left interleaved: bring the fused loops together, outside the others."""
    call = need(scene.user_call)
    need(call.name == "fuse" and evidence.search(r"is not the parent of the inner loop"))
    fused = [call.source.text_of(argument) for argument in call.node.args]
    loops = _free_spatial_loops(scene, scene.local("self", _SCHEDULE))
    need({*fused} <= {*loops})
    places = [loops.index(name) for name in fused]
    order = ", ".join([*fused, *(name for name in loops[min(places) : max(places)] if name not in fused)])
    reorder = f"{call.source.text_of(call.node.func).removesuffix('fuse')}reorder({order})"
    return offer(scene, call.source.insert_before(call.node, reorder), caveat=f"The loops are reordered to {order}.")


@fixes("argument-type")
def list_the_factors(_: Evidence, scene: Scene) -> Offer:
    """`split(loop, 8)`, as in TE, names the inner size."""
    call = need(scene.user_call)
    written = need(call.argument("factors") or call.argument(1) if call.name == "split" else None)
    need_a(int, look_up(written, scene.variables))
    return offer(scene, call.source.replace(written, f"[None, {call.source.text_of(written)}]"))


@fixes("which-function")
def work_on_its_function(_: Evidence, scene: Scene) -> Offer:
    """The one function that has a block of the name that was asked for."""
    live, call = need(scene.frame(rf"{_SCHEDULE}get_s?block$")), need(scene.user_call)
    functions = reading.functions_in(live.locals["self"].mod)
    names = [name for name, function in functions.items() if live.locals["name"] in reading.block_names(function)]
    schedule = call.source.text_of(call.node.func).rpartition(".")[0]
    edits = (call.source.insert_before(call.node, f"{schedule}.work_on({literal(name)})") for name in names)
    return offer(scene, *edits) if len(names) == 1 else None


@live_rule("consumed-loop", "schedule-primitive", _GONE)
def consumed_loop(_: Evidence, scene: Scene) -> Advice | None:
    """A primitive was given a loop that `split`, `fuse` or `tile` had replaced. The hint names what replaced it."""
    call = need(scene.user_call)
    for written in call.node.args:
        name = ast.unparse(written)
        if not (found := _consumer(scene, call, name)):
            continue
        consumer, heirs = found
        heir = ", ".join(heirs) if call.name == "reorder" else heirs[-1 if call.name in _ON_INNER_LOOPS else 0]
        is_new = not {*heirs} & {ast.unparse(argument) for argument in call.node.args}
        edit = call.source.replace(written, heir) if is_new else None
        return Advice(
            f"{code(name)} was replaced by {listed(heirs)}",
            f"{code(consumer.source.text_of(consumer.node))} consumed it, so {code(call.name)} must be given what "
            "that call returned.",
            fix=offer(scene, edit, caveat=f"It applies {call.name} to {heir}."),
        )
    return None


def _free_spatial_loops(scene: Scene, schedule: Any) -> list[str]:
    """The user's names for the schedule's serial, spatial loops, outermost first."""
    names: dict[int, str] = {}
    for name, value in scene.variables.items():
        with suppress(Exception):  # a handle of another schedule, or of a loop that is gone
            names |= {hash(schedule.get(value).loop_var): name} if type(value).__name__ == "LoopRV" else {}
    loops = (loop for f in reading.functions_in(schedule.mod).values() for loop in reading.spatial_loops(f))
    return [names[hash(loop.loop_var)] for loop in loops if hash(loop.loop_var) in names]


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
