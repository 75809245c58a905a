"""Hooks for TVM 0.20 and newer: Relax and tvm-ffi."""

import sys
from functools import cache, partial
from types import ModuleType, TracebackType
from typing import Any

from tvm_nbdebug.probe.calls import Probe


def install(probe: Probe) -> None:
    """Watch whichever of these parts the cell has imported or imports later."""
    probe.compiles("tvm.compile", "tvm.driver.build_module", "compile")
    probe.compiles("tirx.build", "tvm.tirx.build", "build")
    probe.notes("relax.from_onnx", "tvm.relax.frontend.onnx.onnx_frontend", "from_onnx")
    probe.notes("relax.ConvertLayout", "tvm.relax.transform.transform", "ConvertLayout")
    probe.makes_operator("tvm.relax.expr", "_binary_op_helper")  # `a + b`
    probe.patches.after_import("tvm.relax", lambda _: _watch_operators(probe))
    probe.patches.after_import("tvm_ffi.core", partial(_keep_callback_tracebacks, probe))


def _watch_operators(probe: Probe) -> None:
    for module in _operator_modules():
        probe.makes_operators(module, "_ffi_api")


@cache
def _operator_modules() -> list[ModuleType]:
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("tvm.relax.op.")]
    return [module for module in modules if hasattr(module, "_ffi_api") and not hasattr(module, "__path__")]


def _keep_callback_tracebacks(probe: Probe, core: Any) -> None:
    """An error in a Python callback crosses C++ as text. This function makes the text, from the real traceback."""
    to_text = core._TRACEBACK_TO_BACKTRACE_STR

    def keep(traceback: TracebackType) -> Any:
        probe.recording.callback_tracebacks.append(traceback)
        return to_text(traceback)

    probe.patches.set(core, "_TRACEBACK_TO_BACKTRACE_STR", keep)
