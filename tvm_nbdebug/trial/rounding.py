"""Measures how far rounding can move each element, by running the reference with rounding noise in every operator."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tvm_nbdebug.trial.arrays import arrays_in, cast, float_info, is_float, is_numeric
from tvm_nbdebug.trial.judge import Difference, Tolerance, gaps_between, judge
from tvm_nbdebug.trial.reference import ModelError, Part, Reference, Values

#: With this many, the chance that an element's spread comes out far too small is about one in a hundred million.
_MOST_SAMPLES = 16
#: As a share of a value. Kernels approximate `exp` and `erf`, and compute coordinates and attributes in float32.
_LEAST_NOISE = 32 * float(np.finfo("float32").eps)
#: A sum that loses more than this needs a wider dtype, and is not excused.
_MOST_NOISE = 0.02
_PROBED_ELEMENTS, _SAMPLED_RESULTS, _LARGEST_SEARCHED = 4, 16, 2**22


@dataclass
class Expected:
    """What a reference gives, with each element's spread under noise."""

    arrays: list[Any]
    spreads: list[Any]
    #: The epsilon of the coarsest dtype on the way to them.
    precision: float = 0.0
    samples: int = 0

    def around(self, arrays: Sequence[Any]) -> "Expected":
        """The same spreads about other values, if those have the same shapes."""
        fits = [array.shape for array in arrays] == [array.shape for array in self.arrays]
        return replace(self, arrays=list(arrays), spreads=self.spreads if fits else [0.0] * len(arrays))

    def differences(self, actual: Sequence[Any], asked: Tolerance | None = None) -> list[Difference]:
        """One for each array. None stands for an array that is not to be judged."""
        if len(actual) != len(self.arrays):
            return [Difference(False, f"{len(actual)} outputs, not {len(self.arrays)}", 1)]
        triples = zip(actual, self.arrays, self.spreads, strict=True)
        return [
            judge(right if ours is None else ours, right, spread, precision=self.precision, asked=asked)
            for ours, right, spread in triples
        ]

    def difference(self, actual: Sequence[Any], asked: Tolerance | None = None) -> Difference:
        """That of the array which is furthest from agreeing."""
        found = self.differences(actual, asked) or [Difference(True, "no outputs")]
        return max(found, key=lambda one: (not one.agrees, not one.agrees and not one.is_slight, one.error or 0))


