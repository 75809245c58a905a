"""Edits to the user's TIR schedule."""

import ast
from collections import Counter
from collections.abc import Collection, Sequence

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Site
from tvm_nbdebug.usercode.names import called_name
from tvm_nbdebug.usercode.source import Edit, Source

#: They only name a block or a loop, and may be written or implied, so a statement of one can stay.
_LOOKUPS = ("get_", "sample_")


def leave_out_primitives(
    scene: Scene, built_at: Site | None, kinds: Sequence[str], dropped: Collection[int]
) -> list[Edit] | None:
    """Remove those at these positions in the trace. None unless each is a statement whose results nothing else uses."""
    statements, seen, gone = _statements(scene, built_at), Counter[str](), list[tuple[Source, ast.stmt]]()
    for number, kind in enumerate(kinds):
        alike = [(source, node) for source, node in statements if _is_call_to(node, kind)]
        if number in dropped and not kind.startswith(_LOOKUPS):
            if len(alike) != kinds.count(kind):
                return None
            gone.append(alike[seen[kind]])
        seen[kind] += 1
    start = min(map(statements.index, gone), default=0)
    made = {name for _, node in gone for name in _names(node, ast.Store)}
    users = [(source, node) for source, node in statements[start:] if (source, node) not in gone]
    if not gone or any(made & _names(node, ast.Load) for _, node in users):
        return None
    return [_removed(source, node) for source, node in gone]


def _removed(source: Source, statement: ast.stmt) -> Edit:
    """It stays as a comment, if it has its lines to itself at the top of a cell."""
    text = source.text_of(statement)
    is_alone = source.parent(statement) is source.tree and text in source.text.splitlines()
    return source.replace(statement, f"# {text}" if is_alone else "pass")


def _statements(scene: Scene, built_at: Site | None) -> list[tuple[Source, ast.stmt]]:
    """From the latest one that makes a schedule up to the build, in one function or at the top of the cells."""
    sources = scene.program.all_sources
    home = built_at and scene.program.source_of(built_at.f_code.co_filename)
    if not built_at or not home:
        return []
    found: list[tuple[Source, ast.stmt]] = []
    for source in sources[: sources.index(home) + 1]:
        simple = (node for node in ast.walk(source.tree) if isinstance(node, ast.Assign | ast.Expr))
        for node in sorted(simple, key=lambda node: (node.lineno, node.col_offset)):
            if source is not home or node.lineno < built_at.f_lineno:
                found = [] if _is_call_to(node, "Schedule") else [*found, (source, node)]
    return found


def _is_call_to(statement: ast.stmt, name: str) -> bool:
    value = getattr(statement, "value", None)
    return isinstance(value, ast.Call) and called_name(value) == name


def _names(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, use)}
