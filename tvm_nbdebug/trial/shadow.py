"""Sends what a trial writes through Python to copies in its own folder, so that a cell which saves files still runs."""

import builtins
import io
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

Use = Literal["read", "write", "remove"]

#: The folder of this trial, after those of the trials that it is inside.
_folders: list[Path] = []
_removed: set[Path] = set()
_mkdir, _open = os.mkdir, open


def cast_shadow(folders: list[Path], *, afresh: bool = False) -> None:
    """For the rest of this process. Done `afresh`, it forgets the trials that the process has served before."""
    if not _folders:
        vars(builtins)["open"] = vars(io)["open"] = _open_file
        redirected: dict[str, tuple[Use, ...]] = {"stat": ("read",), "lstat": ("read",), "mkdir": ("write",)}
        redirected |= dict.fromkeys(("remove", "unlink", "rmdir"), ("remove",))
        redirected |= dict.fromkeys(("rename", "replace"), ("remove", "write"))
        for name, uses in redirected.items():
            setattr(os, name, partial(_redirect, getattr(os, name), uses))
        vars(os)["open"] = partial(_open_descriptor, os.open)
    if afresh:
        _removed.clear()
    _folders[0 if afresh else len(_folders) :] = [folder.resolve() for folder in folders]
    tempfile.tempdir = os.environ["TMPDIR"] = os.environ["POCL_CACHE_DIR"] = str(folders[-1])


def shadows() -> list[Path]:
    return _folders.copy()


def is_in_trial() -> bool:
    return bool(_folders)


def shadowed(path: Any, use: Use) -> Any:
    """The path to use in place of this one. Outside a trial, and for anything but a path, that is itself."""
    if not _folders or not isinstance(path, str | os.PathLike):
        return path
    real = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would come back here)
    if real.is_relative_to(_folders[-1]) or real.parts[1:2] in (("dev",), ("proc",)) or not real.name:
        return path
    own, *earlier = (folder.joinpath("shadow", *real.parts[1:]) for folder in reversed(_folders))
    seen = own if real in _removed else next(filter(_exists, [own, *earlier]), real)
    if use == "read":
        return path if seen == real or (_is_folder(real) and real not in _removed) else str(seen)
    if _exists(shadowed(real.parent, "read")):
        _copy(seen, own)
    if use == "remove":
        _removed.add(real)
    return str(own)


def _copy(seen: Path, own: Path) -> None:
    for folder in (*reversed(own.parents), *[own] * _is_folder(seen)):
        if not _exists(folder):
            _mkdir(folder)
    if _exists(seen) and not _exists(own):
        with _open(seen, "rb") as original, _open(own, "wb") as copy:
            shutil.copyfileobj(original, copy)


def _exists(path: Any) -> bool:
    return os.access(path, os.F_OK)


def _is_folder(path: Path) -> bool:
    return _exists(f"{path}/.")


def _redirect(function: Callable[..., Any], uses: tuple[Use, ...], *args: Any, **kwargs: Any) -> Any:
    if any(kwargs.get(name) is not None for name in ("dir_fd", "src_dir_fd", "dst_dir_fd")):
        return function(*args, **kwargs)
    return function(*map(shadowed, args, uses), *args[len(uses) :], **kwargs)


def _open_file(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    return _open(shadowed(file, "write" if set(mode) & set("wax+") else "read"), mode, *args, **kwargs)


def _open_descriptor(function: Callable[..., int], path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    use: Use = "write" if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC) else "read"
    return _redirect(function, (use,), path, flags, *args, **kwargs)
