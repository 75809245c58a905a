"""Runs an ONNX model in ONNX Runtime, or in `onnx.reference` where that is absent or lacks an operator."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from tvm_nbdebug.dialects.model import ModelError, Values

#: ONNX Runtime refuses a newer file format, whatever the file holds.
_IR_VERSION = 10


class Reference:
    """A loaded model. Calling it gives its outputs."""

    def __init__(self, model: Any, *, second: bool = False) -> None:
        self._model = model
        self._run: Callable[[None, Values], Any]
        try:
            self.name, self._run = self._python() if second else self._runtime()
        except Exception as refusal:
            if re.search(r"Type Error: Type .* of input parameter", str(refusal)):  # `onnx.reference` checks no types
                raise ModelError(_line(refusal)) from refusal
            try:
                self.name, self._run = self._python()
            except Exception as error:
                raise ModelError(_line(error if isinstance(refusal, ImportError) else refusal)) from error

    def __call__(self, feed: Values) -> list[Any]:
        feed = {name: np.asarray(array) for name, array in feed.items()}
        try:
            return list(self._run(None, feed))
        except Exception as refusal:
            if "out of" in str(refusal):  # an index: NumPy might wrap it round
                raise ModelError(_line(refusal)) from refusal
            try:
                self.name, self._run = self._python()
                return list(self._run(None, feed))
            except Exception as error:
                raise ModelError(_line(refusal)) from error

    def _runtime(self) -> tuple[str, Any]:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Its own rewrites could be wrong too, and its threads would not survive a fork.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level, options.enable_cpu_mem_arena = 1, 4, False
        self._model.ir_version = min(self._model.ir_version, _IR_VERSION)
        session = onnxruntime.InferenceSession(self._model.SerializeToString(), options, ["CPUExecutionProvider"])
        return f"ONNX Runtime {onnxruntime.__version__}", session.run

    def _python(self) -> tuple[str, Any]:
        from onnx.reference import ReferenceEvaluator

        return f"onnx.reference {onnx.__version__}", np.errstate(all="ignore")(ReferenceEvaluator(self._model).run)


def _line(error: Exception) -> str:
    return " ".join(str(error).rpartition("Status Message:")[2].split())[:300]
