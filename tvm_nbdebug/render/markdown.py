"""A report as a bug report for GitHub or the forum. labextension/src/model/markdown.ts writes the same text."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tvm_nbdebug.render import excerpts, wording
from tvm_nbdebug.render.places import location, source_line
from tvm_nbdebug.render.stack import Stack
from tvm_nbdebug.report import Cause, Hint, Report

#: GitHub takes 65,536 characters in an issue; these keep a usual report well under that.
_LINES = 120
_WIDTH = 500

#: A path starts a word, or follows a compiler flag, a colour code or a spelled-out newline.
_PATH_START = r"(?:(?<![\w.~-])|(?<=-[IL]|\dm|\\n))"
_HOMES = r"/(?:home|Users)/[\w.@-]+|/root(?![\w.-])|[A-Za-z]:[\\/]+Users[\\/]+(?:[\w.@ -]+(?=[\\/])|[\w.@-]+)"


def to_markdown(report: Report) -> str:
    """The report for other people: home folders become `~`, and local variables stay out."""
    return wording.visible("\n\n".join(_blocks(report))) + "\n"


@cache
def _home_pattern() -> re.Pattern[str]:
    home = Path.home()
    own = rf"{re.escape(str(home))}(?![\w.-])|" if home.name else ""
    return re.compile(f"{_PATH_START}(?:{own}{_HOMES})")


def _without_homes(text: str) -> str:
    return _home_pattern().sub("~", text)


def _blocks(report: Report) -> Iterator[str]:
    yield f"## {_prose(wording.headline(report))}"
    if report.error and report.error.message.strip():
        yield _excerpt(report.error.message)
    lines = [(label, f"{location(f)}  {source_line(f)}".strip()) for label, f in wording.user_lines(report)]
    versions, _ = wording.environment(report)
    if facts := [*wording.facts(report), *lines, *versions]:
        yield "\n".join(f"- **{_plain(label)}:** {_code(value)}" for label, value in facts)
    yield from (f"> {_prose(notice)}" for notice in wording.notices(report))
    if report.reduced:
        yield f"### {wording.reduced_title(report.reduced)}"
        yield _fence(report.reduced.code, "python")
    for index, hint in enumerate(report.hints):
        yield from _hint(hint, wording.hint_kind(report, index))
    if report.frames:
        yield "### Stack, outermost call first"
        yield _excerpt(_stack(report))
    for title, body in _appendices(report):
        if body.strip():
            yield f"<details><summary>{title}</summary>\n\n{_excerpt(body)}\n\n</details>"


def _hint(hint: Hint, kind: str) -> Iterator[str]:
    yield f"### {kind}: {_prose(hint.title)}"
    yield f"{' · '.join(wording.hint_tags(hint))} · {_code(hint.id)}"
    yield from (_prose(paragraph) for paragraph in hint.explanation.split("\n") if paragraph.strip())
    if hint.table:
        header, *rows = [[_prose(cell).replace("|", r"\|") for cell in row] for row in hint.table]
        yield "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
    if fix := hint.fix:
        yield " ".join([f"**{wording.fix_title(fix)}**", *map(_prose, filter(None, [fix.caveat, fix.outcome]))])
        yield _fence(fix.code, "python")


def _appendices(report: Report) -> Iterator[tuple[str, str]]:
    for cause in report.causes:
        yield "Related error", f"{wording.error_name(cause.error)}: {cause.error.message}\n{_stack(cause)}"
    if report.operator:
        yield "Operator attributes", "\n".join(map("=".join, sorted(report.operator.attributes.items())))
    yield "Failing passes", excerpts.failing_chain(report.passes)
    if report.ir:
        part = excerpts.excerpt(report.ir, _LINES // 2, highlighted=False)
        lines = enumerate(part.text.split("\n"), part.first_line)
        rows = [f"{'>' if number in part.marked else ' '} {line}" for number, line in lines]
        yield f"IR {excerpts.extent(part)}".strip(), "\n".join(rows)
    yield "TVM's output", report.output
    yield "Build flags", "\n".join(map("=".join, wording.environment(report)[1]))
    yield "Raw traceback", report.traceback


def _stack(owner: Report | Cause) -> str:
    stack, lines = Stack.of(owner), []
    for run in stack.runs():
        lines.append(f"{wording.layer_title(run.layer)} ({wording.count(len(run.indices), 'frame')})")
        for index in run.indices:
            if not stack.is_folded(index):
                frame = stack.frames[index]
                lines.append(f"{'>' if index == stack.failing else ' '} {frame.function}  {location(frame)}".rstrip())
    return "\n".join(lines)


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)


def _fence(text: str, language: str) -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    body = _without_homes(text).strip("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def _excerpt(text: str) -> str:
    return _fence(excerpts.both_ends(text, _LINES, _WIDTH), "text")


def _code(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{' '.join(_without_homes(text).split()) or ' '}{padding}{ticks}"


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#@$~]", r"\\\g<0>", re.sub(r"\s+", " ", _without_homes(text)))


def _prose(text: str) -> str:
    return "".join(_code(part) if is_code else _plain(part) for part, is_code in wording.code_spans(text.strip()))
