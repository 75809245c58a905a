"""Runs one ONNX node in ONNX Runtime, or in `onnx.reference`, which has more operators and more faults."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnx

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.trial.reference import ModelError, UnsupportedError

RUNTIME = f"ONNX Runtime {import_module('onnxruntime').__version__ if find_spec('onnxruntime') else ''}".strip()
PYTHON = f"onnx.reference {onnx.__version__}"
#: From a node's operands to its results.
Loaded = Callable[[Sequence[Any]], list[Any]]
#: ONNX Runtime refuses a newer file format, whatever the file holds.
IR_VERSION = 10
#: Its words for a wrong type and a wrong index. `onnx.reference` would let both through.
_INVALID = re.compile(
    r"Type Error: Type .*(?:of input parameter|bound to different types)|out of (?:data )?(?:bounds?|range)",
    re.IGNORECASE,
)


def load_node(model: Any, node: Any, types: Mapping[str, Any], engine: str) -> Loaded:
    """`types` are the TypeProtos of what the node reads. Raises `ModelError`, and so does what it returns."""
    alone = onnx.ModelProto(ir_version=IR_VERSION, opset_import=model.opset_import, functions=model.functions)
    graph, names = alone.graph, [*types, *filter(None, node.output)]
    # Nodes that are alike then give the same bytes. A subgraph reads outer values by name, so those names stay.
    short = {name: name if any(protos.subgraphs(node)) else f"v{index}" for index, name in enumerate(names)}
    graph.name = "node"
    graph.node.add(op_type=node.op_type, domain=node.domain, attribute=node.attribute)
    graph.node[0].input.extend(short.get(name, "") for name in node.input)
    graph.node[0].output.extend(short.get(name, "") for name in node.output)
    graph.input.extend(onnx.ValueInfoProto(name=short[name], type=kind) for name, kind in types.items())
    graph.output.extend(onnx.ValueInfoProto(name=short[name]) for name in names[len(types) :])
    return _load(alone.SerializeToString(), tuple(short[name] for name in types), engine)


@lru_cache(maxsize=1024)
def _load(model: bytes, inputs: tuple[str, ...], engine: str) -> Loaded:
    try:
        session = _runtime(model) if engine == RUNTIME else import_module("onnx.reference").ReferenceEvaluator(model)
    except Exception as error:
        raise _refusal(error) from error

    def run(operands: Sequence[Any]) -> list[Any]:
        try:
            with np.errstate(all="ignore"):
                results = session.run(None, dict(zip(inputs, operands, strict=True)))
        except Exception as error:
            raise _refusal(error) from error
        return [_plain(result) for result in results]

    return run


def _runtime(model: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Its own rewrites could be wrong too, and its threads would not survive a fork.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level, options.enable_cpu_mem_arena = 1, 4, False
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _plain(result: Any) -> Any:
    """Before onnx 1.19, its bfloat16 is a dtype of its own."""
    result = np.asarray(result) if isinstance(result, np.generic) else result
    return result.view("bfloat16") if getattr(getattr(result, "dtype", 0), "names", 0) == ("bfloat16",) else result


def _refusal(error: Exception) -> ModelError:
    words = " ".join(str(error).rpartition("Status Message:")[2].rpartition(" was false.")[2].split())[:300]
    return (ModelError if _INVALID.search(str(error)) else UnsupportedError)(words)
