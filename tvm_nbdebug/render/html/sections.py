"""What follows the first screen. Each section is a <details>."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tvm_nbdebug.render import excerpts, findings, wording
from tvm_nbdebug.render.html import markup
from tvm_nbdebug.render.html.chart import chart
from tvm_nbdebug.render.html.frames import stack_view
from tvm_nbdebug.render.html.kernels import kernels_view
from tvm_nbdebug.render.html.markup import Caps, Html, join
from tvm_nbdebug.render.html.operator import operator_view
from tvm_nbdebug.render.html.pipeline import passes_view
from tvm_nbdebug.render.stack import Stack
from tvm_nbdebug.report import Report

#: A notebook saves the fragment beside the report's JSON, which already holds everything.
IN_NOTEBOOK = Caps(
    frames=80, source_lines=3, causes=3, ir_lines=15, text_lines=100, line_width=400, diff_characters=16_000
)


@dataclass
class Section:
    title: str
    body: Html
    is_open: bool = False


def sections(report: Report, limits: Caps) -> list[Section]:
    """The sections that have something to show."""
    return [section for section in _all_sections(report, limits) if section.body]


def folded(parts: list[Section]) -> Html:
    folds = (markup.details(markup.tag("b", part.title), part.body, is_open=part.is_open) for part in parts)
    return join(*(markup.tag("div", fold, style=f"border-top:{markup.RULE};padding:2px 0") for fold in folds))


def _all_sections(report: Report, limits: Caps) -> Iterator[Section]:
    version = report.environment.get("tvm", "")
    if report.profile:
        yield Section("Time by kernel", kernels_view(report.profile, limits), is_open=True)
        return
    if comparison := report.comparison:
        numbers = join(chart(comparison.operators, limits), markup.titled_table(findings.worst_elements(comparison)))
        yield Section("Error by operator" if comparison.operators else "Numbers", numbers, is_open=True)
    stack = stack_view(Stack.of(report), version, limits)
    yield Section(
        f"Stack ({wording.count(len(report.frames), 'frame')}, outermost first)", stack, is_open=not comparison
    )
    yield Section(f"Related errors ({len(report.causes):,})", _causes(report, version, limits))
    if report.operator:
        yield Section(f"Operator {report.operator.name}", operator_view(report.operator))
    passes = passes_view(report.passes, limits)
    yield Section(wording.passes_title(report.passes), passes, is_open=not (report.frames or comparison))
    if report.ir:
        part = excerpts.excerpt(report.ir, limits.ir_lines)
        code = join(markup.remark(excerpts.extent(part).capitalize()), markup.code_block(part, limits.line_width))
        yield Section(f"IR entering {report.failed_pass}" if report.failed_pass else "IR", code)
    yield Section("TVM's output", markup.text_block(report.output, limits))
    if report.failed:
        versions, flags = wording.environment(report)
        yield Section("Environment", markup.text_block("\n".join(map(": ".join, [*versions, *flags])), limits))
    yield Section("Raw traceback", markup.text_block(report.traceback, limits))


def _causes(report: Report, version: str, limits: Caps) -> Html:
    shown = report.causes[: limits.causes]
    limits = replace(limits, frames=limits.frames and limits.frames // 5)
    rows = (
        markup.details(
            markup.mono(excerpts.shorten(wording.cause_title(cause.error), 160)),
            markup.text_block(cause.error.message, limits),
            stack_view(Stack.of(cause), version, limits),
        )
        for cause in shown
    )
    return join(*rows, markup.left_out(len(report.causes) - len(shown), "more error"))
