"""`tvm-nbdebug check`: every blocker of a model file, and the comparison, with no notebook."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import environment
from tvm_nbdebug.dialects.model import Model, ModelError, Repairs, open_model
from tvm_nbdebug.live.source_node import describe_node
from tvm_nbdebug.report import Comparison, Error, Fix, Report
from tvm_nbdebug.search.models import wording
from tvm_nbdebug.search.models.bench import Bench, first_line
from tvm_nbdebug.search.models.inputs import made_up
from tvm_nbdebug.search.models.mending import Mender
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.search.reference import runs_here
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Build, Import, Job
from tvm_nbdebug.usercode.code import UserCode

_LAYERS = {"import": "frontend", "build": "driver", "run": "runtime"}


@dataclass
class Checked:
    """`repairs` are those that make the model right: none for a model that is, and None if nothing does."""

    report: Report
    repairs: Repairs | None = None


def load(path: Path) -> Model:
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


def importer_of(model: Model) -> str:
    """It is imported here, so that no trial has to."""
    import_module("tvm")
    if not (function := dialects.current().importers.get(model.framework)):
        raise ModelError("this TVM cannot import a program from torch.export")
    import_module(function.rpartition(".")[0])
    return function


def read_inputs(model: Model, path: Path) -> dict[str, Any]:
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


def check(model: Model, shapes: Mapping[str, Sequence[int]], inputs: Path | None, target: str, budget: Budget) -> None:
    """Hands a `Checked` to the budget after each finding."""
    if unknown := sorted(shapes.keys() - model.inputs.keys()):
        raise ModelError(f"the model has no input called {unknown[0]!r}: it takes {list(model.inputs)}")
    model = model.repaired(Repairs(shapes)) if shapes else model
    feed = read_inputs(model, inputs) if inputs else {} if shapes else model.examples()
    try:
        sample = Sample.of(model, feed) if feed else made_up(model)
    except ModelError as refusal:
        given = "these inputs" if inputs else "made-up inputs, so check --shape or give --inputs"
        raise ModelError(f"{model.framework} itself cannot run the model on {given}: {refusal}") from refusal
    build = Build(dialects.current().plain_builds[-1].function, _target(target))
    bench = Bench(Job(Import(importer_of(model), None)), budget, build.target, runs=runs_here(build))
    bench.warm_up(model)
    report = Report(None, origin="live", target=target, environment=environment(), experiments=bench.experiments)

    def tell(is_over: bool = False) -> None:
        if mender.blockers:
            wording.state(report, model, mender.blockers, is_over=is_over)
            report.operator = describe_node(model, mender.blockers[0].node, sample.type, UserCode())
        budget.keep(Checked(report))

    symbolic = [name for name in feed if any(isinstance(size, str) for size in model.inputs[name].shape or "")]
    mender = Mender(bench, sample, {name: feed[name].shape for name in symbolic}, tell)
    mender.list_blockers()
    is_right = mender.mend()
    tell(is_over=True)
    repairs = replace(mender.repairs, shapes={**shapes, **mender.repairs.shapes})
    report.notices = wording.limits(model, mender.survey.unchecked, bool(feed))
    if failed := next((blocker for blocker in mender.blockers if blocker.outcome.kind != "differs"), None):
        kind, _, message = failed.outcome.detail.partition(": ")
        report.error, report.layer = Error(kind, message), _LAYERS[failed.stage]
    else:
        report.comparison = _comparison(mender, is_right)
    if is_right and mender.blockers:
        caveat = wording.caveat(model, repairs, is_pinned=bool(mender.repairs.shapes))
        code = f"import tvm_nbdebug\n\nrepaired = tvm_nbdebug.repair(model, {wording.arguments(repairs)})"
        status: Any = "matches" if bench.last_stage == "run" else "runs"
        report.hints[0].fix = Fix(code, status, caveat=caveat, stopgap=bool(repairs.outside))
    budget.keep(Checked(report, repairs if is_right else None))


def _target(text: str) -> Any:
    try:
        return import_module("tvm").target.Target(json.loads(text) if text.startswith("{") else text)
    except Exception as error:
        raise ModelError(f"TVM does not know the target {text!r}: {first_line(error)}") from error


def _comparison(mender: Mender, is_right: bool) -> Comparison:
    model = mender.sample.model
    wrong = next((b for b in mender.blockers if b.outcome.kind == "differs"), None)
    if wrong:
        return Comparison(
            "differs",
            model.reference,
            summary=f"First difference at {wording.code(wrong.node.title)}: {wrong.outcome.detail}.",
        )
    if mender.whole and mender.whole.kind == "differs":
        return Comparison(
            "differs", model.reference, summary=f"Each node is right alone, but not the whole: {mender.whole.detail}."
        )
    if not is_right:
        detail = f": {mender.whole.detail}" if mender.whole and mender.whole.detail else ""
        return Comparison("unchecked", model.reference, summary=f"The whole model does not run{detail}.")
    if mender.bench.last_stage != "run":
        return Comparison("unchecked", model.reference, summary="The model builds, for a target that cannot run here.")
    return Comparison("agrees", model.reference, summary="The model imports, builds and gives the same results.")
