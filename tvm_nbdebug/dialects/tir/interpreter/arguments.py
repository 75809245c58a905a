"""A function's arguments: made up where there are none, and put into a machine."""

import math
from collections.abc import Sequence
from itertools import count, cycle
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter import tree
from tvm_nbdebug.dialects.tir.interpreter.machine import Evaluator
from tvm_nbdebug.dialects.tir.interpreter.tree import Buffer, InterpreterError, Var

#: Made-up sizes are primes, so that no tile divides them.
USUAL_SIZE, SMALL_SIZE = 37, 5


def size_past(length: int) -> int:
    """The least made-up size that is more than this."""
    return next(n for n in count(max(length + 1, USUAL_SIZE)) if all(n % d for d in range(2, math.isqrt(n) + 1)))


def bind_scalars(
    machine: Evaluator, function: tree.Function, arguments: Sequence[Any] | None, made_up: Sequence[int]
) -> None:
    """Set the scalar parameters, sizes and strides: from the arguments, or else `made_up` in turn."""
    values: dict[Any, Any] = {}
    for parameter, argument in zip(function.parameters, arguments or [None] * len(function.parameters), strict=True):
        if isinstance(parameter, Var):
            values[parameter] = argument
            continue
        values |= dict(zip(parameter.shape, getattr(argument, "shape", ()), strict=False))
    for (var, dtype), size in zip(function.scalars.items(), cycle(made_up), strict=False):
        if values.get(var) is not None or arguments is None:
            machine.root[var] = dtype.type(size if values.get(var) is None else values[var])
    for buffer in (parameter for parameter in function.parameters if isinstance(parameter, Buffer)):
        sizes = shape_of(machine, buffer)
        for axis, stride in enumerate(buffer.strides):
            if isinstance(stride, Var) and stride not in buffer.shape and stride not in function.parameters:
                machine.root[stride] = function.scalars[stride].type(np.prod(sizes[axis + 1 :]))


def bind_arrays(machine: Evaluator, function: tree.Function, arguments: Sequence[Any]) -> None:
    """The machine gets copies."""
    for parameter, argument in zip(function.parameters, arguments, strict=True):
        if isinstance(parameter, Buffer):
            machine.checker.allocate(parameter.storage, machine.root)
            values = machine.checker.memories[parameter.storage].values[:-1]
            fits = argument.shape[: len(parameter.shape)] == shape_of(machine, parameter)
            if not fits or argument.dtype != values.dtype or argument.size != values.size:
                raise InterpreterError(f"an argument for `{parameter.name}` of another shape or dtype than it declares")
            values[:] = argument.ravel()
            machine.checker.unread.add(parameter.storage)


def shape_of(machine: Evaluator, buffer: Buffer) -> tuple[int, ...]:
    return tuple(int(machine.value(size, machine.root)) for size in buffer.shape)


def seeded(machine: Evaluator, function: tree.Function) -> list[Any]:
    """Arguments for a machine whose scalars are set. Integers that decide an index or a branch are 0 or 1.

    Floats that an index is made of are not negative.
    """
    random, arguments = np.random.default_rng(0), []
    steering = tree.origins({source for access in function.accesses for source in access.steering})
    indexing = tree.origins({source for access in function.accesses for source in access.address})
    for parameter in function.parameters:
        if isinstance(parameter, Var):
            arguments.append(machine.root[parameter].item())
            continue
        shape = shape_of(machine, parameter) + (parameter.width,) * (parameter.width > 1)
        if "float" in parameter.dtype.name:
            values = random.random(shape, "float32")
            values = values if parameter.storage in indexing else values * 2 - 1
        else:
            is_small = parameter.storage in steering or parameter.dtype == bool
            values = random.integers(*((0, 2) if is_small else (1, 100)), shape, "int8")
        arguments.append(np.asarray(values, parameter.dtype))
    return arguments
