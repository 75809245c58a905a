"""pytest's long and short tracebacks, rewritten into Python's form.

pytest names a frame's file after its source, and the innermost one's after the error.
"""

import re

from tvm_nbdebug.trace.formats.python import HEADING
from tvm_nbdebug.trace.formats.surroundings import PAGE_BREAK

_TITLE = re.compile(r"_{3,} .* _{3,}$")
_LOCATION = re.compile(
    r"(?P<file>\S+\.(?:py|pxi|pyx|cc|h)|<\w+>):(?P<line>\d+):(?: in (?P<function>.+)| (?P<type>\w+))?$"
)
_ERROR = re.compile(r"E(?: +|$)")
_DEFINITION = re.compile(r"(?:async )?def (\w+)")
_SUMMARY = re.compile(r"(?:FAILED|ERROR) \S+ - ")


def rewrite(lines: list[str]) -> list[str]:
    """Other lines stay as they are."""
    if not any(_ERROR.match(text := line.strip()) or _LOCATION.match(text) for line in lines):
        return lines
    result: list[str] = []
    listing = error = None  # where in `result` the current frame's source and the error start
    margin = 0
    for line in lines:
        text = line.strip(" ")
        if _TITLE.match(text):
            result += [text, f"{HEADING}:"]
            listing, error = len(result), None
        elif marker := _ERROR.match(text):
            if error is None:
                error, margin = len(result), marker.end()
            result.append(text[min(margin, marker.end()) :])
        elif location := _LOCATION.match(text):
            end = error if error is not None and location["type"] else len(result)
            start = end if listing is None or location["function"] or (error is not None and error < end) else listing
            result[start:end] = _frame(location, result[start:end])
            result += [PAGE_BREAK] * bool(location["type"])
            listing, error = len(result) + bool(location["function"]), None
        else:
            if text.startswith(("During handling", "The above exception")):
                listing, error = len(result) + 1, None
            result.append(
                _SUMMARY.sub(PAGE_BREAK + "\n", line, count=1) if text.startswith(("FAILED", "ERROR")) else line
            )
    return "\n".join(result).split("\n")


def _frame(location: re.Match[str], listing: list[str]) -> list[str]:
    lines = [line.strip() for line in listing]
    defined = (found[1] for line in lines if (found := _DEFINITION.match(line)))
    function = location["function"] or next(defined, "<unknown>")
    marked = [f"    {line[1:].strip()}" for line in lines if line.startswith("> ")]
    return [f'  File "{location["file"]}", line {location["line"]}, in {function}', *marked[-1:]]
