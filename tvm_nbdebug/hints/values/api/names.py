"""Names that the installed TVM does not have: moved ones, and misspelt ones."""

import ast
import inspect
import pkgutil
import sys
from collections.abc import Container, Iterator
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.moved_api import RENAMED_MEMBERS, later_names, removal_of
from tvm_nbdebug.hints.messages.phrases import code, guess, listed, nearest
from tvm_nbdebug.hints.values.api import te_schedules
from tvm_nbdebug.hints.values.kernels.script import declare_schedulable
from tvm_nbdebug.live.edits import fix, top_statement
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import Edit, Source
from tvm_nbdebug.report import Fix

#: Members that only TVM's objects have, so that they can be renamed without knowing the object.
_DISTINCTIVE = {"asnumpy", "get_block", "get_source", "imported_modules", "struct_info", "block_attr"}
_MISSING = object()


@fixes("name-moved", "name-unknown", "member-renamed", "script-name")
def translate(evidence: Evidence, scene: Scene) -> Fix | None:
    """Every old name in the cell at once, and only to names that this TVM has."""
    source = scene.program.sources[-1]
    aliases = {name: value.__name__ for name, value in scene.program.namespace.items() if isinstance(value, ModuleType)}
    edits: list[Edit | None] = []
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            edits += _translate_import(source, node, aliases)
    unscheduled = te_schedules.build_without_schedule(scene)
    edits += [*unscheduled.values(), *_translate_attributes(scene, source, aliases, unscheduled)]
    caveat = te_schedules.CAVEAT if unscheduled else None
    return fix(scene, *edits, *declare_schedulable(scene), caveat=caveat) if edits else None


@live_rule("not-imported", "api-misuse")
def not_imported(_: Evidence, scene: Scene) -> Advice | None:
    """The attribute is a submodule, which `import tvm` does not load."""
    error, top = scene.error, top_statement(scene)
    if not isinstance(error, AttributeError) or not isinstance(error.obj, ModuleType) or not top:
        return None
    name = f"{error.obj.__name__}.{error.name}"
    if not hasattr(error.obj, "__path__") or name in sys.modules or not find_spec(name):
        return None
    edit = top[0].insert_before(top[1], f"import {name}")
    return Advice(
        f"{code(name)} has not been imported", f"It needs its own {code(f'import {name}')}.", fix=fix(scene, edit)
    )


@live_rule("misspelt-name", "api-misuse")
def misspelt_name(_: Evidence, scene: Scene) -> Advice | None:
    """A TVM module or object has no such attribute. The hint finds it in a submodule, or finds the nearest name."""
    error = scene.error
    source, node = scene.running
    if not isinstance(error, AttributeError) or not isinstance(node, ast.Attribute) or not source or error.obj is None:
        return None
    owner, name = error.obj, node.attr
    dotted = f"{getattr(owner, '__name__', '')}.{name}"
    is_removed = not scene.has_relay and removal_of(dotted)
    if name != error.name or any(map(_current_name, later_names(dotted))) or is_removed or name in RENAMED_MEMBERS:
        return None
    if hasattr(owner, "__path__") and find_spec(dotted):
        return None
    members = [member for member in dir(owner) if not member.startswith("_")]
    inner = ("nn", "op", "op.nn", "transform", "image", "vision", "analysis") if isinstance(owner, ModuleType) else ()
    found = (f"{path}.{name}" for path in inner if _resolve(f"{owner.__name__}.{path}.{name}") is not _MISSING)  # type: ignore[attr-defined]
    if not (meant := next(found, None) or nearest(name, members, cutoff=0.75)):
        return None
    prefix = source.text_of(node.value)
    return Advice(
        f"{code(f'{prefix}.{name}')} does not exist",
        f"Did you mean {code(f'{prefix}.{meant}')}?",
        confidence="high" if meant.endswith(f".{name}") else "medium",
        fix=fix(scene, _rename(source, node, meant)),
    )


