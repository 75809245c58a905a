"""Text that the installed TVM, IPython, pytest and faulthandler really print."""

import subprocess
import sys

import pytest

from tvm_nbdebug.trace.log import read_log

NESTED = "def outer():\n    inner()\ndef inner():\n    raise ValueError('two\\nlines')\n"


def run(folder, source, *arguments):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, *arguments, "test_it.py"]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    (report,) = read_log(done.stdout)
    return report


@pytest.mark.parametrize("style", ["auto", "long", "short", "native"])
def test_pytest(tmp_path, style):
    report = run(tmp_path, f"{NESTED}def test_it():\n    outer()\n", "-m", "pytest", "--color=yes", f"--tb={style}")
    assert [(frame.function, frame.line) for frame in report.frames][-3:] == [
        ("test_it", 6),
        ("outer", 2),
        ("inner", 4),
    ]
    assert (report.error.type, report.error.message) == ("ValueError", "two\nlines")


@pytest.mark.parametrize("mode", ["Context", "Verbose", "Plain"])
def test_ipython(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    report = run(tmp_path, f"{NESTED}outer()\n", "-m", "IPython", "--colors=linux", f"--InteractiveShell.xmode={mode}")
    assert [(frame.function, frame.line) for frame in report.frames][-3:] == [
        ("<module>", 5),
        ("outer", 2),
        ("inner", 4),
    ]
    assert (report.error.type, report.error.message) == ("ValueError", "two\nlines")


def test_faulthandler(tmp_path):
    report = run(tmp_path, "import os\ndef die():\n    os.abort()\ndie()\n", "-X", "faulthandler")
    assert (report.error.message, [frame.function for frame in report.frames]) == ("Aborted", ["<module>", "die"])


@pytest.mark.relay
def test_relay_diagnostics(tmp_path):
    source = "import tvm\nfrom tvm import relay\nsum = relay.var('a', shape=(2,)) + relay.var('b', shape=(3,))\n"
    report = run(tmp_path, source + "relay.transform.InferType()(tvm.IRModule.from_expr(sum))")
    assert (report.error.type, report.layer) == ("DiagnosticError", "type-inference")
    assert report.error.message.startswith("Incompatible broadcast type")


@pytest.mark.relay
@pytest.mark.relax
def test_a_failed_check(tmp_path):
    report = run(tmp_path, "import tvm\ntvm.target.Target.current(allow_none=False)")
    assert (report.layer, report.notices) == ("target", [])
    assert "Target context required" in report.error.message
    assert report.frames[report.failing_frame].function == "tvm::Target::Current"
