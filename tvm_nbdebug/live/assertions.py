"""A failed assertion that the output of a watched run, or a part of it, is close to some values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tvm_nbdebug.live.stack import LiveFrame
from tvm_nbdebug.trial.job import Expectation, Job

_MODULES = ("numpy.testing", "torch.testing")
#: What those call the two sides.
_SIDES = (("actual", "desired"), ("actual", "expected"), ("x", "y"))


def expectation_in(error: BaseException, stack: list[LiveFrame], runs: Sequence[Job]) -> tuple[Job, Expectation] | None:
    """The run that an assertion is about, and what it expects. None for any other error."""
    live = next((live for live in stack if live.module.startswith(_MODULES)), None)
    if not isinstance(error, AssertionError) or not live or not runs or "less" in live.frame.function:
        return None
    from tvm_nbdebug.trial.arrays import is_numeric, to_numpy

    names = next((pair for pair in _SIDES if set(pair) <= live.locals.keys()), ())
    sides = [to_numpy(live.locals[name]) for name in names]
    if not sides or not all(map(is_numeric, sides)):
        return None
    tolerance = _tolerance(live.locals, sides[0])
    first, second = (next(_expectations(ours, theirs, runs, tolerance), None) for ours, theirs in (sides, sides[::-1]))
    return (
        (first[0], replace(first[1], source=second[0]))
        if first and second and first[0] is not second[0]
        else first or second
    )


def _expectations(
    ours: Any, theirs: Any, runs: Sequence[Job], tolerance: tuple[float, float]
) -> Iterator[tuple[Job, Expectation]]:
    """For each run, the latest first, that gave some of the values of `ours` which the assertion refuses."""
    import numpy as np

    from tvm_nbdebug.trial.arrays import arrays_in, cast, is_numeric

    fits = theirs.shape == ours.shape or not theirs.ndim
    expected = np.broadcast_to(theirs, ours.shape).ravel() if fits else None
    is_refused = (
        ~np.isclose(cast(ours, "float64").ravel(), cast(expected, "float64"), *tolerance, True) if fits else None
    )
    if is_refused is not None and (is_nan := is_refused & np.isnan(cast(ours, "float64").ravel())).any():
        is_refused = is_nan  # of several runs, that one matters most
    for job in reversed(runs):
        for index, output in enumerate(arrays_in(job.run.outputs) if job.run and job.run.outputs is not None else ()):
            for asserted, places in _shared_elements(ours, output) if is_numeric(output) and output.size else ():
                if expected is None or is_refused is None:
                    yield job, Expectation({index: (None, theirs)}, *tolerance)
                elif is_refused[asserted].any() or not is_refused.any():
                    yield job, Expectation({index: (places, expected[asserted].copy())}, *tolerance)


def _shared_elements(asserted: Any, output: Any) -> Iterator[tuple[Any, Any]]:
    """The flat positions in each of the same elements: of all of both, a stack of runs, a view or a selection."""
    import numpy as np

    from tvm_nbdebug.trial.arrays import cast, is_float

    ours, flat, everywhere = cast(asserted, "float64").ravel(), cast(output, "float64").ravel(), np.arange(output.size)
    owner = asserted
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if ours.size and not ours.size % flat.size:
        rows = ours.reshape(-1, flat.size)
        same = np.flatnonzero(((rows == flat) | (np.isnan(rows) & np.isnan(flat))).all(axis=1))
        yield from ((everywhere + row * flat.size, everywhere) for row in same)
    if owner is not asserted and owner.dtype == output.dtype and owner.tobytes("A") == output.tobytes():
        start = (asserted.ctypes.data - owner.ctypes.data) // output.itemsize
        steps = (
            index * (stride // output.itemsize)
            for index, stride in zip(np.indices(asserted.shape, sparse=True), asserted.strides, strict=True)
        )
        yield np.arange(ours.size), np.broadcast_to(start + sum(steps), asserted.shape).ravel()
    elif is_float(output) and 0 < ours.size <= flat.size and (ours % 2**-8 != 0).any():  # no round numbers by chance
        values, first, counts = np.unique(flat, return_index=True, return_counts=True)
        found = np.searchsorted(values, ours).clip(max=values.size - 1)
        if (values[found] == ours).all():
            yield (unique := np.flatnonzero(counts[found] == 1)), first[found[unique]]


def _tolerance(given: Mapping[str, Any], array: Any) -> tuple[float, float]:
    if "decimal" in given:
        return 0.0, 1.5 * 10.0 ** -given["decimal"]
    if given.get("rtol", 0) is None:  # torch's own choice
        return {2: (1e-3, 1e-5), 4: (1.3e-6, 1e-5)}.get(array.itemsize, (1e-7, 1e-7))
    return float(given.get("rtol", 0)), float(given.get("atol", 0))
