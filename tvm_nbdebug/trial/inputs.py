"""Inputs for a program that was given none, and the same inputs at another size."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tvm_nbdebug.trial.arrays import cast
from tvm_nbdebug.trial.reference import Type, Values

#: For a symbolic size whose real one is not known.
SYMBOLIC_SIZE = 8
#: Whether numbers have both signs, and the largest integer. Positive ones suit a logarithm, and small ones an index.
_RANGES = ((True, 99), (False, 7), (True, 1), (False, 1))


def seeded_inputs(types: Mapping[str, Type], symbolic_size: int = SYMBOLIC_SIZE) -> Iterator[dict[str, Any]]:
    """Random arrays, the most telling first. Take the first that the reference accepts. All ranks must be known."""
    has_integers = any("int" in kind.dtype for kind in types.values())
    for is_signed, largest in _RANGES if has_integers else _RANGES[:2]:
        random, feed = np.random.default_rng(0), dict[str, Any]()
        for name, kind in types.items():
            shape = [size if isinstance(size, int) else symbolic_size for size in kind.shape or ()]
            values: Any
            if "float" in kind.dtype:
                # A later matrix may be a weight, whose sums should stay near 1 through many layers.
                scale = (np.prod(shape) / max(*shape, 1)) ** -0.5 if feed and len(shape) > 1 and all(shape) else 1
                values = random.uniform(-scale if is_signed else 0.1 * scale, scale, shape)
            elif kind.dtype.endswith("int8") and largest > 1:
                values = random.integers(np.iinfo(kind.dtype).min * is_signed, np.iinfo(kind.dtype).max, shape)
            else:
                values = random.integers(not is_signed, 1 if kind.dtype == "bool" else largest, shape, endpoint=True)
            feed[name] = cast(values, kind.dtype)
        yield feed


def at_other_sizes(types: Mapping[str, Type], feed: Values) -> Iterator[dict[str, Any]]:
    """The same values, cut or repeated along each symbolic axis. Take the first that the reference accepts.

    Doubling keeps one length the sum of others, as a mask's is of a cache's and an input's.
    """
    for doubles in (False, True):
        resized = dict(feed)
        for name, kind in types.items():
            for axis, size in enumerate(kind.shape or ()):
                if isinstance(size, str) and (length := resized[name].shape[axis]):
                    new = 2 * length if doubles else length - 1 if length > 2 else length + 1
                    resized[name] = np.take(resized[name], np.arange(new) % length, axis)
        if any(resized[name] is not feed[name] for name in feed):
            yield resized
