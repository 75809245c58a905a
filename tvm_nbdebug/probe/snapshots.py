"""Copies of a run's arrays, made before a later run can overwrite them."""

import math
from collections.abc import Iterable
from typing import Any

from tvm_nbdebug import dialects

_SEQUENCES = ("list", "tuple", "Array", "ADT")


def copies(values: Iterable[Any], room: float, *, from_devices: bool = False) -> tuple[list[Any], bool]:
    """Each value, with arrays copied in order while there is `room` for their elements, and whether all were.

    They stay NumPy's or TVM's. Copying from a device waits for it, so by default its arrays are left alone.
    """
    is_complete = True

    def copied(value: Any) -> Any:
        nonlocal room, is_complete
        if type(value).__name__ in _SEQUENCES:
            return [copied(value[index]) for index in range(len(value))]
        if not hasattr(value, "shape"):
            return value
        is_tensor, size = hasattr(value, "copyto"), math.prod(value.shape)
        if is_tensor and value.device != (host := dialects.current().tvm.cpu()):
            is_complete = False
            return value.copyto(host) if from_devices else value
        if size > room or not (is_tensor or hasattr(value, "copy")):
            is_complete = False
            return value
        room -= size
        return value.copyto(host) if is_tensor else value.copy()

    return [copied(value) for value in values], is_complete


def elements_in(value: Any) -> int:
    if type(value).__name__ in _SEQUENCES:
        return sum(elements_in(value[index]) for index in range(len(value)))
    return math.prod(getattr(value, "shape", ()))
