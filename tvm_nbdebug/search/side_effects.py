"""What a fix does besides its purpose: to the weights, the inputs, the dtypes and the layouts."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Graph
from tvm_nbdebug.dialects.perform import inputs_of
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.wording import code
from tvm_nbdebug.trial.arrays import arrays_in, cast, dtype_named, is_float, is_numeric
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


def swapped_input(job: Job, fixed: Job) -> str | None:
    """Words for an input of the user's that the fix has replaced by another of theirs."""
    given, used = _inputs(job), _inputs(fixed)
    for name in (name for name in given if name in used and not np.array_equal(given[name], used[name])):
        if other := next((key for key in given.keys() - used.keys() if np.array_equal(given[key], used[name])), None):
            return f"It gives {code(name)} the values that you gave for {code(other)}."
    return None


def conversions(job: Job, fixed: Job) -> Iterator[str]:
    """A sentence for each kind of value that the fix rounds, wraps or reads in another layout."""
    given, used = _inputs(job), _inputs(fixed)
    for name, (old, new) in ((name, (given[name], used[name])) for name in given if name in used):
        if old.dtype != new.dtype and not np.array_equal(cast(cast(old, new.dtype), old.dtype), old, is_float(old)):
            yield f"It converts {code(name)} from {old.dtype} to {new.dtype}, which {_loss(old.dtype, new.dtype)}."
        if old.size == new.size and old.squeeze().shape != new.squeeze().shape:
            yield f"It reads {code(name)}, of shape {old.shape}, in the shape {new.shape}."
    if job.module is None or not dialects.current().is_model(job.module):
        return
    before, after = (dialects.current().read(module) for module in (job.module, fixed.module))
    own = _casts(before)
    for old, new in sorted(_casts(after) - own):
        is_back = (new, old) in _casts(after) - own and ("float" in old) == ("float" in new)
        if not is_back and not np.can_cast(dtype_named(old), dtype_named(new)):
            yield f"It converts {old} to {new}, which {_loss(dtype_named(old), dtype_named(new))}."
    earlier = _layouts(before)
    for key, layout in _layouts(after).items():
        if (was := earlier.get(key, layout)) != layout:
            yield f"{code(key[0])} reads the same operands with `{key[2]}` {layout}, not {was}."


def _loss(old: Any, new: Any) -> str:
    return "rounds" if "float" in old.name or "float" in new.name else "wraps what does not fit"


def _inputs(job: Job) -> dict[str, Any]:
    """Also those that the model does not declare."""
    if not job.run or not dialects.current().is_model(job.module):
        return {}
    arrays = {key: next(arrays_in(value), None) for key, value in {**job.run.inputs, **inputs_of(job)}.items()}
    return {key: array for key, array in arrays.items() if isinstance(key, str) and is_numeric(array)}


def _casts(graph: Graph) -> set[tuple[str, str]]:
    pairs = ((node.inputs[0].dtype, node.dtype) for node in graph.operators("cast", "astype"))
    return {(old, new) for old, new in pairs if old and new}


def _layouts(graph: Graph) -> dict[tuple[str, object, str], str]:
    """By an operator, the shapes of its operands and the attribute's name."""
    return {
        (node.label, tuple(source.shape for source in node.inputs), name): value
        for node in graph.operators()
        for name, value in node.attributes.items()
        if name in ("layout", "data_layout", "kernel_layout")
        and not any(source.label in ("transpose", "permute_dims", "layout_transform") for source in node.inputs)
    }


def _weights(module: Any, job: Job) -> Weights:
    graph, found = dialects.current().graph(), Weights(set)
    graph.read_module(module)
    constants = [node.value for node in graph.nodes if node.kind == "constant"]
    for array in arrays_in([*constants, *(job.build.params.values() if job.build else ())]):
        if array.size >= _LEAST_WEIGHT and is_float(array):
            with np.errstate(over="ignore"):
                bits = array.astype("float32").astype("float16").view("uint16")
            found[array.size].add(np.sort(bits, None, "stable")[:: array.size // _SAMPLES + 1].tobytes())
    return found
