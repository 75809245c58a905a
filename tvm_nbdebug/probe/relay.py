"""Hooks for TVM 0.19 and older: Relay, AutoTVM and the ctypes FFI."""

import sys
from collections.abc import Callable
from functools import cache, partial
from types import FrameType, ModuleType
from typing import Any

from tvm_nbdebug.probe import relay_runs
from tvm_nbdebug.probe.calls import Probe
from tvm_nbdebug.probe.recording import Lowering, NativeStack


def install(probe: Probe) -> None:
    """Watch whichever of these parts the cell has imported or imports later."""
    probe.compiles("relay.build", "tvm.relay.build_module", "build")
    probe.compiles("relay.optimize", "tvm.relay.build_module", "optimize")
    probe.compiles("BuildModule.build", "tvm.relay.build_module", "BuildModule.build")
    probe.compiles("relay.vm.compile", "tvm.relay.backend.vm", "compile")
    for method in ("lower", "codegen", "optimize"):
        probe.compiles(f"VMCompiler.{method}", "tvm.relay.backend.vm", f"VMCompiler.{method}")
    probe.compiles("tvm.lower", "tvm.driver.build_module", "lower")
    for name in ("onnx", "pytorch", "tflite", "keras", "tensorflow"):
        probe.imports(f"relay.from_{name}", f"tvm.relay.frontend.{name}", f"from_{name}", "tvm.relay.frontend")
    relay_runs.install(probe)

    patches = probe.patches
    patches.after_import("tvm._ffi.base", partial(_keep_native_stacks, probe))
    patches.after_import("tvm.relay", lambda _: _watch_operators(probe))
    patches.after_import("tvm.relay.backend.te_compiler", partial(_watch_lowering, probe))
    patches.after_import("tvm.autotvm.task.dispatcher", partial(_watch_fallbacks, probe))


def _keep_native_stacks(probe: Probe, base: Any) -> None:
    """Under a Python callback TVM records the C++ stack, keeps only frames that have a file, and drops the record."""
    if not hasattr(base._LIB, "TVMDropLastPythonError"):  # before 0.14
        probe.patches.wrap(base.py2cerror, partial(_keep_callback_traceback, probe))
        return
    drop = base._LIB.TVMDropLastPythonError

    def read_then_drop() -> Any:
        caller: FrameType = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__", "").startswith("tvm._ffi."):
            caller = caller.f_back
        if text := base._LIB.TVMGetLastBacktrace():
            probe.recording.native_stacks.append(NativeStack(caller, caller.f_lasti, text.decode(errors="replace")))
        return drop()

    probe.patches.set(base._LIB, "TVMDropLastPythonError", read_then_drop)


def _keep_callback_traceback(probe: Probe, to_text: Callable[[str], str], message: str) -> str:
    """It is called while the callback's exception is being handled."""
    if traceback := sys.exc_info()[2]:
        probe.recording.callback_tracebacks.append(traceback)
    return to_text(message)


def _watch_operators(probe: Probe) -> None:
    for module in _operator_modules():
        probe.makes_operators(module, "_make")
    probe.makes_operators(sys.modules["tvm.relay.expr"], "_op_make")  # `a + b`


@cache
def _operator_modules() -> list[ModuleType]:
    modules = [m for name, m in sys.modules.copy().items() if name.startswith(("tvm.relay.op.", "tvm.relay.qnn.op."))]
    return [module for module in modules if hasattr(module, "_make") and not hasattr(module, "__path__")]


def _watch_lowering(probe: Probe, te_compiler: Any) -> None:
    # `lower_call` itself cannot be replaced: C++ keeps a pointer to it after the first build.
    latest_pass: object = None

    def select(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        nonlocal latest_pass
        if not probe.is_watched_thread():
            return original(*args, **kwargs)
        recording = probe.recording
        probe.passes.stop_if_interrupted()  # constant folding lowers operators for seconds without starting a pass
        implementation, outputs = original(*args, **kwargs)
        caller = sys._getframe(2)
        if caller.f_code.co_name == "lower_call" and recording.passes:
            # Each fused function goes through the TIR passes before the next one is lowered.
            if recording.passes[-1] is not latest_pass:
                latest_pass = recording.passes[-1]
                recording.lowered.append([])
            lowering = Lowering(caller.f_locals["call"], outputs, caller.f_locals["target"])
            recording.lowered[-1].append(lowering)
            probe.watcher.observer.operator_lowered(lowering)
        return implementation, outputs

    probe.patches.wrap(te_compiler.select_implementation, select)


def _watch_fallbacks(probe: Probe, dispatcher: Any) -> None:
    def query(original: Callable[..., Any], context: Any, target: Any, workload: Any) -> Any:
        config = probe.recording.fallbacks[workload] = original(context, target, workload)
        return config

    probe.patches.wrap(dispatcher.FallbackContext._query_inside, query)
