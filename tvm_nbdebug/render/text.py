"""A report for a terminal, and for `text/plain`."""

import os
import shutil
from collections.abc import Iterator
from typing import TextIO

from tvm_nbdebug.render import diffs, excerpts, findings, wording
from tvm_nbdebug.render.graph import graph_lines
from tvm_nbdebug.render.places import location, placed_line, source_line
from tvm_nbdebug.render.stack import LayerRun, Stack
from tvm_nbdebug.render.terminal import BOLD, CYAN, DIM, GREEN, LONGEST_LINE, RED, YELLOW, Terminal, indented
from tvm_nbdebug.report import Cause, Fix, Hint, Report

_SCREEN_LINES = 40
_MESSAGE_LINES = 30
_OUTPUT_LINES = 20
_SOURCE_LINES = 7
_IR_LINES = 11
_FRAMES = 80
_CAUSES = 10
_CHANGED_PASSES = 40
_OPERATORS = 12


def terminal_style(stream: TextIO) -> tuple[bool, int]:
    """Whether to colour text for this stream, and how wide to make it."""
    return stream.isatty() and not os.environ.get("NO_COLOR"), shutil.get_terminal_size((100, 24)).columns


def to_text(report: Report, *, color: bool = False, width: int = 100) -> str:
    """The report as lines of text, with ANSI colours if `color`. Long parts are cut, and say so."""
    page = _Page(color, max(width, 40))
    found, tried, comparison = wording.has_finding(report), findings.tried(report), report.comparison
    hints = [
        page.hint(hint, wording.hint_kind(report, index), tried if found and index == 0 else None)
        for index, hint in enumerate(report.hints)
    ]
    blocks = [
        page.summary(report),
        page.titled(findings.kernels_table(report, _OPERATORS)),
        hints[0] if found else page.titled(tried),
        page.reduced(report),
        *hints[found:],
        page.titled(findings.gaps_table(comparison.operators, _OPERATORS) if comparison else None),
        page.titled(findings.worst_elements(comparison) if comparison else None),
        page.section("Stack, outermost call first", [] if report.profile else page.stack(Stack.of(report))),
        *(page.cause(cause) for cause in report.causes[:_CAUSES]),
        page.left_out(len(report.causes) - _CAUSES, "related error"),
        page.section("Operator", page.operator(report)),
        page.section(wording.passes_title(report.passes), page.passes(report)),
        page.ir(report),
        page.section("TVM's output", page.verbatim(report.output, _OUTPUT_LINES)),
        page.versions(report),
    ]
    text = "\n\n".join(filter(None, ("\n".join(block) for block in blocks)))
    return "\n".join([text, *page.recap(report)]) if text.count("\n") > _SCREEN_LINES else text


def _alarm(report: Report) -> str:
    return YELLOW if report.in_tuning_trials else RED


