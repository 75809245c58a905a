"""Reports as the contents of a file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tvm_nbdebug.render.html import to_page
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.render.sharing import scrubbed, shareable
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


def to_notebook(report: Report, code: str, kernel: str = "python3") -> str:
    """A bug report that runs: the report as Markdown, and a cell that fails that way. It does not need this package."""
    from nbformat import v4, writes

    unchecked = "\n\n**The cell below is the reporter's own code, and has not been run on its own.**" * (
        bool(code) and not report.reduced
    )
    cells = [
        v4.new_markdown_cell(to_markdown(replace(report, reduced=None)) + unchecked),
        v4.new_code_cell(scrubbed(code).strip()),
    ]
    spec = {"name": kernel, "display_name": kernel, "language": "python"}
    return f"{writes(v4.new_notebook(cells=cells if code else cells[:1], metadata={'kernelspec': spec}))}\n"


def export_arrays(arrays: Sequence[Any], path: Path) -> None:
    """Write the user's own arrays that a reproducer reads to a new `.npz` file."""
    import numpy as np

    if not arrays:
        raise ValueError("this report has no reproducer that needs arrays of yours")
    with path.open("xb") as file:
        np.savez(file, *arrays)


def export(report: Report, path: Path, reproducer: Callable[[], str], kernel: str = "python3") -> None:
    """Write a new file, in the format that its suffix names. Only a notebook asks `reproducer` for its code."""
    if not (form := _SUFFIXES.get(path.suffix.lower())):
        raise ValueError(f"the file name must end in one of {', '.join(_SUFFIXES)}, .npz")
    if path.exists():  # before a reduction that may take minutes
        raise ValueError("it exists already")
    if form == "notebook":
        text = to_notebook(report, reproducer(), kernel)
    else:
        text = serialize([shareable(report) if form == "text" else report], form)
    with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)
