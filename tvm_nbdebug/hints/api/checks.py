"""Errors that say nothing, explained from the line that raised them and its values."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

import executing

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.fixes.edits import set_attributes
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need, need_a
from tvm_nbdebug.hints.node_names import operator
from tvm_nbdebug.hints.phrases import choices, code, guess, listed, nearest
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.stack import LiveFrame, describe
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.user_call import running_at

_USES = {
    "dataset": 'Calibration runs the model on sample inputs: pass a list such as `[{"data": array}]`, or calibrate '
    'with `calibrate_mode="global_scale"`.'
}


@live_rule("invalid-choice", "op-strategy-gap")
def invalid_choice(evidence: Evidence, scene: Scene) -> Advice | None:
    """A string option is none of the values that TVM's code knows. The hint lists them and picks the nearest."""
    live = need(_raising_frame(scene))
    statement = live.statement()
    need(isinstance(statement, ast.Raise | ast.Assert) and type(scene.error) is not AttributeError)
    scope: Any = statement
    while isinstance(statement, ast.Raise) and not isinstance(scope, ast.FunctionDef | ast.Module):
        scope = scope.parent
    mentioned = {node.id for node in ast.walk(need(statement)) if isinstance(node, ast.Name)}
    options: dict[str, list[str]] = {}
    for name, value in _compared_strings(scope):
        options.setdefault(name, []).append(value)
    for name, valid in options.items():
        given = live.locals.get(name)
        is_choice = name in mentioned and "layout" not in name and len({*valid}) > 1
        if is_choice and isinstance(given, str) and given not in valid:
            meant = nearest(given, valid)
            owner = operator(scene.culprit) if scene.culprit else code(live.frame.function)
            late = " TVM checks this only when it lowers the operator." * bool(evidence.report.failed_pass)
            return Advice(
                f"{code(given)} is not a {code(name)} of {owner}",
                choices(given, valid) + late,
                respelling=(str(given), meant) if meant else None,
                frame=live.frame,
            )
    return None


@live_rule("attribute-not-implemented", "op-strategy-gap")
def attribute_not_implemented(evidence: Evidence, scene: Scene) -> Advice | None:
    """The target's implementation of an operator asserts one value for an attribute, and the model has another."""
    live, node = need(_raising_frame(scene)), need(scene.culprit)
    need(re.search(r"\.(strategy|topi)\.", live.module))
    match need_a(ast.Assert, live.statement()).test:
        case ast.Compare(ast.Name(name) | ast.Attribute(attr=name), [ast.Eq()], [right]):
            needed, given = look_up(right, {}), node.attributes.get(name)
        case _:
            return None
    need(needed is not None and given is not None and "layout" not in name)
    edits = set_attributes(scene, node, **{name: needed})
    return Advice(
        f"{code(evidence.report.target or 'This target')} implements {operator(node)} only with "
        f"{code(f'{name}={literal(needed)}')}",
        f"The model has {code(f'{name}={literal(given)}')}. That is a valid operator, but "
        f"{code(live.frame.function)} does not cover it. Write the layer another way, or use another target.",
        fault="tvm",
        fix=offer(scene, edits, caveat="This is a different layer: retrain it.", alters_results=True),
        frame=live.frame,
    )


@live_rule("argument-needed", "api-misuse")
def argument_needed(evidence: Evidence, scene: Scene) -> Advice | None:
    """TVM's Python code used an optional argument that was left at `None`: these settings need it."""
    live, callee = need(_raising_frame(scene)), need(scene.callee)
    statement = need(live.statement() if evidence.search("'NoneType'") else None)
    code_object = callee.site.f_code
    parameters = code_object.co_varnames[: code_object.co_argcount + code_object.co_kwonlyargcount]
    used = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and n.lineno == live.site.f_lineno}
    unset = [n for n in parameters if n in used and live.locals.get(n, 0) is callee.locals.get(n) is None]
    need(len(unset) == 1)
    return Advice(
        f"{code(callee.frame.function)} needs {code(unset[0])} here",
        f"It is `None`, but with these settings {code(live.frame.function)} uses it. {_USES.get(unset[0], '')}".strip(),
        frame=live.frame,
    )


