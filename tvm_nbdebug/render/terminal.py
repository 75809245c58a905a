"""Lines for a terminal: prose, tables and code, with or without colour."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from tvm_nbdebug.render import excerpts, findings, wording
from tvm_nbdebug.report import Code

_TABLE_ROWS = 60
#: Lines that people copy or search for are left for the terminal to wrap, up to this length.
LONGEST_LINE = 1000

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "1;31", "32", "33", "36"
#: By the first letter of a Pygments class.
_TOKEN_COLOURS = {"k": "35", "s": GREEN, "m": YELLOW, "c": DIM, "n": CYAN}


def indented(lines: Iterable[str], spaces: int = 2) -> list[str]:
    return [" " * spaces + line if line else line for line in lines]


@dataclass
class Terminal:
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
        return indented((self.paint(line, style) for line in lines), indent)

    def verbatim(self, text: str, limit: int | None = None) -> list[str]:
        lines = excerpts.both_ends(text.replace("\r\n", "\n"), limit, LONGEST_LINE).split("\n")
        return [self.paint(line) for line in lines] if text.strip() else []

    def script(self, text: str) -> list[str]:
        return [self.paint(line, CYAN) for line in text.replace("\r\n", "\n").strip("\n").split("\n")]

    def section(self, title: str, body: Iterable[str]) -> list[str]:
        lines = indented(body)
        return [self.paint(title, BOLD), *lines] if lines else []

    def left_out(self, number: int, noun: str) -> list[str]:
        return [self.paint(f"… {wording.count(number, noun)} left out …", DIM)] if number > 0 else []

    def table(self, rows: list[list[str]]) -> Iterator[str]:
        cells = [[wording.visible(cell) for cell in row] for row in rows[: _TABLE_ROWS + 1]]
        widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
        for index, row in enumerate(cells):
            yield self.paint("   ".join(map(str.ljust, row, widths)).rstrip(), "" if index else DIM)
        yield from self.left_out(len(rows) - len(cells), "row")

    def titled(self, table: findings.Table | None) -> list[str]:
        return self.section(table.title, self.table(table.rows)) if table else []

    def code(self, code: Code) -> Iterator[str]:
        lines = excerpts.code_lines(code, 2 * self.width)
        digits = len(str(lines[-1].number))
        for line in lines:
            gutter = f"{'>' if line.marked else ' '} {line.number:>{digits}} │ "
            runs = (self.paint(text, _TOKEN_COLOURS.get(style[:1], "")) for style, text in line.runs)
            yield (self.paint(gutter, RED if line.marked else DIM) + "".join(runs)).rstrip()
