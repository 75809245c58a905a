"""`python -m benchmarks.sweep [CELL.py ...]`: how often Investigate finds a verified fix with every rule switched off.

Without files it takes `failures.py`. `--upstream` takes `upstream.py`, and leaves the rules on.
Each verified fix is then run in the kernel, to see that the claim is true.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.failures import cells
from benchmarks.upstream import CELLS
from tests.kernel import Kernel, started_kernel

_NO_RULES = "import tvm, tvm_nbdebug.debugger.reports as _reports\n_reports.find_hints = lambda _: []"
_RESET = "%reload_ext tvm_nbdebug\n%reset -f\nget_ipython().compile._filename_map.clear()"


def investigate(kernel: Kernel, name: str, cell: str) -> tuple[bool, bool, int] | None:
    """Whether a fix was verified, whether that was false, and the trials. None unless a pass, build or run fails."""
    kernel.check(_RESET)
    if not (first := kernel.run(f"%%tvmdebug --isolate\n{cell}", faults_expected=True).report) or not first.error:
        return None
    if first.origin != "crash":
        kernel.run(f"%%tvmdebug\n{cell}", faults_expected=True)
    report = kernel.run("%tvmdebug investigate --timeout=200").report
    finding = report.hints[0]
    if not report.experiments and first.origin != "crash" and not first.passes:
        return None
    is_verified = bool(finding.fix and finding.fix.status in ("runs", "matches"))
    is_false = is_verified and kernel.run(finding.fix.code).status != "ok"
    trials = len(report.experiments)
    print(f"{name:<40} {finding.fix.status if is_verified else '':<8} {trials:>3}  {finding.title}", flush=True)
    return is_verified, is_false, trials


def main() -> None:
    os.environ["TOPHUB_LOCATION"] = "NONE"
    with tempfile.TemporaryDirectory() as folder, started_kernel(Path(folder)) as kernel:
        is_upstream = sys.argv[1:] == ["--upstream"]
        kernel.check("import tvm" if is_upstream else _NO_RULES)
        given = {Path(name).stem: Path(name).read_text() for name in sys.argv[1:] if not is_upstream}
        chosen = (CELLS if is_upstream else given) or cells(kernel.check("hasattr(tvm, 'compile')").value == "False")
        results = [investigate(kernel, *item) for item in chosen.items()]
    verified, false, trials = zip(*filter(None, results), strict=True)
    print(f"{sum(verified)} of {len(verified)} verified, {sum(false)} falsely; a median of {median(trials):g} trials")


if __name__ == "__main__":
    main()
