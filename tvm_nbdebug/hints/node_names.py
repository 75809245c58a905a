"""A model's values, in the user's own terms."""

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene


def named(node: Node) -> str:
    """ "`w18`", "`nn.conv2d` `features.17`" or "the result of `nn.relu`"."""
    leaf = node.leaf
    if leaf and leaf.name:
        return code(leaf.name)
    if leaf:
        return "a constant"
    return f"the result of {operator(node)}"


def operator(node: Node) -> str:
    return f"{code(node.label)} {code(node.name)}" if node.name else code(node.label)


def shaped(node: Node) -> str:
    """ "`x`, of shape `(1, 4)`"."""
    return f"{named(node)}, of shape {code(shape_text(node.shape or ()))}"


def origin_sentence(scene: Scene, origin: Node, subject: str) -> str:
    """Where a value came from, with the cell's line if that is known."""
    call = scene.made_by(origin)
    line = f" on line {call.node.lineno}" if call and call.source is scene.program.sources[-1] else ""
    if origin.kind != "operator":
        return f"{subject} comes from {named(origin)}{line}."
    weights = [source.leaf.name for source in origin.inputs[1:] if source.leaf and source.leaf.name]
    return f"{subject} comes from {operator(origin)}{line}" + (f", with weight {code(weights[0])}." if weights else ".")
