"""What the magics show for a TVM failure."""

import json
import subprocess
import sys

import pytest

from tests.cells import MALI, on_both_tvms
from tvm_nbdebug.debugger.report_store import MOST_SCENES
from tvm_nbdebug.report import MIME_TYPE, Report

FAILING = "build(model('nearest'))"
WIDGET = "application/vnd.jupyter.widget-view+json"


def shown(result):
    return [content["data"].keys() for content in result.of_type("display_data")]


@on_both_tvms
def test_one_report_and_one_line_replace_the_traceback(kernel, model):
    kernel.check(model)
    result = kernel.run(f"%%tvmdebug\n{FAILING}")
    assert (result.status, len(result.bundles)) == ("error", 1)
    assert result.error["traceback"] == ["ValueError: ('Unknown resize method:', 'nearest')"]
    assert len(kernel.run("%tb").error["traceback"]) > 5


@on_both_tvms
def test_the_widget_is_only_for_a_person_who_has_not_declined_it(kernel, model):
    kernel.check(model)
    static = {MIME_TYPE, "text/html", "text/plain"}
    saved, live = shown(kernel.run(f"%%tvmdebug\n{FAILING}", interactive=True))
    assert (saved, WIDGET in live) == (static, True)
    assert shown(kernel.run(f"%%tvmdebug --no-widget\n{FAILING}", interactive=True)) == [static]
    assert shown(kernel.run(f"%%tvmdebug\n{FAILING}")) == [static]


@on_both_tvms
def test_a_captured_cell_keeps_its_traceback(kernel, model):
    kernel.check(model)
    assert len(kernel.run(f"%%tvmdebug\n%%capture\n{FAILING}").error["traceback"]) > 5


@on_both_tvms
def test_on_off_and_last(kernel, model):
    kernel.check(model + "%tvmdebug on")
    assert kernel.run(FAILING).report.failed_pass
    assert len(kernel.run("%tb").error["traceback"]) > 5
    kernel.check("%tvmdebug off")
    assert kernel.run(FAILING).report is None
    report = kernel.check("%tvmdebug last").report
    assert (report.error.type, report.layer) == ("ValueError", "topi-compute")
    kernel.run("1 / 0")
    assert "not TVM's" in kernel.check("%tvmdebug last").stream("stdout")


@on_both_tvms
def test_locals_are_recorded_only_on_request_and_never_as_weights(kernel, model):
    kernel.check(model + "import numpy\nweights = numpy.full((3, 2), 31337.0)\ntoken = 'hunter2'")
    cell = f"def go(given, secret):\n    {FAILING}\ngo(weights, token)"
    assert "hunter2" not in json.dumps(kernel.run(f"%%tvmdebug\n{cell}").bundles)
    result = kernel.run(f"%%tvmdebug --locals\n{cell}")
    assert result.report.frames[1].locals == {"given": "<ndarray (3, 2) float64>", "secret": "'hunter2'"}
    assert "31337.0," not in json.dumps(result.bundles).replace("(3, 2), 31337.0)", "")


@on_both_tvms
def test_a_fault_of_ours_leaves_the_original_traceback(kernel, model):
    kernel.check(
        model + "import tvm_nbdebug.debugger.reports as ours\nreal, ours.assign_layers = ours.assign_layers, None"
    )
    result = kernel.run(f"%%tvmdebug\n{FAILING}", faults_expected=True)
    kernel.check("ours.assign_layers = real")
    assert (result.report, result.error["ename"]) == (None, "ValueError")
    assert "Unknown resize method" in "".join(result.error["traceback"])
    assert len(result.error["traceback"]) > 5


@on_both_tvms
def test_a_fault_in_one_detail_costs_only_that_detail(kernel, model):
    kernel.check(model + "import tvm_nbdebug.debugger.reports as ours\nreal, ours.failing_ir = ours.failing_ir, None")
    report = kernel.run(f"%%tvmdebug\n{FAILING}", faults_expected=True).report
    kernel.check("ours.failing_ir = real")
    assert (report.ir, report.operator.name) == (None, "image.resize2d")


@on_both_tvms
def test_markup_in_an_error_stays_text(kernel, model):
    kernel.check(model + r"hostile = '<script>alert(1)</script>\x1b[31m'")
    result = kernel.run("%%tvmdebug\ntvm.target.Target(hostile)")
    assert "<script>" in result.report.error.message
    assert "<script>" not in result.bundles[0]["text/html"]
    assert "\x1b" not in result.bundles[0]["text/html"] + result.bundles[0]["text/plain"] + result.error["traceback"][0]


@on_both_tvms
def test_only_the_last_few_failures_keep_their_weights(kernel, model):
    kernel.check(
        model
        + "import gc, weakref\nclass Weights: pass\nalive = weakref.WeakSet()\n"
        + f"def go():\n    weights = Weights()\n    alive.add(weights)\n    {FAILING}\ngc.disable()"
    )
    first, *_ = [kernel.run("%%tvmdebug\ngo()").report for _ in range(MOST_SCENES + 3)]
    assert kernel.check("held = len(alive); gc.enable(); held").value == str(MOST_SCENES)
    assert "run this one's cell again" in kernel.run(f"%tvmdebug verify {first.id}").stream("stderr")


@pytest.mark.relay
def test_post_mortem_debugging_reaches_tvms_own_frame(kernel):
    kernel.run(f"%%tvmdebug\n{MALI}")
    innermost = "import sys, traceback\n'cfg' in [*traceback.walk_tb(sys.last_traceback)][-1][0].f_locals"
    assert kernel.check(innermost).value == "True"


@pytest.mark.relay
def test_terminal_ipython_gets_text(tmp_path):
    (tmp_path / "cell.py").write_text(f"%%tvmdebug\n{MALI}")
    command = "%load_ext tvm_nbdebug\nget_ipython().run_cell(open('cell.py').read(), store_history=True);"
    ipython = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", command]
    shown = subprocess.run(ipython, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "ValueError in TOPI schedule" in shown
    assert "tile_co" in shown
    assert "\x1b[" not in shown.partition("ValueError in")[2].rpartition("report ")[0]


def test_a_pasted_log_and_its_export(kernel, tmp_path):
    log = 'Traceback (most recent call last):\n  File "app.py", line 2, in <module>\n    from tvm import relay\n'
    report = kernel.check(f"%%tvmexplain\n{log}ImportError: cannot import name 'relay' from 'tvm' ({{path}})").report
    assert report.hints[0].family == "api-moved"
    for suffix in ("json", "md", "html"):
        kernel.check(f'%tvmdebug export "{tmp_path}/my report.{suffix}"')
        assert "cannot import name" in (tmp_path / f"my report.{suffix}").read_text()
    assert Report.from_json(json.loads((tmp_path / "my report.json").read_text())) == report
    assert "exists" in kernel.run(f'%tvmdebug export "{tmp_path}/my report.md"').stream("stderr")
    assert "no failure" in kernel.check("%%tvmexplain\nall is well").stream("stdout")
