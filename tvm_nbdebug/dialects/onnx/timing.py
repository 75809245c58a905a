"""An ONNX model in ONNX Runtime, as a yardstick for speed."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import onnx

from tvm_nbdebug.dialects.onnx import engines, protos
from tvm_nbdebug.trial.reference import Values

_RUNS = 5


def runner(model: Any, feed: Values, threads: int) -> Callable[[], object] | None:
    """A function that runs it with all of ONNX Runtime's optimisations. None without that package."""
    return partial(_session(model, threads).run, None, dict(feed)) if find_spec("onnxruntime") else None


def node_seconds(model: Any, feed: Values, threads: int) -> dict[str, float]:
    """By name. Its fusions and layouts are off, since they leave no node as it was."""
    with tempfile.TemporaryDirectory() as folder:
        session = _session(model, threads, str(Path(folder, "profile")))
        for _ in range(_RUNS):
            session.run(None, dict(feed))
        events = json.loads(Path(session.end_profiling()).read_text(encoding="utf-8"))
    timed = sorted((e for e in events if e["name"].endswith("_kernel_time")), key=lambda event: -event["dur"])
    return {event["name"].removesuffix("_kernel_time"): event["dur"] / 1e6 for event in timed}


def _session(model: Any, threads: int, profile: str | None = None) -> Any:
    import onnxruntime

    named = onnx.ModelProto()
    named.CopyFrom(model)
    named.ir_version = min(named.ir_version, engines.IR_VERSION)
    for node, name in zip(named.graph.node, protos.names_of(model.graph.node), strict=True):
        node.name = name
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or it slows the side that runs next
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, profile
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(named.SerializeToString(), options, ["CPUExecutionProvider"])
