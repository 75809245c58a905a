"""The iterations and threads that run a statement together."""

from typing import Any

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter.tree import InterpreterError


class Lanes(dict[Any, Any]):
    """The values of variables in `count` lanes: a scalar if all have the same, or else a column for each lane.

    Each lane continues one of its parent's, whose variables it takes when they are first asked for.
    """

    def __init__(self, parent: "Lanes | None" = None, picks: Any = None) -> None:
        self._parent, self._picks = parent, picks
        self.count: int = 1 if picks is None else len(picks)

    def __missing__(self, var: Any) -> Any:
        if self._parent is None:
            raise InterpreterError(f"the variable `{var.name}`, which nothing sets")
        value = self._parent[var]
        self[var] = value = value.take(self._picks, -1) if value.ndim and value.shape[-1] > 1 else value
        return value

    def where(self, condition: Any) -> "Lanes | None":
        """The lanes in which it holds. None if there are none."""
        if condition.all():
            return self
        return Lanes(self, np.flatnonzero(condition)) if condition.any() else None

    def spread(self, var: Any, values: Any) -> "Lanes":
        """A lane for each of these values of a variable, in each lane."""
        lanes = Lanes(self, np.repeat(np.arange(self.count), len(values)))
        lanes[var] = np.tile(values, self.count)
        return lanes

    def full(self, value: Any) -> Any:
        """A value with a column for every lane."""
        shape = (*value.shape[:-1], self.count)
        return value if value.shape == shape else np.broadcast_to(value, shape)
