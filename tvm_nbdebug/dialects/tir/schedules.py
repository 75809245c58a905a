"""A schedule as lines of Python, which can be cut and run again."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.writing.printed import tvmscript
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.job import Written

#: A trace's name for a block, a loop or a sampled value, which is in no string.
_VARIABLE = r"(?<![\w\"'])[blv]\d+(?![\w\"'])"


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
    """The module that these primitives make of the original. Raises `InapplicableError` if one lacks its operand."""
    made = {name for line in lines for name in re.findall(_VARIABLE, line.partition("sch.")[0])}
    if any(name not in made for line in lines for name in re.findall(_VARIABLE, line.partition("sch.")[2])):
        raise InapplicableError("a primitive needs the result of one that is left out")
    tvm = sys.modules["tvm"]
    module = original if isinstance(original, tvm.IRModule) else tvm.IRModule({"main": original})
    home = "s_tir" if hasattr(tvm, "s_tir") else "tir"
    script = tvmscript(module, [str(var.name_hint) for var in module.get_global_vars()])
    steps = [f"sch = tvm.{home}.Schedule(Module)", *lines, "mod = sch.mod"] if lines else ["mod = Module"]
    return Written("\n".join([*script, *steps]))
