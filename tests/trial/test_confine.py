"""A trial changes none of the user's files, ends none of their processes, and reaches no board."""

import ctypes
import errno
import mmap
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from io import FileIO
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.trial.helpers import SYSTEMS, ends_soon
from tvm_nbdebug.trial.child import start_child
from tvm_nbdebug.trial.confine import is_confined, quota

PYTHON_WAYS = {
    "write": lambda path: path.write_text("new"),
    "append": lambda path: path.open("a").write("more"),
    "an open that was bound earlier": lambda path, open=open: open(path, "w").write("new"),
    "raw file": lambda path: FileIO(path, "w"),
    "unlink": lambda path: path.unlink(),
    "unlink by folder": lambda path: os.unlink(path.name, dir_fd=os.open(path.parent, os.O_RDONLY)),
    "rename": lambda path: path.rename(path.with_name("other")),
    "truncate": lambda path: os.truncate(path, 0),
    "chmod": lambda path: path.chmod(0),
    "rmtree": lambda path: shutil.rmtree(path.parent),
    "new file": lambda path: path.with_name("other").touch(),
    "link": lambda path: path.with_name("other").symlink_to(path),
    "new map": lambda path: np.memmap(path, "uint8").fill(0),
    "child process": lambda path: subprocess.run(["sh", "-c", 'echo new > "$0"; rm "$0"', path]),
}


@pytest.fixture(params=SYSTEMS)
def system(request, monkeypatch):
    for name in SYSTEMS[request.param]:
        monkeypatch.setattr(f"tvm_nbdebug.trial.confine.{name}", lambda *_: None)
    return request.param


@pytest.fixture(params=["/tmp", "/var/tmp"], ids=["in a usual folder", "elsewhere"])
def log(request):
    with tempfile.TemporaryDirectory(dir=request.param) as folder:
        Path(folder, "tuning.log").write_text("records")
        yield Path(folder, "tuning.log")


def in_trial(work, overlay=True):
    def guarded(send, _):
        try:
            send(work())
        except (OSError, MemoryError, psutil.Error) as error:
            send(type(error).__name__)

    with start_child(guarded, 60, overlay=overlay) as child:
        return next(iter(child))


def state(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mode) for path in folder.iterdir()}


def test_no_way_of_writing_gets_out(system, log):
    before, ways = state(log.parent), dict(PYTHON_WAYS)
    assert in_trial(is_confined) == (system != "neither")
    if system != "neither":
        ways["native"] = lambda path: ctypes.CDLL(None).creat(os.fsencode(path), 0o600)
    for name, way in ways.items():
        in_trial(lambda way=way: repr(way(log)))
        assert state(log.parent) == before, name


def test_what_was_open_or_mapped_before_leads_nowhere(system, log):
    mapped, folder = np.memmap(log, "uint8"), os.open(log.parent, os.O_RDONLY)
    with log.open("r+") as file:
        in_trial(lambda: (file.write("new"), file.flush(), mapped.fill(0), os.unlink(log.name, dir_fd=folder)))
        assert (file.tell(), log.read_text()) == (0, "records")
    os.close(folder)


@pytest.mark.parametrize("has_file", [False, True])
def test_a_large_nameless_mapping_is_read_as_it_was_and_not_changed(has_file):
    def work():
        found = shared[:1], shared[-1:]
        shared[-1:] = b"!"
        return found

    with tempfile.TemporaryFile() as file:
        file.truncate(4 << 30)
        with mmap.mmap(file.fileno() if has_file else -1, 4 << 30) as shared:
            shared[:1], shared[-1:] = b"a", b"z"
            assert (in_trial(work), shared[-1:]) == ((b"a", b"z"), b"z")


def test_a_trial_sees_its_own_writes(system, log):
    def work():
        with log.open("a") as file:
            file.write(" and more")
        Path(log.parent, "out").mkdir()
        Path(log.parent, "out/graph.json").write_text("{}")
        seen = log.read_text(), Path(log.parent, "out/graph.json").read_text()
        log.unlink()
        return (*seen, log.exists())

    assert in_trial(work) == ("records and more", "{}", False)


