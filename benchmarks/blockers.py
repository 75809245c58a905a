"""Listing a model's blockers costs less than one build of it, and grows no faster than the model."""

import time

import numpy as np

from tests.models.making import floats, model_of, node
from tvm_nbdebug.dialects.model import Repairs, open_model
from tvm_nbdebug.dialects.model_files import importer_of
from tvm_nbdebug.dialects.source_program import SourceProgram, repairing
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.report import Report
from tvm_nbdebug.search.attempt import attempt
from tvm_nbdebug.search.blockers import Blockers, warmed_up
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Import, Job
from tvm_nbdebug.usercode.code import UserCode

_FEED = {"x0": floats(16, 64)}


def measure() -> list[tuple[str, float, float]]:
    (_, few), (build, many) = _seconds(layers=12), _seconds(layers=120)
    return [
        ("Listing the blockers of 1,080 nodes, against a build of the repaired model", many / build, 1.0),
        ("The same, against listing those of a tenth of the nodes", many / few, 10.0),
    ]


def _seconds(layers: int) -> tuple[float, float]:
    """Each layer is attention and a crop, which neither TVM imports."""
    nodes, constants = [], {"size": np.array([16, 64])}
    for i in range(layers):
        constants |= {f"{name}{i}": floats(64, 64, seed=i) / 8 for name in "wv"}
        nodes += [
            node("MatMul", f"x{i} w{i}", f"q{i}"),
            node("Transpose", f"x{i}", f"k{i}"),
            node("MatMul", f"q{i} k{i}", f"s{i}"),
            node("Softmax", f"s{i}", f"p{i}"),
            node("MatMul", f"p{i} x{i}", f"a{i}"),
            node("MatMul", f"a{i} v{i}", f"o{i}"),
            node("Add", f"o{i} x{i}", f"r{i}"),
            node("Tanh", f"r{i}", f"t{i}"),
            node("CenterCropPad", f"t{i} size", f"x{i + 1}"),
        ]
    model = open_model(model_of(nodes, _FEED, constants, 18, [f"x{layers}"]))
    budget, case = Budget(3600), Case(Report(None), Scene(None, Recording(), UserCode()), None, None)
    program = warmed_up(SourceProgram.of(Job(Import(importer_of(model), None)), model, _FEED), budget)
    started = time.perf_counter()
    blockers = list(Blockers(case, budget, program).others())
    listing = time.perf_counter() - started
    assert sum(len(blocker.culprits) for blocker in blockers) == layers
    repair = repairing(Repairs(expand=("CenterCropPad",), fold=True))
    built = attempt(program.job.until("build"), budget, "The repaired model", change=repair)
    assert built.passed, built.detail
    return built.seconds, listing
