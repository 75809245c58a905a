import pytest

import tvm_nbdebug
from tests.cells import on_both_tvms

LOG = "Traceback (most recent call last):\n  File \"app.py\", line 1, in <module>\nImportError: cannot import name 'relay' from 'tvm'"


@pytest.fixture
def program(model):
    exec(model, namespace := {})
    return namespace


def test_explain_reads_text():
    assert tvm_nbdebug.explain(LOG).hints[0].family == "api-moved"
    with pytest.raises(ValueError, match="no failure"):
        tvm_nbdebug.explain("all is well")


def test_explain_gives_any_exception_a_report():
    with pytest.raises(KeyError) as caught:
        {}["key"]
    assert tvm_nbdebug.explain(caught.value).error.type == "KeyError"


@on_both_tvms
def test_explain_reads_an_exception_that_nobody_watched(program):
    with pytest.raises(ValueError, match="resize method") as caught:
        program["build"](program["model"]("nearest"))
    report = tvm_nbdebug.explain(caught.value)
    assert (report.origin, report.layer) == ("live", "topi-compute")
    assert "nearest_neighbor" in report.hints[0].explanation


@on_both_tvms
def test_watch_reports_and_lets_the_exception_through(program, capsys):
    with pytest.raises(ValueError, match="resize method"), tvm_nbdebug.watch() as watched:
        program["build"](program["model"]("nearest"))
    assert watched.report.operator.name == "image.resize2d"
    assert "image.resize2d" in capsys.readouterr().err


@on_both_tvms
def test_watch_has_nothing_to_say_about_a_good_build(program):
    with tvm_nbdebug.watch() as watched:
        program["build"](program["model"]())
    assert watched.report is None


def test_a_report_displays_itself_in_a_notebook(kernel):
    assert kernel.check(f"import tvm_nbdebug\ntvm_nbdebug.explain({LOG!r})").report.error.type == "ImportError"
