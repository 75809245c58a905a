"""Attributes, keywords and functions that are asked for under a wrong name."""

import ast
import inspect
import sys
from importlib.util import find_spec
from types import ModuleType

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.moved_api import RENAMED_MEMBERS, current_name, exists, later_names, removal_of
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.edits import last_build, top_statement
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.fixes.translation import rename, translated
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.api.objects import failed_attribute
from tvm_nbdebug.hints.phrases import code, guess, listed, nearest, respelling
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up


@fixes("name-moved", "name-unknown", "member-renamed", "script-name")
def translate(_: Evidence, scene: Scene) -> Offer:
    return translated(scene)


@live_rule("not-imported", "api-misuse")
def not_imported(_: Evidence, scene: Scene) -> Advice | None:
    """The attribute is a submodule, which `import tvm` does not load."""
    error, top = need_a(AttributeError, scene.error), need(top_statement(scene))
    name = f"{need_a(ModuleType, error.obj).__name__}.{error.name}"
    need(hasattr(error.obj, "__path__") and name not in sys.modules and find_spec(name))
    edit = top[0].insert_before(top[1], f"import {name}")
    return Advice(f"{code(name)} has not been imported", f"Add {code(f'import {name}')}.", fix=offer(scene, edit))


@live_rule("misspelt-name", "api-misuse")
def misspelt_name(_: Evidence, scene: Scene) -> Advice | None:
    """A TVM module or object has no such attribute. The hint finds it in a submodule, or finds the nearest name."""
    source, node, owner = failed_attribute(scene)
    name = node.attr
    home = getattr(owner, "__name__", "")
    dotted, removal = f"{home}.{name}", removal_of(f"{home}.{name}")
    is_removed = removal and removal != removal_of(home)
    need(not (is_removed or name in RENAMED_MEMBERS or any(map(current_name, later_names(dotted)))))
    need(not (hasattr(owner, "__path__") and find_spec(dotted)))
    members = [member for member in dir(owner) if not member.startswith("_")]
    inner = ("nn", "op", "op.nn", "transform", "image", "vision", "analysis") if isinstance(owner, ModuleType) else ()
    found = (f"{path}.{name}" for path in inner if exists(f"{home}.{path}.{name}"))
    meant = need(next(found, None) or nearest(name, members, cutoff=0.75))
    prefix = source.text_of(node.value)
    return Advice(
        f"{code(f'{prefix}.{name}')} does not exist",
        f"Did you mean {code(f'{prefix}.{meant}')}?",
        confidence="high" if meant.endswith(f".{name}") else "medium",
        fix=offer(scene, rename(source, node, meant)),
    )


@live_rule("misspelt-keyword", "api-misuse")
def misspelt_keyword(evidence: Evidence, scene: Scene) -> Advice | None:
    """A TVM function has no parameter of that name. The hint lists the ones that it has."""
    match, call = need(evidence.search(r"got an unexpected keyword argument '(\w+)'")), need(scene.user_call)
    keyword = need(next((k for k in call.node.keywords if k.arg == match[1]), None))
    need(call.function)
    parameters = list(inspect.signature(call.function).parameters)
    meant = {"dim": "axis", "ctx": "device"}.get(match[1]) or nearest(match[1], parameters)
    meant = meant if meant in parameters else None
    edit = call.source.replace(keyword, f"{meant}={call.source.text_of(keyword.value)}") if meant else None
    return Advice(
        f"{code(call.name)} has no parameter {code(match[1])}",
        f"{guess(meant)}It takes {listed(parameters)}.",
        fix=offer(scene, edit),
    )


@live_rule("function-name", "api-misuse", dialect="relax")
def function_name(evidence: Evidence, scene: Scene) -> Advice | None:
    """A compiled module is asked for a function that it does not have. The hint lists those that were compiled."""
    match = need(evidence.parsed("unknown-function"))
    build, written = last_build(scene), scene.last_call_to("compile", "build")
    module = build.module if build else look_up(need(written).argument(0), scene.variables)
    need(scene.frame(r":__getitem__$") and isinstance(module, scene.tvm.IRModule))
    functions = {var.name_hint: type(function).__name__ for var, function in module.functions.items()}
    names = [name for name, kind in functions.items() if kind == "Function"] or list(functions)
    need(match[1] not in names)
    public = [name for name in names if not name.startswith("_")]
    return Advice(
        f"The module has no function {code(match[1])}",
        f"It was compiled with {listed(names)}. A function keeps its name from the `IRModule`; "
        "`export_tvm` uses the method's.",
        respelling=respelling(match[1], public),
    )


@live_rule("packed-function-name", "api-misuse")
def packed_function_name(evidence: Evidence, scene: Scene) -> Advice | None:
    """A model calls a packed function by a name under which nothing is registered. The hint finds the nearest."""
    match = need(evidence.search(r"Cannot find (?:ffi::Function|PackedFunc|(?:global )?function) ([\w.]*\w)"))
    need(scene.respell(match[1], ""))
    register, registry = vocabulary().register_function, sys.modules[vocabulary().registry]
    meant = nearest(match[1], registry.list_global_func_names(), cutoff=0.85)
    return Advice(
        f"Nothing is registered as {code(match[1])}",
        guess(meant)
        + "A packed function is looked up by name, only when it is needed. Register it before that, in this process, "
        f"with {code(f'@{register}({literal(match[1])})')}, or load the library that does.",
        respelling=(match[1], meant) if meant else None,
    )


@live_rule("model-needs-a-machine", "api-misuse", dialect="relax")
def model_needs_a_machine(evidence: Evidence, scene: Scene) -> Advice | None:
    """A compiled Relax model was called directly, as only a TIR kernel can be."""
    call = need(scene.user_call)
    need(evidence.search(r"Expected \d+ arguments when calling|has no function"))
    callee = call.node.func
    written, name = (callee.value, look_up(callee.slice, {})) if isinstance(callee, ast.Subscript) else (callee, "main")
    need(name and type(look_up(written, scene.variables)).__name__ == "VMExecutable")
    through = f"relax.VirtualMachine({call.source.text_of(written)}, tvm.cpu())[{literal(name)}]"
    return Advice(
        "A Relax model runs in a `VirtualMachine`",
        f"Calling the executable reaches only its kernels, not the model's functions. Call {code(through)}.",
        fix=offer(scene, call.source.replace(callee, through), caveat="It runs on the CPU."),
    )
