"""Tells an error that a trial's limits may have caused from one that the cell would meet anywhere."""

import errno
import os
import re
import signal
import sys
from collections.abc import Mapping
from io import IOBase
from typing import Any

from tvm_nbdebug.trial import UNSENT
from tvm_nbdebug.trial.confine.audit import Action, outside_action
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.shadow import has_copies

UNCONFINED = "this system cannot confine a trial, so it runs only calls to TVM and NumPy"
_NO_ROOM = "a trial's memory and disk are limited"
_FILES = "a trial cannot change your files"
_NETWORK = "a trial cannot reach a board or the network"
_PROCESSES = "a trial cannot reach your processes, threads or open files"
_ACTIONS: dict[Action, str] = {
    "file": _FILES,
    "command": "a command in a trial cannot reach your files, your processes or the network",
    "signal": _PROCESSES,
    "network": _NETWORK,
}


def _system_errors(*codes: int) -> str:
    return "|".join(map(os.strerror, codes))


#: How each limit shows in the text of an error, from Python, from TVM or from a program that it has started.
_REFUSALS = {
    _NO_ROOM: f"{_system_errors(errno.ENOMEM, errno.ENOSPC, errno.EFBIG)}|MemoryError|bad_alloc|out of memory",
    _NETWORK: r"non-socket|Cannot create socket|[Cc]onnect\w* .*fail",
    _FILES: _system_errors(errno.EROFS, errno.EXDEV, errno.EOVERFLOW, errno.EBUSY, errno.EIO),
    "a trial cannot reach your files, your processes or a board": (
        f"{_system_errors(errno.EACCES, errno.EPERM, errno.ECHILD)}|AccessDenied|a child process"
    ),
    "a trial may not be able to use the GPU's driver": (
        r"ERROR_OPERATING_SYSTEM|OS call failed|ERROR_NOT_INITIALIZED|initialization error|CUDA.{0,20}[Ee]rror 304"
    ),
    "a trial cannot ask you for input": "StdinNotImplementedError|EOF when reading a line",
}
_ABOUT_A_FILE = re.compile(rf"{os.strerror(errno.ENOENT)}|(?i:cannot (open|find (the )?file)|file .*not (exist|found))")
#: The objects of these packages stand for something that a fork does not have.
_NOT_FORKED = {"concurrent", "multiprocessing", "psutil", "queue", "socket", "sqlite3", "subprocess", "threading"}


class Limits:
    """Notes, from its creation on, where a cell does something that goes differently outside a trial."""

    def __init__(self, code: str, namespace: Mapping[str, Any]) -> None:
        named = (namespace[name] for name in {*re.findall(r"\w+", code)} & namespace.keys())
        self._met = _PROCESSES if any(map(_is_lost_in_a_fork, named)) else None
        sys.addaudithook(self._note)

    def behind(self, error: BaseException, *, is_in_tvm: bool) -> str | None:
        """The limit that may have caused this error, as a clause for the user.

        A refusal can be silent, and lead to any error later. After one, only what TVM says of a program still counts.
        """
        text = _text(error)
        if UNSENT in text:
            return str(error)
        limit = next((words for words, pattern in _REFUSALS.items() if re.search(pattern, text)), None)
        if not limit and (not is_in_tvm or _ABOUT_A_FILE.search(text)):
            limit = self._met or (_FILES if has_copies() else None)
        return limit and f"{limit}, which may be why it raised {type(error).__name__}"

    def _note(self, event: str, args: tuple[Any, ...]) -> None:
        if action := outside_action(event, args):
            self._met = _ACTIONS[action]


def limit_behind_crash(crash: Crash) -> str | None:
    was_killed = os.name == "posix" and crash.status in (-signal.SIGKILL, -signal.SIGXFSZ)
    return _NO_ROOM if was_killed or re.search(_REFUSALS[_NO_ROOM], crash.output) else None


def _is_lost_in_a_fork(value: Any) -> bool:
    if issubclass(type(value), IOBase):
        return not value.closed and value.writable()
    return any(str(kind.__module__).partition(".")[0] in _NOT_FORKED for kind in type(value).__mro__)


def _text(error: BaseException | None) -> str:
    """With the errors that led to it."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return "\n".join(f"{type(link).__name__}: {link}" for link in chain)
