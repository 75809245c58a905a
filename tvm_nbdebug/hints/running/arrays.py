"""How to turn the array that the user has into the one that a model takes."""

import ast
import re
from typing import Any

from tvm_nbdebug.dialects.plain import Shape, dtype_of, shape_of
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.live.source import Edit, literal
from tvm_nbdebug.live.user_call import UserCall

#: Between channels-last and channels-first data, HWIO and OIHW weights, and the two orders of a matrix.
_USUAL_ORDERS = [(0, 3, 1, 2), (0, 2, 3, 1), (3, 2, 0, 1), (2, 3, 1, 0), (2, 0, 1), (1, 2, 0), (0, 2, 1), (1, 0)]


def conversion(value: Any, shape: Shape | None, dtype: str | None, *, unwrap: bool = False) -> str | None:
    """NumPy methods, such as ".transpose(1, 0)", or None if the values themselves would have to change.

    With `unwrap`, a TVM tensor is first made a NumPy array.
    """
    given = shape_of(value)
    steps = "" if shape is None or given is None else _rearrangement(given, shape)
    if steps is None:
        return None
    steps += f".astype({literal(dtype)})" if dtype and dtype != dtype_of(value) else ""
    return (".numpy()" if unwrap and hasattr(value, "numpy") else "") + steps


def convert(call: UserCall, written: ast.expr, value: Any, steps: str) -> Edit:
    """Apply a conversion to an argument, which is a NumPy array or a TVM tensor."""
    source, text = call.source, call.source.operand(written)
    if (
        isinstance(written, ast.Call)
        and written.args
        and re.search(r"(nd\.array|\btensor)$", ast.unparse(written.func))
    ):
        return source.replace(written.args[0], source.operand(written.args[0]) + steps)
    if not hasattr(value, "numpy"):
        return source.replace(written, text + steps)
    converted = f"{vocabulary().tensor}({text}.numpy(){steps}, {text}.device)"
    if text.isidentifier():  # under its own name, since a kernel may write to it
        return source.insert_before(call.node, f"{text} = {converted}")
    return source.replace(written, converted)


def _rearrangement(given: Shape, wanted: Shape) -> str | None:
    if given == wanted:
        return ""
    if [size for size in given if size != 1] == [size for size in wanted if size != 1]:
        return f".reshape({wanted})"
    if len(given) == len(wanted) - 1 and wanted[0] == 1:
        steps = _rearrangement((1, *given), wanted)
        return steps and f"[None]{steps}"
    orders = (order for order in _USUAL_ORDERS if len(order) == len(given))
    return next((f".transpose{order}.copy()" for order in orders if tuple(given[i] for i in order) == wanted), None)
