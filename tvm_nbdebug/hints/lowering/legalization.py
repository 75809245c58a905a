"""Relax operators that `LegalizeOps` skipped."""

import ast

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.fixes.edits import build_call
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.hints.node_names import named, operator, origin_sentence, shaped
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.source import first_line

_SKIPPED = "`LegalizeOps` silently skips an operator with an unknown shape"
_LOST_BY_THE_IMPORTER = "The importer left that result without one. Investigate looks for a repair that keeps it."


@live_rule("unknown-shape", "relax-op-not-legalized")
def unknown_shape(evidence: Evidence, scene: Scene) -> Advice | None:
    """An operator was not lowered because a shape is unknown. The hint finds where the shape was lost."""
    node = need(scene.culprit)
    need(evidence.parsed("not-legalized") and _is_unshaped(node))
    lost = node
    while earlier := next((source for source in lost.inputs if _is_unshaped(source)), None):
        lost = earlier
    origin = lost if lost is not node else None
    if lost.kind == "input":
        explanation = f"{_SKIPPED}, such as {operator(node)}. Annotate the input with a shape; symbolic sizes will do."
        return Advice(f"{named(lost)} has no shape", explanation, origin=origin)
    sizes = [size for source in lost.inputs for size in _symbols(source)]
    twin = next((str(a) for a in sizes for b in sizes if str(a) == str(b) and hash(a) != hash(b)), None)
    if twin:
        return Advice(
            f"Two different symbolic sizes are both named {code(twin)}",
            f"Variables are compared by identity, not by name, so TVM cannot prove that the inputs of {operator(lost)} "
            f"agree, and its result has an unknown shape. {_SKIPPED}. Use one variable for both.",
            fix=_share_variable(scene, twin),
            origin=origin,
        )
    operands = " and ".join(shaped(source) for source in lost.inputs if source.shape is not None)
    reads = f" It reads {operands}." * bool(operands)
    is_imported = bool(scene.job and scene.job.source)
    remedy = _LOST_BY_THE_IMPORTER if is_imported else "Give that result a symbolic shape with `match_cast`."
    return Advice(
        f"{operator(node)} has an unknown shape, so it was never lowered",
        f"{origin_sentence(scene, lost, 'The unknown shape')}{reads} {_SKIPPED}. {remedy}",
        fault="unknown" if is_imported else "user",
        origin=origin,
    )


@live_rule("pipeline-does-not-lower", "relax-op-not-legalized")
def pipeline_does_not_lower(evidence: Evidence, scene: Scene) -> Advice | None:
    """The build was given the user's own Relax pipeline, which replaces the one that lowers the model."""
    call, node = need(build_call(scene)), scene.culprit
    written = need(call.argument("relax_pipeline") or call.argument("pipeline"))
    need(evidence.parsed("not-legalized") and not (node and _is_unshaped(node)))
    text, default = call.source.text_of(written), 'relax.get_pipeline("default_build")'
    own = f"relax.get_pipeline({text})" if isinstance(look_up(written, scene.variables), str) else text
    need("default" not in text and text != "None")
    return Advice(
        "This Relax pipeline does not lower the model",
        f"{code(text)} replaces the default pipeline, with its `LegalizeOps`, `CallTIRRewrite` and memory planning. "
        f"Run {code(default)} after yours.",
        fix=offer(scene, call.source.replace(written, f"tvm.transform.Sequential([{own}, {default}])")),
    )


@live_rule("no-lowering-for-layout", "relax-op-not-legalized")
def no_lowering_for_layout(evidence: Evidence, scene: Scene) -> Advice | None:
    """`LegalizeOps` ran, and skipped an operator because its lowering covers only channels-first data."""
    node = need(scene.culprit)
    need(evidence.parsed("not-legalized") and not any(map(_is_unshaped, [node, *node.inputs])))
    layout = node.attributes.get("data_layout") or node.attributes.get("layout") or "NC"
    need(not layout.startswith("NC") and any(run.name == "LegalizeOps" for run in scene.recording.passes))
    wanted = f"NC{layout[1:].replace('C', '')}"
    return Advice(
        f"TVM has no lowering for this {operator(node)} in {layout}",
        f"Its shapes are known, so `LegalizeOps` skipped it for its attributes, without a word. "
        f"Use the layout {wanted}, with `permute_dims` around it.",
        fault="tvm",
        confidence="medium",
    )


def _is_unshaped(node: Node) -> bool:
    return hasattr(node.type, "ndim") and node.shape is None


def _symbols(node: Node) -> list[object]:
    sizes = zip(node.shape or (), getattr(getattr(node.type, "shape", None), "values", ()), strict=False)
    return [symbol for size, symbol in sizes if isinstance(size, str)]


def _share_variable(scene: Scene, name: str) -> Offer:
    calls = [c for c in scene.calls_named("Var", "SizeVar", "var") if c.text(0) in (literal(name), repr(name))]
    if not calls or not name.isidentifier():
        return None
    first, shared = calls[-1], f"shared_{name}"
    above: list[ast.stmt] = [s for s in first.source.tree.body if first_line(s) <= first.node.lineno]
    definition = first.source.insert_before(above[-1], f"{shared} = {first.source.text_of(first.node)}")
    return offer(scene, definition, *(call.replace(shared) for call in calls), caveat="Both sizes must be equal.")
