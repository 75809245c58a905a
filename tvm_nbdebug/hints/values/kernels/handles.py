"""Loops and axes that an earlier primitive has consumed."""

import ast
import re

from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code, listed
from tvm_nbdebug.live.edits import fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.user_call import UserCall

_GONE = r"loop no longer exists|has already been split|that has already been|Operate on iter var"
_ON_INNER_LOOPS = ("vectorize", "unroll", "tensorize")


@live_rule("consumed-loop", "schedule-primitive")
def consumed_loop(evidence: Evidence, scene: Scene) -> Advice | None:
    """A primitive was given a loop that `split`, `fuse` or `tile` had replaced. The hint names what replaced it."""
    call = scene.user_call
    if not call or not evidence.search(_GONE):
        return None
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
