"""What a GPU kernel asks of its device, read from lowered TIR as a tree."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tvm_nbdebug.dialects.plain import plain

#: By the kind of target, TVM's cautious defaults, which say nothing of the device; and the most that devices offer.
_THREADS = dict.fromkeys(("opencl", "metal", "rocm", "vulkan", "webgpu"), 256), 1024
_SHARED_BYTES = {"opencl": 16384}, 65536


@dataclass
class Excess:
    """One limit of the target that a kernel exceeds. `parts` are its thread axes, or its buffers."""

    kernel: str
    attribute: str
    limit: int
    asked: int
    parts: dict[str, int]
    #: The target does not state the limit, so `limit` is the most that devices offer.
    is_usual: bool = False


def excesses(functions: dict[str, Any]) -> Iterator[Excess]:
    """For the functions of a module whose kernels have been split from their host code."""
    for name, function in functions.items():
        target = function.attrs["target"] if function.attrs and "target" in function.attrs else None
        if target is None or "gpu" not in map(str, target.keys) or target.host is not None:
            continue
        statements = list(_statements(function.body))
        threads = {tag: size for tag, _, size in _bound_loops(statements) if tag.startswith("threadIdx")}
        shared = dict(_shared_buffers(statements))
        limits = {str(key): plain(value) for key, value in target.attrs.items()}
        # Two attributes tell of threads, and people raise either.
        per_block = max(("max_threads_per_block", "max_num_threads"), key=lambda key: limits.get(key, 0))
        for attribute, asked, parts in (
            (per_block, math.prod(threads.values()), threads),
            ("max_shared_memory_per_block", sum(shared.values()), shared),
        ):
            defaults, usual = _THREADS if attribute == per_block else _SHARED_BYTES
            is_usual = attribute in limits and limits[attribute] == defaults.get(str(target.kind.name))
            if asked > (limit := usual if is_usual else limits.get(attribute, asked)):
                yield Excess(name, attribute, limit, asked, parts, is_usual)


def loop_names(program: Any) -> dict[tuple[str, int | None], str]:
    """What the user's TE schedule or TIR calls each loop that is bound to a thread, by its tag and length."""
    if hasattr(program, "stages"):
        bound = ((axis, how.bind_thread) for stage in program.stages for axis, how in stage.iter_var_attrs.items())
        return {(str(thread.thread_tag), None): str(axis.var.name) for axis, thread in bound if thread is not None}
    functions = program.functions.values() if hasattr(program, "functions") else [program]
    bodies = (function.body for function in functions if type(function).__name__ == "PrimFunc")
    return {(tag, size): name for body in bodies for tag, name, size in _bound_loops(list(_statements(body)))}


def _bound_loops(statements: list[Any]) -> Iterator[tuple[str, str, int]]:
    for node in statements:
        if getattr(node, "attr_key", None) == "thread_extent":
            axis, variable, size = node.node, node.node.var, plain(node.value)
        elif (axis := getattr(node, "thread_binding", None)) is not None:
            variable, size = node.loop_var, plain(node.extent)
        else:
            continue
        if isinstance(size, int):
            yield str(axis.thread_tag), str(variable.name), size


def _shared_buffers(statements: list[Any]) -> Iterator[tuple[str, int]]:
    """In bytes. Dynamic shared memory is not bound by the target's limit."""
    for node in statements:
        if type(node).__name__ == "Allocate":
            name, scope, sizes = node.buffer_var.name, node.buffer_var.type_annotation.storage_scope, node.extents
            dtype = node.dtype
        elif type(node).__name__ == "AllocBuffer":
            name, scope, sizes, dtype = node.buffer.name, node.buffer.scope(), node.buffer.shape, node.buffer.dtype
        else:
            continue
        if scope == "shared" and all(isinstance(size, int) for size in plain(sizes)):
            bits = math.prod(map(int, re.findall(r"(?:^[a-z]+|x)(\d+)", str(getattr(dtype, "dtype", dtype)))))
            yield str(name), math.prod(plain(sizes)) * max(bits, 8) // 8


def _statements(body: Any) -> Iterator[Any]:
    pending = [body]
    for node in pending:
        yield node
        pending.extend(getattr(node, "seq", ()))
        inner = (getattr(node, name, None) for name in ("body", "block", "then_case", "else_case"))
        pending += [part for part in inner if part is not None]
