"""ONNX nodes and inputs that the importer refuses, or silently misreads."""

import ast
import math
import re
from typing import Any

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.fixes.edits import change_model, top_statement
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code, guess, listed, nearest, quoted, respelling
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer

_SPELL_OUT_AXES = """
    from onnx import numpy_helper

    node = next(node for node in {model}.graph.node if node.output[0] == {output})
    node.attribute.remove(next(attribute for attribute in node.attribute if attribute.name == "axes"))
    node.input[{index}] = {name}
    {model}.graph.initializer.append(numpy_helper.from_array(np.array({values}, {dtype}), {name}))
"""


@live_rule("unconverted-nodes", "unsupported-frontend-op")
def unconverted_nodes(evidence: Evidence, scene: Scene) -> Advice | None:
    """The ONNX importer has no converter for some operators. The hint names their nodes."""
    live = need(scene.frame(r"onnx\w*:_check_for_unsupported_ops"))
    missing, known = sorted(live.locals["unsupported_ops"]), live.locals.get("convert_map", {})
    nodes = {kind: [n for n in live.locals["graph"].node if n.op_type == kind] for kind in missing}
    first = nodes[missing[0]][0]
    rows = [[kind, ", ".join(n.name or n.output[0] for n in found[:6])] for kind, found in nodes.items()]
    meant = nearest(missing[0], known, cutoff=0.9)
    origin = f" It is from the domain {code(first.domain)}, which another runtime added." if first.domain else ""
    return Advice(
        f"TVM {evidence.report.environment.get('tvm', '')} has no converter for {listed(missing)}",
        f"The model uses it first at node {code(first.name or first.output[0])}.{origin} "
        + guess(meant)
        + "Decompose or unroll it into simpler operators before you export, use another opset, or add a converter.",
        fault="tvm",
        table=[["operator", "nodes"], *rows],
    )


@live_rule("converter-ignores-attribute", "frontend-converter")
def converter_ignores_attribute(evidence: Evidence, scene: Scene) -> Advice | None:
    """An ONNX converter failed on a node that sets a recent attribute, which it never reads."""
    live, node = need(scene.frame(r"\.frontend\.onnx\w*(\.\w+)?:_impl_v\d+$")), need(scene.culprit)
    converting = need(scene.frame(r"onnx\w*:_construct_nodes"))
    need(node.label == converting.locals["node"].op_type)
    opset, version = getattr(converting.locals["self"], "opset", None), int(live.frame.function.removeprefix("_impl_v"))
    need(need_a(int, opset) >= version and not evidence.advice("unsupported-attribute"))
    unread = set(node.attributes) - _strings_in(live.locals.get("cls"))
    ignored = need([name for name in sorted(unread) if _is_new(converting.locals["node"], name, version - 1, opset)])
    # An attribute that is not read makes no Python error of its own: it only leads to shapes that do not fit.
    inner, complaint = scene.graph.ill_typed, scene.graph.complaint.partition("\n")[0]
    need(inner or all(source.kind == "constant" for source in node.inputs[1:]))
    symptom = f" Inside it, {code(inner.label)} failed: {quoted(complaint)}" if inner and complaint else ""
    is_axes = ignored == ["axes"] and node.label == "Resize"
    return Advice(
        f"The {code(node.label)} converter ignores {listed(ignored)}",
        f"Node {code(node.name)} is of opset {opset}, and TVM's converter for opset {version} never reads that "
        f"attribute.{symptom} Export at an opset that lacks it, or rewrite the node without it.",
        fault="tvm",
        confidence="high" if inner else "medium",
        fix=_spell_out_axes(scene, node, converting.locals["node"].output[0]) if is_axes else None,
        frame=live.frame,
    )


@live_rule("shape-for-no-input", "frontend-converter")
def shape_for_no_input(evidence: Evidence, scene: Scene) -> Advice | None:
    """`from_onnx` was given a shape under a name that is not an input's. The hint lists the model's inputs."""
    match = need(evidence.search(r"inputs that weren't found in the graph: \{'([^']*)'"))
    graph = need(scene.local("graph", r"onnx\w*:"))
    weights = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in weights]
    return Advice(
        f"The model has no input named {code(match[1])}",
        f"The keys of `shape` are the ONNX graph's own input names: {listed(names)}.",
        respelling=respelling(match[1], names),
    )


