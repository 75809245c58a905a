"""Which operators of the user's model each call to a kernel computes.

Neither IR keeps that through a build. But a kernel's name lists its operators, a layout leaves the sizes of its tensors
alone, and the calls come in the operators' order.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.dialects.model import open_model
from tvm_nbdebug.dialects.perform import loaded
from tvm_nbdebug.dialects.products import is_product, size_of
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.reference import Part
from tvm_nbdebug.trial.timing import KernelCall

#: What a kernel's name may call an operator, besides the operator's own name.
_ALIASES = {
    "permute_dims": "transpose",
    "astype": "cast",
    "concat": "concatenate",
    "bias_add": "add",
    "batch_norm": "add",
    "matmul": "dense",
    "dense": "matmul",
}


def nodes_by_call(graph: Graph, calls: Sequence[KernelCall]) -> list[list[Node]]:
    """The heaviest of each call first."""
    free, readers = dict.fromkeys(graph.operators()), dict[Node, list[Node]]()
    for node in graph.nodes:
        for source in node.inputs:
            readers.setdefault(source, []).append(node)
    found = []
    for call in calls:
        named = {label for label in {node.label for node in free} if _is_named(label, call.name)}
        products = {label for label in named if is_product(label)}
        fitting = [node for node in free if node.label in (products or named) and _fits(node, call)]
        group = [max(fitting, key=partial(_evidence, call))] if fitting else []
        for node in group:  # and then the neighbours that were fused with it
            del free[node]
            near = [*node.inputs, *_past_tuples(node, readers)] if "fused" in call.name else []
            for other in dict.fromkeys(near):
                is_new = other in free and other not in group and not is_product(other.label)
                taken = sum(_stem(member.label) == _stem(other.label) for member in group)
                if is_new and _mentions(other.label, call.name) > taken:
                    group.append(other)
        found.append(group)
    return found


def source_parts(job: Job, graph: Graph) -> dict[Node, Part]:
    """The source model's node that each operator was made for. `graph` is of the module as it was imported."""
    assert job.source
    dialect = dialects.current()
    if dialect.package == "relay":
        parts = {part.name: part for part in open_model(job.source.model).parts}
        return {node: parts[node.name] for node in graph.operators() if node.name in parts}
    watch = Watch()
    try:
        twin = dialect.read(loaded(Job(job.source)).module)
    finally:
        watch.stop()
    program, values = ledger.conversion
    makers = _makers(open_model(job.source.model if program is None else program).parts, values, twin)
    if [node.label for node in twin.nodes] != [node.label for node in graph.nodes]:  # the model was edited since
        return {}
    return {node: makers[other] for node, other in zip(graph.nodes, twin.nodes, strict=True) if other in makers}


def _makers(parts: Sequence[Part], values: Mapping[str, Any], graph: Graph) -> dict[Node, Part]:
    makers = dict[Node, Part]()
    for part in parts:
        pending = [graph.find(values[name]) for name in part.outputs if hasattr(values.get(name), "same_as")]
        while pending:
            if (made := pending.pop()) and made not in makers:
                makers[made] = part
                pending += made.inputs
    return makers


def _past_tuples(node: Node, readers: Mapping[Node, list[Node]]) -> Iterator[Node]:
    for reader in readers.get(node, ()):
        yield from _past_tuples(reader, readers) if reader.label == "tuplegetitem" else [reader]


def _stem(label: str) -> str:
    name = label.rpartition(".")[2]
    return _ALIASES.get(name, name)


def _mentions(label: str, kernel: str) -> int:
    return len(re.findall(rf"(?<![^_])(?:{re.escape(label.rpartition('.')[2])}|{_stem(label)})\d*(?![^_])", kernel))


def _is_named(label: str, kernel: str) -> bool:
    """`conv2d_winograd_weight_transform` is no convolution, and nor is the function that gives one's shape."""
    is_helper = "shape_func" in kernel or kernel.rstrip("_0123456789").endswith("weight_transform")
    return _mentions(label, kernel) > 0 and not is_helper


def _evidence(call: KernelCall, node: Node) -> tuple[int, int]:
    """How many of its operands have the size of one of the call's arguments, and how many the shape.

    A fused kernel's arguments need not be those of its lighter operators, so they go by their order if they can.
    """
    if size_of(node) and "fused" in call.name and not is_product(node.label):
        return 0, 0
    sizes = Counter(map(size_of, node.inputs)) & Counter(map(math.prod, call.shapes[:-1]))
    return sizes.total(), sum(source.shape in call.shapes[:-1] for source in node.inputs)


def _fits(node: Node, call: KernelCall) -> bool:
    """A product's result is that of the kernel, and its weight is an argument, unless that was packed or fused."""
    sizes = [math.prod(shape) for shape in call.shapes]
    if node.label.endswith("batch_norm") and "batch_norm" not in call.name:  # only Relay makes it a product and a sum
        return dialects.current().package == "relay" and size_of(node) in (None, *sizes)
    if not is_product(node.label):
        return size_of(node) in (None, *sizes)
    return size_of(node) in (None, *sizes[-1:]) and size_of(node.inputs[0]) in (None, *sizes[:-1])
