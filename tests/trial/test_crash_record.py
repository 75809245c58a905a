import json
import stat
import tempfile
import time

import pytest

from tests.kernel import started_kernel
from tests.trial.helpers import SEGFAULT, cell
from tvm_nbdebug.notebook.identity import kernel_name
from tvm_nbdebug.trial.crash.record import PARTS
from tvm_nbdebug.trial.crash.store import CrashStore

LOAD = "%load_ext tvm_nbdebug"


@pytest.fixture
def start(tmp_path):
    """Starts a kernel for a notebook. Records go under the test's own folder."""
    return lambda notebook="a.ipynb": started_kernel(
        tmp_path, load=False, JPY_SESSION_NAME=notebook, TMPDIR=str(tmp_path)
    )


def records(tmp_path):
    return sorted(tmp_path.glob("tvm-nbdebug-crashes-*/*"))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def crash(start, code):
    with start() as kernel:
        kernel.check(LOAD)
        kernel.client.execute(cell(code))
        wait_until(lambda: not kernel.manager.is_alive())


def test_the_next_kernel_of_that_notebook_shows_the_crash_once(start, tmp_path):
    crash(start, f"x = 1\n{SEGFAULT}")
    with start("other.ipynb") as kernel:
        assert not kernel.check(LOAD).report
    with start() as kernel:
        report = kernel.check(LOAD).report
        assert (report.origin, report.error.type, report.replayable) == ("crash", "SIGSEGV", False)
        assert (report.frames[0].cell, report.frames[0].line) == (3, 3)
        assert SEGFAULT in report.frames[0].source.text
        assert "--isolate" in report.notices[0]
        assert "run the failing cell" in kernel.run("%tvmdebug reduce").stream("stderr")
        assert not kernel.check("%reload_ext tvm_nbdebug").report
    assert not records(tmp_path)


def save(path, text, kernel="python3", id="0123-4567-89ab"):
    cells = [{"id": id, "source": text.splitlines(keepends=True)}]
    path.write_text(json.dumps({"metadata": {"kernelspec": {"name": kernel}}, "cells": cells}))


def test_a_crash_follows_its_notebook_through_a_rename(start, tmp_path):
    with start("Untitled.ipynb") as kernel:
        kernel.check(LOAD)
        save(tmp_path / "renamed.ipynb", cell(SEGFAULT))
        kernel.client.execute(cell(SEGFAULT))
        wait_until(lambda: not kernel.manager.is_alive())
    save(tmp_path / "Untitled.ipynb", LOAD)
    with start("Untitled.ipynb") as kernel:
        assert not kernel.check(LOAD).report
    with start("renamed.ipynb") as kernel:
        assert kernel.check(LOAD).report.error.type == "SIGSEGV"


def test_a_restarted_kernel_gets_its_record_though_its_notebook_was_renamed_and_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    record = CrashStore("kernel-1.json", "Untitled.ipynb").new_path()
    record.write_bytes(bytes(PARTS["cell"]) + b'["crash()"]\n')
    assert list(CrashStore("kernel-2.json", "Untitled.ipynb").abandoned(lambda cell: False)) == []
    assert list(CrashStore("kernel-1.json", "renamed.ipynb").abandoned(lambda cell: False)) == [record]


def test_the_kernels_name_is_that_of_the_notebook_which_has_its_cells(tmp_path, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "Untitled.ipynb"))
    save(tmp_path / "Untitled.ipynb", "", kernel="other", id="ffff-ffff-ffff")
    save(tmp_path / "renamed.ipynb", "", kernel="mine")
    assert kernel_name(["0123-4567-89ab"]) == "mine"


def test_a_running_cell_is_private_and_a_killed_one_is_no_crash(start, tmp_path):
    with start() as second:
        with start() as first:
            first.check(LOAD)
            first.check(cell("1"))
            assert not records(tmp_path)
            first.client.execute(cell("import time; open('running', 'w'); time.sleep(600)"))
            wait_until((tmp_path / "running").exists)
            (record,) = records(tmp_path)
            assert [stat.S_IMODE(path.stat().st_mode) for path in (record, record.parent)] == [0o600, 0o700]
            assert not second.check(LOAD).stream("stdout")
        result = second.check("%reload_ext tvm_nbdebug")
    assert not result.report
    assert "no sign of a crash" in result.stream("stdout")


def test_when_every_cell_is_watched_a_record_holds_only_the_running_one(start, tmp_path):
    with start() as kernel:
        kernel.check(f"{LOAD}\n%tvmdebug on")
        kernel.check(f"token = '{'secret' * 100}'; import os; os.write(2, b'secret')")
        assert not any(b"secret" in path.read_bytes() for path in records(tmp_path))
    with start() as kernel:
        assert not kernel.check(f"{LOAD}\n%tvmdebug on").stream("stdout").count("last kernel")
        kernel.check(f"long = '{'x' * 5000}'")
        kernel.client.execute(SEGFAULT)
        wait_until(lambda: not kernel.manager.is_alive())
    with start() as kernel:
        report = kernel.check(f"{LOAD}\n%tvmdebug on").report
        assert (report.error.type, report.frames[0].source.text.strip()) == ("SIGSEGV", SEGFAULT)
        assert not {"\0", "xxx"} & {report.traceback[-1], report.traceback[-3:]}
        kernel.check("1")
        kernel.check("%tvmdebug off")
        assert not records(tmp_path)
        kernel.check("%tvmdebug on")
        kernel.check("1")
        kernel.client.shutdown()
        wait_until(lambda: not records(tmp_path))


def test_a_folder_that_others_can_read_is_not_used(start, tmp_path):
    with start() as kernel:
        kernel.check(LOAD)
        kernel.check(cell("1"))
        (folder,) = tmp_path.glob("tvm-nbdebug-crashes-*")
        folder.chmod(0o755)
        result = kernel.run(cell(f"import os; os.listdir({str(folder)!r})"), faults_expected=True)
    assert result.value == "[]"


@pytest.mark.relay
def test_llvm_exiting_is_reported_from_the_record(start):
    crash(
        start,
        """
        import tvm
        from tvm import relay
        relay.build(tvm.IRModule.from_expr(relay.exp(relay.var("x", shape=(4,)))), "llvm -mcpu=i386")
        """,
    )
    with start() as kernel:
        report = kernel.check(LOAD).report
    assert (report.error.type, report.target, report.frames[0].line) == ("Exit", "llvm -mcpu=i386", 4)
    assert "64-bit code requested" in report.error.message


@pytest.mark.relax
def test_the_handler_that_tvm_installs_outlives_the_cell(start):
    handler = """
        import ctypes, faulthandler
        action = ctypes.create_string_buffer(256)
        ctypes.CDLL(None).sigaction(11, None, action)
        faulthandler.is_enabled(), any(action.raw[:8])
    """
    with start() as kernel:
        kernel.check(LOAD)
        assert kernel.check(handler).value == "(False, False)"
        kernel.check(cell("import tvm"))
        assert kernel.check(handler).value == "(False, True)"
