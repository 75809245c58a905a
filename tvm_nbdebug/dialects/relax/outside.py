"""A call from a Relax function to Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm import relax

from tvm_nbdebug.dialects import stopgaps
from tvm_nbdebug.trial.reference import ModelError, Type


class Sizes:
    """Names for symbolic sizes, so that another framework can say which of them its results have."""

    def __init__(self) -> None:
        self._named: dict[str, Any] = {}

    def type_of(self, tensor: Any) -> Type:
        if not isinstance(tensor.ty, relax.TensorType) or tensor.ty.ndim < 0:
            raise ModelError("only a node whose inputs are tensors can run outside TVM")
        sizes = getattr(tensor.ty.shape, "values", None)
        if sizes is None:
            return Type(str(tensor.ty.dtype), ("?",) * tensor.ty.ndim)
        return Type(str(tensor.ty.dtype), tuple(map(self.name, sizes)))

    def name(self, size: Any) -> int | str:
        if isinstance(size, int | tvm.tirx.IntImm):
            return int(size)
        same = (name for name, known in self._named.items() if tvm_ffi.structural_equal(known, size))
        name = next(same, f"size {len(self._named)}")
        self._named[name] = size
        return name

    def expression(self, size: int | str) -> Any:
        """A name that was not given out is a new size, which is known only at run time."""
        if isinstance(size, int):
            return size
        return self._named[size] if size in self._named else tvm.tirx.Var("size", "int64")


def constant_of(expr: Any) -> Any:
    """Its value, or None."""
    if isinstance(expr, relax.ShapeExpr) and all(isinstance(size, tvm.tirx.IntImm) for size in expr.values):
        return np.array([int(size) for size in expr.values], "int64")
    return expr.value.numpy() if hasattr(getattr(expr, "value", None), "numpy") else None


def holds_stopgap(library: Any) -> bool:
    """Whether this runtime module itself calls Python."""
    return bool(library.kind == "relax.VMExecutable" and stopgaps.FUNCTION in library["stats"]())


def call_python(builder: Any, node: stopgaps.Node, inputs: Sequence[Any], types: Sequence[Type], sizes: Sizes) -> Any:
    """The result is one tensor, or a tuple of several."""
    stored = map(relax.const, stopgaps.packed(node, [kind.dtype for kind in types]))
    loose = relax.TupleType([relax.TensorType(dtype=kind.dtype, ndim=len(kind.shape or ())) for kind in types])
    call = builder.emit(relax.call_pure_packed(stopgaps.FUNCTION, *stored, *inputs, ty_args=loose))
    results = [
        builder.match_cast(
            call[position], relax.TensorType([sizes.expression(s) for s in kind.shape or ()], kind.dtype)
        )
        for position, kind in enumerate(types)
    ]
    return results[0] if len(results) == 1 else relax.Tuple(results)
