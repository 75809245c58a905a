"""A report as a bug report for GitHub or the forum. labextension/src/model/markdown.ts writes the same text."""

import re
from collections.abc import Iterator

from tvm_nbdebug.render import diffs, excerpts, findings, wording
from tvm_nbdebug.render.places import location, placed_line
from tvm_nbdebug.render.sharing import shareable
from tvm_nbdebug.render.stack import Stack
from tvm_nbdebug.report import Cause, Fix, Hint, Report

#: GitHub takes 65,536 characters in an issue; these keep a usual report well under that.
_LINES = 120
_WIDTH = 500
_OPERATORS = 20
#: A longer table waits behind a click.
_ROWS_AT_ONCE = 12


def to_markdown(report: Report) -> str:
    return wording.visible("\n\n".join(_blocks(shareable(report)))) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    yield f"## {_prose(wording.headline(report))}"
    if report.error and report.error.message.strip():
        yield _excerpt(report.error.message)
    if summary := wording.comparison_summary(report):
        yield _prose(summary)
    lines = [(label, placed_line(f)) for label, f in wording.user_lines(report)]
    versions, _ = wording.environment(report)
    if facts := [*wording.facts(report), *lines, *versions]:
        yield "\n".join(f"- **{_plain(label)}:** {_code(value)}" for label, value in facts)
    for fault in wording.memory_faults(report):
        yield f"**{_plain(wording.fault_title(fault))}.** {_prose(fault.detail)}"
        yield from (_code(placed_line(frame)) for frame in fault.frames)
    yield from (f"> {_prose(notice)}" for notice in wording.notices(report))
    yield from _titled(findings.kernels_table(report, _OPERATORS))
    yield from _advice(report)
    if comparison := report.comparison:
        yield from _titled(findings.gaps_table(comparison.operators, _OPERATORS))
        yield from _titled(findings.worst_elements(comparison))
    if report.frames and not report.profile:
        yield "### Stack, outermost call first"
        yield _excerpt(_stack(report))
    for title, body in _appendices(report):
        if body.strip():
            yield f"<details><summary>{title}</summary>\n\n{_excerpt(body)}\n\n</details>"


def _advice(report: Report) -> Iterator[str]:
    """A finding holds the trials and comes before its reproducer."""
    found, tried = wording.has_finding(report), findings.tried(report)
    yield from _hint(report.hints[0], wording.hint_kind(report, 0), tried) if found else _titled(tried)
    if report.reduced:
        yield f"### {wording.reduced_title(report.reduced)}"
        yield _fence(report.reduced.code, "python")
    for index in range(found, len(report.hints)):
        yield from _hint(report.hints[index], wording.hint_kind(report, index), None)


def _hint(hint: Hint, kind: str, tried: findings.Table | None) -> Iterator[str]:
    yield f"### {kind}: {_prose(hint.title)}"
    yield f"{' · '.join(wording.hint_tags(hint))} · {_code(hint.id)}"
    yield from (_prose(paragraph) for paragraph in hint.explanation.split("\n") if paragraph.strip())
    if hint.table:
        yield _table(hint.table)
    yield from _titled(tried)
    if fix := wording.fix_of(hint):
        yield from _fix(fix)


def _fix(fix: Fix) -> Iterator[str]:
    yield " · ".join([f"**{wording.fix_title(fix)}**", *wording.fix_tags(fix)])
    edits = diffs.edit_lines(fix.diff)
    yield _fence(excerpts.both_ends("\n".join(edits), _LINES, _WIDTH), "diff") if edits else wording.NO_DIFF
    yield from map(_prose, wording.fix_remarks(fix))


def _titled(table: findings.Table | None) -> list[str]:
    return [f"**{table.title}**", _table(table.rows)] if table else []


def _table(rows: list[list[str]]) -> str:
    header, *body = [[_prose(cell).replace("|", r"\|") for cell in row] for row in rows[: _LINES + 1]]
    text = "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
    total = len(rows) - 1
    extent = f"The first {len(body):,} of {total:,} rows" if len(body) < total else f"{total:,} rows"
    return text if total <= _ROWS_AT_ONCE else f"<details><summary>{extent}</summary>\n\n{text}\n\n</details>"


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
    body = text.strip("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def _excerpt(text: str) -> str:
    return _fence(excerpts.both_ends(text, _LINES, _WIDTH), "text")


def _code(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{' '.join(text.split()) or ' '}{padding}{ticks}"


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#@$~]", r"\\\g<0>", re.sub(r"\s+", " ", text))


def _prose(text: str) -> str:
    return "".join(_code(part) if is_code else _plain(part) for part, is_code in wording.code_spans(text.strip()))
