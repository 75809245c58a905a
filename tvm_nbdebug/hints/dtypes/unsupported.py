"""Dtypes that an operator or a target does not take."""

from collections.abc import Iterable

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.fixes.declarations import redeclare
from tvm_nbdebug.fixes.edits import change_model, change_operand
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.node_names import operator, origin_sentence
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.source import Edit

_INDICES = r"\bind(?:ex|ices)\b"
_DECLARE_INTEGER_INPUT = """
    from onnx import TensorProto

    for value in {model}.graph.input:
        if value.name == {name}:
            value.type.tensor_type.elem_type = TensorProto.INT64
"""


@live_rule("integers-only", "shape-type-mismatch")
def integers_only(evidence: Evidence, scene: Scene) -> Advice | None:
    """A bitwise or logical operator was given floats, which TVM notices only when it lowers the operator."""
    node = need(scene.culprit)
    match = need(evidence.search(r"Expected (integer|boolean) argument", r"\.is_(int|bool)\(\)"))
    floats = need([i for i, source in enumerate(node.inputs) if "float" in (source.dtype or "")])
    need(not evidence.search(_INDICES))
    dtype = "bool" if "bool" in match[1] else "int32"
    origin, edit = node.inputs[floats[0]].dtype_source, _through_dtype(scene, node, floats, dtype)
    return Advice(
        f"{operator(node)} needs {'booleans' if dtype == 'bool' else 'integers'}, not {origin.dtype}",
        f"{origin_sentence(scene, origin, f'The {origin.dtype}')} Cast the operands with "
        f"`astype({literal(dtype)})`, and the result back if floats are needed after it.",
        fix=offer(scene, edit, caveat=f"The operands become {dtype}, and lose any fractions.", alters_results=True),
        origin=origin,
    )


@live_rule("dtype-not-on-target", "codegen-failure")
def dtype_not_on_target(evidence: Evidence, scene: Scene) -> Advice | None:
    """The target's code generator has no type for one of the model's dtypes. The hint finds where that dtype began."""
    match = need(evidence.search(r"Cannot convert type (\w+) to", r"(?:only|not) supports? .{0,20}?\b[fiu]\w*\d()"))
    need(evidence.report.layer == "codegen")
    unusual = (n for n in scene.graph.nodes if n.dtype == match[1] or (not match[1] and _is_unusual(n.dtype)))
    origin = need(next(unusual, None))
    usual = "float32" if "float" in str(origin.dtype) else "int32"
    return Advice(
        f"{code(evidence.report.target or 'This target')} has no {origin.dtype}",
        f"The model is valid, but this code generator cannot emit that type. "
        f"{origin_sentence(scene, origin, f'The {origin.dtype}')} Use `{usual}` there.",
        fault="tvm",
        fix=offer(scene, scene.respell(str(origin.dtype), usual), caveat=f"It works in {usual}.", alters_results=True),
        culprit=next((n for n in scene.graph.operators() if n is origin or origin in n.inputs), None),
        origin=origin,
    )


@live_rule("float-indices", "shape-type-mismatch")
def float_indices(evidence: Evidence, scene: Scene) -> Advice | None:
    """The indices of `take` or `gather` are floats. The hint names the input that they came from."""
    node = need(scene.ill_typed())
    need(len(node.inputs) >= 2 and "float" in (node.inputs[1].dtype or "") and evidence.search(_INDICES))
    origin = node.inputs[1].dtype_source
    edit = change_operand(scene, node, 1, '{}.astype("int64")') or redeclare(scene, origin, "dtype", "int64")
    if not edit and origin.kind == "input":
        edit = change_model(scene, _DECLARE_INTEGER_INPUT, name=origin.name)
    return Advice(
        f"The indices of {operator(node)} must be integers, not {origin.dtype}",
        f"{origin_sentence(scene, origin, f'The {origin.dtype}')} Declare it as `int32` or `int64`, or convert it "
        "with `astype`.",
        fix=offer(scene, edit, caveat="The indices become int64."),
        origin=origin,
    )


@fixes("dtype-not-accepted")
def cast_to_float(evidence: Evidence, scene: Scene) -> Offer:
    node = need(scene.culprit)
    need(node.inputs and "int" in (node.inputs[0].dtype or "") and evidence.search(r"float"))
    return offer(scene, change_operand(scene, node, 0, '{}.astype("float32")'), caveat="The result is float32.")


def _is_unusual(dtype: str | None) -> bool:
    return dtype not in (None, "float32", "float16", "int32", "uint32", "bool")


def _through_dtype(scene: Scene, node: Node, operands: Iterable[int], dtype: str) -> Edit | None:
    """Cast these operands, and cast the result back."""
    call = scene.made_by(node)
    if not call or call.node.keywords:
        return None
    texts = [call.source.operand(argument) for argument in call.node.args]
    for index in operands:
        texts[index] += f".astype({literal(dtype)})"
    return call.replace(f"{call.source.text_of(call.node.func)}({', '.join(texts)}).astype({literal(node.dtype)})")
