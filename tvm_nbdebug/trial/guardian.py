"""A process between the user's and its child, which ends all that the child has started when either of them ends.

The child cannot do that itself: it may hold the GIL, or have crashed. Trials inside a trial share its guardian.
"""

import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import psutil

from tvm_nbdebug.trial.confine.linux import call

_SET_CHILD_SUBREAPER = 36
#: For killed processes to be gone.
_ENDING_SECONDS = 2


def fork_under_guard(line: Connection, folder: Path, results: Connection) -> None:
    """Return in a new fork, while this process becomes its guardian.

    The guardian sends the fork's exit status on `line`, and ends everything when it is sent anything. If the line
    closes instead, its parent has died, and it removes the folder too. Only the fork keeps `results` open.
    """
    os.setpgid(0, 0)  # out of reach of what is sent to the kernel's group
    if sys.platform == "linux":
        with suppress(OSError):
            call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # a daemon then stays its descendant
    if pid := os.fork():
        results.close()
        _guard(pid, line, folder)
    line.close()


def kill_group(pid: int) -> None:
    """Kill the process group that a child leads, or led."""
    with suppress(ProcessLookupError, PermissionError):  # it is empty, or not made yet
        os.killpg(pid, signal.SIGKILL)


def kill_descendants(pid: int) -> None:
    """Also those that have left their process group, as a nested trial or a `!` command does."""
    killed: set[psutil.Process] = set()
    with suppress(psutil.Error):
        while found := set(psutil.Process(pid).children(recursive=True)) - killed:
            killed |= found
            for process in found:
                with suppress(psutil.Error):
                    process.kill()


def _guard(pid: int, line: Connection, folder: Path) -> NoReturn:
    def reap() -> None:
        with suppress(ChildProcessError):
            while True:
                ended, status = os.wait()
                if ended == pid:
                    with suppress(OSError):
                        line.send(os.waitstatus_to_exitcode(status))

    try:
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # its parent's end is what ends it
            signal.signal(stop, signal.SIG_IGN)
        reaper, is_orphan = threading.Thread(target=reap, daemon=True), True
        reaper.start()
        with suppress(EOFError, OSError):
            line.recv()
            is_orphan = False
        kill_descendants(os.getpid())
        kill_group(pid)
        reaper.join(_ENDING_SECONDS)
        if is_orphan:
            shutil.rmtree(folder, ignore_errors=True)
    finally:
        os._exit(0)
