"""Makes a process, and all that it starts, unable to change the user's files, end their processes or reach a board.

Files are kept safe by the first of these that the system has: `overlay`, `landlock`, or Python's own `audit` events.
"""

import sys
from collections.abc import Container
from pathlib import Path

from tvm_nbdebug.trial.confine import audit, inherited, landlock, overlay, quota, seccomp, signals
from tvm_nbdebug.trial.shadow import cast_shadow, has_overlays, is_in_trial, shadows

_is_confined = False


def is_confined() -> bool:
    """Whether the system keeps this process from the user's files and from sockets, so that any code may run in it."""
    return _is_confined


def confine(folder: Path, keep: Container[int], *, with_overlay: bool) -> None:
    """Confine a new fork to `folder`, while it has one thread. This cannot be undone.

    The descriptors in `keep` stay open. An overlay takes some milliseconds, and lets any program write to private
    copies of the user's folders.
    """
    global _is_confined
    is_outermost = not is_in_trial()
    inherited.unshare_mappings()
    if is_outermost:
        quota.limit(folder)
    protected = signals.protect_running() if is_outermost or with_overlay else frozenset()
    with_overlay = with_overlay and (is_outermost or has_overlays()) and seccomp.is_available()
    private = overlay.enter(folder) if with_overlay else None
    overlay.let_threads_be_named()
    inherited.cut_descriptors(keep)
    if seccomp.is_available():
        seccomp.refuse_sockets_and_signals(protected)
        if private is None:
            seccomp.skip_file_attributes()
        if private is not None or landlock.refuse_writes(folder):
            _is_confined = True
    confine_python([*shadows(), folder], private or [])


def confine_python(folders: list[Path], private: list[Path]) -> None:
    """The part that needs no help from the system. `folders` are those of the enclosing trials, and last its own."""
    if not _is_confined and not is_in_trial():
        signals.protect_running()
        audit.refuse_outside_actions()
    sys.dont_write_bytecode = True
    cast_shadow(folders, private)