@live_rule("bare-assertion", "failed-check")
def bare_assertion(_: Evidence, scene: Scene) -> Advice | None:
    """An `assert` without a message failed in TVM's Python code. The hint shows the condition and its values."""
    live = need(_raising_frame(scene))
    statement = need_a(ast.Assert, live.statement())
    need(isinstance(scene.error, AssertionError) and not statement.msg)
    values = need(_values(statement.test, live))
    return Advice(
        f"{code(live.frame.function)} requires {code(ast.unparse(statement.test))}",
        f"Here {', '.join(f'{code(text)} is {code(value)}' for text, value in values.items())}.",
        fault="unknown",
        confidence="low",
        frame=live.frame,
    )


@live_rule("missing-key", "failed-check")
def missing_key(_: Evidence, scene: Scene) -> Advice | None:
    """A lookup in TVM's Python code raised a bare `KeyError`. The hint shows the table and its nearest key."""
    live = need(_raising_frame(scene))
    key = need(need_a(KeyError, scene.error).args)[0]
    node = need_a(ast.Subscript, executing.Source.executing(live.site).node)  # type: ignore[arg-type]
    table = look_up(node.value, {**live.site.f_globals, **live.locals})
    need(isinstance(table, Mapping))
    keys = [str(name) for name in table if isinstance(name, str | int)]
    meant = nearest(key, keys) if isinstance(key, str) else None
    if len(scene.stack) > 1 and scene.stack[-2] is scene.user_frame and live.frame.function == "__getitem__":
        return _unknown_item(scene, key, keys)
    during = f" for {operator(scene.culprit)}" if scene.culprit else ""
    return Advice(
        f"{code(ast.unparse(node.value))} has no {code(describe(key))}",
        f"{code(live.frame.function)} looked it up{during}. {guess(meant)}"
        + (f"It holds {listed([*filter(None, [meant]), *keys])}." if keys else "It is empty."),
        fault="unknown",
        confidence="medium",
        respelling=(key, meant) if meant else None,
        frame=live.frame,
    )


def _unknown_item(scene: Scene, key: object, keys: list[str]) -> Advice:
    """The user's own `table[key]`, as for an AutoTVM knob."""
    source, node = running_at(scene.program, scene.stack[-2].site) or (None, None)
    table = code(source.text_of(node.value)) if source and isinstance(node, ast.Subscript) else "This table"
    # A fix would run the template's decorator again, which AutoTVM refuses.
    meant = None if scene.frame(r"autotvm\.task\.task:") else nearest(str(key), keys)
    explanation = choices(str(key), keys) or "It is empty."
    return Advice(f"{table} has no {code(key)}", explanation, respelling=(str(key), meant) if meant else None)


def _raising_frame(scene: Scene) -> LiveFrame | None:
    """The innermost frame, if it is TVM's own Python and not the FFI passing on an error from C++."""
    live = scene.stack[-1] if scene.stack else None
    return live if live and live.module.startswith("tvm.") and not live.module.startswith("tvm._ffi.") else None


def _compared_strings(scope: ast.AST) -> Iterator[tuple[str, str]]:
    for node in ast.walk(scope):
        if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name):
            other = look_up(node.comparators[0], {})
            values = other if isinstance(other, list | tuple | set) else [other]
            yield from ((node.left.id, value) for value in values if isinstance(value, str))


def _values(test: ast.expr, live: LiveFrame) -> dict[str, str]:
    """The variables and attributes in a condition, described."""
    inner = {node.value for node in ast.walk(test) if isinstance(node, ast.Attribute)}
    inner |= {node.func for node in ast.walk(test) if isinstance(node, ast.Call)}
    parts = (node for node in ast.walk(test) if isinstance(node, ast.Name | ast.Attribute) and node not in inner)
    local = (node for node in parts if ast.unparse(node).partition(".")[0] in live.locals)
    return {ast.unparse(node): describe(look_up(node, live.locals)) for node in local}
