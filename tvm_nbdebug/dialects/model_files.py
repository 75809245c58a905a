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
from tvm_nbdebug.trial.arrays import cast
from tvm_nbdebug.trial.job import Build, Context, Import, Job
from tvm_nbdebug.trial.reference import ModelError

Shape = tuple[int, ...]


def load(path: Path) -> SourceModel:
    try:
        if path.suffix == ".pt2":
            return open_model(import_module("torch.export").load(path))
        native = import_module("onnx").load(path, format="protobuf", load_external_data=False)
    except (ImportError, OSError):
        raise
    except Exception as error:
        raise ModelError(f"{path} is not an ONNX model or an exported PyTorch program ({first_line(error)})") from error
    if not native.graph.output:
        raise ModelError(f"{path} holds no model with an output")
    try:
        import_module("onnx").load_external_data_for_model(native, str(path.parent))
    except Exception as error:
        raise ModelError(f"{path} has weights in another file, which cannot be read: {first_line(error)}") from error
    return open_model(native)


def importer_of(model: SourceModel) -> str:
    """It is imported here, so that no trial has to."""
    import_module("tvm")
    if not (function := dialects.current().importers.get(model.framework)):
        raise ModelError("this TVM cannot import a program from torch.export")
    import_module(function.rpartition(".")[0])
    return function


def named_shapes(model: SourceModel, given: Sequence[tuple[str | None, Shape]]) -> dict[str, Shape]:
    """Shapes with no name are those of the inputs that no other names, in order."""
    shapes = {name: shape for name, shape in given if name}
    if unknown := sorted(shapes.keys() - model.inputs.keys()):
        raise ModelError(f"the model has no input called {unknown[0]!r}: it takes {list(model.inputs)}")
    free = [name for name in model.inputs if name not in shapes]
    if unnamed := [shape for name, shape in given if not name]:
        if len(unnamed) != len(free):
            raise ModelError(f"the model takes {list(model.inputs)}, so name the input of each --shape, as NAME=2x64")
        shapes |= dict(zip(free, unnamed, strict=True))
    sizes = dict[object, int]()
    for name, shape in shapes.items():
        if not (kind := model.inputs[name]).fits(shape):
            raise ModelError(f"input {name!r} has the shape {kind.shape}, which {shape} does not fit")
        sizes |= {symbol: size for symbol, size in zip(kind.shape or (), shape, strict=False) if symbol != "?"}
    for name, kind in model.inputs.items():  # one that has the same symbols has the same sizes
        others = tuple(size if isinstance(size, int) else sizes.get(size, -1) for size in kind.shape or ())
        if name not in shapes and others and not kind.is_static and -1 not in others:
            shapes[name] = others
    return shapes


def read_inputs(model: SourceModel, paths: Sequence[Path]) -> dict[str, Any]:
    """By their names, or else in order. The array of an .npy file has that file's name."""
    arrays, path = dict[str, Any](), ", ".join(map(str, paths))
    for one in paths:
        try:
            with one.open("rb") as file:
                found = np.load(file)
                arrays |= (
                    {str(one) if one.stem in arrays else one.stem: found} if isinstance(found, np.ndarray) else found
                )
        except OSError:
            raise
        except Exception as error:
            raise ModelError(f"{one} is not an .npz or .npy file of arrays") from error
    if not arrays.keys() >= model.inputs.keys():
        if len(arrays) != len(model.inputs):
            raise ModelError(f"{path} holds {list(arrays)}, and the model takes {list(model.inputs)}")
        arrays = dict(zip(model.inputs, arrays.values(), strict=True))
    for name, kind in model.inputs.items():
        if kind.dtype == "bfloat16" and arrays[name].dtype.kind == "f":  # which NumPy's files cannot name
            arrays[name] = cast(arrays[name], kind.dtype)
        if not kind.admits(arrays[name]):
            raise ModelError(
                f"input {name!r} must be {kind.shape} {kind.dtype}, not {arrays[name].shape} {arrays[name].dtype}"
            )
    return {name: arrays[name] for name in model.inputs}


def program_of(model: SourceModel, shapes: Mapping[str, Shape], inputs: Sequence[Path], target: str) -> SourceProgram:
    """Raises `ModelError` unless the model's own framework can run it."""
    model = model.repaired(Repairs(shapes))
    job = Job(Import(importer_of(model), None), build=Build("", read_target(target), context=Context(opt_level=3)))
    feed = read_inputs(model, inputs) if inputs else {} if shapes else model.examples()
    try:
        program = SourceProgram.of(job, model, feed or made_up(model), is_fed_by_user=bool(feed))
        _ = program.values
    except ModelError as refusal:
        given = "these inputs" if inputs else "random inputs, so check --shape or give --inputs"
        raise ModelError(f"{model.framework} itself cannot run the model on {given}: {refusal}") from refusal
    outputs = [program.values[name] for name in model.outputs if name in program.values]
    if outputs and not any(array.size for array in outputs):
        raise ModelError("at these sizes every output is empty, so there is nothing to check")
    return program


def read_target(text: str) -> Any:
    try:
        return import_module("tvm").target.Target(json.loads(text) if text.startswith("{") else text)
    except Exception as error:
        raise ModelError(f"TVM does not know the target {text!r}: {first_line(error)}") from error
