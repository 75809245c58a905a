"""Rewrites a cell for the installed TVM."""

import ast
import re
import sys
from collections.abc import Container, Iterator
from types import ModuleType

from tvm_nbdebug.dialects.moved_api import RENAMED_MEMBERS, current_name, exists
from tvm_nbdebug.dialects.vocabulary import is_loaded
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.source import Edit, Source
from tvm_nbdebug.usercode.user_call import UserCall

#: Members that only TVM's objects have, so that they can be renamed without knowing the object.
_DISTINCTIVE = {"asnumpy", "get_block", "get_source", "imported_modules", "struct_info", "block_attr"}
_UNSCHEDULED = "The kernel has the default loops: schedule it again with `tvm.s_tir.Schedule`."


def translated(scene: Scene) -> Offer:
    """Every old name in the cell at once, and only to names that this TVM has."""
    source = scene.program.sources[-1]
    aliases = {name: value.__name__ for name, value in scene.program.namespace.items() if isinstance(value, ModuleType)}
    edits: list[Edit | None] = []
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            edits += _translate_import(source, node, aliases)
    unscheduled = _build_without_schedule(scene)
    edits += [*unscheduled.values(), *_translate_attributes(scene, source, aliases, unscheduled)]
    caveat = _UNSCHEDULED if unscheduled else None
    return offer(scene, *edits, *declare_schedulable(scene), caveat=caveat) if edits else None


def declare_schedulable(scene: Scene) -> list[Edit]:
    """`s_tir=True` for each of the cell's TIR functions that has blocks, in a TVM that asks for it."""
    source, edits = scene.program.sources[-1], []
    functions = [node for node in ast.walk(source.tree) if isinstance(node, ast.FunctionDef)]
    for function in functions if is_loaded("tvm.tirx") else ():
        decorator = next((d for d in function.decorator_list if "prim_func" in ast.unparse(d)), None)
        if decorator and "s_tir" not in ast.unparse(decorator) and re.search(r"\.s?block\(", ast.unparse(function)):
            end = source.span(decorator)[1]
            call = UserCall(source, decorator, None) if isinstance(decorator, ast.Call) else None
            edits.append(call.set("s_tir", "True") if call else Edit(source, end, end, "(s_tir=True)"))
    return edits


def _build_without_schedule(scene: Scene) -> dict[ast.AST, Edit]:
    """Edits that drop the schedule and compile its tensors as a TIR function, by the node that each replaces."""
    source = scene.program.sources[-1]
    creation = scene.last_call_to("create_schedule")
    made = source.parent(creation.node) if creation and not exists("tvm.te.create_schedule") else None
    if not isinstance(made, ast.Assign) or made not in source.tree.body:
        return {}
    schedule = ast.unparse(made.targets[0])
    edits: dict[ast.AST, Edit] = {}
    for statement in source.tree.body:
        nodes = list(ast.walk(statement))
        build = next((n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n).startswith("tvm.build(")), None)
        call = UserCall(source, build, lambda inputs, args, target: None) if build else None
        if call and call.text("inputs") == schedule:
            target = call.text("target") or '"llvm"'
            edits[call.node] = call.replace(f"tvm.compile(te.create_prim_func({call.text('args')}), target={target})")
        elif any(isinstance(node, ast.Name) and node.id == schedule for node in nodes):
            comment = "\n".join(f"# {line}" for line in source.text_of(statement).split("\n"))
            edits[statement] = source.replace(statement, comment)
    return edits


def _translate_import(source: Source, node: ast.Import | ast.ImportFrom, aliases: dict[str, str]) -> list[Edit | None]:
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    statements, is_changed = [], False
    for alias in node.names:
        old, bound = prefix + alias.name, alias.asname or alias.name
        aliases[bound] = old
        new = current_name(old) if old.partition(".")[0] in ("tvm", "topi") else old
        if not new or (new != old and "." in bound):
            return [None]
        is_changed |= new != old
        module, _, name = new.rpartition(".")
        statement = f"from {module} import {name}" if module else f"import {name}"
        statements.append(statement + f" as {bound}" * (name != bound))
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
        if isinstance(node, ast.Attribute) and aliases.get(root, "").startswith("tvm") and not {*"(["} & {*rest}:
            yield from _translate_dotted(source, node, root, aliases[root], rest)
            continue
        if isinstance(node, ast.Attribute) and node.attr in RENAMED_MEMBERS:
            is_old = node.attr == failed_member or (node.attr in _DISTINCTIVE and is_loaded("tvm.s_tir"))
            owner = scene.error.obj if isinstance(scene.error, AttributeError) and node.attr == failed_member else None
            later = RENAMED_MEMBERS[node.attr]
            if is_old:
                yield rename(source, node, next((name for name in later if hasattr(owner, name)), later[-1]))
        pending += ast.iter_child_nodes(node)


def _translate_dotted(source: Source, node: ast.Attribute, root: str, module: str, rest: str) -> Iterator[Edit | None]:
    home = current_name(module) or module
    if exists(f"{home}.{rest}"):
        return
    loaded = set(sys.modules)
    renamed = (f"{home}.{name}" for name in RENAMED_MEMBERS.get(rest, ()))
    new = current_name(f"{module}.{rest}") or next(filter(exists, renamed), None)
    if new and (parent := new.rpartition(".")[0]) in sys.modules.keys() - loaded:
        yield source.insert_before(node, f"import {parent}")
    yield source.replace(node, root + new.removeprefix(home) if new.startswith(f"{home}.") else new) if new else None


def rename(source: Source, node: ast.Attribute, name: str) -> Edit:
    end = source.span(node)[1]
    return Edit(source, end - len(node.attr.encode()), end, name)
