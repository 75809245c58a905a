"""Where a notebook's crash records wait for its next kernel."""

import hashlib
import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

#: Tells this process's records from those of other kernels of the same notebook. Process ids get reused.
_PROCESS = secrets.token_hex(8)


class Store:
    """The records of one notebook, in a folder that only this user can read."""

    def __init__(self, notebook: str) -> None:
        self._folder = Path(tempfile.gettempdir(), f"tvm-nbdebug-crashes-{os.getuid()}")
        self._key = hashlib.sha256(os.fsencode(notebook)).hexdigest()[:16]
        self._own = self._folder / f"{self._key}-{_PROCESS}.record"

    def new_path(self) -> Path:
        """Where this process is to keep its record."""
        if not self._folder.exists():
            self._folder.mkdir(0o700, exist_ok=True)
        if not self._is_private():
            raise PermissionError(f"{self._folder} is not private")
        return self._own

    def abandoned(self) -> Iterator[Path]:
        """The records of dead processes. Each is removed, with the files beside it, once it has been looked at."""
        for path in self._folder.glob(f"{self._key}-*.record") if self._folder.exists() and self._is_private() else ():
            if path != self._own and not _is_locked(path):
                try:
                    yield path
                finally:
                    for file in self._folder.glob(f"{path.stem}.*"):
                        file.unlink(missing_ok=True)

    def _is_private(self) -> bool:
        status = self._folder.lstat()
        return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def _is_locked(path: Path) -> bool:
    try:
        with path.open("r+b") as file:
            os.lockf(file.fileno(), os.F_TLOCK, 0)
    except OSError:
        return True
    return False
