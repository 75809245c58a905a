"""A call from a Relay function to Python, as an operator of its own."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import tvm
from tvm import relay, te
from tvm.relay.frontend.common import infer_type

from tvm_nbdebug.dialects import stopgaps
from tvm_nbdebug.trial.reference import ModelError, Type

_numbers = count()


def type_of(expr: Any) -> Type:
    kind = infer_type(expr).checked_type
    if not isinstance(kind, relay.TensorType) or not all(isinstance(size, tvm.tir.IntImm) for size in kind.shape):
        raise ModelError("on Relay only a node whose inputs are tensors of fixed shapes can run outside TVM")
    return Type(str(kind.dtype), tuple(map(int, kind.shape)))


def constant_of(expr: Any) -> Any:
    """Its value, or None."""
    return expr.data.numpy() if isinstance(expr, relay.Constant) else None


def call_python(node: stopgaps.Node, inputs: Sequence[Any], types: Sequence[Type]) -> Any:
    """The result is one tensor, or a wrapper of several."""
    if not all(kind.is_static for kind in types):
        raise ModelError("on Relay only a node whose results have fixed shapes can run outside TVM")
    name, dtypes = f"tvm_nbdebug.outside_{next(_numbers)}", [kind.dtype for kind in types]
    arguments = [*map(relay.const, stopgaps.packed(node, dtypes)), *inputs]
    results = [relay.TensorType(kind.shape, kind.dtype) for kind in types]

    def compute(_: Any, tensors: Any, __: Any) -> list[Any]:
        found = te.extern([kind.shape for kind in types], list(tensors), _call, dtype=dtypes, name="outside")
        return found if isinstance(found, list) else [found]

    relay.op.op.register(name)
    operator = relay.op.get(name)
    operator.set_num_inputs(len(arguments))
    operator.add_type_rel(name, lambda *_: results[0] if len(results) == 1 else relay.TupleType(results))
    relay.op.register_pattern(name, relay.op.OpPattern.OPAQUE)
    relay.op.register_compute(name, compute)
    relay.op.op.register_schedule(name, tvm.target.generic_func(_schedule))
    call = relay.Call(operator, arguments)
    return call if len(types) == 1 else relay.TupleWrapper(call, len(types))


def holds_stopgap(library: Any) -> bool:
    """Whether this runtime module itself calls Python."""
    return bool(library.type_key == "llvm" and stopgaps.FUNCTION in library.get_source())


def _call(inputs: Any, outputs: Any) -> Any:
    return tvm.tir.call_packed(stopgaps.FUNCTION, *inputs, *outputs)


def _schedule(_: Any, outputs: Any, __: Any) -> Any:
    return te.create_schedule([output.op for output in outputs])
