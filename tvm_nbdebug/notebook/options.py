"""The `%%tvmdebug` header."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from IPython.core.error import UsageError

if TYPE_CHECKING:
    from tvm_nbdebug.report import Fix, Report

_HEADER = re.compile(r"\s*%%tvmdebug(?:[ \t]+([^\r\n]*))?\r?(?:\n|$)")


@dataclass(frozen=True)
class Options:
    """One field for each flag, and `--timeout=SECONDS`."""

    isolate: bool = False
    investigate: bool = False
    passes: bool = False
    locals: bool = False
    no_widget: bool = False
    timeout: float | None = None

    @classmethod
    def parse(cls, line: str) -> "Options":
        flags = {f"--{name.replace('_', '-')}": name for name in cls.__dataclass_fields__ if name != "timeout"}
        words, timeout = split_timeout(line.partition("#")[0].split())
        if timeout and not {"--isolate", "--investigate"} & set(words):
            raise UsageError("--timeout needs --isolate or --investigate: only a copy of the kernel can be stopped")
        if unknown := [word for word in words if word not in flags]:
            raise UsageError(f"unknown option {unknown[0]}; the options are {', '.join(flags)}")
        return cls(**{flags[word]: True for word in words}, timeout=timeout)


def split_timeout(words: list[str]) -> tuple[list[str], float | None]:
    """The other words, and the seconds of `--timeout=SECONDS` or `--timeout SECONDS`."""
    line = " ".join(words)
    if not (found := re.search(r"--timeout(?:[= ](\S*)|$)", line)):
        return words, None
    if not re.fullmatch(r"\d*\.?\d+", found[1] or "") or not float(found[1]):
        raise UsageError("--timeout takes a positive number of seconds")
    return line.replace(found[0], "", 1).split(), float(found[1])


def header_options(cell: str) -> Options | None:
    """The options of a cell that IPython is to run as an ordinary one. Any other header is left to the magic itself."""
    if not (header := _HEADER.match(cell)):
        return None
    try:
        options = Options.parse(header[1] or "")
    except UsageError:
        return None
    return None if options.isolate else options


def drop_header(lines: list[str]) -> list[str]:
    """An input transformer. The header becomes a comment, so that line numbers stay those of the editor."""
    if not lines or not header_options(lines[0]):
        return lines
    is_stacked = lines[1:] and lines[1].startswith("%%")
    return lines[1:] if is_stacked else [f"#{lines[0]}", *lines[1:]]


def allow_one_line_log(lines: list[str]) -> list[str]:
    """An input transformer. IPython refuses a cell magic with no body, but a log may fit on the header's line."""
    return [*lines, "\n"] if len(lines) == 1 and re.match(r"%%tvmexplain[ \t]+\S", lines[0]) else lines


def with_headers(report: "Report") -> "Report":
    """The report as a notebook shows it: a fix runs watched, and after a crash isolated until it has been verified."""

    def headed(fix: "Fix") -> "Fix":
        may_crash = report.origin == "crash" and fix.status not in ("runs", "matches")
        return replace(fix, code=f"%%tvmdebug{' --isolate' * may_crash}\n{fix.code}")

    return replace(report, hints=[replace(hint, fix=hint.fix and headed(hint.fix)) for hint in report.hints])
