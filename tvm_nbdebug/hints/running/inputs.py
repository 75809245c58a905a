"""What a compiled model is given when it runs."""

import ast
from collections.abc import Iterator
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.plain import dtype_of, shape_of, shape_text
from tvm_nbdebug.fixes.arrays import conversion, convert, obstacle, regroups
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code, guess, listed, nearest
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.user_call import UserCall


@live_rule("graph-input", "runtime-input-mismatch")
def graph_input(_: Evidence, scene: Scene) -> Advice | None:
    """`set_input` or `run` was given an input of another name, shape or dtype than the model was compiled for."""
    live = need(scene.frame(r"graph_executor:set_input$"))
    module, key, value = live.locals["self"], live.locals["key"], live.locals["value"]
    if "k" in live.locals:
        key, value = live.locals["k"], live.locals["params"][live.locals["k"]]
    if module._get_input(key) is not None:
        return wrong_input(scene, scene.user_call, module, key, value)
    shapes = {str(name): tuple(shape) for name, shape in module.get_input_info()[0].items()}
    if scene.job and dialects.current().is_model(scene.job.module):  # the others are weights that the build has bound
        declared = dialects.current().input_names(scene.job.module)
        shapes = {name: shape for name, shape in shapes.items() if name in declared} or shapes
    given = scene.job.run.inputs if scene.job and scene.job.run else {}
    unset = {name: shape for name, shape in shapes.items() if name not in given and not scene.is_set_later(name)}
    fitting = [name for name, shape in unset.items() if shape == shape_of(value)]
    meant = nearest(str(key), unset) or (fitting[0] if len(fitting) == 1 else None)
    return Advice(
        f"The model has no input named {code(key)}",
        f"{guess(meant)}Its inputs are {listed(shapes)}." + " You set them all, so leave this one out." * (not unset),
        respelling=(str(key), meant) if meant else None,
    )


def wrong_input(scene: Scene, call: UserCall | None, module: Any, key: str | int, value: Any) -> Advice | None:
    expected, ran = module._get_input(key), scene.error is None
    shape, dtype = shape_of(expected), dtype_of(expected)
    given_shape, given_dtype = shape_of(value), dtype_of(value)
    is_cast_for_us = not hasattr(value, "numpy")  # a NumPy array is cast; a TVM one is copied byte by byte
    if given_shape is None or (given_shape == shape and (given_dtype == dtype or is_cast_for_us)):
        return None
    written = call and (call.argument(str(key)) or call.argument("value") or call.argument(1))
    steps = conversion(value, shape, dtype)
    advice = f"Convert the NumPy array with {code(steps)}." if steps else obstacle(value, shape, dtype)
    caveat = "The model gets the converted values, not their bytes as they lay." if ran else None
    edit = convert(call, written, value, steps) if call and written and steps else None
    why = " NumPy makes float64 unless told otherwise, as in `pixels / 255.0`." * (given_dtype == "float64" != dtype)
    return Advice(
        f"Input {code(key)} must be {shape_text(shape or ())} {dtype}",
        f"It was given {code(f'{shape_text(given_shape)} {given_dtype}')}.{why} {advice}",
        fix=offer(scene, edit, caveat=caveat, alters_results=ran),
    )


@fixes("input-name")
def take_last_output(evidence: Evidence, scene: Scene) -> Offer:
    """An index that equals the count was counted from 1."""
    call, match = need(scene.user_call), need(evidence.parsed("input-name"))
    need(match.groups()[:1] == ("output",) and match[2] == match[3])
    edit = call.source.replace(need_a(ast.Constant, call.argument(0)), str(int(match[2]) - 1))
    return offer(scene, edit, caveat="It takes the last output.")


@live_rule("input-name-ignored", "runtime-input-mismatch", on_success=True)
def input_name_ignored(_: Evidence, scene: Scene) -> Advice | None:
    """`GraphModule.run` ignores a keyword that names no input, and the input that was meant is never set."""
    settings = list(_settings(scene))
    for call in scene.recording.calls_to("GraphModule.run"):
        module = call.arguments["self"]
        inputs = {str(name): tuple(shape) for name, shape in module.get_input_info()[0].items()} if call.kwargs else {}
        given = {key for _, owner, key, _ in settings if owner is module}
        for key, value in call.kwargs.items():
            unset = [name for name, shape in inputs.items() if name not in given and shape == shape_of(value)]
            if module._get_input(key) is None and unset:
                meant, written = nearest(key, unset) or unset[0], scene.written(call)
                keyword = next((k for k in written.node.keywords if k.arg == key), None) if written else None
                edit = None
                if written and keyword and meant.isidentifier():
                    edit = written.source.replace(keyword, f"{meant}={written.source.text_of(keyword.value)}")
                return Advice(
                    f"The model has no input named {code(key)}, so it ran without that data",
                    f"`run` ignores a name that it does not know. The inputs are {listed(inputs)}.",
                    fix=offer(scene, edit, caveat=f"The model gets that data as {meant}.", alters_results=True),
                )
    return None


@live_rule("input-reinterpreted", "runtime-input-mismatch", on_success=True)
def input_reinterpreted(_: Evidence, scene: Scene) -> Advice | None:
    """`set_input` checks only a TVM array's byte count, so another shape or dtype of that size is misread."""
    for call, module, key, value in _settings(scene):
        if not hasattr(value, "numpy") or (expected := module._get_input(key)) is None:
            continue
        is_read_right = dtype_of(value) == dtype_of(expected) and regroups(tuple(value.shape), tuple(expected.shape))
        if not is_read_right and (advice := wrong_input(scene, scene.written(call), module, key, value)):
            advice.explanation += " TVM compared only the byte counts, and copied the bytes as they lie."
            return advice
    return None


def _settings(scene: Scene) -> Iterator[tuple[Any, Any, Any, Any]]:
    """Each input that the cell set, as the call, the GraphModule, the key and the value."""
    for call in scene.recording.calls_to("GraphModule.set_input"):
        module, key = call.arguments["self"], call.arguments.get("key")
        if key is not None:
            yield call, module, key, call.arguments["value"]
        yield from ((call, module, name, value) for name, value in call.arguments.get("params", {}).items())
