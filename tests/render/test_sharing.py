import json

import pytest

from tests.render import samples
from tvm_nbdebug.bounds import bounded
from tvm_nbdebug.export import export
from tvm_nbdebug.highlight import highlight, highlight_around, token_runs
from tvm_nbdebug.notebook.display import bundle
from tvm_nbdebug.render.sharing import scrubbed
from tvm_nbdebug.report import MIME_TYPE, OperatorGap, Report


@pytest.mark.parametrize("suffix", [".md", ".html", ".txt", ".ipynb"])
def test_an_export_holds_the_failure_and_nothing_private(suffix, tmp_path):
    report, path = samples.private(), tmp_path / f"report{suffix}"
    before = report.to_json()
    export(report, path, lambda: report.reduced.code)
    text = path.read_text()
    for part in ["hf_abc123", "hunter2", "Ada", "/ada", "salaries", "send_mail", "4711", "far below", "private remark"]:
        assert part not in text
    for part in ["build(mod", "disabled_pass", "token_type_ids", "int64"]:
        assert part in text
    assert report.to_json() == before


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("/mnt/c/Users/Ada L/a.py", "~/a.py"),
        ("\\\\wsl$\\Ubuntu\\home\\ada\\a.py", "~\\a.py"),
        ("login(token='abc')", "login(token='…')"),
        ("{'input_token_ids': 'int64'}", "{'input_token_ids': 'int64'}"),
    ],
)
def test_homes_and_secrets_are_scrubbed(text, shared):
    assert scrubbed(text) == shared


def test_an_unusual_home_is_gone_also_from_what_the_explorer_copies(monkeypatch):
    monkeypatch.setenv("HOME", "/data/ada")
    report = samples.failure()
    report.error.message = report.hints[0].fix.code = "open('/data/ada/a', '/data/adam/b')"
    stored = Report.from_json(bundle(report)[MIME_TYPE])
    assert stored.error.message == scrubbed(report.error.message) == "open('~/a', '/data/adam/b')"
    assert stored.hints[0].fix.code == report.hints[0].fix.code


def test_every_field_is_bounded_and_the_failure_survives():
    report, weights = samples.large(frames=6000), "0.125, " * 150_000
    report.error.message = report.target = report.hints[1].fix.code = f"start {weights} end"
    report.frames[-1].source = highlight(f"w = [{weights}]\nbuild(w)", "python", first_line=148, marked=[149])
    report.frames[-1].locals = {"w": weights}
    report.comparison = samples.wrong_numbers().comparison
    report.comparison.operators.append(OperatorGap("log", "differs", error=float("nan")))
    data = bounded(report).to_json()
    assert "0.125, " * 5000 not in json.dumps(data, allow_nan=False)
    assert report.error.message.endswith(" end")
    assert report.frames[report.failing_frame].source.text.endswith("]\nbuild(w)")
    assert report.hints[1].fix is None
    assert "1,000 of 6,000 frames are left out." in report.notices
    assert bounded(Report.from_json(data)).to_json() == data


def test_an_ordinary_report_is_within_bounds():
    assert bounded(samples.investigated()) == samples.investigated()


def test_an_excerpt_that_starts_in_a_docstring_is_coloured_as_the_file_is():
    lines = ["def f():\n", '    """One.\n', "\n", "    if two\n", '    """\n', "    x = 1\n", "    return x\n"]
    styles = {text.strip(): style for style, text in token_runs(highlight_around(lines, 7, "python"))}
    assert styles["return"] == "k"
    assert styles['if two\n    """'].startswith("s")
