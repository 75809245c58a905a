"""The operator that a model importer was converting."""

import re
from typing import Any

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Report


def imported_operator(scene: Scene, report: Report) -> Node | None:
    """TVM's operator if the model itself is ill-typed there; the model's own if its converter is what failed."""
    if not scene.frame(r"^tvm\.rela[xy]\.frontend\.(?!nn\b|common\b)"):
        return None
    if converting := scene.frame(r"onnx\w*:_construct_nodes"):
        return _converted_onnx(scene, converting.locals["node"], converting.locals["self"]._nodes)
    if checking := scene.frame(r"onnx\w*:_check_for_unsupported_ops"):
        missing = checking.locals["unsupported_ops"]
        return next((_onnx_node(node, []) for node in checking.locals["graph"].node if node.op_type in missing), None)
    if importing := scene.frame(r"onnx\w*:from_onnx"):  # the whole model is typed once more at the end
        values = getattr(importing.locals.get("self"), "_nodes", {})
        return _ill_typed(scene, values, [])
    names = (scene.local(name, r"\.frontend\.") for name in ("operator", "op_name", "op_code_str", "func_name"))
    label = next((name for name in names if isinstance(name, str)), None)
    listed = report.error and re.search(
        r"(?:not implemented|not supported|Unsupported function).*?'([\w:.]+)'", report.error.message
    )
    label = listed[1] if listed else label
    return Node("operator", label) if label else None


def _converted_onnx(scene: Scene, node: Any, values: dict[str, Any]) -> Node:
    graph = scene.graph
    attempts = (scene.local(name, r"block_builder:|frontend\.common:") for name in ("expr", "node"))
    bad = _ill_typed(scene, values, [expr for expr in attempts if hasattr(expr, "same_as")])
    model_values = {graph.find(value) for value in values.values()}
    if bad and (bad in model_values or bad.inputs[0] in model_values):
        bad.name = bad.name or node.name or node.output[0]
        return bad
    sources = [graph.find(values[name]) if name in values else None for name in node.input]
    failed = _onnx_node(node, [source for source in sources if source])
    failed.roles = [f"input {index}" for index, source in enumerate(sources) if source]
    graph.nodes.append(failed)
    return failed


def _ill_typed(scene: Scene, values: dict[str, Any], attempts: list[Any]) -> Node | None:
    """Read all that has been converted so far, under the model's names."""
    graph, model = scene.graph, scene.local("graph", r"onnx\w*:(_construct_nodes|from_onnx)")
    producers = {output: node.name for node in getattr(model, "node", ()) for output in node.output}
    for name, value in values.items():
        if type(value).__module__.startswith("tvm.") and hasattr(value, "same_as"):
            node = graph.read(value)
            node.name = name if node.kind != "operator" else node.name or producers.get(name) or name
    for attempt in attempts:
        graph.read(attempt)
    graph.infer_types()
    return graph.ill_typed


def _onnx_node(node: Any, inputs: list[Node]) -> Node:
    from onnx import helper

    converted = Node("operator", node.op_type, inputs=inputs, name=node.name or node.output[0])
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    converted.attributes = {name: _plain(value) for name, value in values.items()}
    return converted


def _plain(value: object) -> object:
    if isinstance(value, list):
        return tuple(map(_plain, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, int | float) else f"<{type(value).__name__}>"
