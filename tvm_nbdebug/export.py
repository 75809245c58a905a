"""Reports as the contents of a file."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tvm_nbdebug.render.html import to_page
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.report import Report

FORMATS = ("text", "markdown", "html", "json")
_SUFFIXES = {".txt": "text", ".md": "markdown", ".html": "html", ".json": "json", ".ipynb": "notebook"}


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


def to_notebook(report: Report, code: str) -> str:
    """A bug report that runs: the report as Markdown, and a cell that fails that way. It does not need this package."""
    from nbformat import v4, writes

    cells = [v4.new_markdown_cell(to_markdown(replace(report, reduced=None))), v4.new_code_cell(code.strip())]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return f"{writes(v4.new_notebook(cells=cells, metadata={'kernelspec': kernel}))}\n"


def export(report: Report, path: Path, reproducer: Callable[[], str]) -> None:
    """Write a new file, in the format that its suffix names. Only a notebook asks `reproducer` for its code."""
    if path.suffix not in _SUFFIXES:
        raise ValueError(f"the file name must end in one of {', '.join(_SUFFIXES)}")
    if path.exists():  # before a reduction that may take minutes
        raise ValueError("it exists already")
    form = _SUFFIXES[path.suffix]
    text = to_notebook(report, reproducer()) if form == "notebook" else serialize([report], form)
    with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)
