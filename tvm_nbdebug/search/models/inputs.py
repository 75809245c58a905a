"""The inputs to try a model on: those of the watched run, else the user's arrays that fit, else made-up ones."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.model import Model, ModelError, Repairs, Type, open_model
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.trial.job import Import, Job

_TENSORS = ("Tensor", "NDArray")


def given_shapes(source: Import) -> dict[str, tuple[int, ...]]:
    """What the user told the importer."""
    shapes = source.options.get("shape") or source.options.get("shape_dict")
    given = shapes.items() if isinstance(shapes, Mapping) else ()
    return {
        name: tuple(map(int, shape)) for name, shape in given if all(isinstance(n, int | np.integer) for n in shape)
    }


def model_of(source: Import) -> Model:
    """As the importer saw it."""
    model, shapes = open_model(source.model), given_shapes(source)
    return model.repaired(Repairs(shapes)) if shapes else model


def run_inputs(model: Model, job: Job) -> dict[str, Any] | None:
    """Those of the job's run. Importers change names but keep the order, and put weights last."""
    given = {key: _array(value) for key, value in job.run.inputs.items()} if job.run else {}
    by_position = iter(value for key, value in given.items() if isinstance(key, int))
    feed = {name: given[name] if name in given else next(by_position, None) for name in model.inputs}
    if any(array is None for array in feed.values()):
        feed = dict(zip(model.inputs, given.values(), strict=False))
    return feed if job.run and _fits(model, feed) else None


def find_sample(model: Model, job: Job, variables: Mapping[str, Any]) -> tuple[Sample, bool]:
    """With whether its inputs are the user's own."""
    if (feed := run_inputs(model, job)) is not None:
        return Sample.of(model, feed), True
    for feed in (*_among(model, variables), model.examples()):
        if _fits(model, feed):
            with suppress(ModelError):  # it may have been meant for something else
                return Sample.of(model, feed), True
    return made_up(model), False


def made_up(model: Model) -> Sample:
    """Zeros and ones suit most tables as indices. Where the model refuses those, or gives NaN, all are positive."""
    if odd := [name for name, kind in model.inputs.items() if kind.shape is None]:
        raise ModelError(f"no input can be made up for {odd[0]!r}, which is not a tensor of a known rank")
    with suppress(ModelError):
        sample = Sample.of(model, _random(model.inputs, positive=False))
        if all(np.isfinite(sample.values[name]).all() for name in model.outputs if name in sample.values):
            return sample
    return Sample.of(model, _random(model.inputs, positive=True))


def _random(inputs: Mapping[str, Type], positive: bool) -> dict[str, Any]:
    random, sizes, feed = np.random.default_rng(0), dict[object, int](), {}
    for name, kind in inputs.items():
        dims = enumerate(kind.shape or ())
        shape = [
            n if isinstance(n, int) else sizes.setdefault(axis if n == "?" else n, 32 if axis else 1)
            for axis, n in dims
        ]
        values: Any
        if "float" in kind.dtype:
            values = random.uniform(0.1, 1, shape) if positive else random.normal(size=shape)
        else:
            values = random.integers(positive, 100 if kind.dtype.endswith("int8") else 2, shape)
        feed[name] = np.asarray(values).astype(kind.dtype)
    return feed


def _among(model: Model, variables: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A dict or a list of all the inputs, the latest first; then a variable for each."""
    latest = list(variables.values())[::-1]
    for value in latest:
        if type(value) is dict and value.keys() >= model.inputs.keys():
            yield {name: _array(value[name]) for name in model.inputs}
        elif type(value) in (list, tuple) and len(value) == len(model.inputs):
            yield dict(zip(model.inputs, map(_array, value), strict=True))
    yield {name: _array(variables.get(name)) for name in model.inputs}
    if len(model.inputs) == 1:
        yield from ({name: _array(value)} for value in latest for name in model.inputs)


def _fits(model: Model, feed: Mapping[str, Any]) -> bool:
    return all(feed.get(name) is not None and kind.admits(feed[name]) for name, kind in model.inputs.items())


def _array(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    with suppress(Exception):  # on another device, or of a dtype that NumPy lacks
        if type(value).__name__ in _TENSORS:
            return (value.detach() if hasattr(value, "detach") else value).numpy()
    return None
