"""The line that states an error: Python's `Type: message`, TVM's log records, diagnostics, and other hosts' errors."""

import re
from dataclasses import replace

from tvm_nbdebug.trace.tokens import ErrorLine, Token

_SUFFIX = r"(?:Error|Exception|Interrupt|Failed|Failure|NotImplemented|Invalid|Unsupported|UnImplemented|Required)"
_TYPED = re.compile(rf"(?:[\w.<>]+[.$])?(?P<type>[A-Z]\w*{_SUFFIX}|Exception)(?::(?!:) ?(?P<message>.*)|$)")
_ANY_CLASS = re.compile(r"(?:[a-z_][\w.]*\.(?P<dotted>\w+)|(?P<plain>[A-Z][a-z]+[A-Z]\w*))(?:: (?P<message>.*))?$")
#: TVM's own classes are recognised anywhere in a line: in prose, a JNI abort message or a Rust panic.
_QUOTED = re.compile(
    r"\b(?:TVM|NNVM|Internal|RPC|Schedule|Diagnostic|CUDA|Instantiation)Error: "
    r"|\bOpNotImplemented: |\btvm\.error\.\w+: |(?<=\] )\S{1,300}\.(?:cc|h):\d+: (?=\w+Error: |Check failed)"
)
_RECORD = re.compile(
    r"(?:\[[\d: -]{8,19}\] ?)?(?P<site>(?:\w:)?[^\s:]+\.(?:cc?|cpp|cuh?|h|hpp|mm):\d+):(?: |$)(?!\d+:)"
)
_CHECK = re.compile(r"(?:\[[\d:]{8}\] \S+ )?(?:Check failed|Assert fail): ")
_DIAGNOSTIC = re.compile(r"(?:Uncaught (?:\(in promise\) )?)?(?P<label>[eE]rror|ERROR|Fatal): ?(?P<message>.*)")
#: Said without a label: by the linker, the loader, Relay's type checker, and whoever quotes an importer.
_BARE = re.compile(
    r"undefined reference to .(?:tvm|TVM)|symbol lookup error: |error while loading shared libraries: "
    r"|^The Relay type checker is unable|^Incompatible broadcast type|^The type inference pass was unable"
    r"|^The following operators are not (?:supported|implemented)"
)
_NOTE = "note: run with `TVM_BACKTRACE=1`"


def read(line: str) -> list[Token]:
    if found := _TYPED.match(line):
        return [raised(found["type"], found["message"] or "")]
    if line.startswith(_NOTE):
        return [ErrorLine("DiagnosticError", "")]
    if _RECORD.match(line):
        error = raised(None, line)
        return [replace(error, doubtful=not error.type)]
    if found := _DIAGNOSTIC.match(line):
        error = raised(None, found["message"])
        return [replace(error, quotable=True, doubtful=not error.type)]
    if found := _QUOTED.search(line) or _CHECK.search(line):
        return [replace(raised(None, line[found.start() :]), quotable=True)]
    return [ErrorLine(None, line, quotable=True)] if _BARE.search(line) else []


def raised(type_name: str | None, text: str) -> ErrorLine:
    """An error from its first line, where each layer that passed it on put a class or a place in front."""
    site = None
    for _ in range(8):
        if record := _RECORD.match(text):
            site, text = record["site"], text[record.end() :].lstrip()
        elif (inner := _TYPED.match(text)) and inner["message"] is not None:
            type_name, text = inner["type"], inner["message"].lstrip()
    # pytest's summary shortens a message, and often leaves only the start of the heading.
    return ErrorLine(type_name, "" if text.startswith("Traceback (") else text, site)


def any_class(line: str) -> ErrorLine | None:
    """A class whose name does not sound like an error. Only its place, after a Python frame's source, marks it."""
    found = _ANY_CLASS.match(line)
    return raised(found["dotted"] or found["plain"], found["message"] or "") if found else None
