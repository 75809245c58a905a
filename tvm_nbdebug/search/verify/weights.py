"""Whether a fix has kept the model's weights. That can be checked even where nothing builds to compare with."""

from collections import defaultdict
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.trial.job import Job

#: A smaller constant is a setting, which a fix may well change.
_LEAST_WEIGHT = 9
_SAMPLES = 64
#: By size, a mark for each weight that survives a transposition and a cast between floats.
Weights = defaultdict[int, set[bytes]]


def original_weights(case: Case) -> list[Weights]:
    """Those of the model before the user's passes, and after. Take them before the fix runs."""
    job = case.job
    if not job or job.source or job.module is None or not dialects.current().is_model(job.module):
        return []
    later = [case.scene.module] if job.steps and case.scene.module is not None else []
    return [_weights(module, job) for module in (job.module, *later)]


def has_other_weights(fixed: Job, originals: list[Weights]) -> bool:
    """A weight is gone, and one of its size that the original lacks has come."""
    if not originals or fixed.steps:  # a pass may fold weights into each other
        return False
    new = _weights(fixed.module, fixed)
    return all(any(old[size] - new[size] and new[size] - old[size] for size in list(old)) for old in originals)


def _weights(module: Any, job: Job) -> Weights:
    import numpy as np

    from tvm_nbdebug.trial.arrays import arrays_in, is_float

    graph, found = dialects.current().graph(), Weights(set)
    graph.read_module(module)
    constants = [node.value for node in graph.nodes if node.kind == "constant"]
    for array in arrays_in([*constants, *(job.build.params.values() if job.build else ())]):
        if array.size >= _LEAST_WEIGHT and is_float(array):
            with np.errstate(over="ignore"):
                bits = array.astype("float32").astype("float16").view("uint16")
            found[array.size].add(np.sort(bits, None, "stable")[:: array.size // _SAMPLES + 1].tobytes())
    return found