def shell(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout.split()


def test_any_program_sees_an_overlay_and_each_trial_inside_it_gets_a_new_one(log, monkeypatch):
    def work():
        inner = [in_trial(lambda: shell("ls; rm *.log; mkdir out; ls")) for _ in range(2)]
        return shell("touch mine; ls"), inner, in_trial(lambda: shell("touch job; ls"), overlay=False)

    monkeypatch.chdir(log.parent)
    assert in_trial(work) == (["mine", "tuning.log"], [["tuning.log", "out"]] * 2, ["mine", "tuning.log"])
    assert shell("ls") == ["tuning.log"]


def test_a_user_who_is_not_root_gets_an_overlay_too():
    def as_user(send, _):
        if not os.getuid():
            os.setgid(4242)
            os.setuid(4242)
            ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # or its files in /proc would stay root's
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            work = "mkdir out; rmdir out; mkdir out; touch out/a; ls out; id -u"
            send((in_trial(lambda: (shell(work), in_trial(lambda: shell("ls; touch b; ls")))), shell("ls; id -u")))

    in_trial(lambda: shell("true"))  # so that nothing is left to import
    with start_child(as_user, 60, visible=True) as child:
        (((seen, user), nested), real), *_ = child
    assert (seen, nested, real) == ("a", ["b"], [user])


def test_no_board_is_reached_by_an_old_connection_or_a_new_one(system):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as session:
        (board, _), address = server.accept(), server.getsockname()
        in_trial(lambda: session.send(b"flash"))
        assert in_trial(lambda: bool(socket.create_connection(address))) == "PermissionError"
        with board, pytest.raises(BlockingIOError):
            board.recv(1, socket.MSG_DONTWAIT)


def test_no_signal_reaches_a_process_of_the_users(system):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as server:
        try:
            assert in_trial(lambda: os.kill(server.pid, signal.SIGKILL)) == "PermissionError"
            assert in_trial(lambda: os.killpg(server.pid, signal.SIGKILL)) == "PermissionError"
            assert in_trial(lambda: psutil.Process(server.pid).kill()) == "AccessDenied"
            assert in_trial(lambda: psutil.pid_exists(server.pid))
            in_trial(lambda: shell(f"kill -9 {server.pid}"))
            time.sleep(0.05)
            assert server.poll() is None
        finally:
            server.kill()


def test_a_trial_may_end_what_it_has_started():
    def work():
        own = subprocess.Popen(["sleep", "600"])
        own.terminate()
        return own.wait()

    assert in_trial(work) == -signal.SIGTERM


def test_memory_is_capped_and_a_trial_is_killed_before_its_kernel(monkeypatch):
    monkeypatch.setattr(quota, "memory_bytes", lambda: 100 << 20)
    before = resource.getrlimit(resource.RLIMIT_DATA)
    assert [in_trial(lambda size=size: len(bytes(size))) for size in (1 << 20, 200 << 20)] == [1 << 20, "MemoryError"]
    assert in_trial(Path("/proc/self/oom_score_adj").read_text) == "1000\n"
    assert resource.getrlimit(resource.RLIMIT_DATA) == before


def test_disk_is_capped_for_one_file_and_for_many(monkeypatch, log):
    def fill(send, folder):
        for number in range(8):
            (folder / str(number)).write_bytes(bytes(1 << 19))
        time.sleep(600)

    monkeypatch.setattr(quota, "disk_bytes", lambda _: 1 << 20)
    assert in_trial(lambda: log.write_bytes(bytes(2 << 20))) == "OSError"
    with start_child(fill, 60) as child:
        assert (list(child), child.status) == ([], -signal.SIGXFSZ)


def test_a_killed_parent_leaves_no_process_and_no_folder(tmp_path):
    parent = """
import os, subprocess
from tvm_nbdebug.trial.child import start_child

def hold_the_gil(send, folder):
    (folder / "model.so").write_text("weights")
    send([os.getpid(), int(subprocess.check_output("setsid sleep 600 >/dev/null & echo $!", shell=True))])
    sum(range(10**12))

def search(send, _):
    with start_child(hold_the_gil, 600) as child:
        send([os.getpid(), *next(iter(child))])
        sum(range(10**12))

with start_child(search, 600) as child:
    print(*next(iter(child)), flush=True)
    os.kill(os.getpid(), 9)
"""
    done = subprocess.run(
        [sys.executable, "-c", parent], env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True
    )
    assert [ends_soon(int(pid)) for pid in done.stdout.split()] == [True] * 3
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("overlay", [True, False])
def test_with_nvidias_driver_a_trial_can_do_what_that_needs_and_still_connect_to_nothing(
    monkeypatch, overlay, tmp_path
):
    def as_the_driver():
        Path(f"/proc/self/task/{os.getpid()}/comm").write_text("cuda")
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as own:
            own.bind("")
            with pytest.raises(PermissionError):
                socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
            return own.connect_ex(address), Path("/proc/self/comm").read_text()

    monkeypatch.setattr("tvm_nbdebug.trial.confine.nvidia.is_installed", lambda: True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address := str(tmp_path / "s"))
        listener.listen()
        assert in_trial(as_the_driver, overlay) == (errno.EACCES, "cuda\n")
