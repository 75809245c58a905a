"""The conclusion of a search, as the report's first hint."""

from dataclasses import replace

from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.live.operator import describe_operator
from tvm_nbdebug.report import Confidence, Fault, Hint, Report
from tvm_nbdebug.search.case import Case

_FAMILY = "experiment"


def conclude(report: Report, title: str, explanation: str, fault: Fault, confidence: Confidence = "high") -> Hint:
    """It takes the place of an earlier conclusion."""
    finding = Hint("finding", _FAMILY, title, explanation, confidence, fault=fault)
    report.hints = [finding, *(hint for hint in report.hints if hint.id != finding.id)]
    return finding


def notify(report: Report, *notices: str) -> None:
    """A search that is run again does not say them twice."""
    report.notices += [notice for notice in notices if notice not in report.notices]


def overrule(report: Report) -> None:
    """Drop the hints that put the fault elsewhere than the finding does, and those whose fix has failed."""
    finding, *others = report.hints

    def is_disproved(hint: Hint) -> bool:
        status = hint.fix.status if hint.fix else None
        blames_another = "unknown" not in (hint.fault, finding.fault) and hint.fault != finding.fault
        return status == "failed" or (blames_another and status not in ("runs", "matches"))

    report.notices += [f"The trials overrule the hint “{hint.title}”." for hint in others if is_disproved(hint)]
    report.hints = [finding, *(hint for hint in others if not is_disproved(hint))]


def name_operator(case: Case, graph: Graph, node: Node) -> None:
    """Make it the report's operator. A name from the user's source model stays if this graph has none."""
    earlier, operator = case.report.operator, describe_operator(replace(case.scene, graph=graph, origin=None), node)
    operator.model_name = operator.model_name or (
        earlier.model_name if earlier and earlier.name == node.label else None
    )
    case.report.operator = operator


def listed(words: list[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if words[1:] else "".join(words)
