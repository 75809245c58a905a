"""Sends what Python writes in a trial to copies in its own folder, where no overlay takes it."""

import builtins
import io
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

Use = Literal["read", "write", "remove"]

_DEEPEST = 100

#: The folder of this trial, after those of the trials that it is inside.
_folders: list[Path] = []
_removed: set[Path] = set()
#: The file systems that are this trial's own overlays.
_overlays: set[int] = set()
_mkdir, _open, _stat = os.mkdir, open, os.stat


def cast_shadow(folders: list[Path], overlays: list[Path]) -> None:
    """For the rest of this process. `folders` are those of the enclosing trials, and last its own."""
    if not _folders:
        vars(builtins)["open"] = vars(io)["open"] = _open_file
        redirected: dict[str, tuple[Use, ...]] = {"stat": ("read",), "lstat": ("read",), "mkdir": ("write",)}
        redirected |= dict.fromkeys(("remove", "unlink", "rmdir"), ("remove",))
        redirected |= dict.fromkeys(("rename", "replace"), ("remove", "write"))
        for name, uses in redirected.items():
            setattr(os, name, partial(_redirect, getattr(os, name), uses))
        vars(os)["open"] = partial(_open_descriptor, os.open)
        if accessor := getattr(Path, "_accessor", None):  # Python 3.10
            vars(accessor).update({name: getattr(os, name) for name in redirected}, open=_open_file)
    if folders[:-1] != _folders:  # a worker has served another trial before
        _removed.clear()
    _folders[:] = [folder.resolve() for folder in folders]
    _overlays.clear()
    _overlays.update(_stat(place).st_dev for place in overlays)
    tempfile.tempdir = os.environ["TMPDIR"] = os.environ["POCL_CACHE_DIR"] = str(folders[-1])


def shadows() -> list[Path]:
    return _folders.copy()


def is_in_trial() -> bool:
    return bool(_folders)


def has_overlays() -> bool:
    return bool(_overlays)


def has_copies() -> bool:
    """Whether this trial has written to a copy, which only Python's own `open` and `stat` can see."""
    return _exists(_folders[-1] / "shadow")


def is_private(path: str | Path) -> bool:
    """Whether this absolute path is the trial's own to change."""
    path = Path(path)
    if path.is_relative_to(_folders[-1]):
        return True
    with suppress(OSError):  # only a folder tells that it is in an overlay
        return has_overlays() and _stat(path if _is_folder(path) else path.parent).st_dev in _overlays
    return False


def is_private_folder(descriptor: int) -> bool:
    """As `is_private`, for a folder that is open."""
    ancestors = (_stat("../" * depth or ".", dir_fd=descriptor) for depth in range(_DEEPEST))
    own = _stat(_folders[-1])
    return os.fstat(descriptor).st_dev in _overlays or any(os.path.samestat(found, own) for found in ancestors)


def shadowed(path: Any, use: Use) -> Any:
    """The path to use in place of this one. Outside a trial, and for anything but a path, that is itself."""
    if not _folders or not isinstance(path, str | os.PathLike):
        return path
    real = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would come back here)
    if is_private(real) or real.parts[1:2] in (("dev",), ("proc",)) or not real.name:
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
