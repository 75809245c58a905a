"""Edits to the call that the user's program made at a site, such as a pass or a build.

Each gives None where the edit cannot be made. Give any number of them to `fixing.fix`, which makes one fix of them.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import plain
from tvm_nbdebug.fixes.repeats import runs_repeatedly, varying_names
from tvm_nbdebug.live.scene import Scene, assigned
from tvm_nbdebug.probe.recording import MODULE_PARAMETERS, Site
from tvm_nbdebug.usercode.names import Definition, called_name, look_up, names_in
from tvm_nbdebug.usercode.source import Edit, Source
from tvm_nbdebug.usercode.user_call import UserCall, call_at

_DEFAULT_LEVEL = 2


def module_argument(call: UserCall | None) -> ast.expr | None:
    if not call:
        return None
    named = next(filter(None, map(call.argument, MODULE_PARAMETERS)), None)
    return named or call.argument(1 if call.name == "create_executor" else 0)


def set_argument(scene: Scene, site: Site | None, parameter: str, text: str) -> Edit | None:
    """Replace an argument, or add it by keyword. `text` is Python."""
    call = call_at(scene.program, site)
    return call.set(parameter, text) if call else None


def wrap_module(scene: Scene, site: Site | None, template: str, suits_all: bool = True) -> Edit | None:
    """Put the module argument through a template such as "relay.transform.DynamicToStatic()({})".

    `suits_all` says that it would do no harm to the other modules that a loop or a helper gives to this call.
    """
    call = call_at(scene.program, site)
    if not call or not (argument := module_argument(call)):
        return None
    before, _, after = template.rpartition("{}")
    return replace(call.source.replace(argument, before + call.source.text_of(argument) + after), suits_all=suits_all)


def define_above(scene: Scene, site: Site | None, lines: str) -> Edit | None:
    """Put lines, such as a function that another edit uses, above the top-level statement that holds the call."""
    call = call_at(scene.program, site)
    return call.source.insert_before([call.node, *call.source.ancestors(call.node)][-2], lines) if call else None


def leave_out_pass(scene: Scene, site: Site | None, which: str | int | None = None, name: str = "") -> Edit | None:
    """Leave a pass out of the `Sequential` that is called there, by name or position, or undo the call `P()(mod)`.

    A call that runs other passes too, in a loop or a helper, skips only the one with this `name`.
    """
    call = call_at(scene.program, site)
    if not call or not (module := module_argument(call)):
        return None
    source, transform = assigned(scene, call.source, call.node.func)
    if which is None or not (isinstance(transform, ast.Call) and called_name(transform) == "Sequential"):
        if names_in(transform) & varying_names(source, transform) and runs_repeatedly(scene.program, source, transform):
            if not name or which is not None or not isinstance(call.node.func, ast.Name):
                return None
            skip = f"{call.source.text_of(module)} if {call.node.func.id}.info.name == {literal(name)}"
            return replace(call.replace(f"({skip} else {call.source.text_of(call.node)})"), suits_all=True)
        called = plain(getattr(getattr(call.function, "info", None), "name", None))
        is_it = which is None or _is_named(transform, str(which)) or called == which
        return replace(_without_call(call, module), suits_all=True) if is_it else None
    if not (held := _held_passes(scene, source, transform)):
        return None
    source, passes = held
    if isinstance(which, str):
        named = [i for i, item in enumerate(passes.elts) if _is_named(assigned(scene, source, item)[1], which)]
        which = named[0] if len(named) == 1 else len(passes.elts)
    return _without_item(source, passes, which) if which < len(passes.elts) else None


def _without_call(call: UserCall, module: ast.expr) -> Edit:
    """Put the module in the call's place. A line that would then read `mod = mod` becomes a comment."""
    source, statement = call.source, call.source.statement_of(call.node)
    name, text = source.text_of(module), source.text_of(statement)
    is_whole_line = source.text.split("\n")[statement.lineno - 1].strip() == text
    if is_whole_line and ast.unparse(statement) == f"{name} = {ast.unparse(call.node)}":
        return source.rewrite(statement, f"{'pass  ' * bool(statement.col_offset)}# {text}")
    return call.replace(name)


def add_pass(scene: Scene, site: Site | None, position: int | None, text: str) -> Edit | None:
    """Run a pass just before the one that is called there, or before that at this position of its `Sequential`."""
    if position is None or not (call := call_at(scene.program, site)):
        return wrap_module(scene, site, f"{text}({{}})")
    held = _held_passes(scene, *assigned(scene, call.source, call.node.func))
    if not held or position >= len(held[1].elts):
        return None
    start, _ = held[0].span(held[1].elts[position])
    return Edit(held[0], start, start, f"{text}, ", suits_all=True)


