"""Fixes for tensor expressions."""

import ast
import re

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.moved_api import exists
from tvm_nbdebug.fixes.edits import comment_out
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Evidence, fixes, need, need_a
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.user_call import running_at


@fixes("tensor-not-an-argument")
def pass_the_tensor(evidence: Evidence, scene: Scene) -> Offer:
    call, match = need(scene.user_call), need(evidence.parsed("tensor-not-an-argument"))
    arguments = need(next((a for a in call.node.args if isinstance(a, ast.List)), None))
    need(arguments.elts)
    tensors = {name: value for name, value in scene.program.namespace.items() if isinstance(value, scene.tvm.te.Tensor)}
    name = next((name for name, tensor in tensors.items() if tensor.op.name == match[1] and name[0] != "_"), None)
    *inputs, output = map(call.source.text_of, arguments.elts)
    edit = call.source.replace(arguments, f"[{', '.join([*inputs, name, output])}]") if name else None
    return offer(scene, edit, caveat=f"The kernel takes {name} too, just before its output.")


@fixes("python-in-compute")
def use_symbolic_operation(evidence: Evidence, scene: Scene) -> Offer:
    live = need(scene.user_frame)
    source = need(scene.program.source_of(live.site.f_code.co_filename))
    _, running = running_at(scene.program, live.site) or (None, None)
    function = re.match(r"(?:np|numpy|math)\.(\w+)\(", ast.unparse(running)) if running else None
    if isinstance(running, ast.Call) and function:
        need(exists(f"tvm.te.{function[1]}"))
        return offer(scene, source.replace(running.func, f"te.{function[1]}"))
    if isinstance(running, ast.BinOp) and isinstance(running.op, ast.Div):
        return offer(
            scene, source.replace(running, f"{source.operand(running.left)} // {source.operand(running.right)}")
        )
    on_line = [node for node in ast.walk(source.tree) if getattr(node, "lineno", None) == live.site.f_lineno]
    choice = next((node for node in on_line if isinstance(node, ast.IfExp)), None)
    if choice and evidence.search(r"and / or / not"):
        parts = [_condition(choice.test), *map(source.text_of, (choice.body, choice.orelse))]
        return offer(scene, source.replace(choice, f"te.if_then_else({', '.join(parts)})"))
    logic = next((node for node in on_line if isinstance(node, ast.BoolOp)), None)
    return offer(scene, source.replace(logic, _condition(logic))) if logic else None


@fixes("nested-reduction")
def reduce_in_own_stage(_: Evidence, scene: Scene) -> Offer:
    call = need(scene.user_call)
    body = need_a(ast.Lambda, call.argument("fcompute"))
    need(call.name == "compute" and not body.args.vararg)
    sums = [n for n in ast.walk(body) if isinstance(n, ast.Call) and any(k.arg == "axis" for k in n.keywords)]
    stage = f"{look_up(call.argument('name'), {}) or 'stage'}_reduced"
    need(len(sums) == 1 and stage.isidentifier() and stage not in scene.variables)
    indices = ", ".join(parameter.arg for parameter in body.args.args)
    function, reduction = call.source.text_of(call.node.func), call.source.text_of(sums[0])
    first = f"{stage} = {function}({call.text('shape')}, lambda {indices}: {reduction}, name={literal(stage)})"
    return offer(
        scene, call.source.insert_before(call.node, first), call.source.replace(sums[0], f"{stage}[{indices}]")
    )


@fixes("schedule-rule")
def obey_the_schedule_rule(evidence: Evidence, scene: Scene) -> Offer:
    call = scene.user_call
    if call and evidence.search(r"Cannot \w+ on CommReduce"):
        return offer(scene, comment_out(call), caveat="The reduction stays serial.")
    need(evidence.search(r"Cannot find the op"))
    source, stage = need(scene.running[0]), need_a(ast.Subscript, scene.running[1])
    creation = need(scene.last_call_to("create_schedule"))
    tensor = source.text_of(stage.slice)
    stores = (n for n in ast.walk(creation.source.tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    is_defined = any(node.id == tensor and node.lineno < creation.node.lineno for node in stores)
    edit = creation.set("ops", f"{tensor}.op") if is_defined else None
    return offer(scene, edit, caveat=f"{tensor} becomes the schedule's output.", alters_results=True)


def _condition(node: ast.expr) -> str:
    if not isinstance(node, ast.BoolOp):
        return ast.unparse(node)
    return f"te.{'all' if isinstance(node.op, ast.And) else 'any'}({', '.join(map(_condition, node.values))})"
