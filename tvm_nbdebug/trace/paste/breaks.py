"""Line breaks that were escaped as `\\n`, or lost."""

import json
import re
from contextlib import suppress

from tvm_nbdebug.trace.formats import FRAME_OPENING
from tvm_nbdebug.trace.formats.surroundings import PAGE_BREAK

_ESCAPED_TRACE = re.compile(
    r"\\n(?: |\\t|File |\[bt\]|\d+[-:]|#\d|│|Stack trace|Traceback|[\w.]{0,60}Error\b|-{20}|Check failed|\\n)"
)
#: A Windows path with single backslashes was never escaped: its "\nnvm" is no line break.
_ESCAPE = re.compile(r"""File "(?:\w:|[\w.~]+)\\[^\\"][^"]{0,500}"|\\r\\n|\\[nt\\"']""")
_UNESCAPED = {r"\r\n": "\n", r"\n": "\n", r"\t": "\t", "\\\\": "\\", r"\"": '"', r"\'": "'"}

_FIRST = re.compile(rf"Traceback \(most recent call last\):|Stack trace[\w ]{{0,30}}:|{FRAME_OPENING}")
_LATER = re.compile(rf"{FRAME_OPENING}|Error: | \d{{1,3}}: (?:tvm::|TVM|_Z)")
_LINE_START = re.compile(
    rf" (?={FRAME_OPENING}|\d{{1,3}}: (?:[\w:]{{1,200}}(?:::|\(| \w+::)|_Z|TVM|0x)"
    r"|at \S{1,300}:\d|Stack trace|During handling|The above exception)"
    r"|(?<!:) (?=[\w.]{0,60}(?:Error|Exception|NotImplemented): )"
)


def unescape(lines: list[str]) -> list[str]:
    """Open up a traceback that sits in a JSON string or a `repr`."""
    return [part for line in lines for part in (_unescaped(line).split("\n") if "\\n" in line else [line])]


def _unescaped(line: str) -> str:
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            return f"\n{PAGE_BREAK}\n".join([*map(str, json.loads(line).values()), ""])
    if "MeasureResult(" in line or not _ESCAPED_TRACE.search(line):
        return line
    return _ESCAPE.sub(lambda found: _UNESCAPED.get(found[0], found[0]), line)


def split_run_on(lines: list[str]) -> list[str]:
    """Split lines that hold several frames, as a chat box or an issue's title leaves them."""
    return [part for line in lines for part in (_LINE_START.split(line) if _runs_on(line) else [line])]


def _runs_on(line: str) -> bool:
    start = _FIRST.search(line)
    return bool(start and _LATER.search(line, start.end()))
