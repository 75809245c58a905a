"""A schedule as lines of Python, which can be cut and run again."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.writing.printed import tvmscript
from tvm_nbdebug.trial.job import Written


def primitives(schedule: Any) -> tuple[str, ...]:
    """The trace of a TIR schedule called `sch`, a line for each primitive."""
    return tuple(map(str, schedule.trace.as_python(False)))


def call_text(schedule: Any, method: str, arguments: Mapping[str, Any]) -> str:
    """A primitive that failed, and so is not in the trace, with the trace's names for its loops and blocks."""
    names: dict[int, str] = {}
    for line, instruction in zip(primitives(schedule), schedule.trace.insts, strict=False):
        results = re.findall(r"\w+", line.partition(" = ")[0]) if not line.startswith("sch.") else []
        names |= dict(zip(map(hash, instruction.outputs), results, strict=False))

    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(text, value))}]"
        return names.get(hash(value)) or literal(value) if type(value).__module__.startswith("tvm") else literal(value)

    given = [f"*{text(value)}" if name == "*" else f"{name}={text(value)}" for name, value in arguments.items()]
    return f"sch.{method}({', '.join(given)})"


def scheduled(original: Any, lines: Sequence[str]) -> Written:
    """The module that these primitives make of the original."""
    tvm = sys.modules["tvm"]
    module = original if isinstance(original, tvm.IRModule) else tvm.IRModule({"main": original})
    home = "s_tir" if hasattr(tvm, "s_tir") else "tir"
    script = tvmscript(module, [str(var.name_hint) for var in module.get_global_vars()])
    return Written("\n".join([*script, f"sch = tvm.{home}.Schedule(Module)", *lines, "mod = sch.mod"]))


def buffers(module: Any, arguments: Sequence[Any] | None) -> list[tuple[str, Any, str]]:
    """The name, shape and dtype of what a kernel takes: a TE build's arguments, or a TIR function's buffers."""
    if arguments is None:
        functions = list(module.functions.values()) if hasattr(type(module), "get_global_vars") else [module]
        (function,) = functions
        known = getattr(function, "buffer_map", {})
        arguments = [known.get(parameter, parameter) for parameter in function.params]
    return [
        (str(item.name), tuple(int(size) for size in item.shape), str(getattr(item.dtype, "dtype", item.dtype)))
        for item in arguments
    ]
