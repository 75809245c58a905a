"""What was found in a model, as the parts of a report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.model import Model, Node, Repairs
from tvm_nbdebug.report import Report
from tvm_nbdebug.search.finding import conclude

if TYPE_CHECKING:
    from tvm_nbdebug.search.models.blockers import Blocker

_REPAIRS = {
    "shapes": "pin the input shapes",
    "expand": "expand into simpler operators",
    "opset": "convert the opset",
    "spell_out": "spell out what is implied",
    "trim": "drop defaults and unused outputs",
    "unify": "give its operands one dtype",
    "widen": "use a wider dtype",
    "fold": "fold constants",
    "outside": "run it outside TVM (stopgap)",
}
RUNTIMES = {"ONNX": "ONNX Runtime", "PyTorch": "PyTorch"}


def code(text: str) -> str:
    """A name from a model cannot end the code that it stands in."""
    return f"`{text.replace('`', chr(39))}`"


def arguments(repairs: Repairs) -> str:
    """As a call to `repair` takes them."""
    return ", ".join(argument_list(repairs))


def argument_list(repairs: Repairs) -> list[str]:
    given = repairs.given | {name: list(names) for name, names in repairs.selections.items()}
    return [f"{name}={literal(value)}" for name, value in given.items()]


def listed(nodes: Sequence[Node]) -> str:
    more = f" and {len(nodes) - 2:,} more" if len(nodes) > 2 else ""
    return ", ".join(code(node.title) for node in nodes[:2]) + more


def problem(blocker: "Blocker") -> str:
    if blocker.is_missing:
        return "has no converter"
    verb = {"failed": f"fails to {blocker.stage}", "crashed": f"crashes the {blocker.stage}"}
    return verb.get(blocker.outcome.kind, "gives wrong numbers") + " after the nodes before it" * (not blocker.is_alone)


def state(report: Report, model: Model, blockers: Sequence["Blocker"], *, is_over: bool) -> None:
    """The report's finding, with one row for each cause."""
    groups: dict[object, list[Blocker]] = {}
    for blocker in blockers:
        groups.setdefault((blocker.cause, _repair_words(blocker, is_over)), []).append(blocker)
    table = [["Nodes", "Operator", "Problem", "Repair"]]
    for first, *others in groups.values():
        nodes = model.in_order(node for blocker in (first, *others) for node in blocker.nodes)
        detail = problem(first) + f": {first.outcome.detail[:160]}".replace("`", "'") * (not first.is_missing)
        table.append([listed(nodes), code(first.node.kind), detail, _repair_words(first, is_over)])
    first, count = blockers[0], sum(len(blocker.nodes) for blocker in blockers)
    title = f"{code(first.node.kind)} {problem(first)}"
    if len(groups) > 1:
        title = f"{count:,} nodes block this model, for {len(groups)} reasons"
    explanation = (
        f"The model is valid, and runs in {model.reference}. TVM cannot do {count:,} of its {len(model.nodes):,} nodes."
    )
    types = [kind for kind in map(model.expected, filter(None, first.node.inputs)) if kind]
    if len(groups) == 1 and first.repairs and (first.repairs.unify or first.repairs.widen) and types:
        explanation += f" The inputs of {code(first.node.title)} are {', '.join(kind.dtype for kind in types)}."
    conclude(report, title, explanation, "tvm").table = table


def limits(model: Model, unchecked: Sequence[Node], has_real_inputs: bool) -> list[str]:
    """What the trials could not show."""
    notices = [f"These nodes could not be tried alone: {listed(unchecked)}."] if unchecked else []
    if model.unavailable_repairs:
        notices.append(model.unavailable_repairs)
    return notices + ["No inputs of yours fit the model, so its nodes were tried on made-up ones."] * (
        not has_real_inputs
    )


def caveat(model: Model, repairs: Repairs, is_pinned: bool) -> str | None:
    sentences = []
    if repairs.outside:
        runtime, names = RUNTIMES[model.framework], ", ".join(map(code, repairs.outside[:3]))
        sentences.append(
            f"{names}{' and others' * (len(repairs.outside) > 3)} will run in {runtime}, not in TVM. The "
            f"compiled model then needs Python and {runtime} at run time, and works only in the process "
            "that imported it."
        )
    widened = (node for node in model.nodes if {node.name, node.kind} & set(repairs.widen))
    if any(kind and kind.dtype == "uint64" for node in widened for kind in map(model.expected, node.inputs)):
        sentences.append("Its uint64 values pass through int64, so they must stay below 2**63.")
    if is_pinned:
        sentences.append("The model then takes only inputs of these shapes.")
    return " ".join(sentences) or None


def _repair_words(blocker: "Blocker", is_over: bool) -> str:
    if not blocker.repairs:
        return "none found" if is_over else "not tried yet"
    return ", ".join(words for name, words in _REPAIRS.items() if name in blocker.repairs.given)
