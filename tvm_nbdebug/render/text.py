"""A report for a terminal, and for `text/plain`."""

import os
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import TextIO

from tvm_nbdebug.render import excerpts, wording
from tvm_nbdebug.render.graph import graph_lines
from tvm_nbdebug.render.places import location, source_line
from tvm_nbdebug.render.stack import Run, Stack
from tvm_nbdebug.report import Cause, Code, Hint, Report

_SCREEN_LINES = 40
_MESSAGE_LINES = 30
_OUTPUT_LINES = 20
_SOURCE_LINES = 7
_IR_LINES = 11
_FRAMES = 80
_CAUSES = 10
_CHANGED_PASSES = 40
#: Lines that people copy or search for are left for the terminal to wrap, up to this length.
_LONGEST_LINE = 1000

_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "1;31", "32", "33", "36"
#: By the first letter of a Pygments class.
_TOKEN_COLOURS = {"k": "35", "s": _GREEN, "m": _YELLOW, "c": _DIM, "n": _CYAN}


def terminal_style(stream: TextIO) -> tuple[bool, int]:
    """Whether to colour text for this stream, and how wide to make it."""
    return stream.isatty() and not os.environ.get("NO_COLOR"), shutil.get_terminal_size((100, 24)).columns


def to_text(report: Report, *, color: bool = False, width: int = 100) -> str:
    """The report as lines of text, with ANSI colours if `color`. Long parts are cut, and say so."""
    page = _Page(color, max(width, 40))
    blocks = [
        page.summary(report),
        page.reduced(report),
        *(page.hint(hint, wording.hint_kind(report, index)) for index, hint in enumerate(report.hints)),
        page.section("Stack, outermost call first", page.stack(Stack.of(report))),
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


def _indented(lines: Iterable[str], spaces: int = 2) -> list[str]:
    return [" " * spaces + line if line else line for line in lines]


@dataclass
class _Page:
    """Each method gives lines. All text from the report passes through `paint`, which disarms control codes."""

    color: bool
    width: int

    def paint(self, text: str, style: str = "") -> str:
        text = wording.visible(text).replace("\n", " ")
        return f"\x1b[{style}m{text}\x1b[0m" if self.color and style and text else text

    def prose(self, text: str, style: str = "", indent: int = 0) -> list[str]:
        paragraphs = wording.visible(text).split("\n")
        options = {"break_long_words": False, "break_on_hyphens": False}
        lines = [line for part in paragraphs for line in textwrap.wrap(part, self.width - indent, **options) or [""]]  # type: ignore[arg-type]
        return _indented((self.paint(line, style) for line in lines), indent)

    def verbatim(self, text: str, limit: int | None = None) -> list[str]:
        lines = excerpts.both_ends(text.replace("\r\n", "\n"), limit, _LONGEST_LINE).split("\n")
        return [self.paint(line) for line in lines] if text.strip() else []

    def script(self, text: str) -> list[str]:
        return [self.paint(line, _CYAN) for line in text.replace("\r\n", "\n").strip("\n").split("\n")]

    def section(self, title: str, body: Iterable[str]) -> list[str]:
        lines = _indented(body)
        return [self.paint(title, _BOLD), *lines] if lines else []

    def left_out(self, number: int, noun: str) -> list[str]:
        return [self.paint(f"… {wording.count(number, noun)} left out …", _DIM)] if number > 0 else []

    def table(self, rows: list[list[str]]) -> Iterator[str]:
        cells = [[wording.visible(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
        for index, row in enumerate(cells):
            yield self.paint("   ".join(map(str.ljust, row, widths)).rstrip(), "" if index else _DIM)

    def code(self, code: Code) -> Iterator[str]:
        lines = excerpts.code_lines(code, 2 * self.width)
        digits = len(str(lines[-1].number))
        for line in lines:
            gutter = f"{'>' if line.marked else ' '} {line.number:>{digits}} │ "
            runs = (self.paint(text, _TOKEN_COLOURS.get(style[:1], "")) for style, text in line.runs)
            yield (self.paint(gutter, _RED if line.marked else _DIM) + "".join(runs)).rstrip()

    def summary(self, report: Report) -> Iterator[str]:
        if report.error:
            first, *rest = self.verbatim(report.error.message, _MESSAGE_LINES) or [""]
            yield self.paint(wording.headline(report), _RED) + (f": {first}" if first else "")
            yield from _indented(rest)
        elif not report.hints:
            yield self.paint(wording.headline(report), _BOLD)
        for label, value in wording.facts(report):
            first, *rest = self.prose(excerpts.shorten(value, _LONGEST_LINE), indent=13)
            yield from [f"  {self.paint(label.ljust(10), _DIM)} {first.lstrip()}", *rest]
        for label, frame in wording.user_lines(report):
            line = excerpts.shorten(f"{location(frame)}  {source_line(frame)}".strip(), _LONGEST_LINE)
            yield f"  {self.paint(label.ljust(10), _DIM)} {self.paint(line)}"
        for notice in wording.notices(report):
            yield from self.prose(f"Note: {notice}", _YELLOW, indent=2)

    def hint(self, hint: Hint, kind: str) -> Iterator[str]:
        yield from self.prose(f"{kind}: {hint.title}", f"{_BOLD};{_YELLOW}")
        yield "  " + self.paint(" · ".join([*wording.hint_tags(hint), hint.id]), _DIM)
        yield from self.prose(hint.explanation, indent=2)
        yield from _indented(self.table(hint.table), 4)
        if fix := hint.fix:
            style = {"suggested": _BOLD, "failed": _RED}.get(fix.status, f"{_BOLD};{_GREEN}")
            yield from ["", "  " + self.paint(wording.fix_title(fix), style)]
            for remark in filter(None, [fix.caveat, fix.outcome]):
                yield from self.prose(remark, indent=2)
            yield from _indented(self.script(fix.code), 4)

    def reduced(self, report: Report) -> list[str]:
        reduced = report.reduced
        return self.section(wording.reduced_title(reduced), self.script(reduced.code)) if reduced else []

    def stack(self, stack: Stack) -> Iterator[str]:
        shown = stack.nearest(_FRAMES)
        for run in stack.runs():
            if shown.intersection(run.indices):
                yield from self.run(stack, run, shown)
        yield from self.left_out(len(stack.frames) - len(shown), "frame")

    def run(self, stack: Stack, run: Run, shown: set[int]) -> Iterator[str]:
        title = self.paint(wording.layer_title(run.layer), _RED if stack.failing in run.indices else _BOLD)
        folded = sum(map(stack.is_folded, run.indices))
        plumbing = f", {folded} folded" if folded else ""
        yield title + self.paint(f" ({wording.count(len(run.indices), 'frame')}{plumbing})", _DIM)
        for index in run.indices:
            if index in shown and not stack.is_folded(index):
                yield from _indented(self.frame(stack, index))

    def frame(self, stack: Stack, index: int) -> Iterator[str]:
        frame = stack.frames[index]
        name = self.paint(excerpts.shorten(frame.function, self.width), _CYAN)
        yield f"{name}  {self.paint(location(frame), _DIM)}".strip()
        if frame.source and stack.is_notable(index):
            yield from self.code(excerpts.excerpt(frame.source, _SOURCE_LINES))
        elif line := source_line(frame):
            yield "    " + self.paint(excerpts.shorten(line, self.width - 8))
        if stack.is_notable(index):
            for name, value in (frame.locals or {}).items():
                yield "    " + self.paint(excerpts.shorten(f"{name} = {value}", self.width - 8), _DIM)
        for hint in stack.hints_at(index):
            yield from self.prose(f"↳ {hint.title}", _YELLOW, indent=4)

    def cause(self, cause: Cause) -> list[str]:
        body = [*self.verbatim(cause.error.message, _MESSAGE_LINES), *self.stack(Stack.of(cause))]
        return [self.paint(f"Related error: {wording.error_name(cause.error)}", _BOLD), *_indented(body)]

    def operator(self, report: Report) -> Iterator[str]:
        if operator := report.operator:
            if operator.attributes:
                yield from self.prose(", ".join(f"{key}={value}" for key, value in operator.attributes.items()))
            yield from map(self.paint, graph_lines(operator.graph))

    def passes(self, report: Report) -> Iterator[str]:
        if chain := excerpts.failing_chain(report.passes):
            yield from self.prose(f"Failed in {chain}")
        changed = [run for run in report.passes if run.changed]
        if changed:
            yield from self.left_out(len(changed) - _CHANGED_PASSES, "earlier change")
            rows = [[run.name, excerpts.diff_size(run.diff) if run.diff else ""] for run in changed[-_CHANGED_PASSES:]]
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
        if report.error:
            message = excerpts.shorten(report.error.message.strip().partition("\n")[0], self.width)
            yield "\n" + self.paint(wording.headline(report), _RED) + self.paint(message and f": {message}")
            for hint in report.hints[:1]:
                yield from self.prose(f"Hint, in full above: {hint.title}", _YELLOW)

    def versions(self, report: Report) -> list[str]:
        known = [f"{key} {report.environment[key]}" for key in ("tvm", "python") if key in report.environment]
        replay = [f"report {report.id}"] if report.replayable else []
        return [self.paint(" · ".join([*known, *replay]), _DIM)] if report.error else []
