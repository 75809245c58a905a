"""Which notebook this kernel serves, and the name under which Jupyter starts it.

A kernel is told neither, only the notebook's path at its start. After a rename, that may be another notebook's.
"""

import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tvm_nbdebug.trial.crash.record import Cell

#: Tools that strip notebooks number their cells instead, so a shorter id is no sign of one notebook.
_SHORTEST_ID = 8


class _Saved(NamedTuple):
    """A notebook as it was last saved."""

    kernel: str | None
    ids: set[str]
    texts: set[str]


def first_path() -> str | None:
    """The notebook's path when this kernel started, where the server gives one."""
    return os.environ.get("JPY_SESSION_NAME")


def holds(cell: Cell) -> bool | None:
    """Whether the notebook at `first_path` has this cell. None if there is no such notebook."""
    if not (saved := _read(Path(first_path() or ""))):
        return None
    if cell.id and len(cell.id) >= _SHORTEST_ID and saved.ids:
        return cell.id in saved.ids
    return cell.text.strip() in saved.texts


def kernel_name(cell_ids: Collection[str | None]) -> str:
    """The kernelspec name of the notebook that has these cells, or else of a kernel that runs this Python."""
    ids = {id for id in cell_ids if id and len(id) >= _SHORTEST_ID}
    path = Path(first_path() or "")
    candidates = (_read(file) for file in (path, *path.parent.glob("*.ipynb"))) if ids else ()
    if own := next((saved.kernel for saved in candidates if saved and saved.ids & ids), None):
        return own
    named = saved.kernel if (saved := _read(path)) else None
    installed = dict(_installed())
    if named and installed.get(named, True):
        return named
    return next((name for name, is_this_python in installed.items() if is_this_python), "python3")


def _read(path: Path) -> _Saved | None:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # it is no notebook
        notebook = json.loads(path.read_bytes())
        cells = notebook.get("cells", [])
        return _Saved(
            notebook["metadata"].get("kernelspec", {}).get("name"),
            {cell["id"] for cell in cells if "id" in cell},
            {"".join(cell["source"]).strip() for cell in cells},
        )
    return None


def _installed() -> Iterator[tuple[str, bool]]:
    """Each kernel that can be seen from here, and whether it runs this Python."""
    with suppress(ImportError):
        from jupyter_client.kernelspec import KernelSpecManager

        for name, found in KernelSpecManager(ensure_native_kernel=False).get_all_specs().items():
            program = next(iter(found["spec"]["argv"]), "")
            yield name, Path(shutil.which(program) or program).parent == Path(sys.executable).parent
