"""What makes two failures the same one."""

import re
from typing import NamedTuple

from tvm_nbdebug.report import Report

#: TVM's first words say which check failed; later ones quote the model.
_WORDS = 12
_BRACKETED = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}")
#: What changes with the size of a model: numbers, numbered variables, and the names of fused functions.
_INCIDENTAL = re.compile(r"\w*(?:\d|fused_)\w*|\b[lg]v\b")
_ANSI = re.compile(r"\x1b\[[\d;]*m")


class Failure(NamedTuple):
    """The error's class or the signal, where it was raised, and its message without the model's sizes."""

    type: str | None
    place: str | None
    gist: str

    @classmethod
    def of(cls, report: Report) -> "Failure":
        assert report.error
        frames = (frame for frame in reversed(report.frames) if frame.language == "python")
        function = next((frame.function for frame in frames if "_ffi" not in (frame.file or "")), None)
        place = report.failed_pass if report.origin == "crash" else report.error.raised_at or function
        # Relay prints its type errors, and then raises one and the same exception for them all.
        printed = _diagnostic(report.output) if "diagnostic" in report.error.message else ""
        return cls(report.error.type, place, _gist(printed or report.error.message))


def _diagnostic(output: str) -> str:
    lines = _ANSI.sub("", output).splitlines()
    return next((line for line in reversed(lines) if line.strip() and not re.match(r"\s|\[\d\d:|note: ", line)), "")


def _gist(message: str) -> str:
    text, count = message.strip().partition("\n")[0][:1000], 1
    while count:
        text, count = _BRACKETED.subn(" ", text)
    return " ".join(re.findall(r"[\w.]+", _INCIDENTAL.sub(" ", text))[:_WORDS])
