"""A job for a model that was given to us, and not watched."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.trial.job import Import, Job, Run


def job_for(model: Any, inputs: Mapping[str, Any] | Sequence[Any], target: Any, params: Mapping[str, Any]) -> Job:
    """Import it if need be, build it in the current context, and run it."""
    from tvm_nbdebug.trial.arrays import to_numpy

    import_module("tvm.relay" if import_module("tvm") and dialects.has_relay() else "tvm.relax")
    dialect = dialects.of(model)
    pairs = (
        inputs.items() if isinstance(inputs, Mapping) else enumerate([inputs] if hasattr(inputs, "shape") else inputs)
    )
    given: dict[str | int, Any] = {key: to_numpy(v) for key, v in pairs}
    build = replace(dialect.plain_builds[-1], target=target, params=params, context=dialect.context())
    if isinstance(model, dialect.tvm.IRModule):
        return Job(module=dialect.copy(model), build=build, run=Run(dialect.entry(model)[0], given))
    source = _source(import_module("onnx").load(model) if isinstance(model, str | os.PathLike) else model, given)
    return Job(source, build=build, run=Run("main", dict(enumerate(_in_order(source.model, given).values()))))


def _source(model: Any, inputs: Mapping[str | int, Any]) -> Import:
    kind, importers = type(model).__name__, dialects.current().importers
    if kind == "ModelProto":
        shapes = {name: list(value.shape) for name, value in _in_order(model, inputs).items()}
        return Import(importers["ONNX"], model, {"shape" if dialects.has_relay() else "shape_dict": shapes})
    if kind == "ExportedProgram" and "PyTorch" in importers:
        return Import(importers["PyTorch"], model)
    raise TypeError(f"the model must be an IRModule, an ONNX model or, for Relax, a torch.export program, not {kind}")


def _in_order(model: Any, inputs: Mapping[str | int, Any]) -> dict[Any, Any]:
    """By the model's own names, which an importer may change."""
    if hasattr(model, "graph_signature"):
        names = list(model.graph_signature.user_inputs)
    else:
        weights = {weight.name for weight in model.graph.initializer}
        names = [value.name for value in model.graph.input if value.name not in weights]
    if missing := [name for index, name in enumerate(names) if name not in inputs and index not in inputs]:
        raise ValueError(f"the model's input {missing[0]!r} is not among the inputs")
    return {name: inputs.get(name, inputs.get(index)) for index, name in enumerate(names)}
