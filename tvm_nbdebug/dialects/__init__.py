"""Reads, cuts, rewrites, prints, builds and runs each kind of program, behind one interface."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.dialect import Dialect

#: No context variable: a trial is forked from another thread, and must inherit it.
_in_use: "list[Dialect]" = []


def has_relay() -> bool:
    """Whether the program has imported TVM 0.19 or older."""
    return "tvm" in sys.modules and not hasattr(sys.modules["tvm"], "compile")


def current() -> "Dialect":
    """That of the program which is being reported on or searched; else that of the TVM which has been imported."""
    return _in_use[-1] if _in_use else of()


def of(*clues: Any) -> "Dialect":
    """TVM 0.19 has both. The first clue that is either's decides: a module, an expression or a Python module's name."""
    for clue in clues if has_relay() else ():
        for item in clue.functions.values() if type(clue).__name__ == "IRModule" else [clue]:
            names = (item if isinstance(item, str) else type(item).__module__).split(".")
            if names[0] == "tvm" and (package := next((n for n in names if n in ("relay", "relax")), None)):
                return _named(package)
    return _named("relay" if has_relay() else "relax")


@contextmanager
def using(dialect: "Dialect") -> Iterator[None]:
    _in_use.append(dialect)
    try:
        yield
    finally:
        _in_use.pop()


@cache
def _named(package: str) -> "Dialect":
    """Each is found by its folder's name, so that this package knows none of them."""
    dialect: Dialect = import_module(f"{__name__}.{package}.dialect").DIALECT
    return dialect
