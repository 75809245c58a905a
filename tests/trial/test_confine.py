"""A trial changes none of the user's files, by any way, and reaches no board."""

import ctypes
import os
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tvm_nbdebug.trial.child import start_child

WAYS = {
    "write": lambda path: path.write_text("new"),
    "append": lambda path: path.open("a").write("more"),
    "unlink": lambda path: path.unlink(),
    "rename": lambda path: path.rename(path.with_name("other")),
    "truncate": lambda path: os.truncate(path, 0),
    "chmod": lambda path: path.chmod(0),
    "rmtree": lambda path: shutil.rmtree(path.parent),
    "new file": lambda path: path.with_name("other").touch(),
    "native": lambda path: ctypes.CDLL(None).creat(os.fsencode(path), 0o600),
    "child process": lambda path: subprocess.run(["sh", "-c", 'echo new > "$0"; rm "$0"', path]),
}


def in_trial(work):
    def guarded(send, _):
        try:
            send(work())
        except OSError as error:
            send(type(error).__name__)

    with start_child(guarded, 60) as child:
        return next(iter(child))


def state(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mode) for path in folder.iterdir()}


@pytest.fixture
def log(tmp_path):
    (tmp_path / "tuning.log").write_text("records")
    return tmp_path / "tuning.log"


@pytest.mark.parametrize("way", WAYS)
def test_no_way_of_writing_gets_out(log, way):
    before = state(log.parent)
    in_trial(lambda: repr(WAYS[way](log)))
    assert state(log.parent) == before


def test_what_was_open_or_mapped_before_leads_nowhere(log):
    mapped = np.memmap(log, "uint8")
    with log.open("r+") as file:
        in_trial(lambda: (file.write("new"), file.flush(), mapped.fill(0), mapped.flush()))
        assert (file.tell(), log.read_text()) == (0, "records")


def test_a_trial_sees_its_own_writes(log):
    def work():
        with log.open("a") as file:
            file.write(" and more")
        Path(log.parent, "out").mkdir()
        Path(log.parent, "out/graph.json").write_text("{}")
        seen = log.read_text(), Path(log.parent, "out/graph.json").read_text()
        log.unlink()
        return (*seen, log.exists())

    assert in_trial(work) == ("records and more", "{}", False)


def test_no_board_is_reached_by_an_old_connection_or_a_new_one():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as session:
        (board, _), address = server.accept(), server.getsockname()
        in_trial(lambda: session.send(b"flash"))
        assert in_trial(lambda: bool(socket.create_connection(address))) == "PermissionError"
        with board, pytest.raises(BlockingIOError):
            board.recv(1, socket.MSG_DONTWAIT)
