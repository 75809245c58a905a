"""A failed assertion that a watched run's output is close to some values."""

from collections.abc import Mapping
from typing import Any

from tvm_nbdebug.live.stack import LiveFrame
from tvm_nbdebug.trial.job import Expectation, Job

_MODULES = ("numpy.testing", "torch.testing")
#: What those call the two sides.
_SIDES = (("actual", "desired"), ("actual", "expected"), ("x", "y"))


def expectation_in(error: BaseException, stack: list[LiveFrame], job: Job | None) -> Expectation | None:
    """None for any other error, and for an assertion about anything but one of the run's outputs, in any shape."""
    live = next((live for live in stack if live.module.startswith(_MODULES)), None)
    if not isinstance(error, AssertionError) or not live or not job or not job.run or "less" in live.frame.function:
        return None
    from tvm_nbdebug.trial.arrays import arrays_in

    names = next((pair for pair in _SIDES if set(pair) <= live.locals.keys()), ())
    sides = [_array(live.locals[name]) for name in names]
    for index, output in enumerate(arrays_in(job.run.outputs)):
        for ours, theirs in (sides, sides[::-1]) if sides else ():
            if _holds(ours, output):
                return Expectation({index: _shaped_like(theirs, ours, output)}, *_tolerance(live.locals, output))
    return None


def _array(value: Any) -> Any:
    import numpy as np

    from tvm_nbdebug.trial.arrays import arrays_in

    return next(arrays_in(value)) if hasattr(value, "numpy") else np.asarray(value)


def _holds(array: Any, output: Any) -> bool:
    import numpy as np

    is_numeric = array.dtype.kind in "biuf" and output.dtype.kind in "biuf"
    return is_numeric and array.size == output.size and np.array_equal(array.ravel(), output.ravel(), equal_nan=True)


def _shaped_like(expected: Any, actual: Any, output: Any) -> Any:
    import numpy as np

    fits = expected.shape == actual.shape or not expected.ndim
    return np.broadcast_to(expected, actual.shape).reshape(output.shape).copy() if fits else expected


def _tolerance(given: Mapping[str, Any], output: Any) -> tuple[float, float]:
    if "decimal" in given:
        return 0.0, 1.5 * 10.0 ** -given["decimal"]
    if given.get("rtol", 0) is None:  # torch's own choice
        return {2: (1e-3, 1e-5), 4: (1.3e-6, 1e-5)}.get(output.itemsize, (1e-7, 1e-7))
    return float(given.get("rtol", 0)), float(given.get("atol", 0))
