"""What a TIR function holds, read from its tree."""

import sys
from typing import Any

from tvm_nbdebug.dialects.vocabulary import is_loaded

#: TVM's `IterVarType.kCommReduce`.
REDUCTION = 2
#: TVM's `ForKind`s.
PARALLEL, VECTORIZED = 1, 2


def functions_in(module: Any) -> dict[str, Any]:
    """The TIR functions of an `IRModule`, by name."""
    return {var.name_hint: f for var, f in module.functions.items() if type(f).__name__ == "PrimFunc"}


def block_names(function: Any) -> list[str]:
    names = (str(block.name_hint) for block in nodes_in(function.body, "Block", "SBlock"))
    return [name for name in names if name != "root"]


def spatial_loops(function: Any) -> list[Any]:
    """The serial loops that no reduction runs over. Each comes before those inside it."""
    realized = nodes_in(function.body, "BlockRealize", "SBlockRealize")
    bindings = (pair for node in realized for pair in zip(node.block.iter_vars, node.iter_values, strict=True))
    reduced = [var for axis, value in bindings if axis.iter_type == REDUCTION for var in nodes_in(value, "Var")]
    serial = (loop for loop in reversed(nodes_in(function.body, "For")) if int(loop.kind) == 0)
    return [loop for loop in serial if not any(map(loop.loop_var.same_as, reduced))]


def uses_threads(function: Any) -> bool:
    """Whether any of it runs on GPU threads."""
    return bool(
        any(loop.thread_binding is not None for loop in nodes_in(function.body, "For"))
        or any(node.attr_key in ("thread_extent", "tirx.device_entry") for node in nodes_in(function.body, "AttrStmt"))
        or nodes_in(function.body, "ScopeIdDef")
    )


def is_scheduled(function: Any) -> bool:
    """Whether it is marked so, or has a loop that is parallel, vectorized, unrolled or bound to threads."""
    marks = (str(key) for key in function.attrs.keys()) if function.attrs else ()  # noqa: SIM118
    return any(key.endswith(".is_scheduled") for key in marks) or any(
        int(loop.kind) for loop in nodes_in(function.body, "For")
    )


def is_tiled(function: Any) -> bool:
    """Whether a loop has been split, so that several make up one axis of a block."""
    realized = nodes_in(function.body, "BlockRealize", "SBlockRealize")
    return any(len(nodes_in(value, "Var")) > 1 for node in realized for value in node.iter_values)


def tir() -> Any:
    """TVM's package of that name, or now `tirx`."""
    return sys.modules.get("tvm.tirx") or sys.modules["tvm.tir"]


def kind_of(node: Any) -> str:
    return type(node).__name__


def dtype_name(node: Any) -> str:
    """Of an expression or a buffer, on any TVM."""
    dtype = node.dtype if hasattr(node, "dtype") else getattr(node.ty, "dtype", "handle")
    return str(getattr(dtype, "dtype", dtype))


def parameters_of(function: Any) -> list[tuple[Any, bool]]:
    """Each as its buffer or its scalar variable, with whether it is a buffer."""
    buffers = getattr(function, "buffer_map", {})
    found = (buffers.get(parameter, parameter) for parameter in function.params)
    return [(item, kind_of(item) == "Buffer" or kind_of(getattr(item, "ty", None)) == "BufferType") for item in found]


def nodes_in(root: Any, *kinds: str) -> list[Any]:
    """Those of these classes, each after the nodes inside it."""
    found: list[Any] = []
    if is_loaded("tvm_ffi.structural_walk"):
        sys.modules["tvm_ffi"].structural_walk(root, found.append)
    else:
        tir().stmt_functor.post_order_visit(root, found.append)
    return [node for node in found if type(node).__name__ in kinds]
