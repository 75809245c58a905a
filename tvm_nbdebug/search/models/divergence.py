"""Follows a model's values through TVM, and finds the first node that is wrong on the inputs that it got."""

from dataclasses import dataclass, field, replace
from typing import Any

from tvm_nbdebug.dialects.model import ModelError, Node, Repairs, Values
from tvm_nbdebug.report import OperatorGap
from tvm_nbdebug.search.models import judge
from tvm_nbdebug.search.models.bench import Bench
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.trial.failure import DIFFERS
from tvm_nbdebug.trial.outcome import Outcome

#: Two builds that only round differently end within this factor of each other from the reference.
_SAME_NOISE = 8


@dataclass
class Divergence:
    """`ours` are TVM's values, and `gaps` how far each node's are from the reference's own."""

    ours: Values
    gaps: dict[Node, OperatorGap] = field(default_factory=dict)
    #: The first wrong node, with TVM's result and the right one.
    culprit: tuple[Node, Any, Any] | None = None

    def excuses(self, outputs: Values, sample: Sample) -> bool:
        """No node is wrong, and the real build, in which operators are fused, is no further off than this one."""

        def error(values: Values, name: str) -> float:
            return judge.relative_error(values[name], sample.values[name])

        return not self.culprit and all(
            sample.model.random_source([name]) or error(outputs, name) <= _SAME_NOISE * error(self.ours, name)
            for name in wrong_outputs(outputs, sample.values)
        )


def follow(
    bench: Bench, sample: Sample, repairs: Repairs | None = None, *, plain: bool = False
) -> Divergence | Outcome:
    """The outcome instead, if TVM cannot give all the values."""
    model = sample.model
    names = [
        name for node in model.nodes for name in sample.results(node) if name in model.varying or name in model.outputs
    ]
    outcome = bench.run(sample.part(model.nodes, names), repairs, plain=plain)
    if not outcome.passed:
        return outcome
    found = Divergence(outcome.value)
    on_ours = Sample(model, sample.values | outcome.value)
    for node in model.nodes:
        if results := [name for name in node.outputs if name in found.ours]:
            error = max(judge.relative_error(found.ours[name], sample.values[name]) for name in results)
            gap = OperatorGap(node.kind, "agrees", model_name=node.title, error=error if error < float("inf") else None)
            if any(judge.differs(found.ours[name], sample.values[name]) for name in results):
                _judge(found, gap, on_ours, node)
            found.gaps[node] = gap
    return found


def _judge(found: Divergence, gap: OperatorGap, on_ours: Sample, node: Node) -> None:
    """Give the reference what TVM's node was given, so that no earlier difference counts against it."""
    try:
        piece = on_ours.piece([node])
        piece = Sample(piece.model, piece.values | piece.model.run(piece.feed))
    except ModelError as error:
        gap.verdict, gap.detail = "unchecked", str(error)
        return
    if name := judge.wrong_output(piece, node, found.ours):
        gap.verdict, gap.detail = "differs", judge.describe(found.ours[name], piece.values[name])
        found.culprit = found.culprit or (node, found.ours[name], piece.values[name])
    elif node.is_random:
        gap.verdict, gap.error, gap.detail = "unchecked", None, "it is random"


def judge_whole(bench: Bench, sample: Sample, repairs: Repairs | None = None, *, plain: bool = False) -> Outcome:
    """If it differs, the outcome's value is the node at fault, or None."""
    outcome = bench.run(sample, repairs, plain=plain)
    if not outcome.passed or not (wrong := wrong_outputs(outcome.value, sample.values)):
        return outcome
    found = follow(bench, sample, repairs, plain=plain)
    if isinstance(found, Divergence) and found.excuses(outcome.value, sample):
        return outcome
    detail = judge.describe(outcome.value[wrong[0]], sample.values[wrong[0]])
    culprit = found.culprit[0] if isinstance(found, Divergence) and found.culprit else None
    return replace(outcome, kind="differs", failure=DIFFERS, detail=detail, value=culprit)


def wrong_outputs(ours: Values, theirs: Values) -> list[str]:
    return [name for name in ours if name in theirs and judge.differs(ours[name], theirs[name])]
