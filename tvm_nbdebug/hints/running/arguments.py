"""What a compiled function is called with: its tensors, their order and its outputs."""

import ast
import re
from itertools import takewhile
from typing import Any, NamedTuple

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import Shape, dtype_of, element_count, shape_of, shape_text
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.arrays import conversion, convert, survives
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code, listed
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.user_call import UserCall


class _Buffer(NamedTuple):
    name: str
    shape: Shape | None
    dtype: str | None


@fixes("kernel-argument", "model-input")
def convert_arguments(evidence: Evidence, scene: Scene) -> Offer:
    call = need(scene.user_call)
    wanted = evidence.search(r"(?:dtype is expected to be|with dtype|\.dtype[^`]{0,40}`[^`]*`,\s+expected) (\w+)")
    annotation = evidence.search(r"annotation=R\.Tensor\(\(([\d, ]*)\)")
    position = evidence.search(r"loc=param\[(\d+)\]", r"on argument #(\d+)")
    need(wanted or annotation)
    dtype = wanted[1] if wanted else None
    shape: Shape | None = tuple(map(int, re.findall(r"\d+", annotation[1]))) if annotation else None
    edits = []
    for index, (written, value) in enumerate(_passed(scene, call)):
        is_named = position is not None and index == int(position[1])
        # TVM stops at the first, but NumPy's default dtype has usually reached them all.
        is_alike = dtype is not None and (dtype_of(value) or "").rstrip("0123456789") == dtype.rstrip("0123456789")
        if (is_named or is_alike) and (steps := conversion(value, shape if is_named else None, dtype)) != "":
            edits.append(convert(call, written, value, steps) if steps else None)
    return offer(scene, *edits)


@live_rule("input-not-a-tensor", "runtime-input-mismatch")
def input_not_a_tensor(evidence: Evidence, scene: Scene) -> Advice | None:
    """A Relax function was given a Python list or number where it takes a tensor."""
    pattern = r'param\[(\d+)\], param=(\S+), annotation=R\.Tensor\(.*?dtype="(\w+)".*expect a Tensor but get'
    match, call = need(evidence.search(pattern)), need(scene.user_call)
    written = need(call.argument(int(match[1])))
    value, text = look_up(written, scene.variables), call.source.text_of(written)
    tensor = f"tvm.runtime.tensor(np.array({text}, {literal(match[3])}))"
    if isinstance(value, list | tuple) and any(hasattr(item, "numpy") for item in value):
        explanation = f"Each tensor is an argument of its own. Unpack them: {code(f'*{text}')}."
        unpacked = offer(scene, call.source.replace(written, f"*{text}"))
        return Advice(f"{code(text)} is a list, not a tensor", explanation, fix=unpacked)
    return Advice(
        f"{code(match[2])} must be a tensor",
        f"TVM does not convert Python lists or numbers. Pass {code(tensor)}.",
        fix=offer(scene, call.source.replace(written, tensor) if survives(value, match[3]) else None),
    )


@fixes("unconvertible-value")
def make_tensors(evidence: Evidence, scene: Scene) -> Offer:
    call = need(scene.user_call)
    need(evidence.search("numpy.ndarray"))
    arrays = [written for written, value in _passed(scene, call) if type(value).__name__ == "ndarray"]
    edits = (call.source.replace(written, f"tvm.nd.array({call.source.text_of(written)})") for written in arrays)
    return offer(scene, *edits, caveat="The arrays are copied, so read any result from the TVM array.")


@live_rule("kernel-argument-order", "runtime-input-mismatch")
def kernel_argument_order(evidence: Evidence, scene: Scene) -> Advice | None:
    """A kernel was given the right tensors in the wrong order."""
    call = need(scene.user_call)
    need(evidence.parsed("kernel-argument"))
    buffers = _signature(evidence, scene)
    given = [(shape_of(value), dtype_of(value)) for value in (look_up(a, scene.variables) for a in call.node.args)]
    wanted = need([(buffer.shape, buffer.dtype) for buffer in buffers])
    need(given != wanted and len(given) == len(wanted) and all(given.count(kind) == 1 for kind in wanted))
    texts = [call.source.text_of(call.node.args[given.index(kind)]) for kind in wanted]
    need(len({*texts}) >= len(texts))
    reordered = f"{call.source.text_of(call.node.func)}({', '.join(texts)})"
    return Advice(
        "The kernel's arguments are in the wrong order",
        f"It takes {listed(f'{b.name} {shape_text(b.shape or ())}' for b in buffers)}, in the order in which it was "
        f"built. By their shapes, the call is {code(reordered)}.",
        fix=offer(scene, call.replace(reordered)),
    )


@fixes("input-count")
def allocate_the_output(evidence: Evidence, scene: Scene) -> Offer:
    """`c = kernel(a, b)` becomes `kernel(a, b, c)`."""
    call, buffers = need(scene.user_call), _signature(evidence, scene)
    need(call.node.args and len(buffers) == len(call.node.args) + 1)
    statement, output = need_a(ast.Assign, call.source.parent(call.node)), buffers[-1]
    need(element_count(need(output.shape)))
    name, given = call.source.text_of(statement.targets[0]), [*map(call.source.text_of, call.node.args)]
    allocation = f"{name} = {vocabulary().empty}({output.shape}, {literal(output.dtype)}, {given[0]}.device)"
    run = f"{call.source.text_of(call.node.func)}({', '.join([*given, name])})"
    return None if name in given else offer(scene, call.source.rewrite(statement, f"{allocation}\n{run}"))


def _passed(scene: Scene, call: UserCall) -> list[tuple[ast.expr, Any]]:
    """Each argument of a compiled function, with its value where that is known. `invoke` takes a name first."""
    arguments = call.node.args[call.name == "invoke" :]
    arguments = list(takewhile(lambda written: not isinstance(written, ast.Starred), arguments))
    received = scene.callee.locals.get("args", ()) if scene.callee else ()
    if len(received) != len(arguments):
        received = [look_up(written, scene.variables) for written in arguments]
    return list(zip(arguments, received, strict=True))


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
