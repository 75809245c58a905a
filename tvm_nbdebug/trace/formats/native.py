"""C++ stacks: dmlc's `[bt] (N)` on each system, TVM's numbered frames, and those of gdb, lldb and Android."""

import re

from tvm_nbdebug.trace.symbols import native_frame
from tvm_nbdebug.trace.tokens import FrameLine, Heading, Position, Token

_HEADING = re.compile(r"(?:Stack trace(?: returned (\d{1,4}) entries)?|backtrace):?$")
_POSITION = re.compile(r"at (?P<file>(?:\w:)?[^\s:(][^:(]*)(?::(?P<line>\d{0,9}))?(?::\d+)?$")
_BT = re.compile(r"\[bt\] ?\((?P<rank>\d{1,6})\) *(?P<rest>.*)")
_NUMBERED = re.compile(r"(?P<rank>\d{1,4}): (?P<rest>\S.*)")
_DEBUGGER = re.compile(r"(?:\* )?(?:frame )?#(?P<rank>\d{1,6}):? +(?P<rest>(?:0x|pc |[\w:~<]+(?:::| \()).*)")
_LIKE_A_SYMBOL = re.compile(r"::|^_?_Z|^0x[0-9a-f]+|^operator|^TVM|^_?Py[A-Z_]|^ffi_call")

#: What follows the frame's number.
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        r"0x\w+ <(?P<symbol>.*?)(?:\+0x\w+> at (?P<library>\S+))?$",  # FreeBSD
        r"\d+ +(?P<library>\S+)(?: +0x\w*(?: (?P<symbol>.*?)(?: \+ ?\d*)?)?)?$",  # macOS
        r"pc \w+ +(?P<library>\S+)(?: +\(offset \w+\))?(?: +\((?!BuildId)(?P<symbol>.*?)(?:\+\d+\).*)?$)?",  # Android
        r"0x\w+ (?P<library>[^\s`]+)`(?P<symbol>.*?)(?: \+ \d+| at (?P<file>[^\s:]+):(?P<line>\d{1,9})\S*)?$",  # lldb
        r"0x\w+ in (?P<symbol>.*?)(?: \(\))?(?: from (?P<library>\S+)| at (?P<file>\S+):(?P<line>\d{1,9}))?$",  # gdb
        r"(?P<library>[^(<]*?(?:/[^/(<]*|\.so[.\d]*|python[\d.]*))"
        r"(?:\((?P<symbol>.*?)(?:\+0x\w*\)?|\))?)?(?: ?\[[\w ]*\]?)?$",  # Linux
        r"(?P<symbol>.*?)(?: at (?P<file>\S+):(?P<line>\d{1,9}))?$",
    )
]


def read(line: str) -> list[Token]:
    if found := _BT.match(line) or _DEBUGGER.match(line):
        return [_call(found, _SPELLINGS)]
    if found := _NUMBERED.match(line):
        call = _call(found, _SPELLINGS[-1:])
        call.doubtful = not _LIKE_A_SYMBOL.search(found["rest"])
        return [call]
    if found := _POSITION.match(line):
        return [Position(found["file"], int(found["line"] or 0) or None)]
    if found := _HEADING.match(line):
        return [Heading(trailing=True, entries=int(found[1] or 0))]
    return []


def _call(numbered: re.Match[str], spellings: list[re.Pattern[str]]) -> FrameLine:
    parts = next(found for spelling in spellings if (found := spelling.match(numbered["rest"]))).groupdict()
    frame = native_frame(parts["symbol"] or "", parts.get("file"), int(parts.get("line") or 0), parts.get("library"))
    return FrameLine(frame, int(numbered["rank"]))
