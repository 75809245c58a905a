"""Rules that are only a pattern and a template."""

import re
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import NamedTuple

from tvm_nbdebug.hints import clues
from tvm_nbdebug.hints.phrases import code, quoted
from tvm_nbdebug.hints.rules import RULES, Advice, Check, Evidence, Match, Rule
from tvm_nbdebug.report import Confidence, Fault

_FIELD = re.compile(r"\$(\d|w\d|said|message|operator|place)(?:\|([^|]*)\|)?")


class _Row(NamedTuple):
    id: str
    words: tuple[str, str]
    patterns: tuple[str, ...]
    check: Check
    last_resort: bool


def row(
    id: str,
    title: str,
    explanation: str,
    *patterns: str,
    fault: Fault = "user",
    confidence: Confidence = "high",
    frame: str = "",
    raised_in: str = "",
    when: Callable[[Evidence], object] = bool,
    last_resort: bool = False,
) -> _Row:
    """One wording of a cause. It may also ask for some `frame`, for the place that raised, or for anything else.

    In the templates, `$1` is a group of the match as code, `$w1` as a word, and `$1|other words|` one that may be
    absent. `$said` quotes the line that matched and `$message` the whole message; `$place` is what `raised_in` found;
    `$operator` is " in `name`". Without patterns, any message will do.
    """

    def check(evidence: Evidence) -> Advice | None:
        match = evidence.search(*patterns or [r"\S"])
        place = clues.raised_in(evidence, raised_in) if match and raised_in else ""
        if not match or place is None or (frame and not evidence.frame(frame)) or not when(evidence):
            return None
        fill = partial(_FIELD.sub, partial(_value, evidence, match, place))
        return Advice(fill(title), fill(explanation), fault=fault, confidence=confidence)

    return _Row(id, (f"{title}.", explanation), patterns, check, last_resort)


def table(family: str, *rows: _Row) -> None:
    """Register rows, which their own words describe. Neighbours with one id are one rule: the first to fit speaks."""
    for id, group in groupby(rows, lambda row: row.id):
        _, words, patterns, checks, (last_resort, *_) = zip(*group, strict=True)
        check, text = partial(_first, checks), _FIELD.sub(_blank, "\n".join(dict.fromkeys(sum(words, ()))))
        RULES[id] = Rule(id, family, text, check, patterns=sum(patterns, ()), last_resort=last_resort)


def unless(*ids: str) -> Callable[[Evidence], bool]:
    """For `when`: none of these rules applies."""
    return lambda evidence: not any(map(evidence.advice, ids))


def _first(checks: tuple[Check, ...], evidence: Evidence) -> Advice | None:
    return next(filter(None, (check(evidence) for check in checks)), None)


def _value(evidence: Evidence, match: Match, place: str, field: Match) -> str:
    if field[1].isalpha():
        message = clues.message(evidence) or clues.error_type(evidence)
        said = {"said": quoted(clues.line_of(match)), "message": quoted(message)}
        return (said | {"operator": clues.in_operator(evidence), "place": code(place)})[field[1]]
    value = dict(enumerate([match[0], *match.groups()])).get(int(field[1][-1]))
    return field[2] or "" if not value else value if value.isdecimal() or "w" in field[1] else code(value)


def _blank(field: Match) -> str:
    return "" if field[1] == "operator" else field[2] or ("“…”." if field[1] in ("said", "message") else "…")
