"""Hooks for Relax, and for the tvm-ffi of TVM 0.20 and newer."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial, wraps
from types import ModuleType, TracebackType
from typing import Any
from weakref import ref

from tvm_nbdebug.probe import runs
from tvm_nbdebug.probe.calls import Probe, harmless
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.recording import user_site
from tvm_nbdebug.probe.watcher import this_thread
from tvm_nbdebug.trial.job import Run

_IMPORTERS = (
    ("onnx", "onnx_frontend", "from_onnx"),
    ("torch", "exported_program_translator", "from_exported_program"),
    ("torch", "fx_translator", "from_fx"),
)


def install(probe: Probe) -> None:
    """Watch whichever of these parts the cell has imported or imports later."""
    probe.compiles("tvm.compile", "tvm.driver.build_module", "compile")
    probe.compiles("tirx.build", "tvm.tirx.build", "build")
    for package, module, function in _IMPORTERS:
        home = f"tvm.relax.frontend.{package}"
        probe.imports(f"relax.{function}", f"{home}.{module}", function, home)
    probe.wrap("tvm.relax.frontend.onnx.onnx_frontend", "ONNXGraphImporter.from_onnx", _convert)
    translator = "tvm.relax.frontend.torch.exported_program_translator"
    probe.wrap(translator, "ExportedProgramImporter.from_exported_program", _convert)
    probe.wrap("tvm.runtime.executable", "Executable.export_library", runs.export_library)
    probe.wrap("tvm.runtime.module", "load_module", runs.load_module)
    probe.patches.after_import("tvm_ffi.core", partial(_keep_callback_tracebacks, probe))
    _watch_models(probe, "tvm.runtime.vm")


def install_beside_relay(probe: Probe) -> None:
    """For the Relax that TVM 0.19 has too."""
    probe.wrap("tvm.relax.vm_build", "Executable.export_library", runs.export_library)
    _watch_models(probe, "tvm.runtime.relax_vm")


def _watch_models(probe: Probe, machines: str) -> None:
    probe.wrap("tvm.relax.frontend.common", "detach_params", _detach_params)
    probe.wrap(machines, "VirtualMachine.__init__", runs.make_executor)
    probe.wrap(machines, "VirtualMachine.__getitem__", _function_of)
    probe.wrap(machines, "VirtualMachine.set_input", _set_input)
    probe.wrap(machines, "VirtualMachine.invoke_stateful", _invoke_stateful)
    probe.wrap(machines, "VirtualMachine.time_evaluator", _time_evaluator)
    probe.notes("relax.ConvertLayout", "tvm.relax.transform.transform", "ConvertLayout")
    probe.makes_operator("tvm.relax.expr", "_binary_op_helper")  # `a + b`
    probe.patches.after_import("tvm.relax", lambda _: _watch_operators(probe))


def _convert(original: Callable[..., Any], importer: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Relax keeps no trace of the node that an operator came from."""
    result = original(importer, model, *args, **kwargs)
    if hasattr(importer, "env"):
        ledger.conversion = model, {node.name: value for node, value in importer.env.items()}
    else:
        ledger.conversion = None, getattr(importer, "_nodes", {})
    return result


def _detach_params(original: Callable[..., Any], mod: Any) -> Any:
    result = original(mod)
    ledger.converted(mod, result[0])
    return result


def _function_of(original: Callable[..., Any], vm: Any, key: str) -> Any:
    """The same function, of a subclass that records its calls while a watch runs."""
    function = original(vm, key)
    if not ledger.job_of(vm) or not (hasattr(function, "__move_handle_from__") or hasattr(function, "is_global")):
        return function
    kind = _recorded(function.__class__)
    twin = kind.__new__(kind)
    if hasattr(function, "is_global"):  # 0.19, where a global function does not free its handle
        twin.handle, twin.is_global, function.is_global = function.handle, function.is_global, True
    else:
        twin.__move_handle_from__(function)
    twin.entry = key
    ledger.hand(twin, ledger.job_of(vm))
    return twin


@cache
def _recorded(function_class: Any) -> Any:
    def call(function: Any, *args: Any) -> Any:
        invoke = partial(function_class.__call__, function, *args)
        return runs.run(ledger.job_of(function), function.entry, dict(enumerate(args)), invoke)

    methods = {"__call__": call, "__module__": function_class.__module__, "__hash__": object.__hash__}
    return type(function_class.__name__, (function_class,), methods)


def _set_input(original: Callable[..., Any], vm: Any, func_name: str, *args: Any, **kwargs: Any) -> None:
    original(vm, func_name, *args, **kwargs)
    if job := ledger.job_of(vm):
        ledger.hand(vm, replace(job, run=Run(func_name, runs.keyed(args, kwargs))))


def _time_evaluator(original: Callable[..., Any], vm: Any, func_name: str, *args: Any, **kwargs: Any) -> Any:
    """Such a run gives no outputs, but Profile can use its inputs."""
    evaluate, machine = original(vm, func_name, *args, **kwargs), ref(vm)
    is_model_call = func_name != "invoke_stateful"

    @wraps(evaluate)
    def timed(*inputs: Any) -> Any:
        if this_thread.watchers and is_model_call and (vm := machine()) and (job := ledger.job_of(vm)):
            ledger.hand(vm, replace(job, run=Run(func_name, dict(enumerate(inputs)), site=user_site())))
        return evaluate(*inputs)

    return timed


def _invoke_stateful(original: Callable[..., Any], vm: Any, func_name: str) -> Any:
    if not (job := ledger.job_of(vm)) or not job.run or job.run.entry != func_name:
        return original(vm, func_name)
    runs.run(job, func_name, job.run.inputs, lambda: original(vm, func_name) or harmless(vm.get_outputs, func_name))
    return None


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
