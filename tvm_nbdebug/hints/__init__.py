"""Evidence to hints. Each folder is one subject.

A module whose name ends in `messages` reads text alone, so it serves pasted logs too. The others read a running
program, and are imported only when there is one.
"""

from functools import cache
from importlib import import_module
from pathlib import Path

from tvm_nbdebug.hints.ranking import apply_rules
from tvm_nbdebug.hints.rows import row, table, unless
from tvm_nbdebug.hints.rules import (
    RULES,
    Advice,
    Evidence,
    Match,
    Rule,
    fixes,
    live_rule,
    need,
    need_a,
    rule,
    text_rule,
)
from tvm_nbdebug.plugins import load_plugins
from tvm_nbdebug.report import Hint, Report

__all__ = ["Advice", "Evidence", "Match", "add_hints", "all_rules", "find_hints", "need", "need_a"]
__all__ += ["fixes", "live_rule", "row", "rule", "table", "text_rule", "unless"]


def find_hints(evidence: Evidence) -> list[Hint]:
    """The hints for this evidence, best first."""
    _load_rules("*" if evidence.scene else "*messages")
    return apply_rules(evidence)


def add_hints(report: Report) -> Report:
    """Give a report that was read from text its hints. One that was saved with hints keeps those."""
    if report.origin != "live" and not report.hints:
        report.hints = find_hints(Evidence(report))
    return report


def all_rules() -> list[Rule]:
    """Every rule, ours and plugins'."""
    _load_rules("*")
    return list(RULES.values())


@cache
def _load_rules(modules: str) -> None:
    load_plugins()
    for path in sorted(Path(__file__).parent.glob(f"*/{modules}.py")):
        if path.stem != "__init__":
            import_module(f"{__name__}.{path.parent.name}.{path.stem}")
