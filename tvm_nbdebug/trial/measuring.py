"""The questions that the judge of a run asks a reference. Each answer is plain data, since it may come from a trial."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tvm_nbdebug.trial.anomalies import Anomalies, NotFinite, StrayIndex
from tvm_nbdebug.trial.arrays import arrays_in, cast, is_numeric
from tvm_nbdebug.trial.judge import Difference, Tolerance
from tvm_nbdebug.trial.reference import ModelError, Part, Reference, StrayReadError, UnsupportedError, Values
from tvm_nbdebug.trial.rounding import Expected, Noise


@dataclass
class Measurement:
    """What a reference makes of one set of inputs. `expected` is None if it could not get to the outputs."""

    name: str
    expected: Expected | None = None
    #: For each output array, whether it depends on a random part.
    is_random: list[bool] = field(default_factory=list)
    #: The bytes of each tensor on the way.
    sizes: dict[str, int] = field(default_factory=dict)
    not_finite: NotFinite | None = None
    stray_index: StrayIndex | None = None
    #: The position of the part whose results depend on memory outside its operands.
    stray_read: int | None = None
    #: Why the framework refuses these inputs.
    refusal: str | None = None

    def comparable(self, arrays: Sequence[Any]) -> list[Any]:
        """With None in place of the random ones."""
        is_random = [*self.is_random, *[False] * len(arrays)]
        return [None if random else array for array, random in zip(arrays, is_random, strict=False)]


@dataclass
class PartCheck:
    """One part's results in TVM, against the reference's from the very same operands."""

    position: int
    difference: Difference | None
    #: The rest is only for a part that differs.
    operands: Values = field(default_factory=dict)
    actual: Values = field(default_factory=dict)
    expected: Expected | None = None
    #: What each engine gives in a wider dtype, rounded to the declared one.
    wide: list[list[Any]] = field(default_factory=list)
    #: Why the reference is not enough to blame TVM by.
    doubt: str | None = None


def measure(
    reference: Reference, feed: Values, candidates: Sequence[Sequence[Any]] | None, lowered: str | None
) -> Measurement | str:
    """Or else why the reference cannot compute the program. `candidates` are the outputs that will be judged."""
    noise, anomalies, found = Noise(reference, lowered), Anomalies(reference, feed), Measurement(reference.name)
    parts = reference.upstream(reference.outputs)

    def step(part: Part, operands: Values) -> Values:
        stray = anomalies.check_indices(part, operands)
        is_clipped = part.attributes.get("mode") == "clip"
        found.stray_index = found.stray_index or (stray if stray and (stray.input or not is_clipped) else None)
        if stray and not is_clipped:
            raise ModelError(f"the index {stray.value} is outside a table of {stray.table_size:,}")
        found.stray_read = reference.positions[part]
        results = noise.observe(part, operands)
        anomalies.check_results(part, operands, results)
        found.sizes |= {name: value.nbytes for name, value in results.items() if is_numeric(value)}
        found.stray_read = None
        return results

    try:
        values = reference.walk(parts, feed, reference.outputs, step)
    except UnsupportedError as error:
        return str(error)
    except StrayReadError:
        return found
    except ModelError as refusal:
        found.refusal, found.stray_read = str(refusal), None
        return found
    outputs = [name for name in reference.outputs if name in values]
    random = _random_values(parts)
    found.is_random = [name in random for name in outputs for _ in arrays_in(values[name])]
    candidates = None if candidates is None else list(map(found.comparable, candidates))
    found.expected = noise.measure(parts, feed, [(name, values[name]) for name in outputs], candidates)
    found.name, found.not_finite = reference.name, anomalies.not_finite
    return found


def widely(reference: Reference, feed: Values) -> list[Any] | None:
    """The outputs when every operator computes in a wider float, and no result is rounded back."""
    step = partial(reference.compute, wide=True)
    with suppress(ModelError):
        values = reference.walk(reference.upstream(reference.outputs), feed, reference.outputs, step)
        return list(arrays_in([values[name] for name in reference.outputs if name in values]))
    return None


def check_parts(
    reference: Reference, window: slice, values: Values, ours: Values, lowered: str | None, asked: Tolerance | None
) -> tuple[list[PartCheck], dict[str, Any] | None]:
    """Checks `ours`, TVM's values for some parts, and gives those that the later parts need.

    Each part is given what TVM's was given, so that no earlier difference counts against it.
    """
    parts, noise, checks = reference.upstream(reference.outputs), Noise(reference, lowered), list[PartCheck]()

    def step(part: Part, operands: Values) -> Values:
        results = dict(reference.compute(part, operands))
        if actual := {name: ours[name] for name in part.outputs if name in ours and name in results}:
            checks.append(_check(noise, part, operands, actual, [(name, results[name]) for name in actual], asked))
        fitting = (name for name in actual if actual[name].shape == results[name].shape)
        return results | {name: cast(actual[name], results[name].dtype) for name in fitting}

    needed = {*reference.outputs, *(name for part in parts[window.stop :] for name in part.inputs)}
    made = {*values, *(name for part in parts[window] for name in part.outputs)}
    with suppress(ModelError, StrayReadError):  # as may happen on the results of a wrong part
        return checks, reference.walk(parts[window], values, needed & made, step)
    return checks, None


def _check(
    noise: Noise, part: Part, operands: Values, actual: Values, exact: list[tuple[str, Any]], asked: Tolerance | None
) -> PartCheck:
    reference, ours, theirs = noise.reference, list(actual.values()), [array for _, array in exact]
    position, expected = reference.positions[part], Expected(theirs, [0.0] * len(theirs))
    if part.is_random and all(a.shape == b.shape for a, b in zip(ours, theirs, strict=True)):
        return PartCheck(position, None)
    if part.chooses:
        data = operands[part.inputs[0]]
        ours = [b if _same_choice(data, a, b) else a for a, b in zip(ours, theirs, strict=True)]
    if not (found := expected.difference(ours, asked)).agrees:
        noise.observe(part, operands)
        expected = noise.measure([part], operands, exact, [ours])
        found = expected.difference(ours, asked)
    if found.agrees:
        return PartCheck(position, found)

    def asking(engine: str, *, wide: bool) -> list[Any]:
        with suppress(ModelError):
            results = reference.compute(part, operands, wide=wide, engines=[engine])
            return [cast(results[name], right.dtype) for name, right in exact]
        return []

    first, *others = reference.engines
    check = PartCheck(position, found, operands, actual, expected)
    check.wide = [asking(engine, wide=True) for engine in reference.engines if found.is_slight]
    if reference.computed_by[part] != first:
        check.doubt = f"Only {reference.computed_by[part]} could compute it, and that has faults of its own."
    elif ally := next((e for e in others if expected.around(asking(e, wide=False)).difference(ours).agrees), None):
        check.doubt = f"The references disagree: {ally} gives what TVM does, and {first} does not."
    return check


def _random_values(parts: Sequence[Part]) -> set[str]:
    names = set[str]()
    for part in parts:
        if part.is_random or (not part.measures and not names.isdisjoint(part.inputs)):
            names.update(part.outputs)
    return names


def _same_choice(data: Any, ours: Any, theirs: Any) -> bool:
    """Whether both are positions of equal elements, along whichever axis fits their shape."""
    if theirs.dtype.kind not in "iu" or ours.shape != theirs.shape or ours.min(initial=0) < 0:
        return False
    views: list[Any] = [(data.ravel(), 0, (-1,))] if theirs.size == 1 else []
    for axis in range(data.ndim):
        others = data.shape[:axis] + data.shape[axis + 1 :]
        if others in (theirs.shape, theirs.shape[:axis] + theirs.shape[axis + 1 :]):
            views.append((data, axis, (*data.shape[:axis], -1, *data.shape[axis + 1 :])))
    for view, axis, shape in views:
        with suppress(IndexError):
            one, other = (np.take_along_axis(view, p.astype("int64").reshape(shape), axis) for p in (ours, theirs))
            if np.array_equal(one, other, equal_nan=data.dtype.kind == "f"):
                return True
    return False
