"""The pass, operator, target and IR, where a log happens to name them."""

import re
from itertools import pairwise

from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.report import Code, Frame, Operator, Report
from tvm_nbdebug.trace.layers import runs_passes
from tvm_nbdebug.trace.places import calling_packages

_PASS_IN_TEXT = re.compile(r"Error in pass:? ['`\"]?([\w.]+)")
_PASS_IN_FRAME = re.compile(
    r"^tvm::(?:relay|relax|(?P<tir>tirx?|s_tir|tl))::(?:\w+::)?transform::(?P<name>[A-Z]\w+)::\{lambda\}$"
    r"|^tvm::relay::tec::(?P<lowering>LowerTensorExpr|LowerTE)"
)
_PASS_IN_SOURCE = re.compile(
    r"\b(?:(tilelang|tirx?|s_tir)\.)?transform\.(?!Sequential|PassContext)([A-Z]\w+)\([^()]*\)\("
)
_OPERATOR_IN_TEXT = [
    re.compile(pattern)
    for pattern in (
        r"\bOp\(([\w.]+)\)",
        r"In function (?:relay|relax)\.(?:op\.)?((?:[a-z]+\.)?)(?:_make\.)?(\w+)\(",
        r"Error converting operator (\w+)",
        r"not supported (?:for|in) frontend \w+: (\w+)$",
        r"operators are not implemented: \['([\w:]+)'\]",
    )
]
_OPERATOR_IN_FRAME = re.compile(r"/topi/(?:\w+/)?(conv[123]d(?:_transpose)?|dense|batch_matmul|softmax)\w*\.py$")
_TARGET = re.compile(
    r"""\btarget ?= ?["']([a-z][\w ,=+.-]{2,200})["']|Target\(["']([a-z][\w ,=+.-]{0,200})["']"""
    r"|for target=([a-z][\w ,=+.-]{2,300}?), workload|Target (\w+) is not enabled|target\.build\.(\w+) is not enabled"
)
_IR_START = re.compile(
    r"(?m)^(?:(?P<relay>#\[version = |v0\.0\.\d|(?:def @\w+|fn ?)\()|# from tvm\.script |@[TIR]\.\w+)"
)
_IR_END = re.compile(r"(?m)^(?:Error message: |-{20,}$)")
_MAX_IR_LINES = 400


def add_details(report: Report) -> None:
    """Fill in what the messages, TVM's output and the frames say."""
    errors = [report.error, *(cause.error for cause in report.causes)]
    messages = [error.message for error in errors if error]
    text = "\n".join([*messages, report.output])
    sources = (frame.source.text for frame in report.frames if frame.source)
    report.failed_pass = _failed_pass(text, report.frames)
    report.operator = _operator(text, report.frames)
    if target := _TARGET.search("\n".join([text, *sources])):
        report.target = target[target.lastindex or 0]
    report.ir = next(filter(None, map(_ir, messages)), None)
    for frames in (report.frames, *(cause.frames for cause in report.causes)):
        highlight_sources(frames)


def name_caller(report: Report) -> None:
    """Say which package called TVM, where the user did not. The frames need their layers."""
    if packages := calling_packages(report.frames):
        through = f", for `{packages[0]}`" * (len(packages) > 1)
        report.notices.append(f"It was `{packages[-1]}` that called TVM{through}.")


def highlight_sources(frames: list[Frame]) -> None:
    """Highlighting is slow, so it waits until a log's repeats are gone."""
    for frame in frames:
        if code := frame.source:
            frame.source = highlight(code.text, code.language, first_line=code.first_line, marked=code.marked)


def _failed_pass(text: str, frames: list[Frame]) -> str | None:
    if named := _PASS_IN_TEXT.search(text):
        return named[1]
    for frame in reversed(frames):
        if found := _PASS_IN_FRAME.search(frame.function):
            return found["lowering"] or ".".join(filter(None, [found["tir"], found["name"]]))
    for caller, frame in reversed(list(pairwise(frames))):
        if runs_passes(frame) and (code := caller.source):
            line = dict(enumerate(code.text.split("\n"), code.first_line)).get(caller.line or 0, "")
            calls = _PASS_IN_SOURCE.findall(line[:1000])
            return ".".join(filter(None, calls[0])).replace("tilelang.", "tl.") if len(calls) == 1 else None
    return None


def _operator(text: str, frames: list[Frame]) -> Operator | None:
    if found := next(filter(None, (pattern.search(text) for pattern in _OPERATOR_IN_TEXT)), None):
        return Operator("".join(found.groups()))
    files = ((frame.file or "").replace("\\", "/") for frame in reversed(frames))
    found = next(filter(None, map(_OPERATOR_IN_FRAME.search, files)), None)
    return Operator(f"nn.{found[1]}") if found else None


def _ir(message: str) -> Code | None:
    """The IR dump in a message, with the lines that TVM underlined marked."""
    start = _IR_START.search(message)
    if not start:
        return None
    end = _IR_END.search(message, start.start())
    lines: list[str] = []
    marked = []
    for line in message[start.start() : end.start() if end else None].rstrip().split("\n"):
        if set(line.strip()) == {"^"}:
            marked.append(len(lines))
        else:
            lines.append(line)
    skipped = max(0, min(marked[0] - _MAX_IR_LINES // 2, len(lines) - _MAX_IR_LINES)) if marked else 0
    shown = "\n".join(lines[skipped : skipped + _MAX_IR_LINES])
    code = highlight(shown, "relay" if start["relay"] else "python", first_line=skipped + 1, marked=marked)
    code.total_lines = len(lines) if len(lines) > _MAX_IR_LINES else None
    return code
