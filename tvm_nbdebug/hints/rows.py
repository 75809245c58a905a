"""Rules that are only a pattern and a template."""

import re
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import groupby

from tvm_nbdebug.hints.clues import in_operator, line_of, message, raised_in
from tvm_nbdebug.hints.phrases import code, quoted
from tvm_nbdebug.hints.rules import RULES, Advice, Evidence, Match, Rule
from tvm_nbdebug.report import Confidence, Fault

_FIELD = re.compile(r"\$(\d|w\d|said|message|operator|place)(?:\|([^|]*)\|)?")


@dataclass
class Row:
    """One wording of a cause. Neighbouring rows with one id are one rule, in which the first that fits speaks.

    In the templates, `$1` is a group of the match as code, `$w1` as a word, and `$1|other words|` one that may be
    absent. `$said` quotes the line that matched and `$message` the whole message; `$place` is what `raised_in` found;
    `$operator` is " in `name`".
    """

    id: str
    patterns: str | tuple[str, ...]
    title: str
    explanation: str
    _: KW_ONLY
    fault: Fault = "user"
    confidence: Confidence = "high"
    #: Further conditions: patterns for some frame, for the place that raised, and for words that rule it out.
    frame: str | None = None
    raised_in: str | None = None
    unless: str | None = None

    @property
    def alternatives(self) -> tuple[str, ...]:
        return (self.patterns,) if isinstance(self.patterns, str) else self.patterns

    def advise(self, evidence: Evidence) -> Advice | None:
        place = raised_in(evidence, self.raised_in) if self.raised_in else ""
        if place is None or (self.frame and not evidence.frame(self.frame)):
            return None
        if not (match := evidence.search(*self.alternatives)) or (self.unless and evidence.search(self.unless)):
            return None
        fill = partial(_FIELD.sub, partial(_value, evidence, match, place))
        return Advice(fill(self.title), fill(self.explanation), fault=self.fault, confidence=self.confidence)


def table(family: str, *rows: Row, last_resort: bool = False) -> None:
    """Register rows. Their own words describe them."""
    for id, group in groupby(rows, lambda row: row.id):
        RULES[id] = _rule(list(group), family, last_resort)


def _rule(rows: list[Row], family: str, last_resort: bool) -> Rule:
    def check(evidence: Evidence) -> Advice | None:
        return next(filter(None, (row.advise(evidence) for row in rows)), None)

    description = _FIELD.sub(_blank, "\n".join(f"{row.title}.\n{row.explanation}" for row in rows))
    patterns = tuple(pattern for row in rows for pattern in row.alternatives)
    return Rule(rows[0].id, family, description, check, patterns=patterns, last_resort=last_resort)


def _value(evidence: Evidence, match: Match, place: str, field: Match) -> str:
    if field[1].isalpha():
        said = {"said": quoted(line_of(match)), "message": quoted(message(evidence))}
        return (said | {"operator": in_operator(evidence), "place": code(place)})[field[1]]
    value = dict(enumerate([match[0], *match.groups()])).get(int(field[1][-1]))
    return field[2] or "" if not value else value if value.isdecimal() or "w" in field[1] else code(value)


def _blank(field: Match) -> str:
    return "" if field[1] == "operator" else field[2] or ("“…”." if field[1] in ("said", "message") else "…")