@dataclass
class Noise:
    """The rounding noise of a reference's parts. `lowered` is a narrower float that the user's passes compute in."""

    reference: Reference
    lowered: str | None = None
    precision: float = 0.0
    #: How many terms a part adds up for one result. 0 if it only moves values, and so rounds nothing.
    _terms: dict[Part, float] = field(default_factory=dict)
    _probed: dict[object, float] = field(default_factory=dict)

    def observe(self, part: Part, operands: Values) -> Values:
        """Compute a part with no noise, and learn how much it rounds."""
        results = self.reference.compute(part, operands)
        floats = [array for array in results.values() if is_float(array)]
        quantises = any(map(_is_quantised, results.values())) and any(map(is_float, operands.values()))
        is_exact = not quantises and not (floats and self.lowered) and all(_is_moved(a, operands) for a in floats)
        self._terms[part] = 0 if is_exact else self._count_terms(part, operands) * part.depth
        self.precision = max(self.precision, 2**-8 * quantises, *map(self._epsilon, floats), 0)
        return results

    def measure(
        self,
        parts: Sequence[Part],
        values: Values,
        exact: Sequence[tuple[str, Any]],
        candidates: Sequence[Sequence[Any]] | None,
    ) -> Expected:
        """The spread of the `exact` results, by name, of observed parts.

        It stops once the candidates agree, or clearly never will. With None it goes on, so as to serve any.
        """
        arrays = list(arrays_in([value for _, value in exact]))
        expected, counts = Expected(arrays, [0.0] * len(arrays), self.precision), list[int]()
        while expected.samples < _MOST_SAMPLES and any(self._terms[part] for part in parts):
            counts.append(sum(found.count for actual in candidates or () for found in expected.differences(actual)))
            is_hopeless = len(counts) > 4 and counts[-1] > max(_MOST_SAMPLES, 0.9 * counts[-3])
            if candidates is not None and (not counts[-1] or is_hopeless):
                break
            self._add_sample(expected, parts, values, [name for name, _ in exact])
        return expected

    def _add_sample(self, expected: Expected, parts: Sequence[Part], values: Values, names: list[str]) -> None:
        random = np.random.default_rng(expected.samples)
        expected.samples += 1
        with suppress(ModelError):  # the noise has changed a size
            noisy = self.reference.walk(parts, values, names, lambda part, given: self._noisy(part, given, random))
            pairs = zip(arrays_in([noisy[name] for name in names]), expected.arrays, strict=False)
            for index, (moved, right) in enumerate(pairs):
                if moved.shape == right.shape and is_numeric(right):
                    gaps = gaps_between(moved, right)
                    expected.spreads[index] = np.maximum(expected.spreads[index], np.where(np.isinf(gaps), 0, gaps))

    def _noisy(self, part: Part, operands: Values, random: Any) -> Values:
        """Noise in the operands stands for a sum's cancellation, and noise in the results for its growth."""
        if not (terms := self._terms[part]):
            return self.reference.compute(part, operands)
        data = self._data(part, operands)
        shaken = {name: self._shaken(operands[name], terms, random, name == data[0] and terms > 2) for name in data}
        results = self.reference.sample(part, {**operands, **shaken})
        rounded = {
            name: terms > 2 or _is_narrowed(operands.get(next(iter(data), "")), v) for name, v in results.items()
        }
        return {name: self._shaken(value, terms, random, rounded[name]) for name, value in results.items()}

    def _shaken(self, value: Any, terms: float, random: Any, is_rounded: Any) -> Any:
        """`is_rounded`, for all elements or for each, says that rounding may have made even a round number."""
        if not is_float(value):
            return value
        epsilon = self._epsilon(value)
        share = max(min(epsilon * math.sqrt(terms) / 6, _MOST_NOISE), epsilon, _LEAST_NOISE)
        shares = (random.random(value.shape, "float32") - 0.5) * (3 * share)
        shares = shares if is_rounded is True else np.where(_is_round(value) & ~np.asarray(is_rounded), 0, shares)
        with np.errstate(all="ignore"):
            wide = value if value.itemsize >= 4 else cast(value, "float32")
            moved = cast(wide + wide * shares, self.lowered or value.dtype)
        return np.where(np.isfinite(moved), cast(moved, value.dtype), value)

    def _epsilon(self, array: Any) -> float:
        return max(float(float_info(dtype).eps) for dtype in (array.dtype, self.lowered or array.dtype))

    def _data(self, part: Part, operands: Values) -> list[str]:
        """The floats that flow through a part, largest first. A constant beside those may be a setting."""
        floats = [name for name, value in operands.items() if is_float(value) and value.size]
        flowing = [name for name in floats if name in self.reference.varying]
        return sorted(flowing or floats, key=lambda name: -operands[name].size)

    def _count_terms(self, part: Part, operands: Values) -> float:
        """By halving a few elements of an operand, and counting the results that then change."""
        name = next(iter(self._data(part, operands)), "")
        key = part.kind, *part.attributes.items(), *(getattr(value, "shape", None) for value in operands.values())
        if name not in self.reference.varying and (not name or operands[name].size < _PROBED_ELEMENTS**2):
            return 1
        if key not in self._probed:
            array, self._probed[key] = np.array(operands[name], order="C"), 1
            places = np.flatnonzero(np.isfinite(array) & (array != 0))
            chosen = np.random.default_rng(0).choice(places, min(_PROBED_ELEMENTS, places.size), replace=False)
            array.reshape(-1)[chosen] /= 2
            with suppress(ModelError):
                before, after = (
                    self.reference.compute(part, given, wide=array.itemsize < 4)
                    for given in (operands, {**operands, name: array})
                )
                pairs = [
                    (a, b) for a, b in zip(before.values(), after.values(), strict=False) if is_float(a) and a.size
                ]
                share = max((np.mean(a != b) for a, b in pairs if a.shape == b.shape), default=0)
                self._probed[key] = max(float(share) * places.size / max(chosen.size, 1), 1)
        return self._probed[key]


def _is_quantised(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.itemsize <= 2


def _is_narrowed(operand: Any, result: Any) -> Any:
    """A mask of the elements that a cast to a shorter float has changed."""
    is_cast = is_float(operand) and is_float(result) and operand.shape == result.shape
    return is_cast and result.itemsize < operand.itemsize and cast(result, operand.dtype) != operand


def _is_round(array: Any) -> Any:
    """A mask of numbers such as 3 and 0.5, which no rounding made. Noise in those would excuse a wrong `floor`."""
    bits = np.asarray(array, order="C").view(f"uint{8 * array.itemsize}")
    return bits % (1 << (float_info(array.dtype).nmant + 1) // 2) == 0


def _is_moved(result: Any, operands: Values) -> bool:
    """Whether some of a result's elements, drawn at random, are each an operand's, but for the sign."""
    places = np.random.default_rng(0).integers(0, max(result.size, 1), min(_SAMPLED_RESULTS, 4 * result.size))
    sample = [size for size in np.abs(cast(result.flat[places], "float64")) if 0 < size < np.inf]
    sizes = [
        np.abs(value if is_float(value) and value.itemsize >= 4 else cast(value, "float32"))
        for value in operands.values()
        if is_numeric(value) and value.size <= _LARGEST_SEARCHED
    ]
    # Zeros alone may be terms that have cancelled.
    return bool(sample) and all(any((others == size).any() for others in sizes) for size in sample)
