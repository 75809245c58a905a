"""Edits that several rules make."""

import ast
import textwrap

from tvm_nbdebug.live.graph import Node
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import Edit, Source, first_line, last_line, literal
from tvm_nbdebug.live.user_call import UserCall, running_at
from tvm_nbdebug.probe.recording import Call
from tvm_nbdebug.report import Fix

_MODULE_PARAMETERS = ("mod", "ir_mod", "inputs", "inp")
_LONGEST_INLINE = 60


def fix(scene: Scene, *edits: Edit | None, caveat: str | None = None) -> Fix | None:
    """A fix, if every one of its edits could be made."""
    made = [edit for edit in edits if edit]
    return scene.program.fix(*made, caveat=caveat) if len(made) == len(edits) else None


def lines(text: str) -> str:
    """Lines for a fix, from an indented literal."""
    return textwrap.dedent(text).strip("\n") + "\n"


def top_statement(scene: Scene) -> tuple[Source, ast.stmt] | None:
    """The cell's own statement in which the failure arose."""
    line = scene.program.stopped_at or 0
    statements = ((source, s) for source in scene.program.sources[-1:] for s in source.tree.body)
    return next(((source, s) for source, s in statements if first_line(s) <= line <= last_line(s)), None)


def build_call(scene: Scene) -> UserCall | None:
    """The user's call that was given the module and the target. An executor builds later, when it is evaluated."""
    if scene.frame(r":(evaluate|_make_executor)$"):
        return next(iter(scene.calls_named("create_executor")), None)
    return scene.written(scene.call) or (scene.user_call if scene.module is not None else None)


def module_argument(call: UserCall | None) -> ast.expr | None:
    if not call:
        return None
    return next(filter(None, map(call.argument, _MODULE_PARAMETERS)), None) or call.argument(0)


def with_passes(scene: Scene, *passes: str) -> Edit | None:
    """Run these passes on the module just before the failing build or pass."""
    call = build_call(scene)
    if not call or not (argument := module_argument(call)):
        return None
    text = call.source.text_of(argument)
    if sum(map(len, passes)) <= _LONGEST_INLINE or not _stands_alone(call):
        for transform in passes:
            text = f"{transform}({text})"
        return call.source.replace(argument, text)
    statement = call.source.statement_of(call.node)
    (start, end), (first, last) = call.source.span(statement), call.source.span(argument)
    rest = (call.source.data[start:first] + b"prepared" + call.source.data[last:end]).decode()
    steps = [f"prepared = {transform}({'prepared' if i else text})" for i, transform in enumerate(passes)]
    return call.source.rewrite(statement, "\n".join([*steps, rest]))


def _stands_alone(call: UserCall) -> bool:
    """Whether the call is the whole value of its statement, so that its arguments can be computed a line earlier."""
    return isinstance(call.source.parent(call.node), ast.Assign | ast.Expr)


def without_passes(scene: Scene, *names: str) -> list[Edit]:
    """Take passes out of the lists that hold them, and out of `Pass(...)(mod)`."""
    edits, calls = [], scene.calls_named(*names)
    removed = {call.node for call in calls}
    for call in calls:
        parent = call.source.parent(call.node)
        if isinstance(parent, ast.List):
            kept = (call.source.text_of(item) for item in parent.elts if item not in removed)
            edits.append(call.source.replace(parent, f"[{', '.join(kept)}]"))
        elif isinstance(parent, ast.Call) and parent.func is call.node and parent.args:
            edits.append(call.source.replace(call.node, "tvm.transform.Sequential([])"))
    return edits


def written_operand(scene: Scene, node: Node, index: int) -> tuple[Source, ast.expr] | None:
    """An operator's input as the user wrote it: an argument, or one side of `a + b`."""
    if (call := scene.made_by(node)) and (argument := call.argument(index)):
        return call.source, argument
    source, written = running_at(scene.program, scene.site_of(node)) or (None, None)
    if source and isinstance(written, ast.BinOp) and index < 2:
        return source, (written.left, written.right)[index]
    return None


def change_operand(scene: Scene, node: Node, index: int, template: str) -> Edit | None:
    """Put an input through a template such as "{}[0]". `{ops}` is the namespace of operators."""
    if not (found := written_operand(scene, node, index)):
        return None
    source, written = found
    text = source.operand(written) if template.startswith("{}") else source.text_of(written)
    ops = "relay" if scene.has_relay else "R" if scene.script_line(node) else "relax.op"
    return source.replace(written, template.format(text, ops=ops))


def set_attributes(scene: Scene, node: Node, **values: object) -> list[Edit | None]:
    """Change keyword arguments of the call that made an operator."""
    call = scene.made_by(node)
    return [call.set(name, literal(value)) if call else None for name, value in values.items()]


def importer_call(scene: Scene) -> UserCall | None:
    """The user's latest call to `from_onnx`."""
    return next(iter(scene.calls_named("from_onnx")), None)


def last_build(scene: Scene) -> Call | None:
    builds = scene.recording.calls_to("tvm.compile", "tvm.build", "tirx.build", "relax.build", "relay.build")
    return builds[-1] if builds else None
