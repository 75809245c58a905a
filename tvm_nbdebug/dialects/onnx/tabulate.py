"""Replaces a node that copies, sums or picks among the elements of its one varying operand by a look-up in those."""

from contextlib import suppress
from typing import Any

import numpy as np
from onnx import helper

from tvm_nbdebug.dialects.onnx import engines, protos
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor
from tvm_nbdebug.dialects.tables import tables_of
from tvm_nbdebug.trial.reference import ModelError, UnsupportedError


def tabulate(editor: NodeEditor) -> None:
    node, constants = editor.node, editor.around.constants
    names = list(dict.fromkeys(protos.reads(node)))
    varying = [name for name in names if name not in constants]
    if len(varying) != 1 or not (operand := editor.type(varying[0])) or any(protos.subgraphs(node)):
        raise ModelError(f"{editor.name!r} does not have exactly one operand that varies")
    fixed = {name: protos.array_of(constants[name]) for name in names if name in constants}
    codes = {name: constants[name].data_type if name in fixed else protos.CODES[operand.dtype] for name in names}
    types = {name: helper.make_tensor_type_proto(code, None) for name, code in codes.items()}
    outputs = list(filter(None, node.output))
    used = [name for name in outputs if name in editor.around.used]

    def tables_by(engine: str) -> Any:
        run = engines.load_node(editor.around.model, node, types, engine)

        def function(array: Any) -> list[Any]:
            results = run([fixed.get(name, array) for name in names])
            return [results[outputs.index(name)] for name in used]

        return tables_of(function, operand)

    tables = None
    with suppress(UnsupportedError):
        tables = tables_by(engines.RUNTIME)
    tables = tables or tables_by(engines.PYTHON)
    flat = editor.before("Reshape", varying[0], editor.constant(np.array([-1])))
    for name, table in zip(used, tables, strict=True):
        source = editor.before("Concat", flat, editor.constant(table.extras), axis=0) if table.extras.size else flat
        found = editor.before("Gather", source, editor.constant(table.indices), axis=0)
        if table.weights is not None:
            ones = np.ones((table.weights.shape[1], 1), table.weights.dtype)
            found = editor.before(
                "MatMul", editor.before("Mul", found, editor.constant(table.weights)), editor.constant(ones)
            )
        elif table.extreme:
            is_an_input = protos.opset_of(editor.around.model) >= 18
            axes, settings = ([editor.constant(np.array([1]))], {}) if is_an_input else ([], {"axes": [1]})
            found = editor.before(f"Reduce{table.extreme.title()}", found, *axes, **settings)
        editor.before("Reshape", found, editor.constant(np.array(table.shape, "int64")))
        editor.nodes[editor.position - 1].output[0] = name
    del editor.nodes[editor.position]
