"""The `QLinear` operators have no body, but each is defined as its float operator between two conversions."""

from typing import Any

import numpy as np

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor
from tvm_nbdebug.trial.reference import ModelError

PREFIX = "QLinear"


def dequantise(editor: NodeEditor) -> None:
    roles, node, operands, step = editor.roles, editor.node, list[str](), np.float32(1)
    for role, position in roles.items():
        if f"{role}_scale" in roles:
            # A scale for each channel goes with a kernel's first axis, a left matrix's rows and a right one's columns.
            scale, axis = _setting(editor, f"{role}_scale"), 0 if role == "w" else -1 if operands else -2
            settings = editor.constant(scale), editor.constant(_setting(editor, f"{role}_zero_point"))
            options = {"axis": axis} if scale.ndim else {}
            operands.append(editor.before("DequantizeLinear", node.input[position], *settings, **options))
            step = step * scale
        elif not role.endswith(("_scale", "_zero_point")):  # a bias counts in steps of the product
            bias = editor.before("Cast", node.input[position], to=protos.CODES["float32"])
            operands.append(editor.before("Mul", bias, editor.constant(step)))
    settings = editor.constant(_setting(editor, "y_scale")), editor.constant(_setting(editor, "y_zero_point"))
    node.op_type, node.name = node.op_type.removeprefix(PREFIX), f"{editor.name}/{node.op_type.removeprefix(PREFIX)}"
    node.input[:] = operands
    editor.after(0, "QuantizeLinear", *settings)


def _setting(editor: NodeEditor, role: str) -> Any:
    if (value := editor.value(editor.roles.get(role))) is None:
        raise ModelError(f"the {role} of {editor.name!r} is not a constant")
    value = value.astype("float32") if role.endswith("_scale") else value
    return value.reshape(()) if value.size == 1 else value
