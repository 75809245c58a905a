"""A model whose shapes `tvm_nbdebug.repair` has pinned."""

import ast
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.model import is_model, open_model
from tvm_nbdebug.dialects.plain import shape_of, shape_text
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.names import look_up


@live_rule("pinned-to-another-size", "runtime-input-mismatch")
def pinned_to_another_size(_: Evidence, scene: Scene) -> Advice | None:
    """A model that `repair` has pinned is given another size, which its source allows. The fix changes the pin."""
    job = need(scene.job)
    given, source = need(job.run).inputs, need(job.source)
    call = need(next((call for call in scene.calls_named("repair", everywhere=True) if call.argument("shapes")), None))
    pins, original = _value(need(call.argument("shapes")), scene), look_up(need(call.argument(0)), scene.variables)
    need(isinstance(pins, dict) and is_model(original) and is_model(source.model))
    allowed, built = open_model(original).inputs, open_model(source.model).inputs
    need(all(name in built and built[name].shape == tuple(shape) for name, shape in pins.items()))
    shapes = {name: shape_of(given.get(name, given.get(position))) for position, name in enumerate(built)}
    other = need({name: shape for name in pins if (shape := shapes[name]) and shape != tuple(pins[name])})
    need(all(allowed[name].fits(tuple(map(int, shape))) for name, shape in other.items()))
    name, shape = next(iter(other.items()))
    return Advice(
        f"{code(name)} is pinned to {code(shape_text(tuple(pins[name])))}, and is given {code(shape_text(shape))}",
        "`repair(shapes=...)` fixed that size, though the source model takes any. Change the pin, and build again.",
        fix=offer(
            scene,
            call.set("shapes", literal(pins | other)),
            caveat="The model then takes only inputs of the new shapes.",
            alters_results=True,
        ),
    )


def _value(written: ast.expr, scene: Scene) -> Any:
    try:
        return ast.literal_eval(written)
    except ValueError:
        return look_up(written, scene.variables)
