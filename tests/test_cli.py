import gzip
import json
import subprocess
import sys

import pytest

FIRST = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nImportError: cannot import name 'relay' from 'tvm'\n"
SECOND = 'Traceback (most recent call last):\n  File "/x/tvm/target/target.py", line 9, in __init__\nValueError: Target kind "<script>é" is not defined\n'


def run(*arguments, given=b""):
    done = subprocess.run([sys.executable, "-m", "tvm_nbdebug", *arguments], input=given, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_json_is_the_last_failure_or_all_of_them():
    log = f"{FIRST}\nretrying\n{SECOND}".encode()
    assert json.loads(run("explain", "-", "--format", "json", given=log)[1])["error"]["type"] == "ValueError"
    reports = json.loads(run("explain", "-", "--format", "json", "--all", given=log)[1])
    assert [report["hints"][0]["family"] for report in reports] == ["api-moved", "target-config"]


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_an_exported_report_opens_as_the_log_did(tmp_path, form):
    (tmp_path / "report.json").write_text(run("explain", "-", "--format", "json", given=SECOND.encode())[1])
    status, shown, _ = run("explain", str(tmp_path / "report.json"), "--format", form)
    assert status == 0
    assert ("&lt;script&gt;é" if form == "html" else "<script>é") in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "given", "status", "words"),
    [
        (["explain", "-"], b"all is well\n", 1, "holds no failure"),
        (["explain", "-"], gzip.compress(bytes(range(256)) * 8), 2, "binary"),
        (["explain", "absent.log"], b"", 2, "absent.log"),
        (["hints", "odd-dtypes"], b"", 2, "did you mean 'odd-dtype'"),
    ],
)
def test_exit_statuses(arguments, given, status, words):
    code, shown, complaint = run(*arguments, given=given)
    assert (code, shown) == (status, "")
    assert words in complaint


def test_hints_are_listed_and_described():
    assert "  fallback-does-not-fit" in run("hints")[1]
    assert "thread limit" in run("hints", "fallback-does-not-fit")[1]
