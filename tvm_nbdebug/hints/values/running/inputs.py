"""What a compiled model or kernel is given when it runs."""

import ast
import re
from typing import Any

from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code, listed, nearest, respelling
from tvm_nbdebug.hints.values.arrays import conversion
from tvm_nbdebug.hints.values.edits import fix, last_build
from tvm_nbdebug.live.graph import Shape, dtype_of, shape_of, shape_text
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
    received = scene.callee.locals.get("args", ()) if scene.callee else ()
    edits = []
    for index, written in enumerate(call.node.args):
        value = received[index] if len(received) == len(call.node.args) else look_up(written, scene.program.namespace)
        is_named = position is not None and index == int(position[1])
        # TVM stops at the first, but NumPy's default dtype has usually reached them all.
        is_alike = dtype is not None and (dtype_of(value) or "").rstrip("0123456789") == dtype.rstrip("0123456789")
        if (is_named or is_alike) and (steps := conversion(value, shape if is_named else None, dtype)):
            edits.append(_convert(scene, call, written, value, steps))
    return fix(scene, *edits)


@live_rule("function-name", "api-misuse")
def function_name(evidence: Evidence, scene: Scene) -> Advice | None:
    """A compiled module is asked for a function that it does not have. The hint lists those that were compiled."""
    match, build = evidence.search(r"Module has no function '(\w+)'"), last_build(scene)
    if not match or not build or scene.has_relay or not isinstance(build.module, scene.tvm.IRModule):
        return None
    functions = {var.name_hint: type(function).__name__ for var, function in build.module.functions.items()}
    names = [name for name, kind in functions.items() if kind == "Function"] or list(functions)
    if match[1] in names or not scene.frame(r":__getitem__$"):
        return None
    public = [name for name in names if not name.startswith("_")]
    return Advice(
        f"The module has no function {code(match[1])}",
        f"It was compiled with {listed(names)}. A function keeps its name from the `IRModule`; "
        "`export_tvm` uses the method's.",
        respelling=respelling(match[1], public),
    )


@fixes("unconvertible-value")
def make_tensors(evidence: Evidence, scene: Scene) -> Fix | None:
    call = scene.user_call
    received = scene.callee.locals.get("args", ()) if scene.callee and evidence.search("numpy.ndarray") else ()
    if not call or len(received) != len(call.node.args):
        return None
    arrays = [
        written for written, value in zip(call.node.args, received, strict=True) if type(value).__name__ == "ndarray"
    ]
    edits = (call.source.replace(written, f"tvm.nd.array({call.source.text_of(written)})") for written in arrays)
    return fix(scene, *edits, caveat="The arrays are copied, so read any result from the TVM array.")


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
