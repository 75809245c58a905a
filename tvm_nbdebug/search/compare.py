"""Runs what a fix built on seeded inputs, against the same model built for plain LLVM."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.graph import Graph, new_graph
from tvm_nbdebug.dialects.plain import dtype_of, shape_of
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Call
from tvm_nbdebug.trial.fork import in_child

_BUILDS = ("relay.build", "relay.vm.compile", "relax.build", "tvm.compile")
#: The largest difference allowed, as a share of the largest output. Schedules add in different orders.
_TOLERANCES = {"float16": 2e-2, "float32": 1e-3, "float64": 1e-9}
_SYMBOLIC_SIZE = 2


class Comparison(NamedTuple):
    """`agrees` is None when nothing was compared."""

    agrees: bool | None
    words: str


def compare(original: Any, seconds: float, fixed: Scene) -> Comparison:
    """The reference is the module that failed. Failing that, it is the fix's own, if that was for another target."""
    call = next((call for call in reversed(fixed.recording.calls_to(*_BUILDS)) if call.result is not None), None)
    if not call:
        return Comparison(None, "It builds no model, so no output was compared.")
    references = {}
    if original is not None and in_child(lambda: _is_same_model(original, call.module), seconds):
        references["the original model"] = original
    if target_text(call.arguments.get("target") or "llvm") != "llvm":
        references["the same model"] = call.module
    # Each run has its own process: seeded inputs may crash a model, and the original may crash the compiler.
    if references and not (actual := in_child(partial(_outputs, call), seconds)):
        return Comparison(None, "What it builds cannot run here on seeded inputs, so no output was compared.")
    for name, module in references.items():
        if expected := in_child(partial(_outputs, call, module), seconds):
            return _judge(actual, expected, f"{name} on plain LLVM")
    return Comparison(None, "No other build of this model works here, so no output was compared.")


def _judge(actual: list[Any], expected: list[Any], reference: str) -> Comparison:
    import numpy as np

    if [array.shape for array in actual] != [array.shape for array in expected]:
        return Comparison(None, f"Its outputs have other shapes than those of {reference}.")
    if not all(np.isfinite(array).all() for array in expected):
        return Comparison(None, "Seeded inputs give outputs that are not finite, so none was compared.")
    agrees, largest = True, 0.0
    for ours, theirs in zip(actual, expected, strict=True):
        difference = np.abs(ours.astype("float64") - theirs).max(initial=0)
        tolerance = max(_TOLERANCES.get(str(array.dtype), 0) for array in (ours, theirs))
        agrees &= bool(difference <= tolerance * np.abs(theirs.astype("float64")).max(initial=0))
        largest = np.maximum(largest, difference)
    verb = "matches" if agrees else "differs from"
    return Comparison(agrees, f"On seeded inputs it {verb} {reference} (largest difference {largest:.2g}).")


def _graph(module: Any) -> Graph:
    graph = new_graph()
    graph.read_module(module)
    return graph


def _is_same_model(original: Any, fixed: Any) -> bool:
    """A fix that makes the model again may have given it other inputs, or drawn other random weights."""
    weights = [{n.value.tobytes() for n in _graph(m).nodes if n.kind == "constant"} for m in (original, fixed)]
    return _signature(original) == _signature(fixed) and weights[0] <= weights[1]


def _entry(module: Any) -> tuple[str, Any]:
    """The name and the function that runs the model."""
    tvm = sys.modules["tvm"]
    module = module if isinstance(module, tvm.IRModule) else tvm.IRModule.from_expr(module)
    if not hasattr(tvm, "compile") and type(module["main"]).__module__.startswith("tvm.relay"):
        return "main", tvm.relay.transform.InferType()(module)["main"]
    functions = {var.name_hint: f for var, f in module.functions.items() if isinstance(f, tvm.relax.Function)}
    name = "main" if "main" in functions else min(functions)
    return name, functions[name]


def _signature(module: Any) -> list[tuple[str, Any, Any]]:
    inputs = map(new_graph().read, _entry(module)[1].params)
    return [(node.name or "", shape_of(node.type), dtype_of(node.type)) for node in inputs]


def _inputs(call: Call) -> dict[str, Any]:
    """Small positive numbers, which suit a variance, a logarithm and an index alike."""
    import numpy as np

    random, inputs = np.random.default_rng(0), dict[str, Any]()
    for name, shape, dtype in _signature(call.module):
        sizes = [size if isinstance(size, int) else _SYMBOLIC_SIZE for size in shape]
        is_weight = bool(inputs) and len(sizes) > 1
        spread = 1 / np.sqrt(np.prod(sizes) / max(sizes)) if is_weight else 1
        values = random.uniform(-spread if is_weight else 0.1, spread, sizes)
        inputs[name] = np.asarray(values if "float" in dtype else random.integers(0, 2, sizes), dtype)
    return {name: value for name, value in inputs.items() if name not in (call.arguments.get("params") or {})}


def _outputs(call: Call, reference: Any = None) -> list[Any]:
    """Of what the call built; or of `reference`, built with the call's weights for plain LLVM."""
    tvm, built, inputs = sys.modules["tvm"], call.result, _inputs(call)
    kind = (target_text(call.arguments.get("target")) or "llvm").split()[0]
    device = tvm.cpu() if reference is not None or kind == "llvm" else tvm.device(kind)
    if reference is not None:
        weights = {"params": call.arguments["params"]} if call.arguments.get("params") else {}
        os.environ["TOPHUB_LOCATION"] = "NONE"  # or old TVM downloads tuning logs for this build of ours
        with tvm.transform.PassContext(opt_level=1):  # the least that Relay's VM works with
            built = call.function(reference, target="llvm", **weights)
    if call.name == "relay.build":
        from tvm.contrib.graph_executor import GraphModule

        executor = GraphModule(built["default"](device))
        executor.run(**inputs)
        return [executor.get_output(index).numpy() for index in range(executor.get_num_outputs())]
    if call.name == "relay.vm.compile":
        return list(_arrays(tvm.runtime.vm.VirtualMachine(built, device).run(**inputs)))
    to_tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    function = tvm.relax.VirtualMachine(built, device)[_entry(call.module)[0]]
    return list(_arrays(function(*(to_tensor(value, device) for value in inputs.values()))))


def _arrays(value: Any) -> Iterator[Any]:
    if hasattr(value, "numpy"):
        yield value.numpy()
    else:
        for index in range(len(value)):
            yield from _arrays(value[index])