class _Page(Terminal):
    """Each method gives the lines of one part of a report."""

    def summary(self, report: Report) -> Iterator[str]:
        if report.error:
            first, *rest = self.verbatim(report.error.message, _MESSAGE_LINES) or [""]
            yield self.paint(wording.headline(report), _alarm(report)) + (f": {first}" if first else "")
            yield from indented(rest)
        elif report.comparison or report.profile or not report.hints:
            yield self.paint(wording.headline(report), RED if report.failed else BOLD)
        if summary := wording.comparison_summary(report):
            yield from self.prose(summary, indent=2)
        for label, value in wording.facts(report):
            first, *rest = self.prose(excerpts.shorten(value, LONGEST_LINE), indent=13)
            yield from [f"  {self.paint(label.ljust(10), DIM)} {first.lstrip()}", *rest]
        for label, frame in wording.user_lines(report):
            line = excerpts.shorten(placed_line(frame), LONGEST_LINE)
            yield f"  {self.paint(label.ljust(10), DIM)} {self.paint(line)}"
        for fault in wording.memory_faults(report):
            yield f"  {self.paint(wording.fault_title(fault), BOLD)}"
            yield from self.prose(fault.detail, indent=4)
            yield from (f"    {self.paint(excerpts.shorten(placed_line(f), LONGEST_LINE))}" for f in fault.frames)
        for notice in wording.notices(report):
            yield from self.prose(f"Note: {notice}", YELLOW, indent=2)

    def hint(self, hint: Hint, kind: str, tried: findings.Table | None) -> Iterator[str]:
        yield from self.prose(f"{kind}: {hint.title}", f"{BOLD};{YELLOW}")
        yield "  " + self.paint(wording.hint_byline(hint), DIM)
        yield from self.prose(hint.explanation, indent=2)
        yield from indented(self.table(hint.table), 4)
        yield from indented(self.titled(tried))
        if fix := wording.fix_of(hint):
            yield from ["", *self.fix(fix)]

    def fix(self, fix: Fix) -> Iterator[str]:
        style = {"suggested": BOLD, "failed": RED}.get(fix.status, f"{BOLD};{GREEN}")
        yield "  " + " · ".join([self.paint(wording.fix_title(fix), style), *wording.fix_tags(fix)])
        edits = [excerpts.shorten(line, LONGEST_LINE) for line in diffs.edit_lines(fix.diff)]
        yield from indented((self.paint(line, {"+": GREEN, "-": RED}.get(line[0], DIM)) for line in edits), 4)
        for remark in wording.fix_remarks(fix):
            yield from self.prose(remark, indent=2)
        if fix.code:
            yield from self.prose("The whole cell, to run next:", DIM, indent=2) if edits else []
            yield from indented(self.script(fix.code), 4)
        elif not edits:
            yield from self.prose(wording.NO_DIFF, DIM, indent=2)

    def reduced(self, report: Report) -> list[str]:
        reduced = report.reduced
        return self.section(wording.reduced_title(reduced), self.script(reduced.code)) if reduced else []

    def stack(self, stack: Stack) -> Iterator[str]:
        shown = stack.nearest(_FRAMES)
        for run in stack.runs():
            if shown.intersection(run.indices):
                yield from self.run(stack, run, shown)
        yield from self.left_out(len(stack.frames) - len(shown), "frame")

    def run(self, stack: Stack, run: LayerRun, shown: set[int]) -> Iterator[str]:
        title = self.paint(wording.layer_title(run.layer), RED if stack.failing in run.indices else BOLD)
        folded = sum(map(stack.is_folded, run.indices))
        plumbing = f", {folded} folded" if folded else ""
        yield title + self.paint(f" ({wording.count(len(run.indices), 'frame')}{plumbing})", DIM)
        for index in run.indices:
            if index in shown and not stack.is_folded(index):
                yield from indented(self.frame(stack, index))

    def frame(self, stack: Stack, index: int) -> Iterator[str]:
        frame = stack.frames[index]
        name = self.paint(excerpts.shorten(frame.function, self.width), CYAN)
        yield f"{name}  {self.paint(location(frame), DIM)}".strip()
        if frame.source and stack.is_notable(index):
            yield from self.code(excerpts.excerpt(frame.source, _SOURCE_LINES))
        elif line := source_line(frame):
            yield "    " + self.paint(excerpts.shorten(line, self.width - 8))
        if stack.is_notable(index):
            for name, value in (frame.locals or {}).items():
                yield "    " + self.paint(excerpts.shorten(f"{name} = {value}", self.width - 8), DIM)
        for hint in stack.hints_at(index):
            yield from self.prose(f"↳ {hint.title}", YELLOW, indent=4)

    def cause(self, cause: Cause) -> list[str]:
        body = [*self.verbatim(cause.error.message, _MESSAGE_LINES), *self.stack(Stack.of(cause))]
        return [self.paint(f"Related error: {wording.error_name(cause.error)}", BOLD), *indented(body)]

    def operator(self, report: Report) -> Iterator[str]:
        if operator := report.operator:
            if operator.attributes:
                yield from self.prose(", ".join(f"{key}={value}" for key, value in operator.attributes.items()))
            yield from map(self.paint, graph_lines(operator.graph))

    def passes(self, report: Report) -> Iterator[str]:
        if chain := excerpts.failing_chain(report.passes):
            yield from self.prose(f"Failed in {chain}")
        changed = diffs.changing_passes(report.passes)
        if changed:
            yield from self.left_out(len(changed) - _CHANGED_PASSES, "earlier change")
            rows = [[run.name, diffs.diff_size(run.diff) if run.diff else ""] for run in changed[-_CHANGED_PASSES:]]
            yield from self.table([["changed the IR", "lines"], *rows])
        if slowest := excerpts.slowest_passes(report.passes)[:3]:
            yield from self.prose("Slowest: " + ", ".join(f"{name} {wording.duration(ms)}" for name, _, ms in slowest))

    def ir(self, report: Report) -> list[str]:
        if report.ir is None:
            return []
        part = excerpts.excerpt(report.ir, _IR_LINES, highlighted=self.color)
        extent = excerpts.extent(part)
        title = f"IR entering {report.failed_pass}" if report.failed_pass else "IR"
        return self.section(f"{title} ({extent})" if extent else title, self.code(part))

    def recap(self, report: Report) -> Iterator[str]:
        """A terminal shows the end of a long report, and the answer is at its start."""
        if report.failed:
            whole = report.error.message if report.error else ""
            message = excerpts.shorten(whole.strip().partition("\n")[0], self.width)
            yield "\n" + self.paint(wording.headline(report), _alarm(report)) + self.paint(message and f": {message}")
            for hint in report.hints[:1]:
                yield from self.prose(f"{wording.hint_kind(report, 0)}, in full above: {hint.title}", YELLOW)

    def versions(self, report: Report) -> list[str]:
        known = [f"{key} {report.environment[key]}" for key in ("tvm", "python") if key in report.environment]
        name = [f"report {report.id}"] if report.replayable or report.origin != "log" else []
        return [self.paint(" · ".join([*known, *name]), DIM)]
