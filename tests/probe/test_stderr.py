import os
import subprocess
import sys
import time

import pytest

from tvm_nbdebug.probe.stderr import KEPT_CHARACTERS, NativeStderr


def wait_for(capfd, text):
    seen, deadline = "", time.monotonic() + 60
    while text not in seen and time.monotonic() < deadline:
        time.sleep(0.02)
        seen += capfd.readouterr().err
    return seen


def test_output_is_kept_and_shown_once_while_the_cell_still_runs(tmp_path, capfd):
    capture = NativeStderr(tmp_path / "stderr")
    os.write(2, "größe\n".encode()[:3])
    capture.read()
    os.write(2, "größe\n".encode()[3:])
    shown = wait_for(capfd, "\n")
    capture.release()
    assert shown + capfd.readouterr().err == capture.read() == "größe\n"


def test_all_of_a_flood_is_shown_and_its_end_is_kept(tmp_path, capfd):
    capture = NativeStderr(tmp_path / "stderr")
    os.write(2, b"x" * 1_000_000 + b"end")
    capture.release()
    assert len(capfd.readouterr().err) == 1_000_003
    assert capture.read() == "x" * (KEPT_CHARACTERS - 3) + "end"


def test_a_process_that_outlives_the_cell_is_still_heard(tmp_path, capfd):
    capture = NativeStderr(tmp_path / "stderr")
    server = subprocess.Popen(
        [sys.executable, "-c", "import sys; print(input(), file=sys.stderr)"], stdin=subprocess.PIPE
    )
    capture.release()
    server.communicate(b"still here\n")
    assert wait_for(capfd, "\n") == "still here\n"


@pytest.mark.relay
def test_os_system_can_be_kept_pickled_and_replaced_while_cells_are_watched(kernel):
    kernel.check("import os, pickle, tvm\nreal = os.system\n%tvmdebug on")
    try:
        kernel.check("from os import system\nassert pickle.loads(saved := pickle.dumps(system)) is system")
        assert kernel.check("system('exit 1')").value == "256"
        kernel.check("os.system = mine = lambda command: 0")
        kernel.check("%tvmdebug off")
        kernel.check("assert os.system is mine")
    finally:
        kernel.check("%tvmdebug off")
        kernel.check("os.system = real")
    assert kernel.check("system('exit 1'), pickle.loads(saved) is real").value == "(256, True)"


@pytest.mark.relay
def test_relays_diagnostics_are_in_the_report_and_shown_once(kernel):
    result = kernel.run("""
        %%tvmdebug
        import tvm
        from tvm import relay
        relay.build(tvm.IRModule.from_expr(relay.var("a", shape=(2,)) + relay.var("b", shape=(3,))), "llvm")
    """)
    later = kernel.check("import time; time.sleep(0.5)")
    assert result.report.output.count("Incompatible broadcast type") == 1
    assert (result.stream("stderr") + later.stream("stderr")).count("Incompatible broadcast type") == 1
