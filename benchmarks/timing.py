"""Cells timed side by side in one real kernel."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.kernel import Kernel, started_kernel

# Around the kernel's whole handling of a cell, so that our events count and the client's sockets do not.
_STOPWATCH = """
import time
def _timed(execute, clock):
    async def timed(*args, **kwargs):
        start = clock()
        try:
            return await execute(*args, **kwargs)
        finally:
            _times.append(clock() - start)
    return timed

_times = []
get_ipython().kernel.do_execute = _timed(get_ipython().kernel.do_execute, time.{clock})
"""


@contextmanager
def timed_kernel(clock: str = "perf_counter", *, load: bool = True) -> Iterator[Kernel]:
    with tempfile.TemporaryDirectory() as folder, started_kernel(Path(folder), load=load) as kernel:
        kernel.check(_STOPWATCH.format(clock=clock))
        yield kernel


def seconds(kernel: Kernel, cell: str) -> float:
    """One run of a cell, as JupyterLab asks for it."""
    kernel.run(cell, interactive=True)
    return float(kernel.check("_times[-1]").value)


def median_ratio(kernel: Kernel, cell: str, baseline: str, pairs: int) -> float:
    """Each pair runs back to back, in alternating order, after one pair that is not counted."""
    ratios = []
    for index in range(pairs + 1):
        times = {text: seconds(kernel, text) for text in ((cell, baseline) if index % 2 else (baseline, cell))}
        ratios.append(times[cell] / times[baseline])
    return median(ratios[1:])
