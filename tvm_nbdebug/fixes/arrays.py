"""How to turn the array that the user has into the one that a model takes, where only one way fits."""

import ast
import re
from itertools import accumulate
from operator import mul
from typing import Any

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import Shape, dtype_of, element_count, shape_of
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.usercode.source import Edit
from tvm_nbdebug.usercode.user_call import UserCall

#: Each group holds the usual layouts of one kind of array. The last two kernel layouts are for depthwise weights.
_KERNELS = ("OIHW", "HWIO", "OHWI", "HWOI", "IHWO")
_LAYOUTS = (("NCHW", "NHWC"), ("CHW", "HWC"), ("NCW", "NWC"), ("IO", "OI"), _KERNELS)


def conversion(value: Any, shape: Shape | None, dtype: str | None, weight_of: Node | None = None) -> str | None:
    """NumPy methods, such as ".transpose(1, 0)". None if values would be lost, or if two orders of them fit."""
    given = shape_of(value)
    steps = "" if shape is None or given in (None, shape) else _rearrangement(given or (), shape, weight_of)
    if steps is None or not dtype or dtype == dtype_of(value):
        return steps
    return f"{steps}.astype({literal(dtype)})" if survives(value, dtype) else None


def obstacle(value: Any, shape: Shape | None, dtype: str | None) -> str:
    """Why there is no conversion."""
    if dtype and not survives(value, dtype):
        return f"Its values do not fit {dtype}, so a cast would lose them: scale or quantise them as the model expects."
    if element_count(shape_of(value) or ()) == element_count(shape or ()):
        return "The shapes do not tell how its axes are ordered: transpose it from its own layout to the model's."
    return "Resize it, or compile for that shape."


def survives(value: Any, dtype: str) -> bool:
    """Whether a cast keeps every value, but for a float's rounding."""
    import numpy as np

    array = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    if array.dtype.kind not in "biuf" or not re.fullmatch(r"bool|u?int(8|16|32|64)|float(16|32|64)", dtype):
        return False
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    return bool((np.isfinite(cast) == np.isfinite(array) if "float" in dtype else cast == array).all())


def regroups(given: Shape, wanted: Shape) -> bool:
    """Whether one shape only merges neighbouring axes of the other, as flattening does."""
    ours, theirs = ({1, *accumulate(map(int, shape), mul)} for shape in (given, wanted))
    return max(ours) == max(theirs) and (ours <= theirs or theirs <= ours)


def convert(call: UserCall, written: ast.expr, value: Any, steps: str) -> Edit:
    """Apply a conversion to an argument, which is a NumPy array or a TVM tensor."""
    source, text = call.source, call.source.operand(written)
    if isinstance(written, ast.Call) and written.args and re.search(r"nd\.array$|\btensor$", ast.unparse(written.func)):
        return source.replace(written.args[0], source.operand(written.args[0]) + steps)
    if not hasattr(value, "numpy"):
        return source.replace(written, text + steps)
    converted = f"{vocabulary().tensor}({text}.numpy(){steps}, {text}.device)"
    if text.isidentifier():  # under its own name, since a kernel may write to it
        return source.insert_before(call.node, f"{text} = {converted}")
    return source.replace(written, converted)


def _rearrangement(given: Shape, wanted: Shape, weight_of: Node | None) -> str | None:
    if element_count(given) is None or element_count(wanted) is None:
        return None
    pairs = [(old, new) for group in _LAYOUTS for old in group for new in group]
    if layout := weight_of and weight_of.attributes.get("kernel_layout"):
        pairs = [(old, layout) for old in _KERNELS[: 3 if weight_of.attributes["groups"] == 1 else None]]
    batch = "[None]" * (len(given) == len(wanted) - 1 and wanted[0] == 1)
    sizes = (1, *given) if batch else given
    orders = [tuple(map(old.index, new)) for old, new in pairs if len(old) == len(sizes) and {*old} == {*new}]
    # Orders that differ only in where they put axes of size 1 give the same array.
    fitting = {tuple(i for i in o if sizes[i] != 1): o for o in orders if tuple(sizes[i] for i in o) == wanted}
    if len(fitting) == 1 and (order := next(iter(fitting))) != tuple(sorted(order)):
        return f"{batch}.transpose{fitting[order]}.copy()"
    # How a weight's axes were flattened cannot be told from its shape.
    is_plain = regroups(given, wanted) and (not weight_of or {*given, 1} == {*wanted, 1})
    return f".reshape({wanted})" if is_plain and len(fitting) < 2 else None
