"""Code in a loop or a helper runs for other calls than the one that failed, and an edit must leave those alone."""

import ast
from dataclasses import replace
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import dtype_of, shape_of
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.names import Comprehension, Definition, local_names, look_up, names_in
from tvm_nbdebug.usercode.source import Edit, Source, first_line, last_line

_Loop = ast.For | ast.While | Comprehension


def runs_repeatedly(program: UserCode, source: Source, node: ast.AST) -> bool:
    return _times(program, source, node, frozenset()) > 1


def _times(program: UserCode, source: Source, node: ast.AST, callers: frozenset[ast.AST]) -> int:
    """How often the program runs a piece of code; 2 stands for any number above 1."""
    inner = node
    for outer in source.ancestors(node):
        if any(decorator for decorator in getattr(outer, "decorator_list", ()) if _is_script(decorator)):
            return 1
        is_once = inner is getattr(outer, "iter", None)
        if (isinstance(outer, _Loop) and not is_once and not _in_script(source, outer)) or outer in callers:
            return 2
        if isinstance(outer, Definition):
            owner = source.parent(outer)
            is_implicit = isinstance(owner, ast.ClassDef) and outer.name in ("forward", "__call__", "__init__")
            named = owner if is_implicit and isinstance(owner, ast.ClassDef) else outer
            uses = _uses(program, source, named)
            return min(2, sum(_times(program, home, use, callers | {outer}) for home, use in uses))
        inner = outer
    return 1


def _is_script(decorator: ast.expr) -> bool:
    return any(word in ast.unparse(decorator) for word in ("prim_func", "R.function", "ir_module"))


def _in_script(source: Source, node: ast.AST) -> bool:
    """A loop in TVMScript is part of the program that it describes, and is read once."""
    return any(_is_script(d) for outer in source.ancestors(node) for d in getattr(outer, "decorator_list", ()))


def _uses(program: UserCode, source: Source, definition: Definition) -> list[tuple[Source, ast.AST]]:
    sources = program.all_sources
    later = sources if source in program.modules.values() else sources[sources.index(source) :]
    # A cell that ran twice counts once, and one that failed earlier was an attempt at the same thing.
    homes = {home.text.strip(): home for home in later if home in (source, sources[-1]) or not home.stopped_at}
    nodes = ((home, node) for home in homes.values() if definition.name in home.text for node in ast.walk(home.tree))
    named = ((home, n) for home, n in nodes if definition.name in (getattr(n, "id", None), getattr(n, "attr", None)))
    return [(home, node) for home, node in named if "super(" not in ast.unparse(home.parent(node) or node)]


def varying_names(source: Source, node: ast.AST) -> set[str]:
    """The variables that may differ from one run of this code to the next."""
    scopes = (outer for outer in source.ancestors(node) if isinstance(outer, _Loop | Definition))
    return set().union(*map(local_names, scopes))


def for_failing_call(scene: Scene, edit: Edit) -> Edit | None:
    """The edit, under a condition if it replaces an argument that differs between calls. None if there is none."""
    source, node = edit.source, edit.source.node_at(edit.start, edit.end)
    if edit.suits_all or not isinstance(node, ast.expr) or source.span(node) != (edit.start, edit.end):
        return edit
    call = next((outer for outer in source.ancestors(node) if isinstance(outer, ast.Call)), None)
    varying = varying_names(source, node)
    if (
        not call
        or node is call.func
        or not names_in(node) & varying
        or not runs_repeatedly(scene.program, source, node)
    ):
        return edit
    lines = range(first_line(source.statement_of(node)), last_line(source.statement_of(node)) + 1)
    frames = (f for f in reversed(scene.stack) if f.site.f_code.co_filename == source.file and f.site.f_lineno in lines)
    if not (frame := next(frames, None)):
        return None
    arguments = [part for part in [*call.args, *(k.value for k in call.keywords)] if names_in(part) & varying]
    variables = {**frame.site.f_globals, **frame.locals}
    tests = {part: _test(source.operand(part), look_up(part, variables)) for part in [node, *arguments]}
    is_plain = isinstance(look_up(node, variables), str | int)
    condition = tests[node] if is_plain else " and ".join(filter(None, tests.values()))
    text = f"{edit.text} if {condition} else {source.text_of(node)}"
    return replace(edit, text=text if node in arguments else f"({text})") if condition else None


def _test(text: str, value: Any) -> str | None:
    """A condition that tells this value from the others that the same expression takes."""
    if isinstance(value, str | int):
        return f"{text} == {literal(value)}"
    if hasattr(value, "__dlpack__"):
        return f"tuple({text}.shape) == {literal(shape_of(value))} and str({text}.dtype) == {literal(dtype_of(value))}"
    return f"str({text}) == {literal(str(value))}" if type(value).__name__ == "Target" else None
