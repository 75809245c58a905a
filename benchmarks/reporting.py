"""What a report costs, in time, in the notebook and in memory. It needs TVM 0.19."""

import json
from textwrap import indent

from benchmarks.timing import median_ratio, timed_kernel
from tests.cells import MALI
from tests.kernel import Kernel

_FORMATTERS = """
import io, sys
from rich.console import Console
from rich.traceback import Traceback
from tvm_nbdebug.debugger.reports import diagnose
from tvm_nbdebug.notebook.display import bundle

from tvm_nbdebug.debugger.report_store import report_store
scene, error = report_store.origin(report_store.report()).scene, sys.last_value
info = type(error), error, error.__traceback__
"""
_OURS = "bundle(diagnose(error, scene.recording, scene.program)[0]);"
_IPYTHON = "get_ipython().InteractiveTB.structured_traceback(*info);"
_RICH = "Console(file=io.StringIO(), force_terminal=True).print(Traceback.from_exception(*info))"
_RESNET_50 = """%%tvmdebug
from tvm.relay import testing
mod, params = testing.resnet.get_workload(num_layers=50, layout="NHWC", image_shape=(224, 224, 3))
relay.build(mod, target=tvm.target.Target("opencl -device=mali", host="llvm"), params=params)
"""
_HEAVY = """%%tvmdebug
import numpy as np
weights = relay.const(np.ones((5000, 5000), "float32"))
relay.build(tvm.IRModule.from_expr(relay.add(relay.var("x", shape=(3,)), weights)), "llvm")
"""


def measure() -> list[tuple[str, float, float]]:
    with timed_kernel() as kernel:
        failing = median_ratio(kernel, f"%%tvmdebug\n{MALI}", MALI, 15)
        silent = median_ratio(kernel, f"try:\n{indent(MALI, '    ')}except ValueError:\n    pass", MALI, 15)
        kernel.run(f"%%tvmdebug\n{MALI}")
        kernel.check(_FORMATTERS)
        against = [median_ratio(kernel, _OURS, other, 15) for other in (_IPYTHON, _RICH)]
        saved = len(json.dumps(kernel.run(_RESNET_50).bundles[0], indent=1)) / 1000
        kernel.check("del mod, params, scene, error, info")
        early, late = _megabytes_after(kernel, 20), _megabytes_after(kernel, 180)
    return [
        ("The failing Mali cell with its report, against IPython's traceback", failing, 0.5),
        ("The same cell with no output at all, against IPython's traceback", silent, 0.5),
        ("Building and rendering that report, against IPython's formatter", against[0], 1.0),
        ("Building and rendering that report, against rich.traceback", against[1], 1.0),
        ("Kilobytes saved for a ResNet-50 failure", saved, 300),
        (f"Memory after 200 failures that hold 100 MB each, against {early:.0f} MB after 20", late / early, 1.1),
    ]


def _megabytes_after(kernel: Kernel, failures: int) -> float:
    for _ in range(failures):
        kernel.run(_HEAVY, interactive=True)
    return float(kernel.check("import psutil\npsutil.Process().memory_info().rss / 1e6").value)
