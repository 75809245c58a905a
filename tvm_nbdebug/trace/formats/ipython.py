"""IPython's tracebacks, versions 5 to 9, and Colab's and VS Code's spellings of them."""

import re

from tvm_nbdebug.report import Frame
from tvm_nbdebug.trace.places import function_name
from tvm_nbdebug.trace.symbols import is_native, native_frame
from tvm_nbdebug.trace.tokens import FrameLine, SourceLine, Token

_CALLED = r"(?P<function>.+)"
_FRAMES = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<file>(?:Cell|Input) In ?\[(?P<cell>\d{{1,9}})?[ *]?\])"
        rf"(?:, line (?P<line>\d{{1,9}}))?(?:,? in {_CALLED})?$",
        rf"File (?P<file>[^\"]+?):(?P<line>\d{{1,9}})(?:,? in {_CALLED})?$",
        rf"(?P<file>[^\"]+?\.ipynb Cell \d+)'?(?: line \d*| in {_CALLED})$",
        rf"(?P<file><ipython-input-(?P<cell>\d{{1,9}})-\w+>) in\b ?{_CALLED}?$",
        r"(?P<file>(?:[~/.]|\w:\\)[^\"]*?\.(?:pyc?|pxi|pyx|so|cc|h)|\S+\.(?:pyc?|pxi|pyx|so)|<[\w -]+>)"
        r" in(?: (?P<function><.*|[\w.:]+(?:\(.*)?))?$",
    )
]
#: Markdown takes "<ipython-input-1-…>" and "<module>" for HTML, and hides them.
_WITHOUT_FILE = re.compile(r"in(?: (\w*)\(.*\))?$")
_SOURCE = re.compile(r"(?P<arrow>[-–—]*> *)?(?P<number>\d{1,6})(?: (?P<text>.*))?$")


def read(line: str) -> list[Token]:
    if source := _SOURCE.match(line):
        return [SourceLine(int(source["number"]), source["text"] or "", marked=bool(source["arrow"]))]
    if nameless := _WITHOUT_FILE.match(line):
        return [FrameLine(Frame("python", nameless[1] or "<module>"), doubtful=True)]
    if " in" not in line and "Cell " not in line and not line.startswith("File "):
        return []
    return next(([FrameLine(_frame(found.groupdict()))] for form in _FRAMES if (found := form.match(line))), [])


def _frame(parts: dict[str, str | None]) -> Frame:
    file, called = parts["file"], parts["function"] or "<module>"
    line, cell = (int(number) if number else None for number in (parts.get("line"), parts.get("cell")))
    function = function_name(called.partition("(")[0]) or "<module>"
    if is_native(file, function):
        return native_frame(called.removesuffix("()"), file, line)
    return Frame("python", function, file, line, cell=cell)
