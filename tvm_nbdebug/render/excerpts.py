"""The parts of long things that a view keeps."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from tvm_nbdebug.highlight import token_runs
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.report import Code, Pass

_SLOWEST_PASSES = 8


@dataclass
class Line:
    number: int
    marked: bool
    #: (Pygments class, text) pairs.
    runs: list[tuple[str, str]]


def code_lines(code: Code, width: int | None = None) -> list[Line]:
    """Each line is cut to about `width` characters."""
    rows: list[list[tuple[str, str]]] = [[]]
    for style, text in token_runs(code):
        first, *later = text.split("\n")
        rows[-1].append((style, first))
        rows += [[(style, part)] for part in later]
    marked = set(code.marked)
    return [Line(number, number in marked, _cut_runs(runs, width)) for number, runs in enumerate(rows, code.first_line)]


def excerpt(code: Code, limit: int | None, *, highlighted: bool = True) -> Code:
    """At most `limit` lines round the first marked one."""
    lines = code.text.removesuffix("\n").split("\n")
    shown = len(lines) if limit is None else min(limit, len(lines))
    centre = min(code.marked, default=code.first_line) - code.first_line
    start = max(0, min(centre - shown // 2, len(lines) - shown))
    text = "\n".join(lines[start : start + shown])
    tokens = _tokens_between(code.tokens, sum(map(len, lines[:start])) + start, len(text)) if highlighted else ""
    total = code.total_lines or len(lines)
    return replace(code, text=text, tokens=tokens, first_line=code.first_line + start, total_lines=total)


def _tokens_between(tokens: str, offset: int, length: int) -> str:
    kept: list[str] = []
    end = -offset
    for match in re.finditer(r"(\d{1,9})(\S*)", tokens):
        start, end = end, end + int(match[1])
        if end > 0:
            kept.append(f"{end - max(start, 0)}{match[2]}")
        if end >= length:
            break
    return " ".join(kept)


def _cut_runs(runs: list[tuple[str, str]], width: int | None) -> list[tuple[str, str]]:
    kept: list[tuple[str, str]] = []
    used = 0
    for style, text in runs:
        if width is not None and used + len(text) > width:
            return [*kept, (style, text[: width - used]), ("", "…")]
        if text:
            kept.append((style, text))
        used += len(text)
    return kept


def extent(part: Code) -> str:
    """Such as "lines 40–60 of 900" for an excerpt, or nothing when it is the whole."""
    shown, total = part.text.count("\n") + 1, part.total_lines or 0
    return f"lines {part.first_line:,}–{part.first_line + shown - 1:,} of {total:,}" if shown < total else ""


def shorten(text: str, width: int | None) -> str:
    return text if width is None or len(text) <= width else f"{text[: width - 1]}…"


def both_ends(text: str, limit: int | None, width: int | None = None) -> str:
    """At most `limit` lines. TVM puts the reason before or after a dump, so the middle goes."""
    lines = text.strip("\n").split("\n")
    if limit is not None and len(lines) > limit + 1:
        head = limit // 2
        lines[head : head - limit] = [f"… {count(len(lines) - limit, 'line')} left out …"]
    return "\n".join(shorten(line, width) for line in lines)


def failing_chain(passes: list[Pass]) -> str:
    return " › ".join(run.name for run in passes if run.failed)


def slowest_passes(passes: list[Pass]) -> list[tuple[str, int, float]]:
    """(Name, runs, milliseconds), counting no time twice: a pass is not charged for those that it ran."""
    own: dict[str, float] = dict.fromkeys((run.name for run in passes), 0.0)
    running: list[Pass] = []
    for run in passes:
        while running and running[-1].depth >= run.depth:
            running.pop()
        own[run.name] += run.ms
        if running:
            own[running[-1].name] -= run.ms
        running.append(run)
    runs = Counter(run.name for run in passes)
    slowest = sorted(own, key=lambda name: -own[name])[:_SLOWEST_PASSES]
    return [(name, runs[name], own[name]) for name in slowest if own[name] > 0]  # a crash leaves no times
