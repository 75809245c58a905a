"""Differentiating a Relax function."""

from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.live.edits import fix, operators_of, with_passes
from tvm_nbdebug.live.scene import Scene


@live_rule("loss-not-scalar", "shape-type-mismatch")
def loss_not_scalar(evidence: Evidence, scene: Scene) -> Advice | None:
    """`Gradient` differentiates a float scalar, and the function returns a tensor."""
    match = evidence.search(r"differentiation target must be a float scalar.{0,80}? target \S+ is (.+)")
    if not match:
        return None
    loss = next(reversed(scene.graph.operators()), None)
    call = scene.made_by(loss) if loss and loss.shape and "float" in (loss.dtype or "") else None
    edit = call.replace(f"{operators_of(scene, loss)}.sum({call.source.text_of(call.node)})") if call and loss else None
    return Advice(
        "The loss must be a float scalar",
        f"The function returns {code(match[1])}. Reduce it over every axis with `sum` or `mean`, or choose a scalar "
        "among several results with `target_index`.",
        fix=fix(scene, edit, caveat="The loss becomes the sum of its elements."),
    )


@live_rule("gradient-needs-dataflow", "pass-internal-check")
def gradient_needs_dataflow(evidence: Evidence, scene: Scene) -> Advice | None:
    """`Gradient` takes a function whose whole body is one dataflow block."""
    if not evidence.search(r"only support one dataflow block"):
        return None
    return Advice(
        "`Gradient` needs the function's body in one dataflow block",
        "Put it under `with R.dataflow():` or `with bb.dataflow():`, or run `ConvertToDataflow` first. "
        "Control flow and impure calls cannot be differentiated.",
        fix=fix(scene, with_passes(scene, "relax.transform.ConvertToDataflow(min_size=1)")),
    )
