"""What a compiled model or kernel is given when it runs."""

import ast
import re
from itertools import takewhile
from typing import Any

from tvm_nbdebug.dialects.plain import Shape, dtype_of, shape_of, shape_text
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code, listed, nearest
from tvm_nbdebug.hints.values.arrays import conversion
from tvm_nbdebug.live.edits import fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import Edit, literal
from tvm_nbdebug.live.user_call import UserCall, look_up
from tvm_nbdebug.report import Fix


@live_rule("graph-input", "runtime-input-mismatch")
def graph_input(_: Evidence, scene: Scene) -> Advice | None:
    """`set_input` or `run` was given an input of another name, shape or dtype than the model was compiled for."""
    if not (live := scene.frame(r"graph_executor:set_input$")):
        return None
    module, key, value = live.locals["self"], live.locals["key"], live.locals["value"]
    if "k" in live.locals:
        key, value = live.locals["k"], live.locals["params"][live.locals["k"]]
    if module._get_input(key) is not None:
        return wrong_input(scene, scene.user_call, module, key, value)
    shapes = {str(name): tuple(shape) for name, shape in module.get_input_info()[0].items()}
    fitting = [name for name, shape in shapes.items() if shape == shape_of(value)]
    meant = nearest(str(key), shapes) or (fitting[0] if len(fitting) == 1 else None)
    call = scene.user_call
    return Advice(
        f"The model has no input named {code(key)}",
        f"Its inputs are {listed(shapes)}." + (f" Did you mean {code(meant)}?" if meant else ""),
        fix=fix(scene, call.source.replace(name, literal(meant)))
        if call and meant and (name := call.argument(0))
        else None,
    )


def wrong_input(scene: Scene, call: UserCall | None, module: Any, key: str | int, value: Any) -> Advice | None:
    expected = module._get_input(key)
    shape, dtype = shape_of(expected), dtype_of(expected)
    given_shape, given_dtype = shape_of(value), dtype_of(value)
    is_cast_for_us = not hasattr(value, "numpy")  # a NumPy array is cast; a TVM one is copied byte by byte
    if given_shape is None or (given_shape == shape and (given_dtype == dtype or is_cast_for_us)):
        return None
    written = call and (call.argument(str(key)) or call.argument("value") or call.argument(1))
    advice = "Resize it, or compile for that shape."
    if steps := conversion(value, shape, dtype):
        advice = f"Convert the NumPy array with {code(steps.removesuffix('.copy()'))}."
    why = " NumPy makes float64 unless told otherwise, as in `pixels / 255.0`." * (given_dtype == "float64" != dtype)
    return Advice(
        f"Input {code(key)} must be {shape_text(shape or ())} {dtype}",
        f"It was given {code(f'{shape_text(given_shape)} {given_dtype}')}.{why} {advice}",
        fix=fix(scene, _convert(scene, call, written, value, steps) if call and written and steps else None),
    )


@fixes("kernel-argument", "model-input")
def convert_arguments(evidence: Evidence, scene: Scene) -> Fix | None:
    call = scene.user_call
    wanted = evidence.search(
        r"(?:dtype is expected to be|Tensor with dtype|\.dtype[^`]{0,40}`[^`]*`,\s+expected) (\w+)"
    )
    annotation = evidence.search(r"annotation=R\.Tensor\(\(([\d, ]*)\)")
    position = evidence.search(r"loc=param\[(\d+)\]", r"on argument #(\d+)")
    if not call or not (wanted or annotation):
        return None
    dtype = wanted[1] if wanted else None
    shape: Shape | None = tuple(map(int, re.findall(r"\d+", annotation[1]))) if annotation else None
    edits = []
    for index, (written, value) in enumerate(_passed(scene, call)):
        is_named = position is not None and index == int(position[1])
        # TVM stops at the first, but NumPy's default dtype has usually reached them all.
        is_alike = dtype is not None and (dtype_of(value) or "").rstrip("0123456789") == dtype.rstrip("0123456789")
        if (is_named or is_alike) and (steps := conversion(value, shape if is_named else None, dtype)):
            edits.append(_convert(scene, call, written, value, steps))
    return fix(scene, *edits)


