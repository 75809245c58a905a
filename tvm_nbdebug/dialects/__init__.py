"""Reads, cuts, rewrites, prints, builds and runs each kind of program, behind one interface."""

import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.dialect import Dialect


def has_relay() -> bool:
    """Whether the program has imported TVM 0.19 or older."""
    return "tvm" in sys.modules and not hasattr(sys.modules["tvm"], "compile")


def current() -> "Dialect":
    """That of the TVM which the program has imported."""
    return _named("relay" if has_relay() else "relax")


@cache
def _named(package: str) -> "Dialect":
    """Each is found by its folder's name, so that this package knows none of them."""
    dialect: Dialect = import_module(f"{__name__}.{package}.dialect").DIALECT
    return dialect
