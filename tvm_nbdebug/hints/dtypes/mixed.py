"""Operands whose dtypes disagree."""

import ast
import re
from collections import Counter

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.arrays import survives
from tvm_nbdebug.fixes.declarations import redeclare
from tvm_nbdebug.fixes.edits import change_model, change_operand, importer_call, lines, written_operand
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.hints.node_names import named, operator, origin_sentence
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.source import Edit

_CAST_INITIALIZERS = """
    from onnx import numpy_helper

    for tensor in {model}.graph.initializer:
        if tensor.name in {names}:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype({dtype}), tensor.name))
"""
_CONVERT_BOUND_LAYER = """
    _bound = [(weight, weight.data.numpy()) for weight in {layer}.parameters() if weight.data is not None]
    for _weight, _values in _bound:
        _weight.data = None
    {layer}.to({dtype})
    for _weight, _values in _bound:
        _weight.data = _values.astype({dtype})
"""


@live_rule("odd-dtype", "shape-type-mismatch")
def odd_dtype(evidence: Evidence, scene: Scene) -> Advice | None:
    """One operand's dtype is not the rest of the model's. The hint follows it back to its weight or input."""
    node = need(scene.culprit)
    text = f"{evidence.text} {scene.graph.complaint}"
    need(node in scene.graph.nodes and re.search(r"data ?types?\b|same dtype|dtype mismatch|not match `Tensor", text))
    operands = [source for _, source in node.operands if source.dtype and source.dtype != "bool"]
    dtypes = list(dict.fromkeys(str(source.dtype) for source in operands))
    need(len(dtypes) == 2 and all(dtype in text for dtype in dtypes) and not node.label.startswith(("qnn.", "take")))
    usual = _usual_dtype(scene, operands)
    odd = next(source for source in operands if source.dtype != usual)
    origin = odd.dtype_source
    edit, remedy = _cast(scene, node, odd, origin, usual)
    if not _is_lossless(odd, usual):
        edit, remedy = None, f"A cast to {usual} can lose values: rescale them, or use a dtype that holds both."
    subject = named(origin).removeprefix("the ")
    return Advice(
        f"{subject[0].upper()}{subject[1:]} is {odd.dtype} where the rest is {usual}",
        f"{operator(node)} got {code(dtypes[0])} and {code(dtypes[1])}, and TVM does not promote dtypes. "
        f"{origin_sentence(scene, origin, f'The {odd.dtype}')} {remedy}",
        fix=offer(scene, edit, caveat=f"The {odd.dtype} values become {usual}."),
        origin=origin,
    )


@live_rule("quantization-parameter", "shape-type-mismatch")
def quantization_parameter(evidence: Evidence, scene: Scene) -> Advice | None:
    """A QNN operator's scale is not a float32 constant, or its zero point not an int32 one."""
    node = need(scene.culprit)
    need(node.label.startswith("qnn."))
    wanted = {i: "float32" if "scale" in r else "int32" for i, r in enumerate(node.roles) if re.search("scale|zero", r)}
    wrong = [index for index, dtype in wanted.items() if node.inputs[index].dtype not in (dtype, None)]
    if wrong and scene.ill_typed():
        first = wrong[0]
        edits = []
        for index in wrong:
            source, written = written_operand(scene, node, index) or (None, None)
            if source and isinstance(written, ast.Call) and ast.unparse(written.func).endswith(".const"):
                edit = source.replace(written, vocabulary().constant(source.text_of(written.args[0]), wanted[index]))
                edits += [edit] * _is_lossless(node.inputs[index], wanted[index])
        return Advice(
            f"{code(node.roles[first])} of {operator(node)} must be {wanted[first]}, not {node.inputs[first].dtype}",
            "Scales are float32 and zero points int32, whatever the dtype of the data. `relay.const` takes its dtype "
            f"from the value, so state it: {code(f'relay.const(value, {literal(wanted[first])})')}.",
            fix=offer(scene, *edits) if len(edits) == len(wrong) else None,
        )
    variable = next((index for index in wanted if node.inputs[index].kind != "constant"), None)
    if variable is None or not evidence.search(r"must be a constant|constant expr|[Ee]xpected? .{0,20}constant"):
        return None
    return Advice(
        f"{code(node.roles[variable])} of {operator(node)} must be a constant",
        f"It is {named(node.inputs[variable])}, but TVM turns scales into fixed-point multipliers at compile time. "
        "Make it a `relay.const`, or bind its value with `params=`.",
        origin=node.inputs[variable],
    )


