"""Weights that a Relax model takes as arguments."""

from typing import Any

from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code, listed
from tvm_nbdebug.live.edits import fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.live.user_call import UserCall, look_up
from tvm_nbdebug.report import Fix

_RANDOM = "np.random.rand(*map(int, p.shape)).astype(str(p.dtype))"


@live_rule("weights-not-passed", "runtime-input-mismatch")
def weights_not_passed(evidence: Evidence, scene: Scene) -> Advice | None:
    """A Relax function was called without its weights, or with all of them in one list. The hint finds them."""
    match = evidence.search(r"Invoking function (\w+) expects \d+ arguments \(([^)]*)\), but (\d+) arguments")
    call = scene.user_call
    if not match or not call or not call.node.args:
        return None
    function, names, given = match[1], match[2].split(", "), int(match[3])
    last = call.node.args[-1]
    packed = look_up(last, scene.variables)
    if isinstance(packed, list | tuple) and given - 1 + len(packed) == len(names):
        text = call.source.text_of(last)
        return Advice(
            f"{code(text)} is passed as one argument",
            f"{code(function)} takes each of its {len(packed)} weights separately. Unpack them: {code(f'*{text}')}.",
            fix=fix(scene, call.source.replace(last, f"*{text}")),
        )
    if not (missing := names[given:]):
        return None
    device = next((c.text(1) or c.text("device") for c in scene.calls_named("VirtualMachine")), None) or "tvm.cpu()"
    found = (_as_arguments(name, value, function, missing, device) for name, value in scene.variables.items())
    if not (weights := next(filter(None, found), None)):
        return None
    return Advice(
        f"{code(function)} was called without its {len(missing)} weights",
        f"It also takes {listed(missing)}. `export_tvm` and `detach_params` leave weights out of the module, so "
        "they follow the data in every call: `vm[name](x, *params)`.",
        fix=_append(scene, call, weights),
    )


def _as_arguments(name: str, value: Any, function: str, missing: list[str], device: str) -> str | None:
    """An expression for the missing weights, if this variable holds them."""
    if isinstance(value, dict) and isinstance(value.get(function), list):
        name, value = f"{name}[{literal(function)}]", value[function]
    if isinstance(value, dict) and list(value) == missing:
        name, value = f"{name}.values()", list(value.values())
    if not isinstance(value, list) or len(value) != len(missing):
        return None
    kinds = {type(item).__name__ for item in value}
    if kinds == {"tuple"} and [pair[:1] for pair in value] == [(weight,) for weight in missing]:
        is_loaded = all(getattr(pair[-1], "data", None) is not None for pair in value)
        return f"[tvm.runtime.tensor({'p.data.numpy()' if is_loaded else _RANDOM}, {device}) for _, p in {name}]"
    if kinds == {"ndarray"}:
        return f"[tvm.runtime.tensor(array, {device}) for array in {name}]"
    return name if all(hasattr(item, "numpy") for item in value) else None


def _append(scene: Scene, call: UserCall, weights: str) -> Fix | None:
    last = call.node.args[-1]
    caveat = "The module's parameters hold no data, so random values stand in: load your own."
    edit = call.source.replace(last, f"{call.source.text_of(last)}, *{weights}")
    return fix(scene, edit, caveat=caveat if _RANDOM in weights else None)
