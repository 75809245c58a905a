"""Listing a model's blockers costs less than one build of it, and grows no faster than the model."""

import time

import numpy as np

from tests.models.making import floats, model_of, node
from tvm_nbdebug.dialects.model import Repairs, open_model
from tvm_nbdebug.search.models.bench import Bench
from tvm_nbdebug.search.models.check import importer_of
from tvm_nbdebug.search.models.mending import Mender
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Import, Job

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
    bench = Bench(Job(Import(importer_of(model), None)), Budget(3600))
    bench.warm_up(model)
    started = time.perf_counter()
    mender = Mender(bench, sample := Sample.of(model, _FEED), {}, lambda: None)
    mender.list_blockers()
    listing = time.perf_counter() - started
    assert sum(len(blocker.nodes) for blocker in mender.blockers) == layers
    built = bench.run(sample, Repairs(expand=("CenterCropPad",), fold=True), "build")
    assert built.passed, built.detail
    return built.seconds, listing
