"""How things are written for the TVM that the program has imported. Asking imports nothing."""

import sys
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from tvm_nbdebug import dialects

Dialect = Literal["relay", "relax"]


@dataclass(frozen=True)
class Vocabulary:
    """The words of one graph IR. `dialect` is also the name of its package."""

    dialect: Dialect
    transpose: str
    global_pool: str
    #: What an importer takes each input's shape as.
    importer_shape: type[tuple[object, ...]] | type[list[object]]

    def constant(self, value: str, dtype: str | None = None) -> str:
        """The source of a constant expression, from that of its value."""
        return f'{self.dialect}.const({value}, "{dtype}")' if dtype else f"{self.dialect}.const({value})"

    def is_operator(self, name: str) -> bool:
        """Whether a registered name is an operator of this IR."""
        return name.startswith("relax.") == (self.dialect == "relax") and not name.startswith("tir")

    def kernel_layout(self, data_layout: str) -> str | None:
        """What `ConvertLayout` takes beside a convolution's data layout."""
        if data_layout.replace("C", "") not in ("NW", "NHW", "NDHW"):
            return None
        return "default" if self.dialect == "relay" else data_layout.replace("N", "O").replace("C", "I")

    # These were renamed in releases of their own.
    @property
    def tensor(self) -> str:
        return _earliest("tvm.nd.array", "tvm.runtime.tensor")

    @property
    def empty(self) -> str:
        return _earliest("tvm.nd.empty", "tvm.runtime.empty")

    @property
    def register_function(self) -> str:
        return _earliest("tvm.register_func", "tvm.register_global_func")

    @property
    def registry(self) -> str:
        """The module that lists the global functions."""
        return "tvm._ffi.registry" if dialects.has_relay() else "tvm_ffi.registry"

    @property
    def scheduling(self) -> str:
        """The package of TIR's schedules."""
        return _earliest("tvm.tir", "tvm.s_tir")


_RELAY = Vocabulary("relay", "transpose", "global_avg_pool2d", tuple)
_RELAX = Vocabulary("relax", "permute_dims", "adaptive_avg_pool2d", list)


def vocabulary() -> Vocabulary:
    """Relax's, until a TVM is imported."""
    return _RELAY if dialects.current().package == "relay" else _RELAX


def is_loaded(name: str) -> bool:
    """Whether a dotted name, such as "tvm.s_tir", works without another import."""
    package, *path = name.split(".")
    return reduce(lambda owner, member: getattr(owner, member, None), path, sys.modules.get(package)) is not None


def _earliest(*names: str) -> str:
    return next(filter(is_loaded, names), names[-1])
