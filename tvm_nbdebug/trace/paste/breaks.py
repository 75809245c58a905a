"""Line breaks that were escaped as `\\n`, or lost."""

import re

_ESCAPED_TRACE = re.compile(
    r"""\\n\s{0,20}(?:File \\{0,3}["']|\[bt\]|\d+: \w|Stack trace|Traceback|[\w.]{0,60}Error: |-{20}|Check failed)"""
)
#: A Windows path with single backslashes was never escaped: its "\nnvm" is no line break.
_ESCAPE = re.compile(r"""File "(?:\w:|[\w.~]+)\\[^\\"][^"]{0,500}"|\\r\\n|\\[nt\\"']""")
_UNESCAPED = {r"\r\n": "\n", r"\n": "\n", r"\t": "\t", "\\\\": "\\", r"\"": '"', r"\'": "'"}

_FRAME = r"""File "[^"]{0,500}", line \d|\[bt\] \(\d"""
_FIRST = re.compile(rf"Traceback \(most recent call last\):|Stack trace[\w ]{{0,30}}:|{_FRAME}")
_LATER = re.compile(rf"{_FRAME}|Error: | \d{{1,3}}: (?:tvm::|TVM|_Z)")
_LINE_START = re.compile(
    rf" (?={_FRAME}|\d{{1,3}}: (?:[\w:]{{1,200}}(?:::|\(| \w+::)|_Z|TVM|0x)"
    r"|at \S{1,300}:\d|Stack trace|During handling|The above exception)"
    r"|(?<!:) (?=[\w.]{0,60}(?:Error|Exception|NotImplemented): )"
)


def unescape(lines: list[str]) -> list[str]:
    """Open up a traceback that sits in a JSON string or a `repr`."""
    result = []
    for line in lines:
        if "\\n" in line and "MeasureResult(" not in line and _ESCAPED_TRACE.search(line):
            result += _ESCAPE.sub(lambda found: _UNESCAPED.get(found[0], found[0]), line).split("\n")
        else:
            result.append(line)
    return result


def split_run_on(lines: list[str]) -> list[str]:
    """Split lines that hold several frames, as a chat box or an issue's title leaves them."""
    return [part for line in lines for part in (_LINE_START.split(line) if _runs_on(line) else [line])]


def _runs_on(line: str) -> bool:
    start = _FIRST.search(line)
    return bool(start and _LATER.search(line, start.end()))
