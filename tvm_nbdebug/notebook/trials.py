"""`--isolate`, an exported notebook's code, and the report of a crash that an earlier kernel left."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from tvm_nbdebug.debugger import searches
from tvm_nbdebug.debugger.report_store import Isolated, report_store
from tvm_nbdebug.notebook.display import one_line
from tvm_nbdebug.notebook.options import Options, drop_header
from tvm_nbdebug.report import Report
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell
from tvm_nbdebug.usercode.code import UserCode

if TYPE_CHECKING:
    from tvm_nbdebug.notebook.cells import CellWatcher

#: Long enough for a tuning run, and short enough that a hung copy does not hold a batch job for good.
ISOLATE_SECONDS = 3600


def isolate(cells: "CellWatcher", body: str, options: Options) -> None:
    """Run the cell in a copy of the kernel, and end as it did."""
    text = "".join(drop_header(["%%tvmdebug\n", *body.splitlines(keepends=True)]))
    cell, host = Cell(text, cells.shell.displayhook.prompt_count, cells.running_id), cells.host()
    ending = host.try_cell(
        cell, options.timeout or ISOLATE_SECONDS, visible=True, keep_ir=options.passes, with_locals=options.locals
    )
    if report := ending.report:
        report_store.add(report, Isolated(host, cell, ending.stage) if ending.raised else None)
        cells.show_new(report, options)
    if raised := ending.raised:
        kind = KeyboardInterrupt if raised.name == "KeyboardInterrupt" else Exception
        error = type(raised.name, (kind,), {})(raised.text)
        lines = [one_line(error, report)] if report else raised.traceback
        error._render_traceback_ = lambda: lines
        raise error
    print("The cell ran in a copy of the kernel, so its variables were dropped. Remove --isolate to keep them.")


def reproducer(cells: "CellWatcher", report: Report) -> str:
    """Code that fails as the report says: the reduced script, or where there can be none, the user's own.

    It is empty for a report whose cell this kernel does not hold, such as that of a pasted log.
    """
    if not report.reduced:
        try:
            report_store.origin(report)
        except TrialError as error:
            print(f"The notebook will hold the report and no code, because {str(error).partition(':')[0]}.")
            return ""
        try:
            searches.reduce(report)
        except TrialError as error:
            print(f"The notebook will hold your own code, unchecked, because {error}.")
    if report.reduced:
        return report.reduced.code
    origin, told = report_store.origin(report), report.error.message if report.error else ""
    if not isinstance(origin, Isolated):
        return origin.scene.program.failing_statement(told)
    earlier = [source for source in cells.program(None).sources if (source.cell or 0) < (origin.cell.number or 0)]
    line = next((frame.line for frame in report.frames if frame.cell == origin.cell.number), None)
    return UserCode([*earlier, origin.host.source("", origin.cell)], cells.shell.user_ns, line).failing_statement(told)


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
    report = cells.host().crash_report(crash, UserCode())
    report.notices.append(
        f"This crash ended the notebook's last kernel (about {when}). To investigate it, run the cells above "
        "it, and then its cell under %%tvmdebug --isolate."
    )
    report_store.add(report)
    cells.show(report, Options())
