"""`exp`, `sigmoid`, `erf` and `tanh` of float32 as polynomials. A call to the C library keeps a loop from vectors."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import tvm_ffi
from tvm import relax, te, tirx, topi

from tvm_nbdebug.dialects.tir.reading import nodes_in

#: Outside these, `exp` is zero or infinite in float32.
_LOWEST, _HIGHEST = -104.0, 89.0
#: The logarithm of 2, cut short so that its product with any exponent is exact.
_LOG_2 = 355 / 512
_DEGREE = 7
#: Beyond this, `erf` and `tanh` are 1 in float32.
_SATURATED = 9.0
_BIAS, _MANTISSA_BITS = 127, 23


def has_functions(function: Any) -> bool:
    return any(map(_formula_for, nodes_in(function.body, "Call")))


def with_polynomials(function: Any) -> Any:
    """The results are within a few units in the last place. NaN and the infinities give what they did."""

    def replaced(call: Any) -> Any:
        if not (formula := _formula_for(call)):
            return call
        return _let(call.args[0], lambda x: tirx.Select(tirx.isnan(x), x, formula(x)))

    return function.with_body(tvm_ffi.structural_map(function.body, (relax.Call, replaced)))


def _formula_for(call: Any) -> Callable[[Any], Any] | None:
    return _FORMULAS.get(getattr(call.op, "name", "").rpartition(".")[2]) if str(call.ty) == "float32" else None


def _exp(x: Any) -> Any:
    """2**n * exp(rest), with Taylor's series for the small rest."""

    def scaled(x: Any, n: Any) -> Any:
        rest, whole = x - n * _LOG_2 - n * (math.log(2) - _LOG_2), n.astype("int32")
        # One power of two could not reach the numbers at either end of the range.
        return _let(rest, _series) * _power_of_two(whole >> 1) * _power_of_two(whole - (whole >> 1))

    inside = tirx.Select(x > _LOWEST, tirx.min(x, _HIGHEST), tirx.const(0, "float32"))
    value = _let(inside, lambda x: _let(tirx.floor(x * math.log2(math.e) + 0.5), partial(scaled, x)))
    return tirx.Select(x > _LOWEST, value, tirx.const(0, "float32"))


def _series(x: Any) -> Any:
    total = tirx.const(1 / math.factorial(_DEGREE), "float32")
    for power in reversed(range(_DEGREE)):
        total = total * x + 1 / math.factorial(power)
    return total


def _power_of_two(exponent: Any) -> Any:
    return tirx.reinterpret("float32", (exponent + _BIAS) << _MANTISSA_BITS)


def _from_topi(operator: Callable[[Any], Any], x: Any) -> Any:
    """TOPI's formula, whose only calls read its operand."""
    formula = operator(te.placeholder((1,), "float32")).op.body[0]
    inside = tirx.max(tirx.min(x, _SATURATED), -_SATURATED)
    return _let(inside, lambda x: tvm_ffi.structural_map(formula, (relax.Call, lambda _: x)))


def _let(value: Any, body: Callable[[Any], Any]) -> Any:
    name = tirx.Var("value", "float32")
    return tirx.Let(name, value, body(name))


_FORMULAS: dict[str, Callable[[Any], Any]] = {
    "exp": _exp,
    "sigmoid": lambda x: 1 / (1 + _let(-x, _exp)),
    "erf": partial(_from_topi, topi.fast_erf),
    "tanh": partial(_from_topi, topi.fast_tanh),
}
