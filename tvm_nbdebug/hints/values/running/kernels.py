"""A compiled kernel that is called without its outputs, or with its arguments in another order."""

import ast
import re
from dataclasses import dataclass

from tvm_nbdebug.dialects.plain import Shape, dtype_of, shape_of, shape_text
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code, listed
from tvm_nbdebug.live.edits import fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.live.user_call import look_up
from tvm_nbdebug.report import Fix


@dataclass
class _Buffer:
    name: str
    shape: Shape | None
    dtype: str | None


@live_rule("kernel-argument-order", "runtime-input-mismatch")
def kernel_argument_order(evidence: Evidence, scene: Scene) -> Advice | None:
    """A kernel was given the right tensors in the wrong order."""
    call = scene.user_call
    if not call or not evidence.search(r"unsatisfied constraint|is expected to (?:be|equal)|on argument #\d"):
        return None
    buffers = _signature(evidence, scene)
    given = [(shape_of(value), dtype_of(value)) for value in (look_up(a, scene.variables) for a in call.node.args)]
    wanted = [(buffer.shape, buffer.dtype) for buffer in buffers]
    if not wanted or given == wanted or len(given) != len(wanted) or any(given.count(kind) != 1 for kind in wanted):
        return None
    texts = [call.source.text_of(call.node.args[given.index(kind)]) for kind in wanted]
    if len({*texts}) < len(texts):
        return None
    reordered = f"{call.source.text_of(call.node.func)}({', '.join(texts)})"
    return Advice(
        "The kernel's arguments are in the wrong order",
        f"It takes {listed(f'{b.name} {shape_text(b.shape or ())}' for b in buffers)}, in the order in which it was "
        f"built. By their shapes, the call is {code(reordered)}.",
        fix=fix(scene, call.replace(reordered)),
    )


@fixes("input-count")
def allocate_the_output(evidence: Evidence, scene: Scene) -> Fix | None:
    """`c = kernel(a, b)` becomes `kernel(a, b, c)`."""
    call, buffers = scene.user_call, _signature(evidence, scene)
    if not call or not call.node.args or len(buffers) != len(call.node.args) + 1:
        return None
    statement, output = call.source.statement_of(call.node), buffers[-1]
    if not isinstance(statement, ast.Assign) or statement.value is not call.node or not output.shape:
        return None
    if not all(isinstance(size, int) for size in output.shape):
        return None
    name, given = call.source.text_of(statement.targets[0]), [*map(call.source.text_of, call.node.args)]
    empty = "tvm.nd.empty" if hasattr(scene.tvm, "nd") else "tvm.runtime.empty"
    allocation = f"{name} = {empty}({output.shape}, {literal(output.dtype)}, {given[0]}.device)"
    run = f"{call.source.text_of(call.node.func)}({', '.join([*given, name])})"
    return None if name in given else fix(scene, call.source.rewrite(statement, f"{allocation}\n{run}"))


def _signature(evidence: Evidence, scene: Scene) -> list[_Buffer]:
    """Current TVM prints it. For older ones it is the list of tensors that the user's build was given."""
    if printed := re.findall(r"(\w+): Tensor\(\[([^\]]*)\], (\w+)\)", evidence.text.partition(")`")[0]):
        return [
            _Buffer(name, tuple(int(size) if size.isdigit() else size for size in sizes.split(", ")), dtype)
            for name, sizes, dtype in printed
        ]
    builds = scene.calls_named("build")
    written = getattr(builds[0].argument("args"), "elts", ()) if len(builds) == 1 else ()
    tensors = [look_up(item, scene.variables) for item in written]
    if not all(isinstance(tensor, scene.tvm.te.Tensor) for tensor in tensors):
        return []
    return [_Buffer(str(tensor.op.name), shape_of(tensor), dtype_of(tensor)) for tensor in tensors]
