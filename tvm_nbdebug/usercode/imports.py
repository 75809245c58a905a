"""The imports that an edit needs, and edits to a module that the user imports."""

import ast
from collections.abc import Mapping, Sequence

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.writing.imports import USUAL_IMPORTS
from tvm_nbdebug.usercode.editing import ConflictError, edited
from tvm_nbdebug.usercode.names import Names
from tvm_nbdebug.usercode.scope import Scope
from tvm_nbdebug.usercode.source import Edit, Source

_IMPORTS = {"itertools": "import itertools", **USUAL_IMPORTS}


def import_lines(names: set[str]) -> list[str]:
    """The import lines for those of the names that usually stand for a module, such as `np`."""
    return [line for name, line in _IMPORTS.items() if name in names]


def importing(edits: Sequence[Edit], scopes: Mapping[Source | None, Scope]) -> list[Edit]:
    """Edits that import what these edits use, above the first in each source, unless it or an earlier cell has."""
    added = []
    for source in dict.fromkeys(edit.source for edit in edits):
        start = min(edit.start for edit in edits if edit.source is source)
        holder = next((node for node in source.tree.body if source.span(node)[1] >= start), None)
        new = (
            Names(ast.parse(edited(source, edits))).reads - Names(source.tree).reads - scopes.get(source, Scope()).names
        )
        if holder and (lines := import_lines(new)):
            added.append(source.insert_before(holder, "\n".join(lines)))
    return added


def through_imports(edits: Sequence[Edit], modules: Mapping[str, Source], cells: list[Source]) -> list[Edit]:
    """The edits, with those in modules turned into lines above the cells' imports.

    Those lines define the function again in memory, and leave its file alone.
    """
    result = [edit for edit in edits if edit.source in cells]
    for name, source in modules.items():
        if own := [edit for edit in edits if edit.source is source]:
            cell, statement = _import_of(name, modules, cells)
            steps = [f"exec({_block(text)}, vars({name}))" for text in _definitions(source, own)]
            result.append(cell.insert_before(statement, "\n".join([f"import {name}", *steps])))
    return result


def _definitions(source: Source, edits: list[Edit]) -> list[str]:
    plain = (n for n in source.tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef) and not n.decorator_list)
    spans = [source.span(node) for node in plain]
    holding = [next((span for span in spans if span[0] <= edit.start <= span[1]), None) for edit in edits]
    if None in holding:
        raise ConflictError("only a module's plain functions and classes can be defined again")
    return [edited(source, edits, start, end + 1).rstrip() for start, end in spans if (start, end) in holding]


def _import_of(name: str, modules: Mapping[str, Source], cells: list[Source]) -> tuple[Source, ast.stmt]:
    """The latest statement that imports this module, or else another of the user's, which may import it."""
    statements = [(cell, node) for cell in reversed(cells) for node in reversed(cell.tree.body)]
    imports = [(cell, node) for cell, node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    for wanted in ({name}, modules.keys()):
        for cell, node in imports:
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            if wanted & {package.rstrip("."), *(package + alias.name for alias in node.names)}:
                return cell, node
    raise ConflictError(f"no cell imports {name}")


def _block(text: str) -> str:
    return literal(text) if "'''" in text else f"r'''\n{text}\n'''"
