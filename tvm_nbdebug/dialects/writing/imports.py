"""The imports that written code needs."""

import ast

USUAL_IMPORTS = {
    "np": "import numpy as np",
    "ml_dtypes": "import ml_dtypes",
    "tvm": "import tvm",
    "tvm_nbdebug": "import tvm_nbdebug",
    **{name: f"from tvm import {name}" for name in ("autotvm", "relax", "relay", "te")},
    "graph_executor": "from tvm.contrib import graph_executor",
    "R": "from tvm.script import relax as R",
}


def imports_for(code: str) -> list[str]:
    """For the usual names that the code uses and never assigns."""
    names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    free = {node.id for node in names} - {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return [line for name, line in USUAL_IMPORTS.items() if name in free]
