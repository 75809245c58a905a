"""What a run's own values show with no reference: where a NaN begins, and an index that is outside its table."""

import re
from typing import Any

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.writing.selection import Model

_LOOKS_UP = re.compile(r"take|gather|gather_elements|embedding")


def first_not_finite(model: Model, values: dict[Node, Any]) -> tuple[Node, str] | None:
    """Back from the last value that is not finite, to what made it from finite ones. A mask's -inf leads nowhere."""
    import numpy as np

    from tvm_nbdebug.trial.arrays import is_finite

    def array(node: Node) -> Any:
        return values.get(node, model.array(node))

    def bad_sources(node: Node) -> list[Node]:
        near = (part for source in node.inputs for part in ([source] if array(source) is not None else source.inputs))
        return [n for n in near if n.kind != "constant" and array(n) is not None and not is_finite(array(n))]

    node = next((node for node in reversed(model.calls) if node in values and not is_finite(values[node])), None)
    while node and (sources := bad_sources(node)):
        node = sources[0]
    if not node:
        return None
    kind = "NaN" if np.isnan(values[node].astype("float64")).any() else "Inf"
    if node.kind == "input":
        return node, f"The input `{node.name}` holds {kind} already."
    operands = [(role, array(source)) for role, source in node.operands]
    ranges = [f"`{role}` goes from {a.min():.4g} to {a.max():.4g}" for role, a in operands if a is not None and a.size]
    return node, f"`{node.label}` makes {kind} from finite inputs: {', and '.join(ranges)}."


def index_outside(model: Model) -> tuple[Node, str] | None:
    """The first lookup whose indices come straight from an input, and do not fit its table."""
    for node in (node for node in model.graph.operators() if _LOOKS_UP.fullmatch(node.label) and node.inputs[1:]):
        table, source, axis = node.inputs[0].shape, node.inputs[1].leaf, node.attributes.get("axis")
        indices = (model.flowing or {}).get(source) if source else None
        if source and table and isinstance(axis, int) and isinstance(size := table[axis], int) and indices is not None:
            outside = indices[(indices >= size) | (indices < -size)]
            if outside.size:
                return node, (
                    f"The input `{source.name}` holds {outside.flat[0]}, and `{node.label}` uses it as an index into "
                    f"a table of {size:,}. {outside.size:,} of its {indices.size:,} values are outside that."
                )
    return None