def _usual_dtype(scene: Scene, operands: list[Node]) -> str:
    """A float; else that of the data, as opposed to a weight or a constant, unless most of the model says otherwise."""
    floats = [source for source in operands if "float" in str(source.dtype)]
    if floats and len(floats) < len(operands):  # casting the other way would cut off fractions
        return str(floats[0].dtype)
    computed = [source for source in operands if not source.leaf] or operands
    data = next((source for source in computed if source.kind != "constant"), computed[0])
    votes = Counter(node.dtype for node in scene.graph.nodes if node.kind != "constant")
    return str(max([data, *operands], key=lambda source: votes[source.dtype]).dtype)


def _is_lossless(node: Node, dtype: str) -> bool:
    """Whether casting keeps the values, but for a float's rounding."""
    import numpy as np

    if node.kind == "constant" and not dtype.startswith("bfloat"):
        return survives(node.value, dtype)
    is_numpys = all(re.fullmatch(r"u?int(8|16|32|64)", name) for name in (str(node.dtype), dtype))
    # An int64 beside an int32 is NumPy's default, and seldom needs its range.
    return "float" in dtype or (is_numpys and (np.can_cast(str(node.dtype), dtype) or dtype == "int32"))


def _cast(scene: Scene, node: Node, odd: Node, origin: Node, dtype: str) -> tuple[Edit | None, str]:
    astype = f"astype({literal(dtype)})"
    if scene.frame(r":export_tvm$") and origin.kind == "input" and "." in (origin.name or ""):
        call = scene.last_call_to("export_tvm")
        path = "".join(f"[{p}]" if p.isdigit() else f".{p}" for p in str(origin.name).split(".")[:-1])
        remedy = f"Convert that layer with `.to({literal(dtype)})`; one that is replaced after `.to` keeps its own."
        if call and isinstance(call.node.func, ast.Attribute) and re.fullmatch(r"[\w.\[\]]+", path):
            owner = call.node.func.value
            layer = f"{call.source.text_of(owner)}{path}"
            model = look_up(owner, scene.variables)
            is_bound = model is not None and any(weight.data is not None for weight in model.parameters())
            template = lines(_CONVERT_BOUND_LAYER) if is_bound else "{layer}.to({dtype})"
            edit = call.source.insert_before(call.node, template.format(layer=layer, dtype=literal(dtype)))
            remedy += " `.to` refuses weights that are bound, so unbind them, and bind them again cast." * is_bound
            return (edit if isinstance(owner, ast.Name) else None), remedy
        return None, remedy
    if origin.name and importer_call(scene) and not scene.made_by(node):
        names = [n.name for n in scene.graph.nodes if n.kind != "operator" and n.name and n.dtype == origin.dtype]
        names = names if "float" in dtype and "float" in str(origin.dtype) else [origin.name]
        cast = change_model(scene, _CAST_INITIALIZERS, names=names, dtype=dtype) if origin.kind == "constant" else None
        return cast, f"Cast it with `{astype}` in the model."
    index = node.inputs.index(odd) if odd in node.inputs else -1
    source, written = (written_operand(scene, node, index) if index >= 0 else None) or (None, None)
    if source and isinstance(written, ast.Call) and odd.kind == "constant" and len(written.args) == 1:
        constant = f"{source.text_of(written.func)}({source.text_of(written.args[0])}, {literal(dtype)})"
        if constant.partition("(")[0].endswith("const"):
            return source.replace(written, constant), f"Give the constant its dtype, or cast it with `{astype}`."
    if source:
        return change_operand(scene, node, index, f"{{}}.{astype}"), f"Cast it with `{astype}`."
    return redeclare(scene, origin, "dtype", dtype), f"Declare it as {dtype}, or cast it with `{astype}`."
