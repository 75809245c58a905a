"""Frames folded into runs of one layer. labextension/src/model/stack.ts is its twin."""

from dataclasses import dataclass
from itertools import groupby

from tvm_nbdebug.report import Cause, Frame, Hint, Report


@dataclass
class LayerRun:
    """Consecutive frames of one layer and the plumbing among them, as indices into the stack."""

    layer: str
    indices: list[int]


@dataclass
class Stack:
    """The frames of a report or of one of its causes."""

    frames: list[Frame]
    failing: int | None
    hints: list[Hint]

    @classmethod
    def of(cls, owner: Report | Cause) -> "Stack":
        if isinstance(owner, Cause):
            return cls(owner.frames, None, [])
        known = owner.failing_frame in range(len(owner.frames))
        return cls(owner.frames, owner.failing_frame if known else None, owner.hints)

    def hints_at(self, index: int) -> list[Hint]:
        return [hint for hint in self.hints if hint.frame == index]

    def is_notable(self, index: int) -> bool:
        """Whether the frame starts open and is never folded."""
        return index == self.failing or bool(self.hints_at(index))

    def is_folded(self, index: int) -> bool:
        return self.frames[index].plumbing and not self.is_notable(index)

    def starts_open(self, run: LayerRun) -> bool:
        return (len(self.frames) - 1 if self.failing is None else self.failing) in run.indices

    def stretches(self, indices: list[int]) -> list[tuple[bool, list[int]]]:
        """The indices in order, split into (folded, neighbours)."""
        return [(folded, list(group)) for folded, group in groupby(indices, self.is_folded)]

    def runs(self) -> list[LayerRun]:
        runs: list[LayerRun] = []
        for folded, stretch in self.stretches(list(range(len(self.frames)))):
            plumbing_layer = self._plumbing_layer(stretch) if folded else None
            for index in stretch:
                layer = plumbing_layer or self.frames[index].layer
                if not runs or runs[-1].layer != layer:
                    runs.append(LayerRun(layer, []))
                runs[-1].indices.append(index)
        return runs

    def _plumbing_layer(self, stretch: list[int]) -> str:
        """Plumbing joins its caller's run, unless that is the user's or the call goes to another layer and language."""
        around = [self.frames[i] for i in (stretch[0] - 1, stretch[-1] + 1) if 0 <= i < len(self.frames)]
        if not around:
            return self.frames[stretch[0]].layer
        caller, callee = around[0], around[-1]
        if caller.layer != callee.layer and caller.language != callee.language:
            return "ffi"
        return self.frames[stretch[0]].layer if caller.layer == "user" else caller.layer

    def nearest(self, limit: int | None) -> set[int]:
        """At most `limit` indices: the outermost few, and those closest to the failure."""
        everything = range(len(self.frames))
        if limit is None or len(everything) <= limit:
            return set(everything)
        centre = everything[-1] if self.failing is None else self.failing
        outermost = limit // 4
        return {
            *everything[:outermost],
            *sorted(everything[outermost:], key=lambda i: abs(i - centre))[: limit - outermost],
        }