@live_rule("input-not-a-tensor", "runtime-input-mismatch")
def input_not_a_tensor(evidence: Evidence, scene: Scene) -> Advice | None:
    """A Relax function was given a Python list or number where it takes a tensor."""
    match = evidence.search(
        r'loc=param\[(\d+)\], param=(\S+), annotation=R\.Tensor\(.*?dtype="(\w+)".*expect a Tensor but get'
    )
    call = scene.user_call
    if not match or not call or not (written := call.argument(int(match[1]))):
        return None
    value, text = look_up(written, scene.variables), call.source.text_of(written)
    tensor = f"tvm.runtime.tensor(np.array({text}, {literal(match[3])}))"
    if isinstance(value, list | tuple) and any(hasattr(item, "numpy") for item in value):
        explanation = f"Each tensor is an argument of its own. Unpack them: {code(f'*{text}')}."
        return Advice(
            f"{code(text)} is a list, not a tensor",
            explanation,
            fix=fix(scene, call.source.replace(written, f"*{text}")),
        )
    return Advice(
        f"{code(match[2])} must be a tensor",
        f"TVM does not convert Python lists or numbers. Pass {code(tensor)}.",
        fix=fix(scene, call.source.replace(written, tensor) if isinstance(value, list | tuple | int | float) else None),
    )


@fixes("unconvertible-value")
def make_tensors(evidence: Evidence, scene: Scene) -> Fix | None:
    call = scene.user_call
    if not call or not evidence.search("numpy.ndarray"):
        return None
    arrays = [written for written, value in _passed(scene, call) if type(value).__name__ == "ndarray"]
    edits = (call.source.replace(written, f"tvm.nd.array({call.source.text_of(written)})") for written in arrays)
    return fix(scene, *edits, caveat="The arrays are copied, so read any result from the TVM array.")


@fixes("input-name")
def take_last_output(evidence: Evidence, scene: Scene) -> Fix | None:
    """An index that equals the count was counted from 1."""
    call, match = scene.user_call, evidence.search(r"< outputs_\.size\(\) \((\d+) vs\. \1\)")
    if not call or not match or not isinstance(written := call.argument(0), ast.Constant):
        return None
    return fix(scene, call.source.replace(written, str(int(match[1]) - 1)), caveat="It takes the last output.")


def _passed(scene: Scene, call: UserCall) -> list[tuple[ast.expr, Any]]:
    """Each argument of a compiled function, with its value where that is known. `invoke` takes a name first."""
    arguments = call.node.args[call.name == "invoke" :]
    arguments = list(takewhile(lambda written: not isinstance(written, ast.Starred), arguments))
    received = scene.callee.locals.get("args", ()) if scene.callee else ()
    if len(received) != len(arguments):
        received = [look_up(written, scene.variables) for written in arguments]
    return list(zip(arguments, received, strict=True))


def _convert(scene: Scene, call: UserCall, written: ast.expr, value: Any, steps: str) -> Edit:
    source, make = call.source, "tvm.nd.array" if scene.has_relay else "tvm.runtime.tensor"
    if (
        isinstance(written, ast.Call)
        and written.args
        and re.search(r"(nd\.array|\btensor)$", ast.unparse(written.func))
    ):
        return source.replace(written.args[0], source.operand(written.args[0]) + steps)
    text = source.operand(written)
    if not hasattr(value, "numpy"):
        return source.replace(written, text + steps)
    converted = f"{make}({text}.numpy(){steps}, {text}.device)"
    # Under its own name, since a kernel may write to it.
    return (
        source.insert_before(call.node, f"{text} = {converted}")
        if text.isidentifier()
        else source.replace(written, converted)
    )
