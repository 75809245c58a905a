"""Reads Python's audit events for what reaches out of a trial, and refuses that where the system cannot."""

import errno
import os
import sys
from traceback import walk_stack
from typing import Any, Literal

from tvm_nbdebug.trial.confine.signals import is_protected
from tvm_nbdebug.trial.shadow import is_private, is_private_folder

Action = Literal["file", "command", "signal", "network"]

#: For each event that changes a file: which arguments are paths, and which the folders that those are relative to.
_CHANGES: dict[str, dict[int, int | None]] = {
    "os.chmod": {0: 2},
    "os.chown": {0: 3},
    "os.link": {0: 2, 1: 3},
    "os.mkdir": {0: 2},
    "os.remove": {0: 1},
    "os.rename": {0: 2, 1: 3},
    "os.rmdir": {0: 1},
    "os.symlink": {1: 2},
    "os.truncate": {0: None},
    "os.utime": {0: 3},
    "sqlite3.connect": {0: None},
    "open": {0: None},
}
_COMMANDS = {"subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile", "os.forkpty"}
_NETWORK = {"socket.bind", "socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}
_SIGNALS = {"os.kill", "os.killpg"}
_EVENTS = _CHANGES.keys() | _COMMANDS | _NETWORK | _SIGNALS
_TRUSTED = ("tvm", "tvm_ffi", "tvm_nbdebug")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def outside_action(event: str, args: tuple[Any, ...]) -> Action | None:
    """What this audit event does outside the trial, if anything."""
    if event not in _EVENTS or (event == "open" and not args[2] & _WRITING):
        return None
    if event in _CHANGES:
        paths = ((args[path], None if folder is None else args[folder]) for path, folder in _CHANGES[event].items())
        return None if all(_is_inside(*path) for path in paths) else "file"
    if event in _SIGNALS:
        return "signal" if args[1] and is_protected(args[0]) else None
    return "network" if event in _NETWORK else None if _is_called_by_tvm() else "command"


def refuse_outside_actions() -> None:
    """For the rest of this process. It sees nothing that native code does."""

    def refuse(event: str, args: tuple[Any, ...]) -> None:
        if outside_action(event, args):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(args[0]))

    sys.addaudithook(refuse)


def _is_inside(path: Any, folder: int | None) -> bool:
    if isinstance(path, int) or path in (os.devnull, ":memory:"):
        return True
    if folder is None or folder < 0 or os.path.isabs(path):  # noqa: PTH117 (it may be bytes)
        return is_private(os.path.realpath(os.fsdecode(path)))
    return is_private_folder(folder)


def _is_called_by_tvm() -> bool:
    """TVM starts compilers, and we start workers. Those write only where they are told to."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(sys._getframe(3)))
    callers = (name.partition(".")[0] for name in modules if not name.startswith("tvm_nbdebug.probe"))
    return next((name for name in callers if name not in sys.stdlib_module_names), "") in _TRUSTED
