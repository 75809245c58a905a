import subprocess
import sys

import pytest

from tests.trial.helpers import SEGFAULT


@pytest.fixture
def run(tmp_path):
    def run(code, *arguments):
        (tmp_path / "my script.py").write_text(code, encoding="utf-8")
        command = [sys.executable, "-m", "tvm_nbdebug", "run", "my script.py", *arguments]
        return subprocess.run(command, cwd=tmp_path, input="typed", capture_output=True, text=True, timeout=300)

    return run


def test_a_script_runs_as_under_python(run, tmp_path):
    (tmp_path / "neighbour.py").write_text("value = 7")
    code = "\ufeffimport atexit, sys, neighbour\natexit.register(print, 'bye')\nprint(__name__, sys.argv, input(), neighbour.value)\nsys.exit(3)"
    done = run(code, "--format", "-h")
    assert done.stdout == "__main__ ['my script.py', '--format', '-h'] typed 7\nbye\n"
    assert (done.returncode, done.stderr) == (3, "")


def test_another_error_is_shown_as_python_would(run):
    done = run("1 / 0")
    assert done.returncode == 1
    assert done.stderr.startswith("Traceback")
    assert "tvm_nbdebug" not in done.stderr


def test_a_crash_gives_a_report_and_the_shell_status(run):
    done = run(f"print('before', flush=True)\n{SEGFAULT}")
    assert (done.returncode, done.stdout) == (139, "before\n")
    assert done.stderr.startswith("SIGSEGV")
    assert "my script.py:2" in done.stderr


def test_a_missing_script_is_one_line(tmp_path):
    command = [sys.executable, "-m", "tvm_nbdebug", "run", "missing.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


@pytest.mark.relay
@pytest.mark.relax
def test_a_tvm_failure_gives_its_report(run):
    done = run("import tvm\ntvm.target.Target('no-such-kind')")
    assert done.returncode == 1
    assert " in Target: " in done.stderr
    assert "my script.py:2" in done.stderr


@pytest.mark.relay
def test_a_module_is_run_and_investigated(tmp_path):
    model = 'relay.nn.upsampling(relay.var("x", shape=(1, 1, 2, 2)), 2, 2, method=sys.argv[1])'
    (tmp_path / "tool.py").write_text(
        f"import sys, tvm\nfrom tvm import relay\nrelay.build(tvm.IRModule.from_expr({model}), 'llvm')"
    )
    command = [sys.executable, "-m", "tvm_nbdebug", "run", "--investigate", "-m", "tool", "nearest"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (1, "")
    assert all(words in done.stderr for words in ("Finding", "nearest_neighbor", "tool.py"))
