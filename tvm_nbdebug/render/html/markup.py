"""HTML that survives Jupyter's sanitiser: inline styles, no script, and colours that suit light and dark alike."""

import re
from dataclasses import dataclass
from functools import lru_cache
from html import escape
from itertools import groupby

from tvm_nbdebug.render import excerpts, wording
from tvm_nbdebug.render.findings import Table
from tvm_nbdebug.report import Code

# Text keeps the page's colour, backgrounds are translucent, and these mid-tones read on white and on black.
RED, GREEN, AMBER, BLUE, GREY = "#e0433b", "#2b9348", "#b87700", "#2f7fe0", "#7d8590"
RED_WASH, GREEN_WASH, AMBER_WASH = "rgba(224,67,59,0.13)", "rgba(43,147,72,0.15)", "rgba(230,160,20,0.09)"
GREY_WASH = "rgba(128,128,128,0.09)"
RULE = "1px solid rgba(128,128,128,0.3)"
MONO = "font-family:Menlo,Consolas,monospace;font-size:12px"
#: By the first letter of a Pygments class.
_TOKEN_COLOURS = {"k": "#a85cd6", "s": GREEN, "m": AMBER, "c": GREY, "n": BLUE}
_DIFF_STYLES = {"+": f"background-color:{GREEN_WASH}", "-": f"background-color:{RED_WASH}", "@": f"color:{GREY}"}
_ROWS_AT_ONCE = 8


@dataclass(frozen=True)
class Caps:
    """How much of each long thing is shown. None means all of it."""

    frames: int | None = None
    source_lines: int | None = None
    causes: int | None = None
    ir_lines: int | None = None
    text_lines: int | None = None
    line_width: int | None = None
    diff_characters: int | None = None


class Html(str):
    """Markup. Any other string is text, and is escaped on its way in."""

    __slots__ = ()


def _escaped(text: str) -> str:
    return escape(wording.visible(text), quote=False)


def join(*children: str | None) -> Html:
    return Html("".join([child if isinstance(child, Html) else _escaped(child) for child in children if child]))


def tag(name: str, *children: str | None, **attributes: str) -> Html:
    return Html(f"{_opening_tag(name, **attributes)}{join(*children)}</{name}>")


@lru_cache(maxsize=256)
def _opening_tag(name: str, **attributes: str) -> str:
    pairs = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items() if value)
    return f"<{name}{pairs}>"


def tinted(colour: str, *children: str | None) -> Html:
    return Html(f'<span style="color:{colour}">{join(*children)}</span>')


def mono(*children: str | None) -> Html:
    return tag("span", *children, style=MONO)


def remark(text: str) -> Html:
    return tag("div", text, style=f"color:{GREY};margin:4px 0") if text else Html()


def left_out(number: int, noun: str) -> Html:
    text = f"{wording.count(number, noun)} left out here. The explorer and an exported page show everything."
    return remark(text if number > 0 else "")


def prose(text: str) -> Html:
    """Text in which backticks mark code."""
    style = f"{MONO};background-color:rgba(128,128,128,0.15);padding:1px 3px;border-radius:3px"
    return join(*(tag("span", part, style=style) if code else part for part, code in wording.code_spans(text)))


def details(summary: str, *body: str | None, is_open: bool = False) -> Html:
    heading = tag("summary", summary, style="cursor:pointer;display:list-item")
    return tag("details", heading, tag("div", *body, style="margin:0 0 4px 16px"), open="open" if is_open else "")


def block(*children: str | None) -> Html:
    """Preformatted lines. Not a <pre>, whose colours and margins each host sets differently."""
    box = f"background-color:{GREY_WASH};border-radius:4px;padding:6px 8px;margin:4px 0;overflow:auto"
    # Outside a <pre>, nbconvert collapses white space that stands alone between tags, such as indentation.
    lines = Html(re.sub(r"</span>([ \t\n]+)", r"\1</span>", join(*children)))
    return tag("div", lines, style=f"{MONO};white-space:pre-wrap;{box}")


def text_block(text: str, limits: Caps) -> Html:
    return block(excerpts.both_ends(text, limits.text_lines, limits.line_width)) if text.strip() else Html()


def code_block(code: Code, width: int | None = None, *, numbered: bool = True) -> Html:
    lines = excerpts.code_lines(code, width)
    digits = len(str(lines[-1].number))

    def row(line: excerpts.Line) -> Html:
        number = tinted(GREY, f"{line.number:>{digits}}  ") if numbered else ""
        return Html(f"{number}{''.join([_token(style, text) for style, text in line.runs])}\n")

    stretches = groupby(lines, lambda line: line.marked)
    wash = f"background-color:{RED_WASH}"
    return block(*(tag("div", *map(row, rows), style=wash if marked else "") for marked, rows in stretches))


def diff_block(lines: list[str], limit: int | None, width: int | None) -> Html:
    shown = excerpts.both_ends("\n".join(lines), limit, width).split("\n")
    stretches = groupby(shown, lambda line: _DIFF_STYLES.get(line[:1], ""))
    return block(*(tag("div", "\n".join(rows), style=style) for style, rows in stretches))


@lru_cache(maxsize=1024)
def _token(style: str, text: str) -> Html:
    colour = _TOKEN_COLOURS.get(style[:1])
    return tinted(colour, text) if colour else join(text)


def grid(rows: list[list[str]], *, header: bool = False) -> Html:
    """A table made of <div>s: Jupyter stripes, centres and right-aligns a real one."""
    cell = "display:table-cell;padding-right:16px"
    heading = f"{cell};color:{GREY};border-bottom:{RULE}"
    lines = (
        tag(
            "div", *(tag("div", c, style=heading if header and not i else cell) for c in row), style="display:table-row"
        )
        for i, row in enumerate(rows)
    )
    # One with a header keeps its words whole, and scrolls sideways on a narrow screen.
    frame = "margin:6px 0" + ";overflow:auto;word-break:normal;word-wrap:normal" * header
    return tag("div", tag("div", *lines, style="display:table"), style=frame) if rows else Html()


def table(rows: list[list[str]]) -> Html:
    """Rows of prose under a header. Most of a long one waits behind a click."""
    cells: list[list[str]] = [[prose(cell) for cell in row] for row in rows]
    shown = len(cells) if len(cells) <= _ROWS_AT_ONCE + 3 else _ROWS_AT_ONCE + 1
    more = tinted(GREY, f"{len(cells) - shown:,} more rows")
    rest = details(more, grid([cells[0], *cells[shown:]], header=True)) if cells[shown:] else None
    return tag("div", grid(cells[:shown], header=True), rest, style=MONO) if rows else Html()


def titled_table(content: Table | None) -> Html:
    return join(tag("div", tag("b", content.title), style="margin-top:6px"), table(content.rows)) if content else Html()


def labelled(pairs: list[tuple[str, str]]) -> Html:
    return grid([[tag("span", label, style=f"color:{GREY};white-space:nowrap"), mono(value)] for label, value in pairs])


def root(*children: str | None) -> Html:
    # The classes keep MathJax from reading an error message's dollar signs as mathematics.
    style = "font-size:13px;line-height:1.65;text-align:left;word-wrap:break-word;word-break:break-word"
    return tag("div", *children, class_="tvm-nbdebug-report tex2jax_ignore mathjax_ignore", style=style)
