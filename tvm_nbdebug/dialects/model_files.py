"""A source model and its inputs from their files, with no notebook."""

import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.model import Repairs, SourceModel, open_model
from tvm_nbdebug.dialects.source_inputs import made_up
from tvm_nbdebug.dialects.source_program import SourceProgram
from tvm_nbdebug.trace.exception import first_line
from tvm_nbdebug.trial.job import Build, Context, Import, Job
from tvm_nbdebug.trial.reference import ModelError


def load(path: Path) -> SourceModel:
    try:
        if path.suffix == ".pt2":
            return open_model(import_module("torch.export").load(path))
        model = open_model(import_module("onnx").load(path, format="protobuf"))
    except (ImportError, OSError):
        raise
    except Exception as error:
        raise ModelError(f"{path} is not an ONNX model or an exported PyTorch program ({first_line(error)})") from error
    if not model.outputs:
        raise ModelError(f"{path} holds no model with an output")
    return model


def importer_of(model: SourceModel) -> str:
    """It is imported here, so that no trial has to."""
    import_module("tvm")
    if not (function := dialects.current().importers.get(model.framework)):
        raise ModelError("this TVM cannot import a program from torch.export")
    import_module(function.rpartition(".")[0])
    return function


def read_inputs(model: SourceModel, path: Path) -> dict[str, Any]:
    """By their names, or else in the file's order."""
    try:
        with np.load(path) as file:
            arrays = dict(file)
    except OSError:
        raise
    except Exception as error:
        raise ModelError(f"{path} is not an .npz file of arrays") from error
    if not arrays.keys() >= model.inputs.keys():
        if len(arrays) != len(model.inputs):
            raise ModelError(f"{path} holds {list(arrays)}, and the model takes {list(model.inputs)}")
        arrays = dict(zip(model.inputs, arrays.values(), strict=True))
    for name, kind in model.inputs.items():
        if not kind.admits(arrays[name]):
            raise ModelError(
                f"input {name!r} must be {kind.shape} {kind.dtype}, not {arrays[name].shape} {arrays[name].dtype}"
            )
    return {name: arrays[name] for name in model.inputs}


def program_of(
    model: SourceModel, shapes: Mapping[str, Sequence[int]], inputs: Path | None, target: str
) -> SourceProgram:
    """Raises `ModelError` unless the model's own framework can run it."""
    if unknown := sorted(shapes.keys() - model.inputs.keys()):
        raise ModelError(f"the model has no input called {unknown[0]!r}: it takes {list(model.inputs)}")
    model = model.repaired(Repairs(shapes))
    job = Job(Import(importer_of(model), None), build=Build("", read_target(target), context=Context(opt_level=3)))
    feed = read_inputs(model, inputs) if inputs else {} if shapes else model.examples()
    try:
        program = SourceProgram.of(job, model, feed or made_up(model), is_fed_by_user=bool(feed))
        _ = program.values
    except ModelError as refusal:
        given = "these inputs" if inputs else "seeded inputs, so check --shape or give --inputs"
        raise ModelError(f"{model.framework} itself cannot run the model on {given}: {refusal}") from refusal
    return program


def read_target(text: str) -> Any:
    try:
        return import_module("tvm").target.Target(json.loads(text) if text.startswith("{") else text)
    except Exception as error:
        raise ModelError(f"TVM does not know the target {text!r}: {first_line(error)}") from error
