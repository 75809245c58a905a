"""The inputs to try a source model on: those of the watched run, else the user's arrays that fit, else random ones."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.model import Repairs, SourceModel, open_model
from tvm_nbdebug.dialects.perform import loaded
from tvm_nbdebug.dialects.source_program import SourceProgram
from tvm_nbdebug.trial.arrays import arrays_in, cast, is_finite, is_numeric, to_numpy
from tvm_nbdebug.trial.inputs import seeded_inputs
from tvm_nbdebug.trial.job import Import, Job
from tvm_nbdebug.trial.reference import ModelError, Type, Values

_TENSORS = ("Tensor", "NDArray")
#: For a symbolic size other than the batch's. A convolution or a pool may need some room.
_LENGTH = 32


def model_of(source: Import) -> SourceModel:
    """As the importer saw it."""
    return open_model(source.model).repaired(Repairs(source.shapes))


def run_inputs(model: SourceModel, job: Job) -> dict[str, Any] | None:
    """Those of the job's run, if they fit. Importers change names but keep the order, and put weights last."""
    given = {key: _array(value) for key, value in job.run.inputs.items()} if job.run else {}
    by_position = iter(value for key, value in given.items() if isinstance(key, int))
    feed = {name: given[name] if name in given else next(by_position, None) for name in model.inputs}
    if any(array is None for array in feed.values()):
        feed = dict(zip(model.inputs, given.values(), strict=False))
    if job.run and job.run.outputs is not None:  # it ran, so Relay has converted the dtype of any NumPy array
        types = {name: kind.dtype for name, kind in model.inputs.items() if kind.shape is not None}
        feed = {name: a if a is None or name not in types else cast(a, types[name]) for name, a in feed.items()}
    return feed if job.run and _fits(model, feed) else None


def has_other_weights(job: Job, model: SourceModel) -> bool:
    """Whether a job was given other weights than its source model's, or that model has been edited since."""
    assert job.source and job.build and job.run  # noqa: PT018
    feed, names = run_inputs(model, job) or {}, {name for part in model.parts for name in part.inputs}
    own, fresh = defaultdict(list), loaded(Job(job.source, build=replace(job.build, params={})))
    imported = arrays_in([*fresh.build.params.values()]) if fresh.build else ()  # also those that no node reads
    for array in filter(is_numeric, [*feed.values(), *map(model.constant, names), *imported]):
        own[array.size].append(array)
    given = filter(is_numeric, arrays_in([*job.build.params.values(), *job.run.inputs.values()]))
    if not all(
        any(cast(array, known.dtype).tobytes() == known.tobytes() for known in own[array.size]) for array in given
    ):
        return True
    return not dialects.current().equal(fresh.module, job.module)


def runnable(job: Job, variables: Mapping[str, Any]) -> SourceProgram:
    """The job's source model on inputs that its framework accepts. Raises `ModelError` if there are none."""
    assert job.source
    model = model_of(job.source)
    ran = run_inputs(model, job)
    for feed in [ran] if ran is not None else (*_among(model, variables), model.examples()):
        if _fits(model, feed):
            with suppress(*[ModelError] * (ran is None)):  # a variable may have been meant for something else
                program = SourceProgram.of(job, model, feed)
                _ = program.values
                return program
    return SourceProgram.of(job, model, made_up(model), is_fed_by_user=False)


def made_up(model: SourceModel) -> Values:
    """The first random inputs on which the model gives finite outputs, or else on which it runs."""
    if odd := [name for name, kind in model.inputs.items() if kind.shape is None]:
        raise ModelError(f"no input can be made up for {odd[0]!r}, which is not a tensor of a known rank")
    sizes, types = dict[object, int](), dict[str, Type]()
    for name, kind in model.inputs.items():
        axes = ((axis if size == "?" else size, size, axis) for axis, size in enumerate(kind.shape or ()))
        shape = (n if isinstance(n, int) else sizes.setdefault(key, _LENGTH if axis else 1) for key, n, axis in axes)
        types[name] = Type(kind.dtype, tuple(shape))
    found: Values | ModelError = ModelError("it takes no random inputs")
    for feed in seeded_inputs(types):
        try:
            if all(map(is_finite, model.run(feed).values())):
                return feed
            found = feed
        except ModelError as refusal:
            found = refusal if isinstance(found, ModelError) else found
    if isinstance(found, ModelError):
        raise found
    return found


def _among(model: SourceModel, variables: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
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


def _fits(model: SourceModel, feed: Mapping[str, Any]) -> bool:
    return all(feed.get(name) is not None and kind.admits(feed[name]) for name, kind in model.inputs.items())


def _array(value: Any) -> Any:
    with suppress(Exception):  # of a dtype that NumPy lacks, or with no values
        if isinstance(value, np.ndarray | np.generic) or type(value).__name__ in _TENSORS:
            return to_numpy(value)
    return None
