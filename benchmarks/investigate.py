"""Investigating a large model costs little more than the one build that proves its fix. It needs TVM 0.19."""

from benchmarks.reduce import FAILED_BUILD, MALI_RESNET
from benchmarks.timing import seconds, timed_kernel

_WITHOUT_HINTS = (
    "from tvm_nbdebug.debugger.report_store import report_store\nreport = report_store.report()\nreport.hints = []"
)


def measure() -> list[tuple[str, float, float]]:
    with timed_kernel() as kernel:
        kernel.check(MALI_RESNET)
        kernel.run(FAILED_BUILD)
        kernel.check(_WITHOUT_HINTS)
        search = seconds(kernel, "%tvmdebug investigate --timeout=280")
        kernel.check("assert report.hints[0].fix.status == 'runs'")
        build = seconds(kernel, "exec(report.hints[0].fix.code)")
    return [("Investigating NHWC ResNet-50 on Mali, against one build of its fix", search / build, 1.2)]
