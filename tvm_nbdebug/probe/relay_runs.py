"""Hooks for the executors of TVM 0.19 and older."""

import math
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any
from weakref import WeakKeyDictionary

from tvm_nbdebug import dialects
from tvm_nbdebug.probe import runs
from tvm_nbdebug.probe.calls import Probe, harmless
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.recording import Site, user_site
from tvm_nbdebug.trial.job import Job, Run

_FACTORY, _GRAPH, _VM = "tvm.relay.backend.executor_factory", "tvm.contrib.graph_executor", "tvm.runtime.vm"
_MOST_SUMMED = 4_000_000
_created_at: WeakKeyDictionary[Any, Site | None] = WeakKeyDictionary()
#: Of each graph executor: what it has been given since its last run, and a checksum of each input that nothing has set.
_given: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()
_unset: WeakKeyDictionary[Any, dict[str, int]] = WeakKeyDictionary()


def install(probe: Probe) -> None:
    probe.wrap(_FACTORY, "ExecutorFactoryModule.__getitem__", _open)
    probe.wrap(_FACTORY, "GraphExecutorFactoryModule.export_library", runs.export_library)
    probe.wrap("tvm.runtime.module", "load_module", runs.load_module)
    probe.wrap(_GRAPH, "GraphModule.__init__", _make_graph_executor)
    for method in ("load_params", "share_params", "get_input", "set_input_zero_copy", "__getitem__"):
        probe.wrap(_GRAPH, f"GraphModule.{method}", _may_set_inputs)
    probe.wrap(_GRAPH, "GraphModule.set_input", partial(_set_graph_input, probe))
    probe.wrap(_GRAPH, "GraphModule.run", partial(_run_graph, probe))
    probe.wrap(_VM, "VirtualMachine.__init__", runs.make_executor)
    probe.wrap(_VM, "VirtualMachine.set_input", _set_vm_input)
    probe.wrap(_VM, "VirtualMachine.invoke", _invoke)
    probe.wrap("tvm.relay.backend.interpreter", "Interpreter._make_executor", partial(_interpreter, probe))
    probe.wrap("tvm.relay.build_module", "create_executor", _create_executor)
    probe.wrap("tvm.relay.backend.interpreter", "Executor.evaluate", _evaluate)


def _create_executor(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    executor = original(*args, **kwargs)
    _created_at[executor] = user_site()
    return executor


def _evaluate(original: Callable[..., Any], executor: Any, /, *args: Any, **kwargs: Any) -> Any:
    ledger.given_at = _created_at.get(executor)
    try:
        return original(executor, *args, **kwargs)
    finally:
        ledger.given_at = None


def _open(original: Callable[..., Any], factory: Any, item: str) -> Any:
    ledger.opened.add(ledger.job_of(factory))
    return original(factory, item)


def _make_graph_executor(original: Callable[..., Any], executor: Any, /, *args: Any, **kwargs: Any) -> None:
    runs.make_executor(original, executor, *args, **kwargs)
    if (job := ledger.job_of(executor)) and (run := harmless(_buffers, job, executor)):
        ledger.hand(executor, replace(job, run=run))
        small = {name: buffer for name, buffer in run.inputs.items() if 0 < math.prod(buffer.shape) <= _MOST_SUMMED}
        _unset[executor] = {name: _checksum(buffer) for name, buffer in small.items() if "cpu" in str(buffer.device)}


def _may_set_inputs(original: Callable[..., Any], executor: Any, /, *args: Any, **kwargs: Any) -> Any:
    _unset.pop(executor, None)
    return original(executor, *args, **kwargs)


def _set_graph_input(probe: Probe, original: Callable[..., Any], executor: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It is a stage only if it fails."""
    named = dict(zip(("key", "value"), args, strict=False)) | kwargs
    given = _given.setdefault(executor, {})
    given |= ({named.pop("key"): named.pop("value", None)} if "key" in named else {}) | named
    try:
        return probe.note("GraphModule.set_input", original, executor, *args, **kwargs)
    except Exception as error:
        if (job := ledger.job_of(executor)) and not probe.watcher.is_in_stage:
            probe.recording.job = replace(job, run=Run("main", _given.pop(executor), site=user_site()))
            probe.recording.job_error = error
        raise


def _run_graph(probe: Probe, original: Callable[..., Any], executor: Any, /, **inputs: Any) -> Any:
    call = partial(probe.note, "GraphModule.run", original, executor, **inputs)
    job, given = ledger.job_of(executor), _given.pop(executor, {}) | inputs
    if not job or not job.run:
        return runs.run(None, "main", inputs, call)
    # A cell that was not watched may have set one, which then no longer holds what it did.
    is_by_name, buffers = all(isinstance(key, str) for key in given), job.run.inputs
    unset = {
        n: s
        for n, s in _unset.get(executor, {}).items()
        if is_by_name and n not in given and s == _checksum(buffers[n])
    }
    _unset[executor], job = unset, replace(job, run=replace(job.run, unset=tuple(unset)))
    try:
        return runs.run(job, "main", {**buffers, **inputs}, call, job.run and job.run.outputs)
    finally:
        _given.pop(executor, None)


def _buffers(job: Job, executor: Any) -> Run:
    """The executor's own arrays, which hold the values of its latest run."""
    names = dialects.current().input_names(job.module)
    inputs = {name: executor.get_input(name) for name in names if executor.get_input_index(name) >= 0}
    return Run("main", inputs, [executor.get_output(index) for index in range(executor.get_num_outputs())])


def _checksum(buffer: Any) -> int:
    return zlib.crc32(buffer.numpy())


def _set_vm_input(original: Callable[..., Any], vm: Any, /, func_name: str, *args: Any, **kwargs: Any) -> None:
    if job := ledger.job_of(vm):
        ledger.hand(vm, replace(job, run=Run(func_name, runs.keyed(args, kwargs))))
    original(vm, func_name, *args, **kwargs)


def _invoke(original: Callable[..., Any], vm: Any, /, func_name: str, *args: Any, **kwargs: Any) -> Any:
    job = ledger.job_of(vm)
    inputs = runs.keyed(args, kwargs) or (job.run.inputs if job and job.run else {})
    return runs.run(job, func_name, inputs, partial(original, vm, func_name, *args, **kwargs))


def _interpreter(probe: Probe, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    function = probe.compile("Interpreter", original, *args, **kwargs)

    @wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        inputs = runs.keyed(args, kwargs)
        return runs.run(ledger.job_of(function), "main", inputs, partial(function, *args, **kwargs))

    return recorded
