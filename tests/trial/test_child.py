import os
import signal
import sys
import time
from pathlib import Path

import pytest

from tvm_nbdebug.trial import TrialError, fork
from tvm_nbdebug.trial.child import start_child


def in_child(work, seconds, **options):
    with start_child(lambda send, _: send(work()), seconds, **options) as child:
        return next(iter(child), None)


def test_values_of_any_size_arrive_in_order_before_a_crash():
    def work(send, _):
        send("x" * 5_000_000)
        send(2)
        os.kill(os.getpid(), signal.SIGKILL)

    with start_child(work, 60) as child:
        assert list(child) == ["x" * 5_000_000, 2]
    assert child.status == -signal.SIGKILL


def test_a_child_that_takes_too_long_is_ended():
    with start_child(lambda send, _: (send(os.getpid()), time.sleep(600)), 1) as child:
        (pid,) = child
    assert child.status is None
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_an_exception_is_not_taken_for_a_crash(caplog):
    with start_child(lambda send, _: 1 / 0, 60) as child:
        assert not list(child)
    assert (child.status, child.fault) == (0, "ZeroDivisionError: division by zero")
    assert "1 / 0" in caplog.text


def test_a_fresh_child_has_an_empty_folder_and_nothing_of_this_process(monkeypatch, tmp_path):
    (tmp_path / "helper.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "mark", True, raising=False)

    def work(send, folder):
        send((list(Path().iterdir()), hasattr(sys, "mark"), str(tmp_path) in sys.path))
        (folder / "record").write_text("last words")
        os.abort()

    with start_child(work, 60, fresh=True) as child:
        assert list(child) == [([], False, False)]
        assert (child.status, (child.folder / "record").read_text()) == (-signal.SIGABRT, "last words")


def test_a_child_may_set_signal_handlers():
    assert in_child(lambda: bool(signal.signal(signal.SIGUSR1, print) or True), 60)


def test_the_users_own_cell_is_refused_where_there_is_no_fork(monkeypatch):
    monkeypatch.delattr(os, "fork")
    with pytest.raises(TrialError, match="Windows cannot fork"):
        in_child(int, 60, visible=True)


def test_the_users_own_cell_is_refused_once_a_gpu_device_is_open(monkeypatch, tmp_path):
    device = tmp_path.resolve() / "gpu0"
    monkeypatch.setattr(fork, "GPU_DEVICES", (str(device),))
    with device.open("w"), pytest.raises(TrialError, match="has started a GPU driver"):
        in_child(int, 60, visible=True)
    assert in_child(int, 60) == 0
