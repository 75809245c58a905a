"""For a system that cannot confine a trial: the part of some code that only calls TVM and NumPy."""

import ast
import re
from collections.abc import Mapping
from mmap import mmap
from types import ModuleType
from typing import Any

_LIBRARIES = ("tvm", "tvm_ffi", "tvm_nbdebug", "numpy", "math")
_BUILTINS = {"abs", "dict", "enumerate", "float", "int", "len", "list", "max", "min", "print", "range", "tuple", "zip"}
_BUILTINS |= {"all", "any", "bool", "isinstance", "set", "sorted", "str", "sum", "super"}
#: Their own ways to a file, a process or a board.
_REACHING = re.compile(
    r"export|save|write|dump|tofile|memmap|load_module|remove|rpc|remote|load$|tun[ei]|schedul|contrib\.(?!graph_exec)"
)


def tvm_calls_alone(code: str, namespace: Mapping[str, Any]) -> str:
    """Without each statement that calls anything else, and those that need what it would have made."""
    safe = {name for name, value in namespace.items() if _is_harmless(value)} | (_BUILTINS - namespace.keys())
    statements, missing, kept = ast.parse(code).body, set[str](), list[ast.stmt]()
    for statement in statements:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        made = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        made |= {(a.asname or a.name).partition(".")[0] for a in ast.walk(statement) if isinstance(a, ast.alias)}
        made |= {a.arg for a in ast.walk(statement) if isinstance(a, ast.arg)}
        own = made
        if defined := {d.name for d in ast.walk(statement) if isinstance(d, ast.FunctionDef | ast.ClassDef)}:
            # A local does not vouch for a global of its name.
            own = defined | (made - namespace.keys())
            made = {statement.name} if isinstance(statement, ast.FunctionDef | ast.ClassDef) else set()
        if _stays_inside(statement) and {node.id for node in names} <= (safe | own) - (missing - made):
            kept.append(statement)
            safe, missing = safe | made, missing - made
        else:
            missing |= made
    return code if kept == statements else "\n".join(map(ast.unparse, kept))


def _stays_inside(statement: ast.stmt) -> bool:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import | ast.ImportFrom):
            homes = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            if any(home.partition(".")[0] not in _LIBRARIES for home in homes):
                return False
        if isinstance(node, ast.Call) and _REACHING.search(ast.unparse(node.func).lower()):
            return False
    return True


def _is_mapped(value: Any) -> bool:
    """An array may be a view of a view of a file."""
    while any(kind.__name__ == "ndarray" for kind in type(value).__mro__):
        value = value.base
    return isinstance(value, mmap)


def _is_harmless(value: Any) -> bool:
    """Plain data, or a value of one of those libraries that leads to no file and no board."""
    if type(value) in (list, tuple, dict):
        return all(map(_is_harmless, value.values() if isinstance(value, dict) else value))
    if type(value) in (bool, int, float, str, bytes, type(None)):
        return True
    if _is_mapped(value):
        return False
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", type(value).__module__)
    name = f"{home}.{getattr(value, '__name__', type(value).__name__)}".lower()
    return name.partition(".")[0] in _LIBRARIES and not _REACHING.search(name.replace("contrib.graph_executor", ""))
