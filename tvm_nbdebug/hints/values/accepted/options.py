"""Names and options that TVM ignores without a word."""

from collections.abc import Iterator
from typing import Any

from tvm_nbdebug.dialects.plain import shape_of
from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code, listed, nearest, respelling
from tvm_nbdebug.hints.values.running.inputs import wrong_input
from tvm_nbdebug.live.edits import fix
from tvm_nbdebug.live.scene import Scene


@live_rule("params-key-ignored", "runtime-input-mismatch", on_success=True)
def params_key_ignored(_: Evidence, scene: Scene) -> Advice | None:
    """A key of `params` is a near miss for a variable that stays unbound, so the model reads uninitialised memory."""
    for call, graph in scene.builds:
        params = {key: value for key, value in (call.arguments.get("params") or {}).items() if isinstance(key, str)}
        inputs = {str(node.name): node for node in graph.inputs()}
        for key in params.keys() - inputs.keys() if scene.has_relay else ():
            unbound = [name for name in inputs.keys() - params.keys() if inputs[name].shape == shape_of(params[key])]
            if meant := nearest(key, unbound, cutoff=0.7):
                return Advice(
                    f"{code(key)} in `params` names no variable, so {code(meant)} has no value",
                    "TVM ignores a key that it does not know. Unless you set that input later, the model reads "
                    "uninitialised memory.",
                    respelling=(key, meant),
                )
    return None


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
                    fix=fix(scene, edit),
                )
    return None


@live_rule("input-reinterpreted", "runtime-input-mismatch", on_success=True)
def input_reinterpreted(_: Evidence, scene: Scene) -> Advice | None:
    """`set_input` checks only a TVM array's byte count, so another shape or dtype of that size is misread."""
    for call, module, key, value in _settings(scene):
        is_input = hasattr(value, "numpy") and module._get_input(key) is not None
        if is_input and (advice := wrong_input(scene, scene.written(call), module, key, value)):
            sizes = [[size for size in shape_of(array) or () if size != 1] for array in (value, module._get_input(key))]
            if sizes[0] != sizes[1] or str(value.dtype) != str(module._get_input(key).dtype):
                advice.explanation += " TVM compared only the byte counts, and copied the bytes as they lie."
                return advice
    return None


@live_rule("pass-skipped", "pass-internal-check", on_success=True)
def pass_skipped(_: Evidence, scene: Scene) -> Advice | None:
    """`ConvertLayout` stood in a `Sequential` that ran below its `opt_level`, so it did nothing."""
    if any(run.name == "ConvertLayout" for run in scene.recording.passes):
        return None
    for call in scene.recording.calls_to("pass"):
        members = [member.info for member in getattr(call.args[0], "passes", ())]
        level = next((int(info.opt_level) for info in members if info.name == "ConvertLayout"), 0)
        if level > int(call.context.opt_level) and "ConvertLayout" not in map(str, call.context.disabled_pass):
            written = scene.written(call)
            header = f"with tvm.transform.PassContext(opt_level={level}):"
            return Advice(
                "`ConvertLayout` did not run",
                f"A `Sequential` skips passes above the context's `opt_level`. That is {int(call.context.opt_level)} "
                f"here, and `ConvertLayout` needs {level}.",
                fix=fix(scene, written.source.enclose(written.node, header) if written else None),
            )
    return None


@live_rule("disabled-pass-misspelt", "pass-internal-check", on_success=True)
def disabled_pass_misspelt(_: Evidence, scene: Scene) -> Advice | None:
    """A name in `disabled_pass` is a near miss for a pass that then ran."""
    contexts = (call.context for call in scene.recording.calls.values() if call.context is not None)
    for name in {str(name) for context in contexts for name in context.disabled_pass}:
        short = name.rpartition(".")[2]
        homes = ("relay._transform", "relax.transform", "tir.transform", "tirx.transform", "s_tir.transform")
        is_known = any(scene.tvm.get_global_func(f"{home}.{short}", allow_missing=True) is not None for home in homes)
        ran = {run.name for run in scene.recording.passes}
        unprefixed = next((other for other in ran if other.endswith(f".{name}")), None)
        if meant := (None if is_known else unprefixed or nearest(name, ran, cutoff=0.85)):
            explanation = f"TVM ignores a name in `disabled_pass` that it does not know. Did you mean {code(meant)}?"
            return Advice(
                f"{code(name)} is not a pass, so {code(meant)} still ran", explanation, respelling=(name, meant)
            )
    return None


@live_rule("cpu-ignored", "target-config", on_success=True)
def cpu_ignored(evidence: Evidence, _: Scene) -> Advice | None:
    """`-mcpu` names a processor of another architecture than the triple's, so LLVM built generic code."""
    if not (match := evidence.search(r"`-mcpu=([\w.-]+)` is not valid in `-mtriple=([\w.-]+)`")):
        return None
    return Advice(
        f"The code is for a generic {code(match[2])}, not for {code(match[1])}",
        "`-mcpu` does not choose the architecture. Add the `-mtriple` that it belongs to, such as `aarch64-linux-gnu` "
        "for a 64-bit Arm core, or check its spelling.",
    )


@live_rule("shape-name-ignored", "frontend-converter", on_success=True)
def shape_name_ignored(_: Evidence, scene: Scene) -> Advice | None:
    """A key of `shape_dict` names no input of the ONNX model, so that shape was not applied."""
    for call in scene.recording.calls_to("relax.from_onnx"):
        shapes, graph = call.arguments.get("shape_dict") or {}, call.arguments["model"].graph
        inputs = [value.name for value in graph.input]
        if key := next((key for key in shapes if key not in inputs), None):
            free = [name for name in inputs if name not in shapes]
            explanation = f"The importer ignored its shape and kept the model's own. The inputs are {listed(inputs)}."
            return Advice(f"The model has no input named {code(key)}", explanation, respelling=respelling(key, free))
    return None


@live_rule("layout-key-ignored", "pass-internal-check", on_success=True)
def layout_key_ignored(_: Evidence, scene: Scene) -> Advice | None:
    """Relax's `ConvertLayout` was given an operator's Relay name, without `relax.`, so it converts nothing."""
    for call in scene.recording.calls_to("relax.ConvertLayout"):
        known = set(map(str, scene.tvm.ir.Op.list_op_names()))
        if key := next((key for key in call.arguments["desired_layouts"] if f"relax.{key}" in known), None):
            explanation = f"Relax's operators are named with a prefix, so write {code(f'relax.{key}')}."
            return Advice(f"`ConvertLayout` ignores {code(key)}", explanation, respelling=(key, f"relax.{key}"))
    return None


def _settings(scene: Scene) -> Iterator[tuple[Any, Any, Any, Any]]:
    """Each input that the cell set, as the call, the GraphModule, the key and the value."""
    for call in scene.recording.calls_to("GraphModule.set_input"):
        module, key = call.arguments["self"], call.arguments.get("key")
        if key is not None:
            yield call, module, key, call.arguments["value"]
        yield from ((call, module, name, value) for name, value in call.arguments.get("params", {}).items())
