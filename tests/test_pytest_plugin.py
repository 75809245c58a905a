import json
import subprocess
import sys

import pytest

TESTS = """
import pytest

@pytest.mark.parametrize("kind", ["lvm/a", "lvm:a"])
def test_target(kind):
    import tvm
    tvm.target.Target(kind)

def test_plain():
    assert 1 == 2
"""


def run(folder, code, *options):
    (folder / "test_user.py").write_text(code)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.mark.relay
def test_each_tvm_failure_gets_its_report_and_its_file_under_xdist(tmp_path):
    done = run(tmp_path, TESTS, "--tvmdebug", "-n", "1", "--tvmdebug-dir=out", "--tvmdebug-format=json")
    assert ("3 failed" in done.stdout, done.stdout.count("TVM debugger")) == (True, 2)
    reports = [json.loads(path.read_text()) for path in (tmp_path / "out").iterdir()]
    assert [(report["layer"], report["frames"][0]["function"]) for report in reports] == [("target", "test_target")] * 2


def test_a_unittest_case_gets_its_report(tmp_path):
    code = "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self):\n        raise ImportError(\"cannot import name 'relay' from 'tvm'\")"
    done = run(tmp_path, code, "--tvmdebug")
    assert ("1 failed" in done.stdout, done.stdout.count("TVM debugger")) == (True, 1)


def test_without_the_flag_it_imports_nothing(tmp_path):
    code = "import sys\ndef test_it():\n    assert sorted(m for m in sys.modules if 'tvm' in m) == ['tvm_nbdebug', 'tvm_nbdebug.pytest_plugin']"
    assert run(tmp_path, code).returncode == 0
