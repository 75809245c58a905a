"""A tuner's `MeasureResult`, which holds an error as its `repr`, rewritten into Python's form."""

import re

from tvm_nbdebug.trace.formats.surroundings import PAGE_BREAK

_RESULT = re.compile(r"MeasureResult\((?:costs=\(|error_type:(?P<kind>\w+), error_msg:)")
_OUTCOME = re.compile(r",?\), error_no=(?P<number>[^,]+),|, all_cost:")
_REPR = re.compile(r"""\b(\w+(?:Error|Exception))\((?:\[?['"]|(?=\)))""")
_CLOSING = re.compile(r"""(?:['"]\]?,?\)|['"\)]),?$""")


def rewrite(lines: list[str]) -> list[str]:
    """Other lines, and measurements that worked, stay as they are."""
    return [part for line in lines for part in (_failed_result(line) if "MeasureResult(" in line else [line])]


def _failed_result(line: str) -> list[str]:
    result = _RESULT.search(line)
    if not result or line[result.end() : result.end() + 1].isdigit():
        return [line]
    outcome = _OUTCOME.search(line, result.end())
    body = _REPR.sub(r"\n\1: ", line[result.end() : outcome.start() if outcome else None])
    body = _CLOSING.sub("", body).lstrip("'\"").replace("\\n", "\n").replace("\\'", "'").strip()
    verdict = result["kind"] or f"error_no={outcome['number'] if outcome else '?'}"
    title = f"Error: MeasureResult({verdict}){':' if body else ''}"
    return [PAGE_BREAK, title, *body.split("\n"), *[PAGE_BREAK] * bool(outcome)]
