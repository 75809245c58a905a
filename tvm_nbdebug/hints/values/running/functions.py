"""Functions that a compiled model does not have, or cannot find."""

import ast
import sys
from typing import Any

from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code, guess, listed, nearest, respelling
from tvm_nbdebug.live.edits import fix, last_build
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.live.user_call import look_up


@live_rule("function-name", "api-misuse")
def function_name(evidence: Evidence, scene: Scene) -> Advice | None:
    """A compiled module is asked for a function that it does not have. The hint lists those that were compiled."""
    match = evidence.search(r"Module has no function '(\w+)'")
    if not match or scene.has_relay or not scene.frame(r":__getitem__$") or (module := _compiled(scene)) is None:
        return None
    functions = {var.name_hint: type(function).__name__ for var, function in module.functions.items()}
    names = [name for name, kind in functions.items() if kind == "Function"] or list(functions)
    if match[1] in names:
        return None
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
    match = evidence.search(
        r"Cannot find (?:ffi::Function|PackedFunc|global function) ([\w.]*\w)",
        r"Cannot find function ([\w.]*\w) in (?:the imported modules|registry|either)",
    )
    if not match or not scene.respell(match[1], ""):  # one that the user never wrote is TVM's own
        return None
    register = "register_func" if hasattr(scene.tvm, "register_func") else "register_global_func"
    registry = sys.modules["tvm._ffi.registry" if scene.has_relay else "tvm_ffi.registry"]
    meant = nearest(match[1], registry.list_global_func_names(), cutoff=0.85)
    return Advice(
        f"Nothing is registered as {code(match[1])}",
        guess(meant)
        + "A packed function is looked up by name, only when it is needed. Register it before that, in this process, "
        f"with {code(f'@tvm.{register}({literal(match[1])})')}, or load the library that does.",
        respelling=(match[1], meant) if meant else None,
    )


@live_rule("model-needs-a-machine", "api-misuse")
def model_needs_a_machine(evidence: Evidence, scene: Scene) -> Advice | None:
    """A compiled Relax model was called directly, as only a TIR kernel can be."""
    call = scene.user_call
    if not call or scene.has_relay or not evidence.search(r"Expected \d+ arguments when calling|has no function"):
        return None
    callee = call.node.func
    written, name = (callee.value, look_up(callee.slice, {})) if isinstance(callee, ast.Subscript) else (callee, "main")
    if type(look_up(written, scene.variables)).__name__ != "VMExecutable" or not name:
        return None
    through = f"relax.VirtualMachine({call.source.text_of(written)}, tvm.cpu())[{literal(name)}]"
    return Advice(
        "A Relax model runs in a `VirtualMachine`",
        f"Calling the executable reaches only its kernels, not the model's functions. Call {code(through)}.",
        fix=fix(scene, call.source.replace(callee, through), caveat="It runs on the CPU."),
    )


def _compiled(scene: Scene) -> Any:
    """The `IRModule` of the latest build, watched or not."""
    build, written = last_build(scene), scene.last_call_to("compile", "build")
    module = build.module if build else look_up(written.argument(0) if written else None, scene.variables)
    return module if isinstance(module, scene.tvm.IRModule) else None
