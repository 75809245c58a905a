"""Searches for the repairs that make a model right in TVM: node by node, then on the whole."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.model import Model, ModelError, Node, Repairs
from tvm_nbdebug.search.models.bench import Bench
from tvm_nbdebug.search.models.blockers import Blocker, Survey
from tvm_nbdebug.search.models.divergence import judge_whole
from tvm_nbdebug.search.models.plans import applied, lasting, plan, renamed
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.search.models.wording import arguments, code
from tvm_nbdebug.trial.failure import Failure
from tvm_nbdebug.trial.outcome import Outcome
from tvm_nbdebug.trial.shrink import bisect

_DEEPEST_BODY, _MOST_IN_CONTEXT, _NEIGHBOURS = 4, 8, 3


class Mender:
    """`shapes` are those to which the inputs may be pinned. `found` is called after each finding."""

    def __init__(
        self, bench: Bench, sample: Sample, shapes: dict[str, Any], found: Callable[[], None], suspect: str = ""
    ) -> None:
        self.bench, self.sample, self._shapes, self._found = bench, sample, shapes, found
        self.survey, self.blockers = Survey(bench, sample, suspect), list[Blocker]()
        #: The latest trial of the whole model, and the repairs that it had.
        self.whole: Outcome | None = None
        self.repairs = Repairs()
        #: The whole needed folding, beyond the repairs of its nodes.
        self.is_lossy = False
        self._opsets: dict[int, bool] = {}

    def list_blockers(self) -> None:
        for blocker in self.survey:
            # What is right without the user's passes and TVM's optimisations is no fault of the model or the importer.
            if blocker.stage == "import" or not self.bench.judge_node(blocker.piece, blocker.node, plain=True).passed:
                self.bench.note(f"{code(blocker.node.title)} alone", blocker.outcome)
                self.blockers.append(blocker)
                self.blockers.sort(key=lambda found: self.sample.model.positions[found.node])
                self._found()

    def blocker_with(self, failure: Failure) -> Blocker | None:
        """The first that fails in this way. An importer's error may list several operators, where each has its own."""
        for blocker in self.survey:
            if blocker.outcome.failure and blocker.outcome.failure[:2] == failure[:2]:
                return blocker
        self._try_whole(Repairs())
        return self._locate() if self.whole and self.whole.failure == failure else None

    def mend(self) -> bool:
        """True if the whole model is right with `repairs`."""
        for blocker in self.blockers:
            self.bench.budget.say(f"Repairing {blocker.node.title}")
            kin = (b for b in self.blockers if b.cause == blocker.cause and b.repairs and not b.repairs.outside)
            known = [renamed(b.repairs, b.node, blocker.node) for b in kin if b.repairs]
            blocker.repairs = self._mend_node(blocker, known) or self._stopgap(blocker)
            self._found()
        if not all(blocker.repairs for blocker in self.blockers):
            return False
        return self._try_whole(plan(self.blockers, self.sample.model)) or self._mend_in_context()

    def _mend_node(self, blocker: Blocker, first: Iterable[Repairs] = (), depth: int = 0) -> Repairs | None:
        piece, node = blocker.piece, blocker.node
        own, tried = piece.model.named(node.name), {piece.model.fingerprint}
        for repairs in (*first, *piece.model.remedies(own)):
            if not (changed := applied(piece.model, repairs)) or changed.fingerprint in tried:
                continue
            is_futile = blocker.is_missing and any(n.kind == node.kind for n in changed.nodes)
            if is_futile or (repairs.opset and not self._takes_opset(repairs.opset)):
                continue
            tried.add(changed.fingerprint)
            outcome = self.bench.judge_node(piece, node, repairs)
            if (
                not outcome.passed
                and repairs.expand
                and depth < _DEEPEST_BODY
                and (more := self._mend_body(piece, changed, depth))
            ):
                repairs |= lasting(more, changed, node)
                outcome = self.bench.judge_node(piece, node, repairs)
            if not depth:
                self.bench.note(code(arguments(repairs)), outcome)
            if outcome.passed:
                return repairs
        return None

    def _mend_body(self, piece: Sample, body: Model, depth: int) -> Repairs | None:
        """The repairs that the nodes of an expanded one need in their turn."""
        found = Repairs()
        with suppress(ModelError):
            for blocker in Survey(self.bench, Sample.of(body, piece.feed), quiet=True):
                if not (repairs := self._mend_node(blocker, depth=depth + 1)):
                    return None
                found = reduce(or_, (renamed(repairs, blocker.node, twin) for twin in blocker.nodes), found)
        return found if found.given else None

    def _takes_opset(self, opset: int) -> bool:
        """A model has one opset, so all its nodes must convert."""
        if opset not in self._opsets:
            self._opsets[opset] = applied(self.sample.model, Repairs(opset=opset)) is not None
        return self._opsets[opset]

    def _stopgap(self, blocker: Blocker) -> Repairs | None:
        if not dialects.current().calls_python:
            return None
        repairs = Repairs(outside=(blocker.node.name,))
        outcome = self.bench.judge_node(blocker.piece, blocker.node, repairs)
        self.bench.note(code(arguments(repairs)), outcome)
        return repairs if outcome.passed else None

    def _try_whole(self, repairs: Repairs) -> bool:
        self.bench.budget.say("Trying the whole model")
        self.repairs, self.whole = repairs, judge_whole(self.bench, self.sample, repairs)
        self.bench.note(
            f"The whole model, with {code(arguments(repairs))}" if repairs.given else "The whole model", self.whole
        )
        self._found()
        return self.whole.passed

    def _mend_in_context(self) -> bool:
        """Every node works alone, so something is lost between them: most often a size or a constant."""
        if not self.blockers and self.whole and self.whole.kind != "timed-out":
            if judge_whole(self.bench, self.sample, plain=True).passed:
                return False
            self._locate()
        located = [b for b in self.blockers if not b.is_alone]
        for general in (Repairs(fold=True), Repairs(self._shapes, fold=True)):
            if (more := self.repairs | general) != self.repairs and self._try_whole(more):
                for first in located:
                    first.repairs = general
                self.is_lossy = True
                return True
        self.blockers = [blocker for blocker in self.blockers if blocker.is_alone]
        for _ in range(_MOST_IN_CONTEXT):
            if not (blocker := self._locate()):
                self.blockers += located
                return False
            located = []
            blocker.repairs = next(
                filter(lambda repairs: self._helps(blocker, repairs), self._near(blocker.node)), None
            )
            if not blocker.repairs or self._try_whole(self.repairs | blocker.repairs):
                return bool(blocker.repairs)
        return False

    def _locate(self) -> Blocker | None:
        """The node at which the whole model first goes wrong."""
        sample, outcome, nodes = self.sample, self.whole, self.sample.model.nodes
        assert outcome
        self.bench.budget.say("Finding the first node that fails in the whole model")
        stage = self.bench.stage_of(sample, outcome, self.repairs)
        if outcome.kind in ("failed", "crashed"):
            count = bisect(
                len(nodes),
                lambda n: self.bench.run(sample.beginning(n), self.repairs, stage).failure == outcome.failure,
            )
        elif isinstance(outcome.value, Node):
            count = nodes.index(outcome.value) + 1
        else:
            return None
        self.blockers.append(Blocker([nodes[count - 1]], sample.beginning(count), outcome, stage, is_alone=False))
        self._found()
        return self.blockers[-1]

    def _near(self, node: Node) -> Iterator[Repairs]:
        """The fault may be that of a node just before, which gave a wrong dtype or lost a size."""
        model = self.sample.model
        suspects = [n for n in reversed(model.upstream(node.outputs)) if not n.measures and n.kind != "Constant"][
            :_NEIGHBOURS
        ]
        yield from (repairs for suspect in suspects for repairs in model.remedies(suspect) if repairs.selections)
        if dialects.current().calls_python:
            yield from (Repairs(outside=(suspect.name,)) for suspect in suspects)

    def _helps(self, blocker: Blocker, repairs: Repairs) -> bool:
        before, after = (applied(blocker.piece.model, r) for r in (self.repairs, self.repairs | repairs))
        if not after or (before and before.fingerprint == after.fingerprint):
            return False
        outcome = judge_whole(self.bench, blocker.piece, self.repairs | repairs)
        self.bench.note(code(arguments(repairs)), outcome)
        return outcome.passed
