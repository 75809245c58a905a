"""Reducing a failure takes a fraction of the build that failed. It needs TVM 0.19."""

import io
import os
import time
from contextlib import redirect_stdout

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tvm_nbdebug.debugger.report_store import report_store

MALI_RESNET = """
import tvm
from tvm import relay
from tvm.relay import testing

mod, params = testing.resnet.get_workload(num_layers=50, layout="NHWC", image_shape=(224, 224, 3))
target = tvm.target.Target("opencl -device=mali", host="llvm")
"""
FAILED_BUILD = """%%tvmdebug
relay.build(mod, target=target, params=params)
"""


def measure() -> list[tuple[str, float, float]]:
    """(what, ratio, upper target) for each comparison. Times are wall clock: the work is in other processes."""
    os.environ["TOPHUB_LOCATION"] = "NONE"
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    _, build, reduction = (
        _seconds(shell, cell) for cell in (f"%load_ext tvm_nbdebug\n{MALI_RESNET}", FAILED_BUILD, "%tvmdebug reduce")
    )
    reduced = report_store.report().reduced
    return [
        ("Reducing NHWC ResNet-50 on Mali, against its failed build", reduction / build, 0.25),
        (f"Operators left of its {reduced.original_operators}, against two", reduced.operators / 2, 1.0),
    ]


def _seconds(shell: InteractiveShell, cell: str) -> float:
    start = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        shell.run_cell(cell, store_history=True)
    return time.perf_counter() - start
