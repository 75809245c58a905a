"""Kernels that build, and that touch the wrong memory whatever they are given."""

from collections.abc import Iterator
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.tir.faults import KernelFault, described
from tvm_nbdebug.dialects.tir.functions import inserts_barriers, kernels_in
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.live.kernels import memory_fault
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.ledger import KERNEL_JOB
from tvm_nbdebug.usercode.kernels import kernel_names

#: Every watched build pays for this, so it looks at only so many of a cell's kernels.
_MOST_KERNELS = 4


@live_rule("kernel-memory-fault", "kernel-memory", on_success=True)
def kernel_memory_fault(_: Evidence, scene: Scene) -> Advice | None:
    """A kernel of yours has an index out of bounds, a race or an uninitialised read whatever its data."""
    fault, is_latest = need(next(_certain_faults(scene), None))
    line = memory_fault(fault, scene.program).line
    return Advice(
        fault.title + f", at line {line}" * bool(line),
        f"{fault.detail} {fault.advice}" + " `%tvmdebug compare` checks all of it." * is_latest,
    )


def _certain_faults(scene: Scene) -> Iterator[tuple[KernelFault, bool]]:
    """Each with whether it is of the latest build."""
    results = (call.result for call in reversed(scene.recording.calls.values()))
    earlier = (getattr(result, "__dict__", {}).get(KERNEL_JOB) for result in results)
    jobs = {job.build: job for job in [scene.recording.job, *earlier] if job and job.build and not job.steps}
    kernels = [(*pair, build) for build, job in jobs.items() for pair in _own_kernels(scene, job.module, build).items()]
    if not kernels:
        return
    from tvm_nbdebug.dialects.tir.interpreter import Interpreter, InterpreterError

    for name, function, build in kernels[:_MOST_KERNELS]:
        try:
            faults = Interpreter(function, inserts_barriers=inserts_barriers(build)).certain_faults()
        except InterpreterError:
            continue
        yield from ((described(fault, name), build is next(iter(jobs))) for fault in faults)


def _own_kernels(scene: Scene, module: Any, build: Any) -> dict[str, Any]:
    """A kernel that was built alone, or those of a model that are in the user's TVMScript."""
    if module is None:
        return {}
    if not dialects.current().is_model(module):
        return kernels_in(module, build)
    written = kernel_names(scene.program.all_sources)
    return {name: f for name, f in kernels_in(module, build).items() if name in written} if written else {}
