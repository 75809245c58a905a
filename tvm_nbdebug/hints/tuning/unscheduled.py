"""Builds whose heavy kernels have no schedule."""

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import builds_model, target_text
from tvm_nbdebug.dialects.products import is_product, operations
from tvm_nbdebug.dialects.tir.reading import functions_in, is_scheduled
from tvm_nbdebug.fixes.edits import last_build
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.ledger import ledger

#: Plain loops take some ten milliseconds for this many operations. A model with fewer is a toy.
_HEAVY = 20_000_000


@live_rule("unscheduled-kernels", "fallback-config", on_success=True, dialect="relax")
def unscheduled_kernels(_: Evidence, scene: Scene) -> Advice | None:
    """A model with heavy products or convolutions was built for a CPU, and nothing gave them a schedule."""
    call, dialect = need(last_build(scene)), dialects.current()
    job = need(ledger.job_of(call.result))
    build = need(job.build)
    need(builds_model(build) and dialect.is_model(call.module) and not build.context.records)
    need((target_text(build.target) or "llvm").startswith("llvm"))
    need(build.options.get("relax_pipeline") in (None, "default", "default_build"))
    need(not (call.module.attrs and "external_mods" in call.module.attrs))
    need(not any(map(is_scheduled, functions_in(call.module).values())))
    graph = next((graph for built, graph in scene.builds if built is call and not job.steps), None)
    heavy = [node for node in (graph or dialect.read(job.module)).operators() if is_product(node.label)]
    need(sum(operations(node) or 0 for node in heavy) >= _HEAVY)
    return Advice(
        "The heavy kernels have no schedule",
        "For a CPU, TVM builds products and convolutions as plain loops, with no tiles, vectors or threads. That is "
        "often tens of times slower than it need be. `%tvmdebug profile` times the kernels and finds a faster build.",
        fault="unknown",
    )
