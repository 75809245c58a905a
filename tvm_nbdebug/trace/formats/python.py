"""Python's tracebacks and faulthandler's. TVM prints C++ frames and throw sites in this form too."""

import re

from tvm_nbdebug.report import Frame
from tvm_nbdebug.trace.formats import errors
from tvm_nbdebug.trace.symbols import is_native, native_frame
from tvm_nbdebug.trace.tokens import Chain, ErrorLine, FrameLine, Gap, Heading, SourceLine, ThrowSite, Token

HEADING = "Traceback (most recent call last)"
FRAME = re.compile(
    r"""File ["'](?P<file>[^"]*?)["'], ?line ?(?P<line>-?\d{1,9}|\?+|None),?(?: ?in\b ?(?P<function>.*))?"""
)
_NAME_THEN_SOURCE = re.compile(r"(<[^>]*>|\S*) *(.*)")
_NAMES_ERROR = re.compile(r"[a-zA-Z](?:Error|Exception|NotImplemented|Failed|Invalid): *$")
_GAP = re.compile(r"(?:\.{3,}|…+|\[(?:\.\.\.|…)\]|\d+ frames|\[\.\.\. skipping .*)$")


def read(line: str) -> list[Token]:
    if found := FRAME.match(line):
        return [_frame(found["file"], int(found["line"]) if found["line"].isdigit() else None, found["function"])]
    before, heading, _ = line.partition(HEADING.removesuffix(" call last)"))
    if heading:
        if re.fullmatch(r"[A-Z]\w*[a-z](?:\s+|(?<=Error))", before):
            return [Heading(type=before.strip())]
        error = errors.read(before.strip())
        quotes_it = any(isinstance(token, ErrorLine) and token.type and token.message for token in error)
        return [*error, Heading(inline=quotes_it or bool(_NAMES_ERROR.search(before)))]
    if line.startswith(("During handling of the above exception", "The above exception was the direct cause")):
        return [Chain(direct=line.startswith("The"))]
    return [Gap()] if _GAP.match(line) else []


def _frame(file: str, line: int | None, function: str | None) -> Token:
    if is_native(file, (function or "").partition(" ")[0]):
        return FrameLine(native_frame(function, file, line)) if function else ThrowSite(f"{file}:{line}")
    # A paste can lose the line break before the source, and Markdown swallows "<module>".
    found = _NAME_THEN_SOURCE.match(function or "")
    assert found
    name, source = found.groups()
    call = FrameLine(Frame("python", name or "<module>", file or None, line))
    call.source = [SourceLine(line or 1, source, marked=True)] if source else []
    return call
