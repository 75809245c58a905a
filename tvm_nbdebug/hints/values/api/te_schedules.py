"""A TE schedule, on a TVM that no longer has them."""

import ast

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import Edit
from tvm_nbdebug.live.user_call import UserCall

CAVEAT = "The kernel has the default loops: schedule it again with `tvm.s_tir.Schedule`."


def build_without_schedule(scene: Scene) -> dict[ast.AST, Edit]:
    """Edits that drop the schedule and compile its tensors as a TIR function, by the node that each replaces."""
    source = scene.program.sources[-1]
    creation = scene.last_call_to("create_schedule")
    made = source.parent(creation.node) if creation and not scene.has_relay else None
    if not isinstance(made, ast.Assign) or made not in source.tree.body:
        return {}
    schedule = ast.unparse(made.targets[0])
    edits: dict[ast.AST, Edit] = {}
    for statement in source.tree.body:
        nodes = list(ast.walk(statement))
        build = next((n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n).startswith("tvm.build(")), None)
        call = UserCall(source, build, lambda inputs, args, target: None) if build else None
        if call and call.text("inputs") == schedule:
            target = call.text("target") or '"llvm"'
            edits[call.node] = call.replace(f"tvm.compile(te.create_prim_func({call.text('args')}), target={target})")
        elif any(isinstance(node, ast.Name) and node.id == schedule for node in nodes):
            comment = "\n".join(f"# {line}" for line in source.text_of(statement).split("\n"))
            edits[statement] = source.replace(statement, comment)
    return edits
