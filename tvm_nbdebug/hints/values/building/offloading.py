"""Functions that were marked for an external code generator."""

from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule
from tvm_nbdebug.hints.messages.phrases import code, listed
from tvm_nbdebug.live.edits import fix, with_passes, without_passes
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Fix

_NO_OFFLOAD = "Nothing is offloaded: TVM compiles these operators itself."
_PARTITIONING = (
    *("MergeComposite", "AnnotateTarget", "MergeCompilerRegions", "PartitionGraph"),
    *("FuseOpsByPattern", "MergeCompositeFunctions", "RunCodegen"),
)


@live_rule("composite-left-over", "byoc")
def composite_left_over(evidence: Evidence, scene: Scene) -> Advice | None:
    """Functions from `MergeComposite` reached the ordinary build. The hint names their patterns."""
    if not scene.has_relay or evidence.report.layer != "te-compiler" or not evidence.search(r"(?i)primitive func"):
        return None
    attributes = (node.expr.attrs for node in scene.graph.nodes if node.label == "function")
    patterns = [str(attrs["Composite"]) for attrs in attributes if attrs is not None and "Composite" in attrs.keys()]  # noqa: SIM118
    if not patterns:
        return None
    compiler = patterns[0].partition(".")[0]
    return Advice(
        f"No code generator has claimed {listed(patterns)}",
        "`MergeComposite` only wraps matched operators in functions, which TVM's own code generators cannot lower. "
        f"To offload them, go on with `AnnotateTarget` for {code(compiler)}, `MergeCompilerRegions` "
        "and `PartitionGraph`. To let TVM compile them, inline them again with `DefuseOps`.",
        fix=fix(
            scene, with_passes(scene, "relay.transform.InferType()", "relay.transform.DefuseOps()"), caveat=_NO_OFFLOAD
        ),
    )


@fixes("external-codegen-missing")
def do_not_partition(_: Evidence, scene: Scene) -> Fix | None:
    return fix(scene, *without_passes(scene, *_PARTITIONING), caveat=_NO_OFFLOAD)
