"""The user's code without what may be private in it: secrets, paths and weights that are written out."""

import ast
import re
import sys
from collections.abc import Iterator

import numpy as np

from tvm_nbdebug.usercode.names import Definition
from tvm_nbdebug.usercode.source import Edit, Source

#: A list with more fractions than this is data. Shorter ones are settings, such as a mean for each colour.
_MOST_FRACTIONS = 4
_DTYPE_OR_LAYOUT = re.compile(r"bool|(b?float|u?int)\d\w{0,12}|([NCHWDOI]|\d{1,2}[a-z]){2,8}")
_TVM_CALLS = ("tvm.", "relay.", "relax.", "transform.", "is_", "te.")


def redactions(source: Source, statement: ast.stmt, public: str) -> Iterator[Edit]:
    """Edits that put seeded numbers for written-out arrays, and that blank text outside functions and classes.

    Text stays if it is part of `public`, a dictionary's key, a word of TVM's, or given straight to TVM.
    """
    pending: list[ast.AST] = [statement]
    for node in pending:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
        if isinstance(node, ast.List | ast.Tuple) and (shape := _shape_of_data(node)):
            yield source.replace(node, f"np.random.default_rng(0).uniform(-1, 1, {shape}).tolist()")
        elif isinstance(node, ast.expr) and (is_text or isinstance(node, ast.JoinedStr)):
            if not isinstance(statement, Definition) and not _is_harmless(source, node, public):
                yield source.replace(node, '""')
        else:
            pending += ast.iter_child_nodes(node)


def _shape_of_data(node: ast.expr) -> tuple[int, ...] | None:
    try:
        array = np.array(ast.literal_eval(node))
    except (ValueError, TypeError):  # not all numbers, or not rectangular
        return None
    return array.shape if array.dtype.kind == "f" and np.count_nonzero(array % 1) > _MOST_FRACTIONS else None


def _is_harmless(source: Source, node: ast.expr, public: str) -> bool:
    parent = source.parent(node)
    if isinstance(parent, ast.Dict) and node in parent.keys:
        return True
    if not isinstance(node, ast.Constant):
        return False
    text = str(node.value)
    call = next((part for part in source.ancestors(node) if isinstance(part, ast.Call)), None)
    is_given_to_tvm = bool(call and ast.unparse(call.func).startswith(_TVM_CALLS)) and "/" not in text
    return text in public or is_given_to_tvm or _is_tvms_word(text)


def _is_tvms_word(text: str) -> bool:
    """Whether it is a dtype, a layout, an operator's name or a target with no path in it."""
    if _DTYPE_OR_LAYOUT.fullmatch(text):
        return True
    if not (tvm := sys.modules.get("tvm")):
        return False
    operators = {str(name).removeprefix("relax.") for name in tvm.ir.Op.list_op_names()}
    is_target = text.partition(" ")[0] in map(str, tvm.target.Target.list_kinds()) and "/" not in text
    return is_target or text.removeprefix("relax.") in operators
