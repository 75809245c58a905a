"""A notebook debugger for Apache TVM. `%load_ext tvm_nbdebug` loads the magics; docs/commands.md has the Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from tvm_nbdebug.api import (
        compare,
        enable_stopgaps,
        explain,
        fix_shapes,
        investigate,
        name_sizes,
        profile,
        reduce,
        repair,
        replace_operator,
        schedule,
        show,
        truncating_division,
        verify,
        watch,
    )
    from tvm_nbdebug.report import Report

__all__ = [
    "Report",
    "compare",
    "enable_stopgaps",
    "explain",
    "fix_shapes",
    "investigate",
    "name_sizes",
    "profile",
    "reduce",
    "repair",
    "replace_operator",
    "schedule",
    "show",
    "truncating_division",
    "verify",
    "watch",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that loading the extension stays quick.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("tvm_nbdebug.report" if name == "Report" else "tvm_nbdebug.api"), name)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    from tvm_nbdebug.notebook.magics import load

    load(shell)


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    from tvm_nbdebug.notebook.magics import unload

    unload(shell)
