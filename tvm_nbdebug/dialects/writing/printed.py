"""Writes whole functions as TVM prints them, for what calls cannot express: TIR, control flow, recursion."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.literal import UnwritableError, literal


def write_printed(whole: Any, names: Sequence[str]) -> tuple[list[str], int]:
    """Lines that define `mod`, and how many operators they hold. A TIR function counts as one."""
    module = _with_only(whole, names)
    graph = dialects.current().graph()
    graph.read_module(module)
    if any(type(function).__module__.startswith("tvm.relay") for function in module.functions.values()):
        lines = [f"mod = tvm.relay.fromtext({_block(_relay_text(module))})"]
    else:
        lines = [*tvmscript(module, names), "mod = Module"]
    return lines, len(graph.operators()) or len(names)


def tvmscript(module: Any, names: Iterable[str]) -> list[str]:
    """A class `Module` with these functions and those that they call."""
    tvm, names = sys.modules["tvm"], list(dict.fromkeys(names))
    for name in names:
        if type(module[name]).__module__.startswith("tvm.relax"):
            called = (str(var.name_hint) for var in tvm.relax.analysis.all_global_vars(module[name]))
            names += [callee for callee in called if callee not in names]
    text = _with_only(module, names).script()
    if "metadata[" in text:  # constants, which are weights and have no text
        raise UnwritableError
    return [*re.sub(r"^# (?=from )", "", text, flags=re.MULTILINE).rstrip().split("\n"), ""]


def _with_only(module: Any, names: Iterable[str]) -> Any:
    smaller = dialects.current().copy(module)
    for var in module.get_global_vars():
        if var.name_hint not in names:
            del smaller[var]
    return smaller


def _relay_text(module: Any) -> str:
    from tvm import relay

    class WithoutWeights(relay.ExprMutator):  # type: ignore[misc]
        def visit_constant(self, constant: Any) -> Any:
            return relay.ones(constant.data.shape, constant.data.dtype) if constant.data.shape else constant

    for var, function in module.functions.items():
        module[var] = WithoutWeights().visit(function)
    text = str(module.astext(show_meta_data=False))
    return re.sub(r" /\* (?:ty|span)=.*? \*/", "", text)


def _block(text: str) -> str:
    """A string literal that keeps its lines."""
    is_plain = text.isascii() and "\\" not in text and '"""' not in text
    return f'"""\n{text.strip()}\n"""' if is_plain else literal(text)
