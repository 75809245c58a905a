"""A file to reports: a log, a saved notebook, or reports exported as JSON."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

from tvm_nbdebug.report import MIME_TYPE, Report, ReportError
from tvm_nbdebug.trace.log import read_log, read_pieces
from tvm_nbdebug.trace.paste import PAGE

MAX_BYTES = 256 * 1024 * 1024

#: A pasted document may have a fence or a remark above it.
_REMARKS = re.compile(r"(?:[ \t]*(?:(?:```|~~~|#|//).*)?\n){0,20}")
_NOTEBOOK_START = re.compile(r'(?s)\s*\{\s*"(?:(?:cells|nbformat\w*|worksheets)"|metadata".*"(?:cells|nbformat)")')
_FIELDS = "|".join(Report.__dataclass_fields__)
_REPORT_START = re.compile(rf'(?s)\s*(?:\[\s*)?\{{(?=\s*"(?:{_FIELDS})"\s*:)(?=.*"(?:frames|layer|failed_pass)"\s*:)')
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f]")


class InputError(ValueError):
    """A file that cannot be read, with the reason."""


def read_file(stream: BinaryIO, name: str) -> list[Report]:
    """The failures in a file. `name` appears in messages."""
    stream = _within_limit(stream, name)
    encoding = json.detect_encoding(stream.read(4))
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, errors="replace")
    try:
        head = text.read(PAGE)
        text.seek(0)
        if len(_CONTROL.findall(head)) * 50 > len(head):
            raise InputError(f"{name} is a binary file, not a log, a notebook or a report")
        start = len(head) - len(_REMARKS.sub("", head, count=1))
        if name.endswith(".ipynb") or _NOTEBOOK_START.match(head, start):
            return _read_notebook(_document(text.read()[start:]), name)
        if _REPORT_START.match(head, start):
            return _read_export(_document(text.read()[start:]), name)
        return read_pieces(iter(lambda: text.read(PAGE), ""))
    finally:
        text.detach()


def _within_limit(stream: BinaryIO, name: str) -> BinaryIO:
    if not stream.seekable():
        stream = io.BytesIO(stream.read(MAX_BYTES + 1))
    if stream.seek(0, io.SEEK_END) > MAX_BYTES:
        raise InputError(
            f"{name} is larger than the limit of {MAX_BYTES >> 20} MB; pass its end, as `tail -c 100M` does"
        )
    stream.seek(0)
    return stream


def _document(text: str) -> str:
    """Without the closing fence."""
    return text.rstrip().rstrip("`~")


def _read_export(text: str, name: str) -> list[Report]:
    try:
        data = json.loads(text)
        return [Report.from_json(item) for item in (data if isinstance(data, list) else [data])]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is a report that cannot be opened: {error}") from error


def _read_notebook(text: str, name: str) -> list[Report]:
    import nbformat  # slow to import, and most files are logs

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
        cells = [(list(_saved_reports(cell)), _printed(cell)) for cell in notebook.cells]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, nbformat.ValidationError) as error:
        raise InputError(f"{name} is a broken notebook: {str(error.__cause__ or error)[:200]}") from error
    return [report for saved, printed in cells for report in (saved or read_log(printed))[-1:]]


def _saved_reports(cell: Any) -> Iterator[Report]:
    """Reports of failures that the cell shows. For one that cannot be opened, the cell's traceback stands in."""
    for output in cell.get("outputs", []):
        try:
            report = Report.from_json(json.loads(json.dumps(output.get("data", {}).get(MIME_TYPE))))
        except ReportError:
            continue
        if report.error:
            yield report


def _printed(cell: Any) -> str:
    """A failed cell's stderr, where TVM puts its diagnostics, and then its traceback."""
    outputs = cell.get("outputs", [])
    errors = ["\n".join(o.traceback) or f"{o.ename}: {o.evalue}" for o in outputs if o.output_type == "error"]
    stderr = "".join(o.text for o in outputs if o.output_type == "stream" and o.name == "stderr")
    return "\n".join([stderr, *errors]) if errors else ""
