"""A log to reports (docs/logs.md): lines → tokens → traces → failures → one report for each distinct failure."""

import re
from collections.abc import Hashable, Iterable

from tvm_nbdebug.report import Report
from tvm_nbdebug.trace.assembler import assemble
from tvm_nbdebug.trace.details import add_details, name_caller
from tvm_nbdebug.trace.failures import failures
from tvm_nbdebug.trace.layers import assign_layers
from tvm_nbdebug.trace.paste import PAGE, clean_lines

MAX_REPORTS = 500

#: What differs between two prints of one failure: times, addresses, process ids and temporary names.
_INCIDENTAL = re.compile(r"\d\d:\d\d:\d\d|0x[0-9a-f]{6,}|\bpid[= ]\d+|/tmp\w{6,}")


def read_log(text: str) -> list[Report]:
    """The failures in a log, in order of first appearance."""
    return read_pieces(text[start : start + PAGE] for start in range(0, len(text), PAGE))


def read_pieces(pieces: Iterable[str]) -> list[Report]:
    """The same for a log that arrives in pieces of at most `PAGE` characters."""
    distinct: dict[Hashable, Report] = {}
    left_out = 0
    for report in failures(assemble(clean_lines(pieces))):
        key = _identity(report)
        if key in distinct:
            distinct[key].occurrences += 1
            continue
        if len(distinct) == MAX_REPORTS:
            left_out += distinct.popitem()[1].occurrences
        distinct[key] = report
    reports = _without_mentions(list(distinct.values()))
    for report in reports:
        add_details(report)
        assign_layers(report)
        name_caller(report)
    if left_out:
        reports[-1].notices.append(f"A log gives at most {MAX_REPORTS} reports: {left_out:,} before this are left out.")
    return reports


def _identity(report: Report) -> Hashable:
    assert report.error
    frames = tuple((frame.file, frame.line, _INCIDENTAL.sub("", frame.function)) for frame in report.frames)
    return report.error.type, _INCIDENTAL.sub("", report.error.message), frames


def _without_mentions(reports: list[Report]) -> list[Report]:
    """Drop an error without frames that only quotes a fuller one: a post's title, a reply, a test summary."""
    with_frames = [report for report in reports if report.frames]
    errors = [report.error for report in with_frames] + [cause.error for r in with_frames for cause in r.causes]
    traced = "\n".join(" ".join(error.message[:2000].split()) for error in errors if error)
    classes = {name for report in with_frames for name in re.findall(r"\b[A-Z]\w+", report.traceback)}
    return [report for report in reports if report.frames or not _is_mention(report, traced, classes)]


def _is_mention(report: Report, traced: str, classes: set[str]) -> bool:
    assert report.error
    words = " ".join(report.error.message.partition("\n")[0].removesuffix("...").split())[:60]
    return words in traced if words else bool(classes) and (not report.error.type or report.error.type in classes)
