"""What makes two failures the same one."""

import re
from typing import NamedTuple

from tvm_nbdebug.report import Report

#: TVM's first words say which check failed; later ones quote the model.
_WORDS = 12
_BRACKETED = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}")
#: What changes with the size of a model: numbers, numbered variables, and the names of fused functions.
_INCIDENTAL = re.compile(r"\w*(?:\d|fused_)\w*|\b[lg]v\b")
_LOGGED = re.compile(r"^\s|^\[\d\d:|Warning:|WARNING")
_ANSI = re.compile(r"\x1b\[[\d;]*m")


class Failure(NamedTuple):
    """The error's class or the signal, where it was raised, and its message without the model's sizes."""

    type: str | None
    place: str | None
    gist: str

    @classmethod
    def of(cls, report: Report) -> "Failure":
        assert report.error
        place = report.failed_pass if report.origin == "crash" else report.error.raised_at or _innermost(report)
        # Relay prints its type errors, and then raises one and the same exception for them all.
        printed = _diagnostic(report.output) if "diagnostic" in report.error.message else ""
        return cls(report.error.type, place, _gist(printed or report.error.message))


#: Wrong numbers are all one failure.
DIFFERS = Failure("differs", None, "")


def _innermost(report: Report) -> str | None:
    """A Python frame is known by its function alone: the user's own has another file and line in a script."""
    frames = (frame for frame in reversed(report.frames) if "_ffi" not in (frame.file or ""))
    return next((f.function if f.language == "python" else f"{f.file}:{f.line}" for f in frames), None)


def _diagnostic(output: str) -> str:
    lines = _ANSI.sub("", output).splitlines()
    first = next((line for line in lines if line.strip() and not _LOGGED.search(line)), "")
    return first.removeprefix("error: ")


def _gist(message: str) -> str:
    text, count = message.strip().partition("\n")[0][:1000], 1
    while count:
        text, count = _BRACKETED.subn(" ", text)
    return " ".join(re.findall(r"[\w.]+", _INCIDENTAL.sub(" ", text))[:_WORDS])
