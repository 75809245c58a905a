"""Faults that are in the numbers that a model was given, and not in TVM."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tvm_nbdebug.dialects.model import Model, ModelError, Node, Values
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.search.models.wording import code
from tvm_nbdebug.trial.shrink import bisect


class BadData(NamedTuple):
    sample: Sample
    node: Node
    title: str
    explanation: str


def first_non_finite(sample: Sample) -> BadData | None:
    """The node that makes the NaN or Inf which reaches an output. One that is masked on the way is no fault."""

    def is_bad(name: str) -> bool:
        return name in sample.model.varying and name in sample.values and not np.isfinite(sample.values[name]).all()

    model, node = sample.model, None
    name = next(filter(is_bad, model.outputs), None)
    while name in model.producers:
        node = model.producers[name]
        bad, name = sample.values[name], next(filter(is_bad, node.inputs), None)
    if not node:
        return None
    if name:
        title, words = f"Input {code(name)} holds NaN or Inf", f"It reaches the output through {code(node.title)}."
    else:
        ranges = (f"{code(n)} {_range(a)}" for n in node.inputs if (a := sample.value(n)) is not None and a.size)
        title = f"{code(node.kind)} makes {'NaN' if np.isnan(bad).any() else 'Inf'} from finite inputs"
        words = f"At {code(node.title)}, {' and '.join(ranges)}."
    explanation = (
        f"{words} {model.reference} gives the same, so this comes from the model and its inputs, not from TVM."
    )
    return BadData(sample, node, title, explanation)


def bad_index(model: Model, feed: Values) -> BadData | None:
    """For a model that its framework refuses to run. TVM does not check indices, and reads whatever is there."""

    def values_of(count: int) -> dict[str, Any] | None:
        with suppress(ModelError):
            return model.run(
                feed, [name for node in model.nodes[:count] for name in node.outputs if name in model.used]
            )
        return None

    position = bisect(len(model.nodes), lambda count: values_of(count) is None) - 1
    node, sample = model.nodes[position], Sample(model, {**feed, **((values_of(position) if position else None) or {})})
    table, *others = [sample.value(name) for name in node.inputs] or [None]
    axis = node.attributes.get("axis", node.attributes.get("dim", "0"))
    if table is None or not table.ndim or not axis.lstrip("-").isdigit():
        return None
    size = table.shape[int(axis)]
    for name, indices in zip(node.inputs[1:], others, strict=True):
        if indices is None or indices.dtype.kind != "i" or name not in model.varying:
            continue
        least = -size if model.framework == "ONNX" else 0
        if (outside := indices[(indices >= size) | (indices < least)]).size:
            read = {name, *(source for earlier in model.upstream([name]) for source in earlier.inputs)}
            holders = [given for given in model.inputs if given in read]
            holder = next((given for given in holders if (feed[given] == outside[0]).any()), None)
            title = f"Input {code(holder)} holds" if holder else f"{code(name)} gets"
            explanation = (
                f"{code(node.title)} looks up {outside[0]} among {size:,} entries. {model.reference} refuses that. TVM "
                "does not check, and gives whatever it finds."
            )
            return BadData(sample, node, f"{title} an index outside its table", explanation)
    return None


def _range(array: Any) -> str:
    low, high = array.min(), array.max()
    return f"is {low:.4g}" if low == high else f"lies between {low:.4g} and {high:.4g}"