@fixes("unpacked-module")
def take_the_module_alone(_: Evidence, scene: Scene) -> Offer:
    source, statement = need(top_statement(scene))
    call = need_a(ast.Call, need_a(ast.Assign, statement).value)
    need(len(need_a(ast.Tuple, need_a(ast.Assign, statement).targets[0]).elts) == 2)
    # Weights stay in the module as constants, so there are none to detach and the rest of the cell need not pass any.
    return offer(scene, source.replace(call, f"relax.frontend.detach_params({source.text_of(call)})"))


@live_rule("reduce-axes-dropped", "frontend-converter", on_success=True)
def reduce_axes_dropped(evidence: Evidence, scene: Scene) -> Advice | None:
    """Relay's ONNX importer reduces over only the first axis when `axes` is an input, as it is from opset 18."""
    for call in scene.recording.calls_to("relay.from_onnx"):
        graph: Any = call.arguments["model"].graph
        sizes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
        constants = (node for node in graph.node if node.op_type == "Constant" and node.attribute)
        sizes |= {node.output[0]: list(node.attribute[0].t.dims) for node in constants}
        for node in graph.node:
            if node.op_type == "ReduceMean" and node.input[1:] and sizes.get(node.input[1], [0])[:1] > [1]:
                return Advice(
                    f"{code(node.op_type)} {code(node.name or node.output[0])} reduces only the first of its axes",
                    f"It takes {sizes[node.input[1]][0]} axes as an input, and TVM {scene.tvm.__version__} reads one "
                    "of them. Export at opset 17 or older, where they are an attribute.",
                    fault="tvm",
                )
    return None


@live_rule("shape-name-ignored", "frontend-converter", on_success=True)
def shape_name_ignored(_: Evidence, scene: Scene) -> Advice | None:
    """A key of `shape_dict` names no input of the ONNX model, so that shape was not applied."""
    for call in scene.recording.calls_to("relax.from_onnx"):
        shapes, graph = call.arguments.get("shape_dict") or {}, call.arguments["model"].graph
        inputs = [value.name for value in graph.input]
        if key := next((key for key in shapes if key not in inputs), None):
            free = [name for name in inputs if name not in shapes]
            explanation = f"The importer ignored its shape and kept the model's own. The inputs are {listed(inputs)}."
            edits = scene.respell(*pair) if (pair := respelling(key, free)) else None
            applied = offer(scene, edits, caveat="The input gets that shape.", alters_results=True)
            return Advice(f"The model has no input named {code(key)}", explanation, fix=applied)
    return None


def _is_new(node: Any, name: str, version: int, opset: Any) -> bool:
    """Whether an attribute came after that version of its operator, and is set to something other than its default."""
    from onnx import defs, helper

    given = next(attribute for attribute in node.attribute if attribute.name == name)
    default = defs.get_schema(node.op_type, opset).attributes[name].default_value
    is_default = default.name and helper.get_attribute_value(default) == helper.get_attribute_value(given)
    is_old = defs.has(node.op_type, version) and name in defs.get_schema(node.op_type, version).attributes
    return not is_default and not is_old


def _strings_in(converter: object) -> set[str]:
    """Every string in the code of a converter class and its bases."""
    members = (member for kind in getattr(converter, "__mro__", ()) for member in vars(kind).values())
    pending = [code for member in members if (code := getattr(getattr(member, "__func__", member), "__code__", None))]
    found: set[str] = set()
    while pending:
        current = pending.pop()
        constants = [item for c in current.co_consts for item in (c if isinstance(c, tuple) else [c])]
        found |= {constant for constant in constants if isinstance(constant, str)}
        pending += [constant for constant in constants if hasattr(constant, "co_consts")]
    return found


def _spell_out_axes(scene: Scene, node: Node, output: str) -> Offer:
    """Scales or sizes for every axis, which is what `axes` abbreviates."""
    if node.inputs[-1].kind != "constant":
        return None
    shape, given = node.inputs[0].shape or (), node.inputs[-1].value
    index = int(re.sub(r"\D", "", node.roles[-1]))
    values: list[object] = [1.0] * len(shape) if index == 2 else list(shape)
    for axis, value in zip(node.attributes["axes"], given.tolist(), strict=True):
        values[axis] = value
    if not all(isinstance(value, int | float) and math.isfinite(value) for value in values):
        return None
    texts = {"output": output, "name": f"{output}_all_axes", "values": values, "dtype": str(given.dtype)}
    return offer(scene, change_model(scene, _SPELL_OUT_AXES, index=index, **texts))
