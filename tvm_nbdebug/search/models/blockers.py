"""Finds every node that TVM cannot do alone, on its real inputs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tvm_nbdebug.dialects.model import ModelError, Node, Repairs
from tvm_nbdebug.search.models import judge
from tvm_nbdebug.search.models.bench import Bench, Stage
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.trial.outcome import Outcome

#: Nodes share a build, since most work. Relay's importer takes quadratic time, so a batch stays small.
_BATCH = 48
_MOST_SUSPECTS = 3


@dataclass
class Blocker:
    """`nodes` are alike, and the first was tried. `piece` is the least model that shows the fault."""

    nodes: list[Node]
    piece: Sample
    outcome: Outcome
    stage: Stage = "run"
    #: False if the node works alone, and goes wrong only after the nodes before it.
    is_alone: bool = True
    #: In the first node's name. None while nothing is known to help.
    repairs: Repairs | None = None

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def is_missing(self) -> bool:
        """The importer has no converter for the operator."""
        return bool(re.search("operators are not supported|Unsupported function types", self.outcome.detail))

    @property
    def cause(self) -> tuple[object, ...]:
        return self.node.kind, self.outcome.kind, self.stage, self.outcome.failure


class Survey:
    """Iterating gives the blockers. `unchecked` are the nodes that could not be tried alone."""

    def __init__(self, bench: Bench, sample: Sample, suspect: str = "", *, quiet: bool = False) -> None:
        """`suspect` is the title of a node to begin with. In a decomposed torch model, only its module is the same."""
        self._bench, self._sample, self._suspect, self._quiet = bench, sample, suspect, quiet
        alike = defaultdict(list)
        for node in sample.model.upstream(sample.model.outputs):
            # What makes no tensor is tried with the nodes that read it, and a size is no tensor in TVM.
            if sample.results(node) and not node.measures and node.kind != "Constant":
                alike[sample.signature(node)].append(node)
        self._alike = {nodes[0]: nodes for nodes in alike.values()}
        self.unchecked = list[Node]()

    def __iter__(self) -> Iterator[Blocker]:
        scope = self._suspect.rpartition(": ")[0]
        suspects = [node for node in self._alike if node.title == self._suspect]
        suspects = suspects or [node for node in self._alike if scope and node.scope == scope][:_MOST_SUSPECTS]
        for node in suspects:
            yield from self._search([node])
        # Apart, so that a static value always reaches the node that reads it as a constant.
        is_static, done = self._sample.model.is_static, len(suspects)
        for static in (False, True):
            nodes = [node for node in self._alike if node not in suspects and is_static(node) == static]
            for batch in (nodes[start : start + _BATCH] for start in range(0, len(nodes), _BATCH)):
                if not self._quiet:
                    self._bench.budget.say(f"Trying each distinct node alone: {done} of {len(self._alike)}")
                yield from self._search(batch)
                done += len(batch)

    def _search(self, nodes: Sequence[Node]) -> Iterator[Blocker]:
        try:
            piece = self._sample.piece(nodes)
        except ModelError:
            self.unchecked += nodes if len(nodes) == 1 else []
            piece = None
        if piece and len(nodes) == 1:
            outcome = self._bench.judge_node(piece, nodes[0])
            if outcome.kind in ("invalid", "timed-out"):
                self.unchecked += nodes
            elif not outcome.passed:
                blocker = Blocker(self._alike[nodes[0]], piece, outcome)
                blocker.stage = "import" if blocker.is_missing else self._bench.stage_of(piece, outcome)
                yield blocker
            return
        outcome = self._bench.run(piece) if piece else Outcome("invalid")
        if piece and outcome.passed:
            wrong = {name for name, ours in outcome.value.items() if judge.differs(ours, piece.values[name])}
            # The difference of a node may be only that of an earlier one in the batch.
            for node in (node for node in nodes if not wrong.isdisjoint(node.outputs)):
                if not wrong.isdisjoint(node.inputs) or judge.wrong_output(
                    self._sample.piece([node]), node, outcome.value
                ):
                    yield from self._search([node])
        elif len(nodes) > 1:
            words = set(re.findall(r"\w+", outcome.detail))
            named = [node for node in nodes if node.kind.removeprefix("aten.").partition(".")[0] in words]
            suspects = named if 0 < len(named) < len(nodes) else nodes[: len(nodes) // 2]
            yield from self._search(suspects)
            yield from self._search([node for node in nodes if node not in suspects])
