"""The search for a smaller case. It knows nothing of TVM."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.search.reduce.case import Case, twin_operand


class Shrinker:
    """One predicate, one best case so far, and small steps that run until none of them makes progress.

    `best` only ever changes to a smaller case for which `fails` holds.
    """

    def __init__(self, start: Case, fails: Callable[[Case], bool]) -> None:
        self.best, self._fails = start, fails

    def shrink(self) -> None:
        before = None
        while before != self.best:
            before = self.best
            for part in ("calls", "functions", "passes"):
                self._drop(part)
            self._bypass()
            self._keep_constants_in_use()
            for part in ("contexts", "options", "constants", "values"):
                self._drop(part)

    def _consider(self, **changes: Any) -> bool:
        if is_better := self._fails(case := replace(self.best, **changes)):
            self.best = case
        return is_better

    def _drop(self, part: str) -> None:
        """Delta debugging: drop everything, else halves, else quarters, down to single items. The last go first."""
        size = len(getattr(self.best, part))
        while size:
            for end in range(len(getattr(self.best, part)), 0, -size):
                items = getattr(self.best, part)
                self._consider(**{part: items[: max(end - size, 0)] + items[end:]})
            size = (min(size, len(getattr(self.best, part))) + 1) // 2 if size > 1 else 0

    def _bypass(self) -> None:
        inner = [node for call in self.best.calls for node in _inside(call)]
        for node in (*self.best.calls, *inner):
            if node not in self.best.bypassed and twin_operand(node):
                self._consider(bypassed=(*self.best.bypassed, node))

    def _keep_constants_in_use(self) -> None:
        """This leaves the script as it is, and spares `_drop` the weights of calls that are gone."""
        users = [user for call in self.best.calls for user in (call, *_inside(call))]
        near = {node for user in users for source in user.inputs for node in (source, *source.inputs)}
        constants, values = ([n for n in part if n in near] for part in (self.best.constants, self.best.values))
        self._consider(constants=tuple(constants), values=tuple(values))


def _inside(call: Node) -> list[Node]:
    """The nodes of the function that a call holds."""
    return [node for source in call.inputs if source.label == "function" for node in source.ancestors()]
