"""Edits that several rules make."""

import ast
import textwrap

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import Edit, Source
from tvm_nbdebug.live.user_call import UserCall
from tvm_nbdebug.report import Fix

_MODULE_PARAMETERS = ("mod", "ir_mod", "inputs", "inp")


def fix(scene: Scene, *edits: Edit | None, caveat: str | None = None) -> Fix | None:
    """A fix, if every one of its edits could be made."""
    made = [edit for edit in edits if edit]
    return scene.program.fix(*made, caveat=caveat) if len(made) == len(edits) else None


def build_call(scene: Scene) -> UserCall | None:
    """The user's call that was given the module and the target. An executor builds later, when it is evaluated."""
    if scene.frame(r":(evaluate|_make_executor)$"):
        return next(iter(scene.calls_named("create_executor")), None)
    return scene.written(scene.call) or (scene.user_call if scene.module is not None else None)


def module_argument(call: UserCall | None) -> ast.expr | None:
    return next(filter(None, map(call.argument, _MODULE_PARAMETERS)), None) if call else None


def with_passes(scene: Scene, *passes: str) -> Edit | None:
    """Run these passes on the module just before the failing build."""
    call = build_call(scene)
    if not call or not (argument := module_argument(call)):
        return None
    text = call.source.text_of(argument)
    for transform in passes:
        text = f"{transform}({text})"
    return call.source.replace(argument, text)


def top_statement(scene: Scene) -> tuple[Source, ast.stmt] | None:
    """The cell's own statement in which the failure arose."""
    source, line = scene.program.sources[-1], scene.program.stopped_at or 0
    return next(((source, s) for s in source.tree.body if s.lineno <= line <= (s.end_lineno or 0)), None)


def code(text: str) -> str:
    """Lines for a fix, from an indented literal."""
    return textwrap.dedent(text).strip("\n") + "\n"
