"""Arguments that TVM's library cannot convert."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.arrays import survives
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.culprit import is_expression
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.stack import describe
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.source import Edit
from tvm_nbdebug.usercode.user_call import UserCall

_NUMBERED = (
    r"In function [\w.]+\((?P<types>[^\n]{0,2000}?)\) -> [^\n]{0,200}?converting argument (?P<index>\d+)",
    r"Mismatched type on argument #(?P<index>\d+) when calling: `[\w.]+\((?P<types>[^`]{0,2000})\) ->",
)


class _Argument(NamedTuple):
    """A parameter of the TVM function that the user called, its value, and the C++ type that it had to become."""

    name: str
    value: Any
    wanted: str


@live_rule("wrong-argument", "ffi-arg-mismatch")
def wrong_argument(evidence: Evidence, scene: Scene) -> Advice | None:
    """A value passed to TVM has the wrong type. The hint names the Python parameter, and the fix converts the value."""
    call, arguments = scene.user_call, list(_rejected(evidence, scene))
    remedies = need([_remedy(scene, call, argument) for argument in arguments])
    callee = need((all(remedies) and scene.callee) or None)
    first, (needs, advice, _) = arguments[0], remedies[0] or ("", "", None)
    value = "" if describe(first.value).startswith("<") else f"{code(describe(first.value))}, "
    subject = " and ".join(code(argument.name) for argument in arguments)
    name = scene.culprit.label if scene.culprit else call.name if call else callee.frame.function
    function = code(name) if name else "this call"
    return Advice(
        f"{subject} of {function} must be {needs}",
        f"{code(first.name)} is {value}of type {code(type(first.value).__name__)}. {advice}",
        fix=offer(scene, *(remedy[2] for remedy in remedies if remedy)),
        frame=scene.user_frame.frame if scene.user_frame else None,
    )


@live_rule("number-as-operand", "ffi-arg-mismatch", r"with `const` first")
def number_as_operand(_: Evidence, scene: Scene) -> Advice | None:
    """A Python number stands on one side of `+`, `-`, `*` or `/`, where TVM needs a constant expression."""
    callee = need(scene.callee)
    tensor, number = callee.locals.get("self"), callee.locals.get("other", scene.local("rhs"))
    need(is_expression(tensor))
    graph = scene.graph.copy()
    node, constant = graph.read(tensor), vocabulary().constant
    graph.infer_types()
    source, written = scene.running
    edit = None
    fits = survives(number, str(node.dtype)) or "float" in str(node.dtype)
    if source and isinstance(written, ast.BinOp) and fits:
        side = written.left if callee.frame.function.startswith("__r") else written.right
        edit = source.replace(side, constant(source.text_of(side), node.dtype))
    return Advice(
        f"{code(number)} must be a constant expression",
        "TVM does not turn Python numbers into tensors. "
        + ("" if fits else f"This one does not fit {node.dtype}, so first cast the other side with `astype`. ")
        + f"Write {code(constant(repr(number), node.dtype if fits else None))}, with the other side's dtype.",
        fix=offer(scene, edit),
        frame=need(scene.user_frame).frame,
    )


@fixes("not-a-module")
def pass_the_module(evidence: Evidence, scene: Scene) -> Offer:
    call = need(scene.user_call)
    written = need(call.argument(0))
    value, text = look_up(written, scene.variables), call.source.operand(written)
    if evidence.search(r"rt_mod"):
        is_module = isinstance(value, scene.tvm.IRModule)
        edit = call.source.replace(written, f'tvm.compile({text}, "llvm")') if is_module else None
        return offer(scene, edit, caveat="It builds for this CPU.")
    if evidence.search(r"has no function"):
        return offer(
            scene, call.source.replace(written, f'{text}["default"](tvm.cpu())'), caveat="It runs on this CPU."
        )
    is_relay = vocabulary().dialect == "relay"
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], scene.tvm.IRModule):
        weights = [call.set("params", f"{text}[1]")] if is_relay and not call.argument("params") else []
        return offer(scene, call.source.replace(written, f"{text}[0]"), *weights)
    if hasattr(value, "get_loops"):
        return offer(scene, call.source.replace(written, f"{text}.mod"))
    need(is_relay and is_expression(value))
    return offer(scene, call.source.replace(written, f"tvm.IRModule.from_expr({text})"))


def _rejected(evidence: Evidence, scene: Scene) -> Iterator[_Argument]:
    """TVM stops at one argument; any other with the same mistake is included."""
    live = need(scene.callee)
    need(re.match(r"tvm\.(?!script|_ffi\.|runtime\.module)", live.module))  # a compiled function names no parameters
    parameters = live.site.f_code.co_varnames[: live.site.f_code.co_argcount]
    if unknown := evidence.search(r"Don't know how to handle type <class '(?:[\w.]+\.)?(\w+)'>"):
        found = (name for name in parameters if type(live.locals.get(name)).__name__ == unknown[1])
        yield from (_Argument(name, live.locals[name], "Expr" if scene.culprit else "") for name in found)
    elif (numbered := evidence.search(*_NUMBERED)) and (passed := _passed_on(scene)):
        wanted = dict(zip(passed, re.split(r"(?:^|, )\d+: ", numbered["types"])[1:], strict=False))
        name = dict(enumerate(passed)).get(int(numbered["index"]), "")
        if name in parameters and name in wanted:
            kind = type(live.locals[name])
            twins = [n for n in parameters if wanted.get(n) == wanted[name] and type(live.locals[n]) is kind]
            yield from (_Argument(n, live.locals[n], wanted[n]) for n in twins)


def _passed_on(scene: Scene) -> list[str]:
    """The names that TVM's Python function passes to its C++ one, by position."""
    statement = scene.callee.statement() if scene.callee else None
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)] if statement else []
    call = need(next((c for c in calls if re.search(r"_make|_ffi_\w*api|__init_handle_by", ast.unparse(c.func))), None))
    arguments = call.args[1:] if "__init_handle_by_constructor__" in ast.unparse(call.func) else call.args
    return [getattr(argument, "id", "") for argument in arguments]


