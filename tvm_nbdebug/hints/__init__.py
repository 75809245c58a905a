"""Evidence to hints. `messages/` reads text alone, so it serves pasted logs too; `values/` reads a running program."""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from tvm_nbdebug.hints.rules import RULES, Advice, Evidence, Rule, apply_rules, fixes, live_rule, rule
from tvm_nbdebug.plugins import load_plugins
from tvm_nbdebug.report import Hint, Report

__all__ = ["Advice", "Evidence", "add_hints", "all_rules", "find_hints", "fixes", "live_rule", "rule"]


def find_hints(evidence: Evidence) -> list[Hint]:
    """The hints for this evidence, best first."""
    _load_rules("messages")
    if evidence.scene:
        _load_rules("values")
    return apply_rules(evidence)


def add_hints(report: Report) -> Report:
    """Give a report that was read from text its hints. One that was saved with hints keeps those."""
    if report.origin != "live" and not report.hints:
        report.hints = find_hints(Evidence(report))
    return report


def all_rules() -> list[Rule]:
    """Every rule, ours and plugins'."""
    _load_rules("messages")
    _load_rules("values")
    return list(RULES.values())


@cache
def _load_rules(package: str) -> None:
    load_plugins()
    root = import_module(f"{__name__}.{package}")
    for module in walk_packages(root.__path__, f"{root.__name__}."):
        import_module(module.name)