def _held_passes(scene: Scene, source: Source, transform: ast.expr) -> tuple[Source, ast.List | ast.Tuple] | None:
    """The list that a `Sequential` is given, if it is written out."""
    if not (isinstance(transform, ast.Call) and called_name(transform) == "Sequential"):
        return None
    given = [*transform.args, *(keyword.value for keyword in transform.keywords if keyword.arg == "passes")]
    source, passes = assigned(scene, source, given[0]) if given else (source, None)
    if not isinstance(passes, ast.List | ast.Tuple) or any(isinstance(item, ast.Starred) for item in passes.elts):
        return None
    return source, passes


def _without_item(source: Source, items: ast.List | ast.Tuple, index: int) -> Edit:
    """Up to the next item, so that edits for neighbours do not overlap."""
    following = items.elts[index + 1 :]
    start, end = source.span(items.elts[index])
    rest = source.data[end : source.span(items)[1]]
    end = source.span(following[0])[0] if following else end + rest.lstrip().startswith(b",") * (rest.find(b",") + 1)
    return Edit(source, start, end, "", suits_all=True)


def _is_named(node: ast.expr, name: str) -> bool:
    written = called_name(node) if isinstance(node, ast.Call) else getattr(node, "id", None)
    return written == name.rpartition(".")[2]


@dataclass(frozen=True)
class ContextEdit:
    """A change to the PassContext around a call. Those for one context are merged when the fix is made."""

    call: UserCall
    current: Any
    opt_level: int | None
    disable: tuple[str, ...]


def set_context(
    scene: Scene, site: Site | None, current: Any = None, *, opt_level: int | None = None, disable: Iterable[str] = ()
) -> ContextEdit | None:
    """Set `opt_level`, or add to `disabled_pass`, in the `with PassContext(...)` around the call, or in a new one.

    `current` is the context that the call ran in, a job's or TVM's. A new one starts from its settings.
    """
    call = call_at(scene.program, site)
    return ContextEdit(call, current, opt_level, tuple(disable)) if call else None


def merged(changes: Sequence[ContextEdit], namespace: dict[str, Any]) -> Iterator[Edit]:
    groups: dict[ast.AST, list[ContextEdit]] = {}
    for change in changes:
        context = _written_context(change.call, namespace)
        groups.setdefault(context.node if context else change.call.source.statement_of(change.call.node), []).append(
            change
        )
    for group in groups.values():
        call, current = group[0].call, group[0].current
        level = next((change.opt_level for change in reversed(group) if change.opt_level is not None), None)
        disable = list(dict.fromkeys(name for change in group for name in change.disable))
        if context := _written_context(call, namespace):
            yield _changed_context(context, level, disable)
        else:
            header = f"with tvm.transform.PassContext({_settings(current, level, disable)}):"
            yield replace(call.source.enclose(call.node, header), suits_all=True)


def _written_context(call: UserCall, namespace: dict[str, Any]) -> UserCall | None:
    for node in call.source.ancestors(call.node):
        if isinstance(node, Definition):
            break
        for context in (item.context_expr for item in reversed(getattr(node, "items", []))):
            if isinstance(context, ast.Call) and called_name(context) == "PassContext":
                return UserCall(call.source, context, look_up(context.func, namespace))
            if type(look_up(context, namespace)).__name__ == "PassContext":
                return None
    return None


def _changed_context(context: UserCall, level: int | None, disable: list[str]) -> Edit:
    values = {} if level is None else {"opt_level": str(level)}
    old = context.argument("disabled_pass")
    if disable and isinstance(old, ast.List | ast.Tuple | None):
        items = [*map(context.source.text_of, old.elts if old else ()), *map(literal, disable)]
        values["disabled_pass"] = f"[{', '.join(items)}]"
    elif disable and old:
        values["disabled_pass"] = f"[*({context.source.text_of(old)} or ()), {literal(disable)[1:]}"
    return replace(context.with_arguments(values), suits_all=True)


def _settings(current: Any, level: int | None, disable: list[str]) -> str:
    settings = {
        "opt_level": int(getattr(current, "opt_level", _DEFAULT_LEVEL)) if level is None else level,
        "required_pass": [str(name) for name in getattr(current, "required_pass", ())],
        "disabled_pass": [*map(str, getattr(current, "disabled_pass", ())), *disable],
        "config": {str(key): plain(value) for key, value in getattr(current, "config", {}).items()},
    }
    return ", ".join(f"{name}={literal(value)}" for name, value in settings.items() if value not in ([], {}))
