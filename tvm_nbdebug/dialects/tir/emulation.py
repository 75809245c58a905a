"""Runs a model or a kernel whose device is not here, with the interpreter in place of each kernel."""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.tir.faults import described
from tvm_nbdebug.dialects.tir.interpreter import Interpreter, InterpreterError
from tvm_nbdebug.dialects.tir.lowering import lowered
from tvm_nbdebug.dialects.tir.reading import functions_in, kind_of
from tvm_nbdebug.dialects.tir.rewriting import emptied
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.arrays import arrays_in
from tvm_nbdebug.trial.job import Build

#: Of all of a model's kernels together, which takes some seconds. A model with more elements is not even lowered.
MOST_ACCESSES, _MOST_ELEMENTS = 400_000_000, 4_000_000
#: The judge runs a reference up to twenty times.
QUICK_ACCESSES, _MOST_OWN_KERNELS = 5_000_000, 16
_SKIP_THE_CALL = 1
#: Is given a kernel's name and its arguments. Gives what it writes, by position, or None to have TVM run it.
Stand = Callable[[str, list[Any]], Mapping[int, Any] | None]


class NotEmulatedError(InapplicableError):
    """The interpreter cannot give a kernel's results."""


class MemoryFaultError(NotEmulatedError):
    """The kernel has a memory fault, so its results are undefined."""


def results_of(interpreter: Interpreter, arguments: Sequence[Any], most: int = MOST_ACCESSES) -> dict[int, Any]:
    """What a kernel writes, by position. Raises `NotEmulatedError`."""
    try:
        result = interpreter.run(arguments, most)
    except InterpreterError as error:
        raise NotEmulatedError(f"it has {error}") from error
    if any(output is None for output in result.outputs.values()):
        if result.faults:
            raise MemoryFaultError(described(result.faults[0], "it").detail)
        raise NotEmulatedError(f"its result depends on {next(iter(result.unchecked), 'how the target treats NaN')}")
    return result.outputs


def interpreter_of(function: Any, **options: bool) -> Interpreter:
    try:
        return Interpreter(function, **options)
    except InterpreterError as error:
        raise NotEmulatedError(f"it has {error}") from error


def emulated_model(module: Any, build: Build, entry: str, inputs: Mapping[Any, Any]) -> list[Any]:
    """The outputs that a model's kernels give, as they are when TVM has scheduled and lowered them for its target."""
    nodes = dialects.current().read(module).nodes
    if sum(math.prod(size for size in node.shape or () if isinstance(size, int)) for node in nodes) > _MOST_ELEMENTS:
        raise NotEmulatedError("it is too large to run on the CPU")
    if dialects.has_relay():  # of Relay's executors, only the graph's is plain enough to follow
        build = replace(build, function="relay.build", options={})
    made, left = lowered(module, build), MOST_ACCESSES
    interpreter = cache(lambda name: interpreter_of(made.kernels[name]))

    def stand_in(name: str, arguments: list[Any]) -> Mapping[int, Any] | None:
        nonlocal left
        if name not in made.kernels:
            return None
        written = results_of(interpreter(name), arguments, left)
        left -= interpreter(name).cost(arguments)
        return written

    if dialects.has_relay():
        return _run_graph(made.built, inputs, stand_in)
    return run_relax(hollow(made.stages), dialects.current().plain_builds[-1], entry, inputs, stand_in)


def interpretable(module: Any) -> set[str]:
    """The names of a Relax model's own kernels, if they are few, that are short and call nothing unknown."""
    kernels, found = functions_in(module) if kind_of(module) == "IRModule" else {}, set()
    for name, function in kernels.items() if len(kernels) <= _MOST_OWN_KERNELS else ():
        with suppress(InterpreterError):
            interpreter = Interpreter(function)
            if not interpreter.function.calls and interpreter.cost(None) <= QUICK_ACCESSES:
                found.add(name)
    return found


def run_as_written(
    built: Any, module: Any, build: Build, inputs: Mapping[Any, Any], names: Collection[str]
) -> list[Any]:
    """The outputs of a Relax model in which the kernels of these names are run by the interpreter."""

    def stand_in(name: str, arguments: list[Any]) -> Mapping[int, Any] | None:
        return results_of(interpreter_of(module[name]), arguments, 4 * QUICK_ACCESSES) if name in names else None

    return run_relax(built, build, "main", inputs, stand_in)


def hollow(stages: Sequence[Any]) -> Any:
    """A Relax model as its build has lowered it, built for the CPU with kernels that do nothing."""
    dialect = dialects.current()
    module = next(stage.module for stage in reversed(stages) if dialect.is_model(stage.module))
    for name, function in functions_in(module).items():
        module[name] = emptied(function)
    return dialect.tvm.relax.build(module, "llvm", relax_pipeline=None)


def run_relax(built: Any, build: Build, entry: str, inputs: Mapping[Any, Any], stand_in: Stand) -> list[Any]:
    """Run a Relax model, and show `stand_in` each call but those of the virtual machine's own functions."""
    dialect, errors = dialects.current(), list[Exception]()

    def on_call(_: Any, name: str, is_before: bool, __: Any, *args: Any) -> int:
        if not is_before or name.startswith("vm."):
            return 0
        try:
            written = stand_in(str(name), [arg.numpy() if hasattr(arg, "numpy") else arg for arg in args])
        except Exception as error:  # on its way through C++ it would lose its class
            errors.append(error)
            raise
        for position, array in (written or {}).items():
            args[position].copyfrom(array)
        return _SKIP_THE_CALL * (written is not None)

    device = dialect.tvm.device(dialect.device_kind(build))
    machine = dialect.tvm.relax.VirtualMachine(built, device)
    machine.set_instrument(on_call)
    try:
        return list(arrays_in(machine[entry](*(dialect.to_tensor(value, build) for value in inputs.values()))))
    except Exception as error:
        raise next(iter(errors), error) from None


def _run_graph(built: Any, inputs: Mapping[Any, Any], stand_in: Stand) -> list[Any]:
    """As Relay's graph executor does. Each of a node's results is an entry, with a shape and a dtype."""
    if built is None:
        raise NotEmulatedError("the graph executor cannot take it")
    graph, given = json.loads(built.get_graph_json()), {**inputs, **built.get_params()}
    starts, shapes, dtypes = graph["node_row_ptr"], graph["attrs"]["shape"][1], graph["attrs"]["dltype"][1]
    entries: list[Any] = []
    for number, node in enumerate(graph["nodes"]):
        results = [np.zeros(shapes[entry], dtypes[entry]) for entry in range(starts[number], starts[number + 1])]
        operands = [entries[starts[source] + index] for source, index, _ in node["inputs"]]
        if node["op"] == "null":
            results[0][...] = next(arrays_in(given[node["name"]]))
        elif (name := node["attrs"]["func_name"]) == "__nop":
            results[0] = operands[0].reshape(results[0].shape)
        elif (written := stand_in(name, operands + results)) is None:
            raise NotEmulatedError(f"`{name}` is no TIR function")
        else:
            results = [written.get(len(operands) + index, result) for index, result in enumerate(results)]
        entries += results
    return [entries[starts[source] + index] for source, index, _ in graph["heads"]]
