"""Says the same thing another way. These go by the names that ONNX's schemas share, never by the operator."""

from typing import Any

import numpy as np

from tvm_nbdebug.dialects.onnx.dtypes import count_in_integers
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor


def trim(editor: NodeEditor) -> None:
    """Drop attributes that hold their default, absent inputs at the end, and outputs that nothing reads."""
    for name, value in editor.attributes.items():
        if name in editor.defaults and editor.defaults[name] == value:
            editor.set(name, None)
    while editor.node.input and not editor.node.input[-1]:
        del editor.node.input[-1]
    formals = editor.schema.outputs if editor.schema else []
    optional = [position for position, formal in enumerate(formals) if formal.option.name == "Optional"]
    while (
        len(editor.node.output) - 1 in optional[not optional or optional[0] == 0 :]
        and editor.node.output[-1] not in editor.around.used
    ):
        del editor.node.output[-1]


def spell_out(editor: NodeEditor) -> None:
    """Write out defaults, padding, layout and every axis, and count axes and indices from the front."""
    for name, value in editor.defaults.items():
        if name not in editor.attributes:
            editor.set(name, value)
    count_in_integers(editor)
    put_time_first(editor)
    data = editor.type(editor.node.input[0]) if editor.node.input else None
    if data and data.shape:
        _padding(editor, data.shape)
        _axes(editor, len(data.shape))
        _every_axis(editor, data.shape)
        _indices(editor, data.shape)


def put_time_first(editor: NodeEditor) -> None:
    """For a recurrent operator with the batch first."""
    if editor.attributes.get("layout") != 1:
        return
    editor.set("layout", 0)
    for role, position in editor.roles.items():
        if not position or role.startswith("initial_"):
            editor.node.input[position] = editor.before("Transpose", editor.node.input[position], perm=[1, 0, 2])
    for position, name in enumerate(list(editor.node.output)):
        if name:
            editor.after(position, "Transpose", perm=[1, 0, 2] if position else [2, 0, 1, 3])


def _padding(editor: NodeEditor, shape: tuple[Any, ...]) -> None:
    given, sizes = editor.attributes, shape[2:]
    weight = (
        editor.type(editor.node.input[position]) if (position := editor.roles.get("W", editor.roles.get("w"))) else None
    )
    kernel: Any = given.get("kernel_shape") or (weight and weight.shape and weight.shape[2:])
    mode, ones = given.get("auto_pad", b"NOTSET"), [1] * len(sizes)
    if mode == b"NOTSET" or not kernel or any(isinstance(size, str) for size in sizes):
        return
    strides, reach = np.array(given.get("strides", ones)), (np.array(kernel) - 1) * given.get("dilations", ones) + 1
    if "output_padding" in editor.schema.attributes:  # it scales up
        total = reach - strides + given.get("output_padding", 0)
    else:
        total = (-(-np.array(sizes) // strides) - 1) * strides + reach - sizes
    total = np.maximum(total, 0) * (mode != b"VALID")
    first = total // 2 if mode == b"SAME_UPPER" else total - total // 2
    editor.set("auto_pad", None)
    editor.set("pads", [*first.tolist(), *(total - first).tolist()])


def _axes(editor: NodeEditor, rank: int) -> None:
    result = editor.type(editor.node.output[0])
    if not result or result.shape is None or len(result.shape) > rank:  # they may count the result's axes
        return
    for name in ("axis", "axes"):
        if (axes := editor.attributes.get(name)) is not None and np.size(axes):
            editor.set(name, np.where(np.less(axes, 0), np.add(axes, rank), axes).tolist())
        elif (axes := editor.value(editor.roles.get(name))) is not None and (axes < 0).any():
            editor.node.input[editor.roles[name]] = editor.constant(axes % rank)


def _every_axis(editor: NodeEditor, shape: tuple[Any, ...]) -> None:
    """Inputs that hold a number for each of `axes` get one for every axis, which leaves the others alone."""
    rank, roles = len(shape), editor.roles
    neutral = {"scales": [[1] * rank], "sizes": [shape], "pads": [[0] * rank] * 2, "roi": [[0] * rank, [1] * rank]}
    axes = editor.attributes.get("axes", editor.value(roles.get("axes")))
    lists = {role: editor.value(roles[role]) for role in neutral if role in roles}
    is_unknown = any(v is None for v in lists.values()) or ("sizes" in lists and any(isinstance(s, str) for s in shape))
    if axes is None or not lists or is_unknown:
        return
    for role, values in lists.items():
        if values.size:
            full = np.array(neutral[role], values.dtype)
            full[:, axes] = values.reshape(len(full), -1)
            editor.node.input[roles[role]] = editor.constant(full.ravel())
    editor.set("axes", None)
    if "axes" in roles:
        del editor.node.input[roles["axes"] :]


def _indices(editor: NodeEditor, shape: tuple[Any, ...]) -> None:
    indices, axis = editor.value(editor.roles.get("indices")), editor.attributes.get("axis")
    if indices is not None and editor.roles["indices"] and axis is not None and isinstance(shape[axis], int):
        editor.node.input[editor.roles["indices"]] = editor.constant(
            np.where(indices < 0, indices + shape[axis], indices)
        )
