"""The rules, described for people: `tvm-nbdebug hints` and docs/hints.md."""

from difflib import get_close_matches
from itertools import groupby

from tvm_nbdebug.hints import all_rules
from tvm_nbdebug.hints.rules import Rule


class UnknownHintError(LookupError):
    """No rule has that id."""


def list_rules() -> str:
    """One line for each rule, under its family."""
    lines = []
    for family, rules in _families():
        lines += [family, *(f"  {rule.id:<34}{rule.description.splitlines()[0]}" for rule in rules)]
    return "\n".join(lines)


def describe_rule(id: str) -> str:
    """A rule's whole description."""
    rules = {rule.id: rule for rule in all_rules()}
    if id not in rules:
        nearest = get_close_matches(id, rules, n=1)
        raise UnknownHintError(f"there is no hint {id!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else ""))
    return f"{id} (family {rules[id].family}; reads {_reads(rules[id])})\n\n{rules[id].description}"


def reference_tables() -> str:
    """A Markdown table for each family."""
    lines = []
    for family, rules in _families():
        lines += [f"## {family}", "", "| Hint | Reads | Meaning |", "| --- | --- | --- |"]
        for rule in rules:
            meaning = " ".join(rule.description.split()).replace("|", r"\|")
            lines.append(f"| `{rule.id}` | {_reads(rule)} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def _families() -> list[tuple[str, list[Rule]]]:
    rules = sorted(all_rules(), key=lambda rule: (rule.family, rule.id))
    return [(family, list(members)) for family, members in groupby(rules, lambda rule: rule.family)]


def _reads(rule: Rule) -> str:
    return "a cell that worked" if rule.on_success else "live values" if rule.live else "text"
