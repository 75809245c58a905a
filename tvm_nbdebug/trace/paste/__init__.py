"""Undoes what terminals, loggers, forums and editors do to a log.

The log is repaired a page at a time: a page gives each step enough context, and keeps memory bounded.
"""

from collections.abc import Iterable, Iterator

from tvm_nbdebug.trace.excerpt import shorten
from tvm_nbdebug.trace.formats import measure, pytest
from tvm_nbdebug.trace.paste import breaks, characters, fills, prefixes, unfinished, wraps

PAGE = 1 << 17
MAX_LINE = 8000

#: Every format holds one of these, in lower case.
_SIGNS = ("error", "file ", "::", "[bt]", "trace", "fail", "fault", "abort", "exception", "signal", "core dump", "_zn")
_QUIET_END = 100


def clean_lines(pieces: Iterable[str]) -> Iterator[str]:
    """The log's lines as they were first printed. Each piece of the log may be up to `PAGE` characters long."""
    for page in _pages(pieces):
        lowered = page.lower()
        if page.count("\n") > 4 * _QUIET_END and not any(sign in lowered for sign in _SIGNS):
            # A message may run into such a page, and what leads up to the next failure may start in it.
            ends = [*page.split("\n", _QUIET_END)[:-1], "[…]", *page.rsplit("\n", _QUIET_END)[1:]]
            yield from _repair("\n".join(ends))
        else:
            yield from _repair(page)


def _repair(page: str) -> Iterator[str]:
    lines = characters.without_padding(characters.without_colour(page).split("\n"))
    lines = fills.join(lines) or wraps.join(lines) or fills.join(prefixes.unquote(lines)) or lines
    lines = characters.plain("\n".join(breaks.unescape(lines))).split("\n")
    lines = [shorten(line, MAX_LINE) for line in breaks.split_run_on(measure.rewrite(lines))]
    lines = prefixes.strip_learned(pytest.rewrite(prefixes.strip_known(lines)))
    return (line.rstrip(" \t") for line in unfinished.join_frames(lines))


def _pages(pieces: Iterable[str]) -> Iterator[str]:
    """Runs of whole lines. A line longer than two pieces loses its middle."""
    whole: list[str] = []
    rest = ""
    for piece in pieces:
        page, newline, tail = piece.replace("\r\n", "\n").replace("\r", "\n").rpartition("\n")
        if newline:
            yield from whole
            whole = [rest + page]
        rest = tail if newline else rest[:PAGE] + tail
    yield "\n".join([*whole, rest])  # a last line without its newline needs the others, to lose its prefix
