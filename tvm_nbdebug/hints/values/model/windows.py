"""Pools and convolutions whose window does not fit their input."""

from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.values.wording import operator
from tvm_nbdebug.live.edits import fix, set_attributes
from tvm_nbdebug.live.scene import Scene


@live_rule("window-too-large", "shape-type-mismatch")
def window_too_large(_: Evidence, scene: Scene) -> Advice | None:
    """A pool's or a convolution's window is larger than its input, which TVM notices much later, if at all."""
    return too_large_window(scene)


def too_large_window(scene: Scene) -> Advice | None:
    windows = (n for n in scene.graph.operators() if "pool" in n.label or "conv" in n.label)
    node = next((n for n in windows if any(isinstance(size, int) and size <= 0 for size in (n.shape or ())[1:])), None)
    if not node or not node.shape or not node.inputs[0].shape:
        return None
    scene.blame(node)
    layout = node.attributes.get("data_layout") or node.attributes["layout"]
    sizes = tuple(size for axis, size in zip(layout, node.inputs[0].shape, strict=False) if axis in "DHW")
    result = f"so its result has the shape {code(shape_text(node.shape))}"
    if "pool_size" not in node.attributes:
        explanation = f"The input is only {code(shape_text(sizes))}, {result}. Add `padding`, or shrink less before it."
        return Advice(f"The kernel of {operator(node)} is larger than its input", explanation)
    window = node.attributes["pool_size"]
    fitted = tuple(min(pair) for pair in zip(window, sizes, strict=True))
    whole = "`global_avg_pool2d`" if scene.has_relay else "`adaptive_avg_pool2d`"
    return Advice(
        f"The window of {operator(node)} is larger than its input",
        f"`pool_size` is {code(shape_text(window))}, but the input has shrunk to {code(shape_text(sizes))} by here, "
        f"{result}. Pool over what is there, or use {whole} or its `max` twin, which fit any size.",
        fix=fix(scene, *set_attributes(scene, node, pool_size=fitted), caveat=f"The window becomes {fitted}."),
    )
