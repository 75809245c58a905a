"""Fixes for tensor expressions."""

import ast

from tvm_nbdebug.hints import Evidence, fixes
from tvm_nbdebug.hints.values.edits import fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.user_call import running_at
from tvm_nbdebug.report import Fix


@fixes("tensor-not-an-argument")
def pass_the_tensor(evidence: Evidence, scene: Scene) -> Fix | None:
    call, match = scene.user_call, evidence.search(r"op\.name=(\w+)", r"tensor (\w+)", r"[Bb]uffer (\w+)")
    arguments = next((a for a in call.node.args if isinstance(a, ast.List)), None) if call else None
    if not call or not match or not arguments or not arguments.elts:
        return None
    tensors = {name: value for name, value in scene.program.namespace.items() if isinstance(value, scene.tvm.te.Tensor)}
    name = next((name for name, tensor in tensors.items() if tensor.op.name == match[1] and name[0] != "_"), None)
    *inputs, output = map(call.source.text_of, arguments.elts)
    edit = call.source.replace(arguments, f"[{', '.join([*inputs, name, output])}]") if name else None
    return fix(scene, edit, caveat=f"The kernel takes {name} too, just before its output.")


@fixes("python-in-compute")
def use_symbolic_operation(evidence: Evidence, scene: Scene) -> Fix | None:
    if not (live := scene.user_frame) or not (source := scene.program.source_of(live.site.f_code.co_filename)):
        return None
    _, running = running_at(scene.program, live.site) or (None, None)
    if isinstance(running, ast.BinOp) and isinstance(running.op, ast.Div):
        return fix(scene, source.replace(running, f"{source.operand(running.left)} // {source.operand(running.right)}"))
    on_line = [node for node in ast.walk(source.tree) if getattr(node, "lineno", None) == live.site.f_lineno]
    choice = next((node for node in on_line if isinstance(node, ast.IfExp)), None)
    if choice and evidence.search(r"and / or / not"):
        parts = [
            _condition(source.text_of(choice.test), choice.test),
            *map(source.text_of, (choice.body, choice.orelse)),
        ]
        return fix(scene, source.replace(choice, f"te.if_then_else({', '.join(parts)})"))
    logic = next((node for node in on_line if isinstance(node, ast.BoolOp)), None)
    return fix(scene, source.replace(logic, _condition("", logic))) if logic else None


def _condition(text: str, node: ast.expr) -> str:
    if not isinstance(node, ast.BoolOp):
        return text
    parts = (_condition(ast.unparse(value), value) for value in node.values)
    return f"te.{'all' if isinstance(node.op, ast.And) else 'any'}({', '.join(parts)})"
