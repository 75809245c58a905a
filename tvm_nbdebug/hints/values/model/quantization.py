"""The scales and zero points of quantised operators."""

import ast

from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.values.wording import named, operator
from tvm_nbdebug.live.edits import fix, written_operand
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal


@live_rule("quantization-parameter", "shape-type-mismatch")
def quantization_parameter(evidence: Evidence, scene: Scene) -> Advice | None:
    """A QNN operator's scale is not a float32 constant, or its zero point not an int32 one."""
    node = scene.culprit
    if not node or not node.label.startswith("qnn."):
        return None
    wanted = {
        i: "float32" if "scale" in r else "int32" for i, r in enumerate(node.roles) if "scale" in r or "zero" in r
    }
    wrong = [index for index, dtype in wanted.items() if node.inputs[index].dtype not in (dtype, None)]
    if wrong and scene.ill_typed():
        first = wrong[0]
        edits = []
        for index in wrong:
            source, written = written_operand(scene, node, index) or (None, None)
            if source and isinstance(written, ast.Call) and ast.unparse(written.func).endswith(".const"):
                value = source.text_of(written.args[0])
                edits.append(source.replace(written, f"relay.const({value}, {literal(wanted[index])})"))
        return Advice(
            f"{code(node.roles[first])} of {operator(node)} must be {wanted[first]}, not {node.inputs[first].dtype}",
            "Scales are float32 and zero points int32, whatever the dtype of the data. `relay.const` takes its dtype "
            f"from the value, so state it: {code(f'relay.const(value, {literal(wanted[first])})')}.",
            fix=fix(scene, *edits) if len(edits) == len(wrong) else None,
        )
    variable = next((index for index in wanted if node.inputs[index].kind != "constant"), None)
    if variable is None or not evidence.search(r"must be a constant|constant expr|[Ee]xpected? .{0,20}constant"):
        return None
    scene.blame(origin=node.inputs[variable])
    return Advice(
        f"{code(node.roles[variable])} of {operator(node)} must be a constant",
        f"It is {named(node.inputs[variable])}, but TVM turns scales into fixed-point multipliers at compile time. "
        "Make it a `relay.const`, or bind its value with `params=`.",
    )
