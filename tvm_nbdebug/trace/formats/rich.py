"""The boxed tracebacks of the `rich` library, which many command-line tools install."""

import re

from tvm_nbdebug.report import Frame
from tvm_nbdebug.trace.symbols import is_native, native_frame
from tvm_nbdebug.trace.tokens import FrameLine, SourceLine, Token

_FRAME = re.compile(r"│ (?:(?P<file>[^\s:]+):(?P<line>\d{1,9}) )?in (?P<function>\S.*)")
_SOURCE = re.compile(r"│ (?P<arrow>[❱ ]) +(?P<number>\d{1,6}) ?(?P<text>.*)")


def read(line: str) -> list[Token]:
    if not line.startswith("│"):
        return []
    inside = line.rstrip("│ ")
    if found := _FRAME.match(inside):
        file, function, number = found["file"], found["function"], int(found["line"] or 0) or None
        native = is_native(file, function)
        return [FrameLine(native_frame(function, file, number) if native else Frame("python", function, file, number))]
    if found := _SOURCE.match(inside):
        return [SourceLine(int(found["number"]), found["text"].replace("│", " "), marked=found["arrow"] == "❱")]
    return []
