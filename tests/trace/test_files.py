import io
import json
import os

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tvm_nbdebug.report import MIME_TYPE, Error, Report
from tvm_nbdebug.trace.files import MAX_BYTES, InputError, read_file

LOG = 'Traceback (most recent call last):\n  File "é.py", line 1, in <module>\nTVMError: no'
SAVED = Report(Error("ValueError", "saved"), "tir", origin="live")


def read(data, name="input"):
    return read_file(io.BytesIO(data.encode() if isinstance(data, str) else data), name)


def failed_cell(*outputs, traceback=LOG):
    error = new_output("error", ename="TVMError", evalue="no", traceback=traceback.split("\n"))
    return new_code_cell("run()", outputs=[*outputs, error])


def notebook(*cells):
    return nbformat.writes(new_notebook(cells=list(cells)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_as_editors_and_shells_save_it(encoding):
    (report,) = read(LOG.replace("\n", "\r\n").encode(encoding))
    assert (report.frames[0].file, report.error.message) == ("é.py", "no")


def test_a_pipe_is_read_and_left_open():
    reader, writer = os.pipe()
    os.write(writer, LOG.encode())
    os.close(writer)
    with os.fdopen(reader, "rb") as stream:
        assert read_file(stream, "pipe")[0].error.message == "no"
        assert not stream.closed


def test_a_notebook_gives_one_report_for_each_failed_cell():
    warned = new_code_cell("ok()", outputs=[new_output("stream", name="stderr", text=LOG)])
    shown = new_output("display_data", data={MIME_TYPE: SAVED.to_json()})
    reports = read(notebook(new_markdown_cell(LOG), failed_cell(), warned, failed_cell(shown), failed_cell()))
    assert [report.error.message for report in reports] == ["no", "saved", "no"]
    assert reports[1] == SAVED


def test_a_cell_s_stderr_explains_its_diagnostic_error():
    stderr = new_output("stream", name="stderr", text="data types float32 and int8 do not match\n")
    traceback = LOG.replace("TVMError: no", "DiagnosticError: one or more error diagnostics were emitted")
    (report,) = read(notebook(failed_cell(stderr, traceback="-" * 75 + "\n" + traceback)))
    assert report.error.message == "data types float32 and int8 do not match"


def test_a_saved_report_that_cannot_be_opened_yields_to_the_traceback():
    newer = new_output("display_data", data={MIME_TYPE: {"version": 99}})
    assert read(notebook(failed_cell(newer)))[0].error.message == "no"


def test_exported_reports_open_again():
    assert read(json.dumps(SAVED.to_json())) == [SAVED]
    assert read(json.dumps([SAVED.to_json()] * 2, indent=2, sort_keys=True)) == [SAVED, SAVED]


@pytest.mark.parametrize("wrapping", ["```json\n{}\n```\n", "// from a colleague\n\n{}"])
def test_a_pasted_document_is_not_read_as_a_log(wrapping):
    assert read(wrapping.format(notebook(failed_cell())))[0].error.message == "no"
    assert read(wrapping.format(json.dumps(SAVED.to_json(), indent=1))) == [SAVED]


def test_json_lines_are_a_log():
    assert read(json.dumps({"error": LOG}) + "\n" + json.dumps({"level": "info"}))[0].error.message == "no"


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"\x7fELF\x02\x01\x01" + bytes(range(256)) * 4, "lib.so", "lib.so is a binary file"),
        (notebook(failed_cell())[:-40], "a.ipynb", "a.ipynb is a broken notebook: .*line"),
        ('{"cells": 3, "nbformat": 4, "metadata": {}}', "input", "broken notebook"),
        ("[]", "a.ipynb", "broken notebook"),
        (json.dumps(SAVED.to_json() | {"version": 99}), "r.json", "format version 99"),
        (json.dumps(SAVED.to_json())[:-9], "r.json", "r.json is a report that cannot be opened"),
    ],
)
def test_unusable_input_names_the_cause(data, name, cause):
    with pytest.raises(InputError, match=cause):
        read(data, name)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.log").open("w+b") as stream:
        stream.truncate(MAX_BYTES + 1)
        with pytest.raises(InputError, match="limit of 256 MB"):
            read_file(stream, "big.log")
