"""Runs a node in other dtypes, and casts its results back."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor

#: The first of these that holds all of a dtype's values, and that the schema allows, takes its place.
_WIDE = ("int32", "int64", "float32", "float64")


def widen(editor: NodeEditor) -> None:
    for group, (dtype, allowed) in _groups(editor).items():
        wider = (wide for wide in _WIDE if wide != dtype and wide in allowed and _holds(wide, dtype))
        if dtype not in _WIDE and (wide := next(wider, None)):
            _retype(editor, group, dtype, wide)


def count_in_integers(editor: NodeEditor) -> None:
    """A constant that may be of any dtype, and is a whole number, is a count."""
    results = {formal.type_str for formal in editor.schema.outputs} if editor.schema else set()
    for group, (dtype, allowed) in _groups(editor).items():
        members = [
            i for i, (f, _) in enumerate(_paired(editor.schema.inputs, editor.node.input)) if f.type_str == group
        ]
        is_whole = all((value := editor.value(i)) is not None and (value % 1 == 0).all() for i in members)
        if "float" in dtype and "int64" in allowed and group not in results and is_whole:
            _retype(editor, group, dtype, "int64")


def unify(editor: NodeEditor) -> None:
    """Give operands one dtype. Quantised ones move by 128 along with their zero points, which keeps their meaning."""
    formals = [formal.name for formal in editor.schema.inputs] if editor.schema else []
    zero_points = {name: position for position, name in enumerate(formals) if name.endswith("_zero_point")}
    if zero_points:
        for name, position in zero_points.items():
            operand = next((p for p, f in enumerate(formals) if f"{f.lower()}_zero_point" == name.lower()), None)
            if operand is not None and (given := editor.type(editor.node.input[operand])) and given.dtype == "int8":
                _make_unsigned(editor, operand, position)
        for position, name in enumerate(
            editor.node.input
        ):  # a zero point that was left out before one that is now given
            editor.node.input[position] = name or editor.constant(np.uint8(0))
        return
    groups = {group: found for group, found in _groups(editor).items() if "float32" in found[1]}
    common = np.result_type(*(dtype for dtype, _ in groups.values()), "bool").name
    for group, (dtype, allowed) in groups.items():
        if dtype != common and common in allowed:
            _retype(editor, group, dtype, common)


def _holds(wide: str, dtype: str) -> bool:
    """Nothing is wider than uint64, so the fix says what it gives up."""
    return wide == "int64" if dtype == "uint64" else bool(np.can_cast(dtype, wide))


def _groups(editor: NodeEditor) -> dict[str, tuple[str, set[str]]]:
    """For each of the schema's type parameters that an input has: its dtype here, and those that it may be."""
    groups = {}
    for formal, name in _paired(editor.schema.inputs if editor.schema else [], editor.node.input):
        if name and (given := editor.type(name)):
            names = (text.removeprefix("tensor(").removesuffix(")") for text in formal.types)
            groups[formal.type_str] = given.dtype, {{"float": "float32", "double": "float64"}.get(n, n) for n in names}
    return groups


def _paired(formals: list[Any], names: Any) -> Iterator[tuple[Any, str]]:
    """The last formal may stand for many."""
    return ((formals[min(position, len(formals) - 1)], name) for position, name in enumerate(list(names)) if formals)


def _retype(editor: NodeEditor, group: str, old: str, new: str) -> None:
    for position, (formal, name) in enumerate(_paired(editor.schema.inputs, editor.node.input)):
        if name and formal.type_str == group:
            value = editor.value(position)
            cast = (
                editor.before("Cast", name, to=protos.CODES[new])
                if value is None
                else editor.constant(value.astype(new))
            )
            editor.node.input[position] = cast
    for position, (formal, name) in enumerate(_paired(editor.schema.outputs, editor.node.output)):
        if name and formal.type_str == group:
            editor.after(position, "Cast", to=protos.CODES[old])


def _make_unsigned(editor: NodeEditor, operand: int, zero_point: int) -> None:
    editor.node.input.extend([""] * (zero_point + 1 - len(editor.node.input)))
    for position in (operand, zero_point):
        value = editor.value(position) if editor.node.input[position] else np.int8(0)
        if value is None:
            wide = editor.before("Cast", editor.node.input[position], to=protos.CODES["int32"])
            moved = editor.before(
                "Cast", editor.before("Add", wide, editor.constant(np.int32(128))), to=protos.CODES["uint8"]
            )
        else:
            moved = editor.constant((value.astype("int16") + 128).astype("uint8"))
        editor.node.input[position] = moved
