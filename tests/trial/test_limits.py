"""A fix is not failed for what only a trial's limits caused."""

import pytest

from tests.search.test_verify import NO_TVM_NEEDED, verified
from tests.trial.helpers import failed, on_system

#: Each would run to its end outside a trial.
ON_FILES = [
    "Path('new.log').touch()\nPath('new.log').read_text()",
    "shutil.rmtree('out')\nos.mkdir('out')\nassert not os.listdir('out')",
    "Path('a.so').write_text('')\nassert glob.glob('*.so') == ['a.so']",
    "!mkdir made && echo 1 > made/n\nassert int(Path('made/n').read_text())",
    "np.ones(2).tofile('raw')\nos.symlink('raw', 'link')\nassert os.path.getsize('link') == 16",
]
OUT_OF_REACH = [
    "server.terminate()",
    "assert server.poll() is None",
    "os.system(f'kill {pid}')\ntime.sleep(0.1)\nassert psutil.Process(pid).status() == 'zombie'",
    "log.write('done')\nlog.flush()\nassert Path('log').read_text() == 'done'",
    "socket.create_server(('127.0.0.1', 0))",
    "input()",
]


@pytest.fixture
def notebook(kernel, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/old").touch()
    kernel.check(
        "import glob, os, psutil, shutil, socket, subprocess, time, numpy as np\nfrom pathlib import Path\n"
        f"home = os.getcwd()\nos.chdir({str(tmp_path)!r})\n"
        "server, log = subprocess.Popen(['sleep', '600']), open('log', 'w')\npid = server.pid"
    )
    failed(kernel, NO_TVM_NEEDED)
    yield kernel
    kernel.check("os.chdir(home)\nwas_alive = server.poll() is None\nserver.kill(), server.wait()\nassert was_alive")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["log", "old", "out"]


def test_with_an_overlay_work_on_files_runs_to_its_end_and_a_real_error_still_fails(notebook):
    *good, bad = verified(notebook, *ON_FILES, f"{ON_FILES[1]}\nopen('out/old')")
    assert [fix.outcome.partition(".")[0] for fix in good] == ["It ran to its end"] * len(ON_FILES)
    assert (bad.status, "FileNotFoundError" in bad.outcome) == ("failed", True)


@pytest.mark.parametrize("system", ["overlay", "landlock", "neither"])
def test_no_limit_fails_a_fix(notebook, system):
    with on_system(notebook, system):
        fixes = verified(notebook, *OUT_OF_REACH, *(ON_FILES if system != "overlay" else ()), "1 / 0")
    assert [fix.code[-5:] for fix in fixes if fix.status == "failed"] == ["1 / 0"]
    assert all(fix.outcome.startswith("Only part of it ran: ") for fix in fixes[1 : len(OUT_OF_REACH)])


def test_a_fix_that_runs_out_of_memory_is_not_judged(notebook):
    fixes = verified(notebook, "bytearray(1 << 50)", "os.kill(os.getpid(), 9)")
    assert [(fix.status, "memory and disk are limited" in fix.outcome) for fix in fixes] == [("suggested", True)] * 2
