"""Applies repairs to a copy of an ONNX model, and says which are worth trying on a node."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import onnx
from onnx import helper, version_converter

from tvm_nbdebug.dialects.model import Repairs
from tvm_nbdebug.dialects.onnx import protos, recurrent
from tvm_nbdebug.dialects.onnx.dtypes import unify, widen
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor, Surroundings
from tvm_nbdebug.dialects.onnx.outside import move_outside
from tvm_nbdebug.dialects.onnx.spelling import spell_out, trim
from tvm_nbdebug.dialects.onnx.tabulate import tabulate
from tvm_nbdebug.trial.reference import ModelError

_IN_PLACE = {"spell_out": spell_out, "trim": trim, "unify": unify, "widen": widen}
#: The modules that a repair imports, and how to get them. TVM 0.19 pins onnx 1.12, which has neither.
_NEEDS = {"expand": ("onnx.inliner", "onnx 1.15 or later"), "fold": ("onnxscript", "the package onnxscript")}


def unavailable(repairs: Repairs | None = None) -> str | None:
    """Which of these repairs, or of all, cannot be made with the packages that are installed."""
    lacking = [
        f"`{name}` needs {package}"
        for name, (module, package) in _NEEDS.items()
        if (repairs is None or getattr(repairs, name)) and not find_spec(module)
    ]
    return f"The repair {', and '.join(lacking)}; this is onnx {onnx.__version__}." if lacking else None


def apply(original: Any, repairs: Repairs) -> Any:
    if only_torch := repairs.given.keys() & {"keep_types", "align"}:
        raise ModelError(f"{min(only_torch)} is a repair for PyTorch programs only")
    if refusal := unavailable(repairs):
        raise ModelError(refusal)
    model = onnx.ModelProto()
    model.CopyFrom(original)
    _pin(model, repairs.shapes)
    if repairs.opset:
        model = _convert(model, repairs.opset)
    if repairs.expand:
        from tvm_nbdebug.dialects.onnx.expand import expand

        while _rewrite(model, repairs.expand, expand):
            pass  # a body may hold more of them
    if repairs.fold:
        from tvm_nbdebug.dialects.onnx.folding import fold  # onnxscript takes a second to load

        model = fold(model)
    for name, rewrite in (_IN_PLACE | {"tabulate": tabulate, "outside": move_outside}).items():
        _rewrite(model, getattr(repairs, name), rewrite)
    return model


def remedies(model: Any, node: Any, name: str) -> Iterator[Repairs]:
    """Those that can be made here. Where there is no folding, the rest of a remedy is still worth a trial."""
    can_fold = not unavailable(Repairs(fold=True))
    possible = (replace(repairs, fold=repairs.fold and can_fold) for repairs in _remedies(model, node, name))
    return (repairs for repairs in possible if repairs != Repairs() and not unavailable(repairs))


def _remedies(model: Any, node: Any, name: str) -> Iterator[Repairs]:
    yield Repairs(fold=True)
    is_long = node.op_type in recurrent.KINDS  # unrolled, it is many nodes
    yield from [Repairs(expand=(name,), fold=True)] * (not is_long)
    if (schema := protos.schema_of(model, node)) and not node.domain:
        now, bodies = protos.opset_of(model), []
        if not unavailable(Repairs(expand=(name,))):
            bodies = schema.function_opset_versions + schema.context_dependent_function_opset_versions
        if bodies and min(bodies) > now:
            yield Repairs(opset=min(bodies), expand=(name,), fold=True)
        changes = {s.since_version for s in onnx.defs.get_all_schemas_with_history() if s.name == node.op_type}
        older = sorted((version - 1 for version in changes if min(changes) < version <= now), reverse=True)
        yield from (
            Repairs(opset=v) for v in [*older[:3], *sorted(version for version in changes if version > now)[:2]]
        )
    yield from (Repairs(**{repair: (name,)}) for repair in _IN_PLACE)  # type: ignore[arg-type]
    yield Repairs(spell_out=(name,), trim=(name,), unify=(name,), widen=(name,), fold=True)
    yield from [Repairs(expand=(name,), fold=True)] * is_long
    yield Repairs(tabulate=(name,), fold=True)


def _labels(model: Any) -> set[str]:
    return {*protos.names_of(model.graph.node), *(node.op_type for node in model.graph.node)}


def _rewrite(model: Any, chosen: Sequence[str], rewrite: Callable[[NodeEditor], None]) -> bool:
    """True if any node was among the chosen."""
    wanted = set(chosen)
    if wanted.isdisjoint(_labels(model)):
        return False
    around, nodes = Surroundings(model), []
    for node, name in zip(model.graph.node, protos.names_of(model.graph.node), strict=True):
        editor = NodeEditor(around, node, name) if wanted & {name, node.op_type} else None
        if editor:
            rewrite(editor)
        nodes += editor.nodes if editor else [node]
    graph = onnx.GraphProto(node=nodes)
    del model.graph.node[:]
    model.graph.node.extend(graph.node)
    return True


def _pin(model: Any, shapes: Mapping[str, Sequence[int]]) -> None:
    for value in (value for value in model.graph.input if value.name in shapes):
        value.type.CopyFrom(helper.make_tensor_type_proto(value.type.tensor_type.elem_type, list(shapes[value.name])))
    if shapes:  # these name the sizes that are now known
        del model.graph.value_info[:]


def _convert(model: Any, opset: int) -> Any:
    light, weights = protos.skeleton(model)
    for tensor in light.graph.initializer:  # onnx 1.18's converter loses axes that are stored as raw bytes
        if tensor.data_type == tensor.INT64 and tensor.raw_data:
            tensor.int64_data[:] = protos.array_of(tensor).ravel().tolist()
            tensor.ClearField("raw_data")
    try:
        graph = (converted := version_converter.convert_version(light, opset)).graph
    except Exception as error:
        raise ModelError(f"ONNX cannot convert this model to opset {opset}") from error
    return protos.like(converted, graph.node, protos.real_inputs(model), graph.output, [*graph.initializer, *weights])
