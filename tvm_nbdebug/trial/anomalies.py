"""What a reference's own values show: where a NaN or an Inf begins, and an index that is outside its table."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from tvm_nbdebug.trial.arrays import is_finite, is_float, is_numeric
from tvm_nbdebug.trial.reference import Part, Reference, Values


class NotFinite(NamedTuple):
    """Where it begins: at an input that holds it already, or else at a part whose operands have these ranges."""

    kind: Literal["NaN", "Inf"]
    #: The position of the part that makes it, or that first reads the input.
    position: int
    input: str | None = None
    ranges: tuple[tuple[str, float, float], ...] = ()


class StrayIndex(NamedTuple):
    position: int
    value: int
    table_size: int
    #: The input that holds it, if one does.
    input: str | None


@dataclass
class Anomalies:
    """It is shown each part's operands and results, in order."""

    reference: Reference
    feed: Values
    stray: StrayIndex | None = None
    _origins: dict[str, NotFinite] = field(default_factory=dict)

    @property
    def not_finite(self) -> NotFinite | None:
        """The origin of one that reaches an output. One that is masked on the way is no fault."""
        found = [self._origins[name] for name in self.reference.outputs if name in self._origins]
        return next(iter(found), None)

    def check_indices(self, part: Part, operands: Values) -> StrayIndex | None:
        table, indices = (operands.get(name, ()) for name in (*part.inputs, "", "")[:2])
        if part.lookup_axis is None or not is_numeric(table) or not is_numeric(indices) or is_float(indices):
            return None
        size, wide = table.shape[part.lookup_axis], indices.astype("int64")
        wraps = self.reference.wraps_indices and part.attributes.get("mode") != "fast"
        if not (outside := wide[(wide >= size) | (wide < -size * wraps)]).size:
            return None
        read = {part.inputs[1], *(name for p in self.reference.upstream(part.inputs[1:2]) for name in p.inputs)}
        holder = next((name for name in self.feed if name in read and np.any(self.feed[name] == outside[0])), None)
        return StrayIndex(self.reference.positions[part], int(outside[0]), size, holder)

    def check_results(self, part: Part, operands: Values, results: Values) -> None:
        for name, array in results.items():
            if not is_finite(array) and (origin := self._origin(part, operands, _has_nan(array))):
                self._origins[name] = origin

    def _origin(self, part: Part, operands: Values, is_nan: bool) -> NotFinite | None:
        """None for an Inf that was given, as a mask's is: in an input, a constant or an attribute."""
        position = self.reference.positions[part]
        if earlier := next((self._origins[name] for name in operands if name in self._origins), None):
            return earlier
        if holder := next((name for name in operands if name in self.feed and _has_nan(operands[name])), None):
            return NotFinite("NaN", position, holder)
        is_given = not all(map(is_finite, operands.values())) or any("inf" in text for text in part.attributes.values())
        if not is_nan and (is_given or self.reference.is_static(part)):
            return None
        arrays = {name: value for name, value in operands.items() if is_numeric(value) and value.size}
        ranges = tuple((name, float(array.min()), float(array.max())) for name, array in arrays.items())
        return NotFinite("NaN" if is_nan else "Inf", position, None, ranges)


def _has_nan(value: Any) -> bool:
    return is_float(value) and bool(np.isnan(value).any())
