"""Kernels that build, and that their device will refuse."""

from tvm_nbdebug.dialects.kernels import excesses, loop_names
from tvm_nbdebug.fixes.edits import last_build
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene


@live_rule("kernel-over-limit", "gpu-limit", on_success=True)
def kernel_over_limit(_: Evidence, scene: Scene) -> Advice | None:
    """A kernel asks for more threads or shared memory than its target allows. TVM builds it without a word."""
    found = need(list(excesses(scene.recording.kernels)))
    build = last_build(scene)
    loops = loop_names(build.module) if build and build.module is not None else {}
    rows = []
    for excess in found:
        names = {tag: loops.get((tag, size)) or loops.get((tag, None)) or tag for tag, size in excess.parts.items()}
        labels = {tag: tag if name == tag else f"loop {name} on {tag}" for tag, name in names.items()}
        parts = ", ".join(f"{labels[tag]}: {size:,}" for tag, size in excess.parts.items())
        asked = f"{excess.asked:,} {'bytes of shared memory' if 'memory' in excess.attribute else 'threads'}"
        limit = f"{excess.limit:,} on the largest devices" if excess.is_usual else f"{excess.attribute}={excess.limit}"
        rows.append([excess.kernel, asked, limit, parts])
    remedies = {
        "thread": "Split the loop, and bind only its inner part to `threadIdx` and the rest to `blockIdx`.",
        "memory": "Make the shared buffer smaller: `compute_at` it under a loop over tiles.",
    }
    allows = "few devices allow more than" if found[0].is_usual else "its target allows"
    return Advice(
        f"{code(found[0].kernel)} needs {rows[0][1]} in a block, and {allows} {found[0].limit:,}",
        "The build does not check this, so it fails only when it is launched. "
        + " ".join(remedy for word, remedy in remedies.items() if any(word in e.attribute for e in found))
        + " If your device allows more, say so in the target.",
        table=[["kernel", "needs", "limit", "from"], *rows],
        confidence="medium" if found[0].is_usual else "high",
    )
