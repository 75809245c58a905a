"""Tells a library's files on this machine from the user's own."""

import csv
import sys
import sysconfig
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
#: Libraries even when they run from a checkout, which no distribution records.
_ALWAYS = ("tvm", "tvm_ffi", "tvm_nbdebug")


@lru_cache(maxsize=4096)
def is_library(file: str) -> bool:
    """Whether it is Python's, TVM's or ours, or an installer put it there. An editable project is the user's."""
    path = Path(file)
    if not path.is_absolute():
        return file.startswith("<frozen")
    packages = (Path(folder) for name in _ALWAYS for folder in getattr(sys.modules.get(name), "__path__", ()))
    # Not all that a system's package manager installs has a record, and reading a whole environment's is slow.
    if {"site-packages", "dist-packages"} & set(path.parts) or {_STANDARD_LIBRARY, *packages} & set(path.parents):
        return True
    return any(path.relative_to(folder).as_posix() in _installed_in(folder) for folder in path.parents)


@lru_cache(maxsize=256)
def _installed_in(folder: Path) -> frozenset[str]:
    """The files that the distributions in a folder record as theirs."""
    files: set[str] = set()
    with suppress(OSError, csv.Error):
        for record in folder.glob("*.dist-info/RECORD"):
            files.update(row[0] for row in csv.reader(record.read_text("utf-8", "replace").splitlines()) if row)
    return frozenset(files)
