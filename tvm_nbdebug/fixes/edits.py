"""Edits that several rules make."""

import ast
import re
import textwrap
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.fixes.call_sites import module_argument
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Call
from tvm_nbdebug.usercode.source import Edit, Source, first_line, last_line
from tvm_nbdebug.usercode.user_call import UserCall, running_at

_LONGEST_INLINE = 60


def lines(text: str) -> str:
    """Lines for a fix, from an indented literal."""
    return textwrap.dedent(text).strip("\n") + "\n"


def comment_out(call: UserCall) -> Edit:
    """Disable a statement that is one call, and keep it in sight."""
    return call.source.rewrite(call.node, f"pass  # {' '.join(call.source.text_of(call.node).split())}")


def written_anywhere(scene: Scene, matches: Callable[[Any], object]) -> list[tuple[Source, Any]]:
    """The matching expressions of the last cell, and of earlier cells whose results it uses."""
    nodes = ((source, node) for source in scene.program.all_sources for node in ast.walk(source.tree))
    found = ((source, node) for source, node in nodes if isinstance(node, ast.expr) and matches(node))
    return [(source, node) for source, node in found if scene.program.leads_here(source, node)]


def top_statement(scene: Scene) -> tuple[Source, ast.stmt] | None:
    """The cell's own statement in which the failure arose."""
    line = scene.program.stopped_at or 0
    statements = ((source, s) for source in scene.program.sources[-1:] for s in source.tree.body)
    return next(((source, s) for source, s in statements if first_line(s) <= line <= last_line(s)), None)


def build_call(scene: Scene) -> UserCall | None:
    """The user's call that was given the module and the target. An executor builds later, when it is evaluated."""
    if scene.frame(r":(evaluate|_make_executor)$"):
        return scene.last_call_to("create_executor")
    return scene.written(scene.call) or (scene.user_call if scene.module is not None else None)


def with_passes(scene: Scene, *passes: str) -> Edit | None:
    """Run these passes on the module just before the failing build or pass."""
    call = build_call(scene)
    if not call or not (argument := module_argument(call)):
        return None
    text = call.source.text_of(argument)
    if sum(map(len, passes)) <= _LONGEST_INLINE or not _stands_alone(call):
        for transform in passes:
            text = f"{transform}({text})"
        return replace(call.source.replace(argument, text), suits_all=True)
    steps = [f"prepared = {transform}({'prepared' if i else text})" for i, transform in enumerate(passes)]
    return _hoisted(call, argument, "prepared", "\n".join(steps))


def _hoisted(call: UserCall, argument: ast.expr, name: str, steps: str) -> Edit:
    """Replace an argument by a name that these lines set, above the call's statement."""
    statement = call.source.statement_of(call.node)
    (start, end), (first, last) = call.source.span(statement), call.source.span(argument)
    rest = (call.source.data[start:first] + name.encode() + call.source.data[last:end]).decode()
    return call.source.rewrite(statement, f"{steps.rstrip()}\n{rest}")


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
    """An operator's input as the user wrote it: an argument of it or of its `nn` layer, or one side of `a + b`."""
    if (call := scene.made_by(node)) and (argument := call.argument(index)):
        return call.source, argument
    given = getattr(scene.local("x", r"frontend\.nn\.modules:forward$"), "_expr", None)
    layer = scene.user_call if given is not None and scene.graph.find(given) is node.inputs[index] else None
    if layer and (argument := layer.argument(0)):
        return layer.source, argument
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
    return source.replace(written, template.format(text, ops=operators_of(scene, node)))


def operators_of(scene: Scene, node: Node) -> str:
    """The namespace of operators in the code that made this one."""
    if dialects.current().package == "relay":
        return "relay"
    call = scene.made_by(node)
    is_script = scene.script_line(node) or (call and ast.unparse(call.node.func).startswith("R."))
    return "R" if is_script else "relax.frontend.nn" if scene.frame(r":export_tvm$") else "relax.op"


def set_attributes(scene: Scene, node: Node, **values: object) -> list[Edit | None]:
    """Change keyword arguments of the call that made an operator."""
    call = scene.made_by(node)
    return [call.set(name, literal(value)) for name, value in values.items()] if call else [None]


def script_call(scene: Scene) -> UserCall | None:
    """The call that the TVMScript parser underlined."""
    place = re.search(r"--> (.+):(\d+):(\d+)", f"{scene.error}\n{scene.output}")
    if not place or not (source := scene.program.source_of(place[1])):
        return None
    calls = (node for node in ast.walk(source.tree) if isinstance(node, ast.Call))
    found = (node for node in calls if (node.lineno, node.col_offset + 1) == (int(place[2]), int(place[3])))
    return next((UserCall(source, node, None) for node in found), None)


def importer_call(scene: Scene) -> UserCall | None:
    """The user's latest call to `from_onnx`."""
    return scene.last_call_to("from_onnx")


def change_model(scene: Scene, template: str, **values: object) -> Edit | None:
    """Run lines on the ONNX `{model}` just before it is imported."""
    call = importer_call(scene)
    if not call or not (written := call.argument(0)):
        return None
    name = written.id if isinstance(written, ast.Name) else "onnx_proto"
    change = lines(template).format(model=name, **{key: literal(value) for key, value in values.items()})
    if isinstance(written, ast.Name):
        return call.source.insert_before(call.node, change)
    return _hoisted(call, written, name, f"{name} = {call.source.text_of(written)}\n{change}")


def last_build(scene: Scene) -> Call | None:
    builds = scene.recording.calls_to("tvm.compile", "tvm.build", "tirx.build", "relax.build", "relay.build")
    return builds[-1] if builds else None