def _remedy(scene: Scene, call: UserCall | None, argument: _Argument) -> tuple[str, str, Edit | None] | None:
    """What the value must be, what to do, and the edit."""
    written = call.argument(argument.name) if call else None
    text = call.source.text_of(written) if call and written else argument.name
    conversion = _as_expression if re.search(r"Expr\b(?!>)", argument.wanted) else _as_plain_value
    if not (found := conversion(scene, argument, text, written)):
        return None
    needs, advice, replacement = found
    return needs, advice, call.source.replace(written, replacement) if call and written and replacement else None


def _as_expression(scene: Scene, argument: _Argument, text: str, _: object) -> tuple[str, str, str | None] | None:
    kind, family = type(argument.value).__name__, vocabulary().dialect
    if kind == "TupleWrapper":
        return "one tensor", "That operator returns several results: take the first with `[0]`.", f"{text}[0]"
    if kind in ("list", "tuple") and all(map(is_expression, argument.value)):
        return "one expression", "Make the several values one tuple.", f"{family}.Tuple({text})"
    if kind in ("ndarray", "NDArray", "Tensor", "int", "float") or hasattr(argument.value, "itemsize"):
        dtype = next((source.dtype for source in scene.culprit.inputs), None) if scene.culprit else None
        is_index = kind == "ndarray" and argument.value.dtype.kind != "f"
        keeps_own = is_index or not ("float" in str(dtype) or survives(argument.value, str(dtype)))
        constant = vocabulary().constant(text, None if keeps_own else dtype)
        return f"a {family.title()} expression", f"Wrap it in `{family}.const`.", constant
    return None


def _as_plain_value(
    scene: Scene, argument: _Argument, text: str, written: ast.expr | None
) -> tuple[str, str, str | None] | None:
    value, wanted = argument.value, argument.wanted
    if wanted == "IRModule" and type(value).__name__ in ("Function", "Call"):
        return "an `IRModule`", "Put it in a module first.", f"tvm.IRModule.from_expr({text})"
    if wanted not in ("int", "double", "float", "int64_t"):
        return None
    needs = "a Python int" if "int" in wanted else "a Python float"
    if type(value).__name__ in ("Constant", "GenericConst"):
        is_wrapped = isinstance(written, ast.Call) and written.args and ast.unparse(written.func).endswith("const")
        number = ast.unparse(written.args[0]) if is_wrapped else repr(scene.graph.read(value).value.item())  # type: ignore[union-attr]
        return needs, "It is an attribute, fixed at compile time, so pass a plain number and not an expression.", number
    if isinstance(value, float) and "int" in wanted:
        divided = isinstance(written, ast.BinOp) and isinstance(written.op, ast.Div)
        exact = "//".join(text.rsplit("/", 1)) if divided and text.count("/") == 1 else f"int({text})"
        advice = "In Python `/` always gives a float; `//` keeps an integer." if divided else "Convert it with `int`."
        return needs, advice, exact if value.is_integer() else None
    if isinstance(value, list | tuple):
        return needs, "Pass one number, not a sequence.", repr(value[0]) if len(value) == 1 else None
    return None
