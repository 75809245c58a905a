"""The parts of long things that a saved notebook keeps. The report's JSON always holds the whole."""

from collections import Counter
from dataclasses import dataclass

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


def code_lines(code: Code, limit: int | None = None, width: int | None = None) -> list[Line]:
    """At most `limit` lines round the first marked one, each cut to about `width` characters."""
    texts = code.text.removesuffix("\n").split("\n")
    shown = len(texts) if limit is None else min(limit, len(texts))
    centre = min(code.marked, default=code.first_line) - code.first_line
    start = max(0, min(centre - shown // 2, len(texts) - shown))
    rows: list[list[tuple[str, str]]] = [[]]
    for style, text in token_runs(code):
        first, *later = text.split("\n")
        rows[-1].append((style, first))
        rows += [[(style, part)] for part in later]
        if len(rows) > start + shown:
            break
    marked = set(code.marked)
    numbered = enumerate(rows[start : start + shown], code.first_line + start)
    return [Line(number, number in marked, _cut_runs(runs, width)) for number, runs in numbered]


def _cut_runs(runs: list[tuple[str, str]], width: int | None) -> list[tuple[str, str]]:
    kept, used = [], 0
    for style, text in runs:
        if width is not None and used + len(text) > width:
            return [*kept, (style, text[: width - used]), ("", "…")]
        if text:
            kept.append((style, text))
        used += len(text)
    return kept


def extent(code: Code, lines: list[Line]) -> str:
    """Such as "lines 40–60 of 900", or nothing when the lines are the whole."""
    total = code.total_lines or code.text.removesuffix("\n").count("\n") + 1
    return f"lines {lines[0].number:,}–{lines[-1].number:,} of {total:,}" if len(lines) < total else ""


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


def pass_totals(passes: list[Pass]) -> str:
    """Such as "214 passes, 31 changed the IR"."""
    recorded = any(run.changed is not None for run in passes)
    changed = f", {sum(bool(run.changed) for run in passes):,} changed the IR" if recorded else ""
    return count(len(passes), "pass") + changed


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
    return [(name, runs[name], max(own[name], 0)) for name in sorted(own, key=lambda n: -own[n])[:_SLOWEST_PASSES]]


def diff_body(diff: str) -> list[str]:
    """A unified diff's lines without the two that name files."""
    lines = diff.removesuffix("\n").split("\n")
    return lines[2:] if diff.startswith("--- ") else lines


def diff_size(diff: str) -> str:
    signs = Counter(line[:1] for line in diff_body(diff))
    return f"+{signs['+']} −{signs['-']}"