@live_rule("misspelt-keyword", "api-misuse")
def misspelt_keyword(evidence: Evidence, scene: Scene) -> Advice | None:
    """A TVM function has no parameter of that name. The hint lists the ones that it has."""
    match, call = evidence.search(r"got an unexpected keyword argument '(\w+)'"), scene.user_call
    keyword = next((k for k in call.node.keywords if k.arg == match[1]), None) if match and call else None
    if not match or not call or not keyword or not call.function:
        return None
    parameters = list(inspect.signature(call.function).parameters)
    meant = {"dim": "axis", "ctx": "device"}.get(match[1]) or nearest(match[1], parameters)
    meant = meant if meant in parameters else None
    edit = call.source.replace(keyword, f"{meant}={call.source.text_of(keyword.value)}") if meant else None
    return Advice(
        f"{code(call.name)} has no parameter {code(match[1])}",
        f"{guess(meant)}It takes {listed(parameters)}.",
        fix=fix(scene, edit),
    )


def _translate_import(source: Source, node: ast.Import | ast.ImportFrom, aliases: dict[str, str]) -> list[Edit | None]:
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    statements, is_changed = [], False
    for alias in node.names:
        old, bound = prefix + alias.name, alias.asname or alias.name
        aliases[bound] = old
        new = _current_name(old) if old.partition(".")[0] in ("tvm", "topi") else old
        if not new or (new != old and "." in bound):
            return [None]
        is_changed |= new != old
        module, _, name = new.rpartition(".")
        statements.append(
            (f"from {module} import {name}" if module else f"import {name}") + f" as {bound}" * (name != bound)
        )
    return [source.rewrite(node, "\n".join(statements))] if is_changed else []


def _translate_attributes(
    scene: Scene, source: Source, aliases: dict[str, str], replaced: Container[ast.AST]
) -> Iterator[Edit | None]:
    failed_member = scene.error.name if isinstance(scene.error, AttributeError) else None
    pending: list[ast.AST] = [source.tree]
    while pending:
        if (node := pending.pop()) in replaced:
            continue
        root, _, rest = ast.unparse(node).partition(".") if isinstance(node, ast.Attribute) else ("", "", "")
        if (
            isinstance(node, ast.Attribute)
            and aliases.get(root, "").startswith("tvm")
            and "(" not in rest
            and "[" not in rest
        ):
            yield from _translate_dotted(source, node, root, aliases[root], rest)
            continue
        if isinstance(node, ast.Attribute) and node.attr in RENAMED_MEMBERS:
            is_old = node.attr == failed_member or (node.attr in _DISTINCTIVE and hasattr(scene.tvm, "s_tir"))
            owner = scene.error.obj if isinstance(scene.error, AttributeError) and node.attr == failed_member else None
            later = RENAMED_MEMBERS[node.attr]
            if is_old:
                yield _rename(source, node, next((name for name in later if hasattr(owner, name)), later[-1]))
        pending += ast.iter_child_nodes(node)


def _translate_dotted(source: Source, node: ast.Attribute, root: str, module: str, rest: str) -> Iterator[Edit | None]:
    home = _current_name(module) or module
    if _resolve(f"{home}.{rest}") is not _MISSING:
        return
    loaded = set(sys.modules)
    renamed = (f"{home}.{name}" for name in RENAMED_MEMBERS.get(rest, ()))
    new = _current_name(f"{module}.{rest}") or next((name for name in renamed if _resolve(name) is not _MISSING), None)
    if new and (parent := new.rpartition(".")[0]) in sys.modules.keys() - loaded:
        yield source.insert_before(node, f"import {parent}")
    yield source.replace(node, root + new.removeprefix(home) if new.startswith(f"{home}.") else new) if new else None


def _current_name(name: str) -> str | None:
    """The name itself if it still works; else the latest that it became and that this TVM has."""
    return next((found for found in (name, *reversed(later_names(name))) if _resolve(found) is not _MISSING), None)


def _resolve(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        return _MISSING


def _rename(source: Source, node: ast.Attribute, name: str) -> Edit:
    end = source.span(node)[1]
    return Edit(source, end - len(node.attr.encode()), end, name)
