"""Reads, cuts, rewrites, prints, builds and runs each kind of program, behind one interface."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.dialect import Dialect


def has_relay() -> bool:
    """Whether the program has imported TVM 0.19 or older."""
    return "tvm" in sys.modules and not hasattr(sys.modules["tvm"], "compile")


def current() -> "Dialect":
    """That of the TVM which the program has imported."""
    if has_relay():
        from tvm_nbdebug.dialects.relay.dialect import RELAY

        return RELAY
    from tvm_nbdebug.dialects.relax.dialect import RELAX

    return RELAX
