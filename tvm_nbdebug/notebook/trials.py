"""`--isolate`, `verify`, `reduce`, and the report of a crash that an earlier kernel left."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from tvm_nbdebug.live.program import Program
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.notebook.display import one_line
from tvm_nbdebug.notebook.kernel import Isolated, Kernel
from tvm_nbdebug.notebook.options import Options, drop_header
from tvm_nbdebug.report import Report
from tvm_nbdebug.search.definitions import standalone
from tvm_nbdebug.search.reduce import reduce
from tvm_nbdebug.search.verify import verify
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell

if TYPE_CHECKING:
    from tvm_nbdebug.notebook.cells import CellWatcher

#: Long enough for a tuning run, and short enough that a hung copy does not hold a batch job for good.
ISOLATE_SECONDS = 3600


def isolate(cells: "CellWatcher", body: str, options: Options) -> None:
    """Run the cell in a copy of the kernel, and end as it did."""
    text = "".join(drop_header(["%%tvmdebug\n", *body.splitlines(keepends=True)]))
    cell = Cell(text, cells.shell.displayhook.prompt_count, cells.running_id)
    outcome = Kernel(cells.shell, cells.program).try_cell(
        cell, options.timeout or ISOLATE_SECONDS, visible=True, keep_ir=options.passes, with_locals=options.locals
    )
    if report := outcome.report:
        cells.failures.add(report, Isolated(cell, outcome.call) if report.error else None)
        cells.show(report, options)
    if raised := outcome.raised:
        error = type(raised.name, (Exception,), {})(raised.text)
        lines = [one_line(error, report)] if report else raised.traceback
        error._render_traceback_ = lambda: lines
        raise error


def replay(cells: "CellWatcher", action: str, report: Report, seconds: float | None = None) -> None:
    """Verify or reduce, which changes the report."""
    kernel, scene = Kernel(cells.shell, cells.program), cells.failures.scene(report)
    limit = [seconds] if seconds else []
    if action == "verify":
        verify(report, kernel, scene if isinstance(scene, Scene) else None, *limit)
    else:
        reduce(report, kernel, scene, *limit)


def reproducer(cells: "CellWatcher", report: Report) -> str:
    """Code that fails as the report says: the reduced script, or where there can be none, the user's own."""
    if not report.reduced:
        try:
            replay(cells, "reduce", report)
        except TrialError as error:
            print(f"The notebook will hold your own code, unchecked, because {error}.")
    if report.reduced:
        return report.reduced.code
    scene = cells.failures.scene(report)
    if isinstance(scene, Scene):
        *earlier, last = scene.program.sources
        return standalone(last.text, earlier, cells.shell.user_ns)
    earlier = [source for source in cells.program(None).sources if (source.cell or 0) < (scene.cell.number or 0)]
    return standalone(cells.shell.transform_cell(scene.cell.text), earlier, cells.shell.user_ns)


def show_crash(cells: "CellWatcher", record: Path) -> None:
    crash = Crash.read(record, None)
    when = time.strftime("%H:%M on %Y-%m-%d", time.localtime(record.stat().st_mtime))
    if not crash.error:
        where = f", in the pass {crash.failed_pass}" if crash.failed_pass else ""
        print(
            f"This notebook's last kernel ended while cell [{crash.cell.number}] was running{where} (about {when}). "
            "It left no sign of a crash: it was restarted, or killed, as happens when memory runs out."
        )
        return
    report = Kernel(cells.shell, cells.program).crash_report(crash, Program())
    report.notices.append(
        f"This crash ended the notebook's last kernel (about {when}). To verify or reduce it, run the cells above "
        "it, and then its cell under %%tvmdebug --isolate."
    )
    cells.failures.add(report)
    cells.show(report, Options())
