import os
import signal
import time

import pytest

from tvm_nbdebug.trial import TrialError, fork
from tvm_nbdebug.trial.fork import Child


def in_child(work, seconds):
    with Child(lambda send, _: send(work()), seconds) as child:
        return next(iter(child), None)


def test_values_of_any_size_arrive_in_order_before_a_crash():
    def work(send, _):
        send("x" * 5_000_000)
        send(2)
        os.kill(os.getpid(), signal.SIGKILL)

    with Child(work, 60) as child:
        assert list(child) == ["x" * 5_000_000, 2]
    assert child.status == -signal.SIGKILL


def test_a_child_that_takes_too_long_is_ended():
    with Child(lambda send, _: (send(os.getpid()), time.sleep(600)), 1) as child:
        (pid,) = child
    assert child.status is None
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_an_exception_is_not_taken_for_a_crash(caplog):
    with Child(lambda send, _: 1 / 0, 60) as child:
        assert not list(child)
    assert (child.status, child.fault) == (0, "ZeroDivisionError: division by zero")
    assert "1 / 0" in caplog.text


def test_a_child_may_set_signal_handlers():
    assert in_child(lambda: bool(signal.signal(signal.SIGUSR1, print) or True), 60)


def test_it_refuses_where_there_is_no_fork(monkeypatch):
    monkeypatch.delattr(os, "fork")
    with pytest.raises(TrialError, match="Windows cannot fork"):
        in_child(int, 60)


def test_it_refuses_once_a_gpu_device_is_open(monkeypatch, tmp_path):
    device = tmp_path.resolve() / "gpu0"
    monkeypatch.setattr(fork, "GPU_DEVICES", (str(device),))
    with device.open("w"), pytest.raises(TrialError, match="has started a GPU driver"):
        in_child(int, 60)
    assert in_child(int, 60) == 0
