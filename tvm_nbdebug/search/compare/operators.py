"""The value of every operator, in a build and in its reference, and the first operator that is really wrong."""

import re
from dataclasses import replace
from typing import Any

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import UnwritableError
from tvm_nbdebug.dialects.writing.selection import Model
from tvm_nbdebug.report import Element, OperatorGap
from tvm_nbdebug.search.attempt import attempt
from tvm_nbdebug.search.reduce.cutting import around, cut_of, selection_of
from tvm_nbdebug.search.reduce.subject import Subject
from tvm_nbdebug.search.reference import plain_outputs
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Job, Written

_WIDER = {"float16": "float32", "bfloat16": "float32", "float32": "float64"}
#: By a float's size: an error above this share of an operator's largest value is more than rounding adds up to.
_GROWTH = {1: 0.5, 2: 0.1, 4: 5e-3, 8: 1e-7}
_MOST_ELEMENTS = 5


def exposing(subject: Subject) -> tuple[Job, list[Node]] | None:
    """The job with every operator's tensor as an output. None for a model that calls cannot express."""
    model = subject.model
    nodes = [node for node in model.calls if node.shape is not None]
    try:
        return cut_of(model, replace(selection_of(model, model.calls), outputs=tuple(nodes)), subject.job).job, nodes
    except UnwritableError:
        return None


def widened(job: Job, model: Model) -> tuple[Job, str] | None:
    """A `Written` job with its narrowest float one size wider, and that dtype."""
    assert job.run
    narrow = next((dtype for dtype in _WIDER if any(node.dtype == dtype for node in model.graph.nodes)), None)
    if not narrow:
        return None
    wide = _WIDER[narrow]

    def cast(array: Any) -> Any:
        return array.astype(wide) if str(array.dtype) == narrow else array

    # Relay's `var` is float32 unless it is told otherwise, and `const` narrows 64 bits.
    code = re.sub(r"(relay\.var\(.*shape=\([^()]*\))\)$", r'\1, dtype="float32")', job.module.code, flags=re.MULTILINE)
    code = code.replace(f'"{narrow}"', f'"{wide}"')
    code = re.sub(
        r"\.const\((np\.array\(.*\)|arrays\[\d+\])\)$",
        r".const((array := \1), str(array.dtype))",
        code,
        flags=re.MULTILINE,
    )
    run = replace(job.run, inputs={name: cast(array) for name, array in job.run.inputs.items()})
    return replace(job, module=Written(code, tuple(map(cast, job.module.arrays))), run=run), wide


def gap(node: Node, actual: Any, expected: Any, tolerance: tuple[float, float] | None) -> OperatorGap:
    import numpy as np

    from tvm_nbdebug.trial.arrays import difference

    agrees, largest, words = difference([actual], [expected], tolerance)
    finite = np.abs(expected.astype("float64")[np.isfinite(expected.astype("float64"))])
    error = largest / (float(finite.max(initial=0)) or 1)
    is_measured = np.isfinite(error) and (agrees or error > 0)
    found = OperatorGap(node.label, "agrees" if agrees else "differs", model_name=node.name)
    found.error, found.detail = error if is_measured else None, None if agrees else words
    return found


def is_growth(node: Node, found: OperatorGap) -> bool:
    """Whether rounding could add up to this. Whole numbers change at a tie."""
    bits = re.search(r"float(\d+)", node.dtype or "")
    return (
        found.verdict == "agrees" or not bits or (found.error is not None and found.error < _GROWTH[int(bits[1]) // 8])
    )


def is_rounding(actual: Any, expected: Any, tolerance: tuple[float, float] | None) -> bool:
    """The same for a model's output, where nothing is known of the operators before it."""
    node = Node("other", "output")
    node.dtype = str(actual.dtype)
    found = gap(node, actual, expected, tolerance)
    return found.verdict == "agrees" or ("float" in node.dtype and is_growth(node, found))


def suspects(gaps: dict[Node, OperatorGap]) -> list[Node]:
    """The first operator that differs, and the one at which the error jumps most."""

    def jump(node: Node) -> float:
        before = max((gaps[source].error or 0 for source in near(node) if source in gaps), default=0)
        return (gaps[node].error or 1) / (before + 1e-7)

    def near(node: Node) -> set[Node]:
        return {part for source in node.inputs for part in ([source] if source in gaps else source.inputs)}

    differing = [node for node, found in gaps.items() if found.verdict == "differs"]
    return list(dict.fromkeys([differing[0], max(differing, key=jump)])) if differing else []


def on_right_inputs(subject: Subject, node: Node, right: dict[Node, Any], budget: Budget) -> Any:
    """What the user's passes and build make of an operator from the reference's inputs, if that is wrong.

    It is built with its neighbours, since a pass may need them, but not where a tie would tell against it.
    """
    from tvm_nbdebug.trial.arrays import difference

    flowing = {n: array.astype(n.dtype) for n, array in right.items() if n.dtype}
    model = replace(subject.model, flowing=(subject.model.flowing or {}) | flowing)
    for radius in (0, 1, 2) if "float" in (node.dtype or "") else (0,):
        calls = around(node, model.calls, radius)
        job = cut_of(model, replace(selection_of(model, calls), outputs=(node,)), subject.job).job
        actual = attempt(job, budget).value
        if actual and not difference(actual, [right[node]], subject.tolerance).agrees:
            subject.model = model
            return actual[0]
    return None


def values_of(job: Job, nodes: list[Node], budget: Budget, *, plainly: bool) -> dict[Node, Any]:
    outputs = plain_outputs(job, budget) if plainly else attempt(job, budget).value
    return dict(zip(nodes, outputs, strict=True)) if outputs and len(outputs) == len(nodes) else {}


def worst(actual: Any, expected: Any, tolerance: tuple[float, float] | None) -> list[Element]:
    import numpy as np

    from tvm_nbdebug.trial.arrays import mismatches

    if actual.shape != expected.shape:
        return []
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(np.abs(actual.astype("float64") - expected.astype("float64")), nan=np.inf)
    gaps = np.where(mismatches(actual, expected, tolerance), gaps, -1).ravel()
    places = [
        np.unravel_index(i, actual.shape) for i in np.argsort(-gaps, kind="stable")[:_MOST_ELEMENTS] if gaps[i] >= 0
    ]
    return [Element([int(i) for i in place], str(expected[place]), str(actual[place])) for place in places]
