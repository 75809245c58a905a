import re
import runpy
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from tests.hints.near_misses import NEAR_MISSES
from tests.hints.real_failures import CRASHING, RAISING
from tests.hints.written_failures import WRITTEN, native
from tvm_nbdebug.hints import Evidence, all_rules, find_hints
from tvm_nbdebug.report import Error, Report
from tvm_nbdebug.trace.log import read_log

SNIPPETS = "tests.hints.snippets"


def text_rules():
    return [rule for rule in all_rules() if not rule.live and rule.is_ours]


def on_tvm(cases):
    return [
        pytest.param(id, code, words, id=id, marks=[getattr(pytest.mark, tvm) for tvm in tvms])
        for id, tvms, code, words in cases
    ]


def hints_for(log):
    return find_hints(Evidence(read_log(log)[-1]))


def assert_first_hint(report, id, words):
    hints = find_hints(Evidence(report))
    assert [hint.id for hint in hints[:1]] == [id], report.error
    text = f"{hints[0].title} {hints[0].explanation}"
    assert words in text
    assert text.count("`") % 2 == 0


@pytest.mark.parametrize(("id", "code", "words"), on_tvm(RAISING))
def test_a_real_error_gets_its_hint(id, code, words, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("cell.py").write_text(f"from {SNIPPETS} import *\n{code}\n")
    with pytest.raises(Exception) as raised:  # noqa: PT011 (TVM's errors are of every class)
        runpy.run_path(str(tmp_path / "cell.py"))
    *earlier, report = read_log(capfd.readouterr().err + "".join(traceback.format_exception(raised.value)))
    assert not earlier or "server(" in code  # which may print a failure of its own as it is ended
    assert_first_hint(report, id, words)


@pytest.mark.parametrize(("id", "code", "words"), on_tvm(CRASHING))
def test_a_real_crash_gets_its_hint(id, code, words, request):
    program = f"from {SNIPPETS} import *\nimport faulthandler; faulthandler.enable()\n{code}"
    done = subprocess.run([sys.executable, "-c", program], cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode < 0
    assert_first_hint(read_log(done.stderr)[-1], id, words)


@pytest.mark.parametrize(("id", "log", "words"), WRITTEN, ids=[case[0] for case in WRITTEN])
def test_a_written_failure_gets_its_hint(id, log, words):
    assert_first_hint(read_log(log)[-1], id, words)


@pytest.mark.parametrize("id", NEAR_MISSES)
def test_a_rule_is_silent_on_its_near_miss(id):
    assert id not in [hint.id for hint in hints_for(native(NEAR_MISSES[id]))]


def test_every_rule_has_a_case_a_near_miss_and_a_description():
    ids = {rule.id for rule in text_rules()}
    assert {case[0] for case in [*RAISING, *CRASHING, *WRITTEN]} == ids
    assert set(NEAR_MISSES) == ids
    assert all(re.fullmatch(r"(?s).{20,}\.", rule.description) for rule in text_rules())


def test_an_unknown_failure_gets_no_hint():
    assert hints_for(native("something new went wrong")) == []


def test_a_remote_error_retells_its_inner_error_once():
    hints = hints_for(native("RPCError: Error caught from RPC call:\nDevice API vulkan is not enabled."))
    assert [hint.id for hint in hints] == ["rpc-remote-error"]
    assert "`vulkan`" in hints[0].title
    assert "USE_VULKAN" in hints[0].explanation


def test_a_live_report_says_what_its_build_has():
    flags = {"USE_LLVM": "ON", "USE_CUDA": "OFF"}
    report = Report(Error("InternalError", "Device API cuda is not enabled."), environment=flags)
    assert "This build has `USE_LLVM`." in find_hints(Evidence(report))[0].explanation
