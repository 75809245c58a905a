"""What loggers, CI systems and quoting put in front of every line."""

import re
from collections import Counter

from tvm_nbdebug.trace.formats import FRAME_OPENING, is_part_of_trace
from tvm_nbdebug.trace.formats.surroundings import PAGE_BREAK

_TIME = r"\d\d:\d\d:\d\d(?:[.,:]\d{1,9})?"
_LEVEL = r"(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|FATAL)"
#: May follow a time: a process as journald and Xcode name it, or a logger and its level.
_SENDER = (
    r"(?: (?:[\w.-]+ )?[\w.-]+\[\d+(?:\]:|:\w+\])"
    rf"|(?: [-|](?: [\w.]+ [-|])?| [a-z][\w.]*)? {_LEVEL}(?: +[-|]|:| (?=\S))| -(?= ))?"
)
_FIELDS = (
    rf"(?:\d{{4}}-)?\d\d-\d\d {_TIME} +\d+ +\d+ [VDIWEF] [^:]{{1,40}}:",  # logcat
    rf"\d{{4}}-\d\d-\d\d {_TIME} +\d+-\d+ +\S+ +\S+ +[VDIWEF] ",  # Android Studio
    r"(?:\d+-\d+/\S+ )?[VDIWEF]/[\w.+-]{1,40} *(?:\( *\d+\))?:",  # logcat, brief
    rf"\[?(?:\d{{4}}[-/])?\d\d[-/]\d\d[T _]{_TIME}(?:Z|[+-]\d\d:?\d\d)?(?: [\w .:]{{1,40}}\]|\])?:?{_SENDER}",
    rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME}{_SENDER}",  # syslog
    rf"\[{_TIME}\](?! ?\S+:\d+:)|{_TIME}(?= )",  # TVM's own records keep their time
    rf"[IWEF]\d{{4}} {_TIME} +\d+ \S+\]",  # glog
    r"\([\w: .-]{1,40} pid=\d+[^)]{0,40}\)",  # Ray, vLLM
    r"\[(?:rank\d+|[\w./]{1,80}\.(?:py|cc):\d+)\]:?",
    rf"\[{_LEVEL}\]:?|{_LEVEL}:[\w.]+:|{_LEVEL}(?= \d| \[)",
    r"#\d+ \d+\.\d+(?= |$)|[a-z][\w.-]*[-_]\d+ +\|",  # Docker
)
_KNOWN = re.compile(rf"(?: {{0,4}}(?:{'|'.join(_FIELDS)}) ?){{1,8}}")
_MARKS = re.compile(r"(?P<marks>(?: {0,8}(?:[>|]|#(?!\d)|//)){1,8}) *(?:E {2,})?")
_BEFORE_FRAME = re.compile(rf"{FRAME_OPENING}| \d{{1,3}}: (?:tvm::|TVM[A-Z]|_Z)")
_LONGEST_PREFIX = 200
_MOST_SHAPES = 4


def strip_known(lines: list[str]) -> list[str]:
    """Remove quotation marks and loggers' fields."""
    result: list[str] = []
    last_shape = ""
    for line in unquote(lines):
        found = _KNOWN.match(line, 0, _LONGEST_PREFIX)
        shape = re.sub(r"[\d ]+", "", found[0]) if found else ""
        # Another logger, or another level: this record does not continue the message above.
        if shape and shape != last_shape:
            result.append(PAGE_BREAK)
        if line:
            last_shape = shape
        result.append(line[found.end() :] if found else line)
    return unquote(result)


def strip_learned(lines: list[str]) -> list[str]:
    """Remove any other prefix that stands before several frames, whatever its digits."""
    starts = (found for line in lines if (found := _BEFORE_FRAME.search(line, 0, _LONGEST_PREFIX + 500)))
    prefixes = (found.string[: found.start()].strip() for found in starts)
    shapes = Counter(_shape(prefix) for prefix in prefixes if prefix and "Traceback" not in prefix)
    repeated = [shape for shape, count in shapes.most_common(_MOST_SHAPES) if count > 1 or len(shapes) == 1]
    if not repeated:
        return lines
    prefix = re.compile(rf" *(?:{'|'.join(sorted(repeated, key=len, reverse=True))}) ?")
    return [line[found.end() :] if (found := prefix.match(line)) else line for line in lines]


def _shape(prefix: str) -> str:
    parts = re.findall(r"\d+|\s+|.", prefix[:_LONGEST_PREFIX])
    return "".join(r"\d+" if part.isdigit() else r"\s+" if part.isspace() else re.escape(part) for part in parts)


def unquote(lines: list[str]) -> list[str]:
    """`>` and `#` also start lines of pytest and of C, so they go only where they stand before a traceback."""
    marked = filter(None, map(_MARKS.match, lines))
    quotes = Counter(found["marks"] for found in marked if is_part_of_trace(found.string[found.end() :]))
    for marks in sorted(dict(quotes.most_common(_MOST_SHAPES)), key=len, reverse=True):
        lines = [line.removeprefix(marks).removeprefix(" ") if line.startswith(marks) else line for line in lines]
    return lines
