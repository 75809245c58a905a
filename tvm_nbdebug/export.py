"""Reports as the contents of a file."""

import json
from pathlib import Path

from tvm_nbdebug.render.html import to_page
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.report import Report

FORMATS = ("text", "markdown", "html", "json")
_SUFFIXES = {".txt": "text", ".md": "markdown", ".html": "html", ".json": "json"}


def serialize(reports: list[Report], form: str, *, as_list: bool = False, color: bool = False, width: int = 100) -> str:
    """The reports in one of `FORMATS`. JSON holds only the last, unless `as_list`."""
    if form == "json":
        data = [report.to_json() for report in reports]
        return json.dumps(data if as_list else data[-1], indent=1) + "\n"
    if form == "html":
        return to_page(reports)
    if form == "markdown":
        return "\n---\n\n".join(map(to_markdown, reports))
    return f"\n{'─' * width}\n\n".join(to_text(r, color=color, width=width).rstrip("\n") + "\n" for r in reports)


def export(report: Report, path: Path) -> None:
    """Write a new file, in the format that its suffix names."""
    if path.suffix not in _SUFFIXES:
        raise ValueError(f"the file name must end in one of {', '.join(_SUFFIXES)}")
    text = serialize([report], _SUFFIXES[path.suffix])
    with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)
