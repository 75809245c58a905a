"""Traces to failures: which traces are errors at all, and what was said before them."""

import re
from collections.abc import Iterable, Iterator

from tvm_nbdebug.report import Cause, Error, Report
from tvm_nbdebug.trace.excerpt import join_ends, shorten
from tvm_nbdebug.trace.joining import join
from tvm_nbdebug.trace.notices import notices_for
from tvm_nbdebug.trace.traces import MAX_OUTPUT, MAX_TEXT, Trace

_MAX_PREAMBLE = 50

_FAILURE_WORDS = re.compile(
    r"Check failed|Assert fail|(?m:^ *--> )|MeasureResult|\bTVM|\btvm::|libtvm|undefined symbol|\b\w+Error: |CUDA_ERROR"
)
_WARNING = re.compile(r"(?:Warning|Debug|Info)\b")
_TVM_RECORD = re.compile(
    r"\[[\d:]{8}\] \S+:\d+: |Cannot find config for target|not been tuned|^Error converting operator"
)
_PROSE_OR_PROGRESS = re.compile(
    r"^\s*(?:```|[$>#])|(?i:error|log|output|below|follows|following|message|got|get):$|\bI\b"
    r"|\b(?:INFO|WARNING|DEBUG)\b|not been tuned|Cannot find config"
)


def failures(traces: Iterable[Trace]) -> Iterator[Report]:
    """One report for each group of traces that tell of the same failure, without layers."""
    current: Report | None = None
    logged: Report | None = None
    passed_over: list[str] = []
    for trace in traces:
        trace.preamble = [*passed_over, *trace.preamble][-_MAX_PREAMBLE:]
        report = _report(trace)
        logged = logged or (None if report else _logged_error(trace))
        passed_over = [] if report else [*trace.preamble, *trace.text]
        if report and current and (joined := join(current, report, trace)):
            current = joined
        elif report:
            yield from [current] if current else []
            current = report
    yield from filter(None, [current or logged])


def _logged_error(trace: Trace) -> Report | None:
    """TVM logs some errors and goes on. Such a line is the failure only in a log that has no other."""
    error = trace.errors()[0]
    if not error.raised_at or not error.message.startswith("Error: "):
        return None
    error.message = error.message.removeprefix("Error: ").partition("\n")[0]
    return Report(error, traceback=shorten(join_ends(trace.text), MAX_TEXT))


def _report(trace: Trace) -> Report | None:
    root, *wrappers = trace.causes()
    if not root.frames and not _is_error(trace, root.error):
        return None
    report = Report(root.error, frames=root.frames, causes=wrappers, notices=notices_for(trace))
    report.traceback = shorten(join_ends(trace.text), MAX_TEXT)
    report.output = shorten("\n".join(filter(_TVM_RECORD.search, trace.preamble)), MAX_OUTPUT)
    if _was_said_before(trace, root.error):
        _take_preamble(report, root.error, trace)
    return report


def _is_error(trace: Trace, error: Error) -> bool:
    raised = trace.levels[0].raised
    if not raised:
        return bool(error.type or error.raised_at) or len(trace.levels) > 1
    if not raised.doubtful or len(trace.levels) > 1 or trace.levels[0].trailing is not None:
        return True
    text = join_ends(trace.levels[0].lines)
    return not _WARNING.match(text) and bool(_FAILURE_WORDS.search(text))


def _was_said_before(trace: Trace, error: Error) -> bool:
    """Relay prints its diagnostics bare, before an exception that says nothing. So do some C++ programs."""
    if error.type == "DiagnosticError":
        return not error.message or "error diagnostics were emitted" in error.message
    if error.message.startswith("The type inference pass was unable"):
        return True
    return not trace.levels[0].raised and trace.levels[0].trailing is not None


def _take_preamble(report: Report, error: Error, trace: Trace) -> None:
    said: list[str] = []
    for line in reversed(trace.preamble):
        is_prose = _PROSE_OR_PROGRESS.search(line) and not re.search(r"type checker|In particular|-->", line)
        if is_prose or "above exception" in line:
            break
        said[:0] = [line] if line.strip("-") else []
    if said:
        if error.type and error.message:
            report.causes.append(Cause(Error(error.type, error.message)))
        error.message = "\n".join(said if error.type else [*said, error.message]).strip()
        report.traceback = "\n".join([*said, report.traceback])
