"""Where a notebook's crash records wait for its next kernel."""

import hashlib
import os
import secrets
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from tvm_nbdebug.trial.crash.record import Cell, read_cell

#: Tells this process's records from those of other kernels of the same notebook. Process ids get reused.
_PROCESS = secrets.token_hex(8)


class CrashStore:
    """This user's records, in a folder that nobody else can read.

    A restarted kernel keeps its `connection_file`. A new one has only its notebook's `path`, which may have changed.
    """

    def __init__(self, connection_file: str, path: str | None) -> None:
        self._folder = Path(tempfile.gettempdir(), f"tvm-nbdebug-crashes-{os.getuid()}")
        self._kernel, self._path = _key(connection_file), _key(path or connection_file)
        self._own = self._folder / f"{self._kernel}-{self._path}-{_PROCESS}.record"

    def new_path(self) -> Path:
        """Where this process is to keep its record."""
        if not self._folder.exists():
            self._folder.mkdir(0o700, exist_ok=True)
        if not self._is_private():
            raise PermissionError(f"{self._folder} is not private")
        return self._own

    def abandoned(self, holds: Callable[[Cell], bool | None]) -> Iterator[Path]:
        """The records that this notebook's dead kernels left. Each is removed once it has been looked at.

        `holds` says whether the notebook has a cell, or gives None if only its path is known.
        """
        for path in list(self._folder.glob("*-*-*.record")) if self._folder.exists() and self._is_private() else ():
            if path == self._own or _is_locked(path):
                continue
            (kernel, notebook, *_), cell = path.stem.split("-"), read_cell(path)
            is_held = holds(cell) if cell.text else False
            is_ours = kernel == self._kernel or (notebook == self._path if is_held is None else is_held)
            try:
                if cell.text and is_ours:
                    yield path
            finally:
                for file in self._folder.glob(f"{path.stem}.*") if is_ours or _is_spent(path, cell) else ():
                    file.unlink(missing_ok=True)

    def _is_private(self) -> bool:
        status = self._folder.lstat()
        return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def _key(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]


def _is_spent(path: Path, cell: Cell) -> bool:
    """Its kernel ended between cells. An empty one may be a live kernel's, which has yet to lock it."""
    with suppress(FileNotFoundError):  # another kernel has just cleared it away
        return not cell.text and path.stat().st_size > 0
    return False


def _is_locked(path: Path) -> bool:
    try:
        with path.open("r+b") as file:
            os.lockf(file.fileno(), os.F_TLOCK, 0)
    except OSError:
        return True
    return False
