"""Watches cells as IPython runs them, and reports on how each ended."""

import atexit
import logging
import os
import sys
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from tvm_nbdebug.debugger.report_store import Live, report_store
from tvm_nbdebug.notebook import identity
from tvm_nbdebug.notebook.live_line import LiveLine
from tvm_nbdebug.notebook.options import Options, allow_one_line_log, drop_header, header_options, with_headers
from tvm_nbdebug.probe import Watch, stay_patched
from tvm_nbdebug.trial.crash.store import CrashStore

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

    from tvm_nbdebug.live.scene import Scene
    from tvm_nbdebug.notebook.kernel import Kernel
    from tvm_nbdebug.probe.crash import Record
    from tvm_nbdebug.report import Report
    from tvm_nbdebug.usercode.code import UserCode

log = logging.getLogger(__name__)


class CellWatcher:
    """IPython runs a watched cell itself, so `await`, `;`, line numbers and the cell's status all stay its own."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        #: The options for cells without a header, after `%tvmdebug on`.
        self.always: Options | None = None
        #: The line at which each cell that failed had stopped.
        self._failed_cells: dict[int, int] = {}
        self._cell_ids: dict[int | None, str | None] = {}
        self.running_id: str | None = None
        self._process = os.getpid()
        self._crashes = _crash_store(shell)
        self._record: Record | None = None
        self._cell: tuple[str | None, Options, Watch] | None = None
        self._undo = ExitStack()
        self._line = LiveLine(shell)

    def attach(self) -> None:
        self.shell.input_transformers_cleanup.extend([drop_header, allow_one_line_log])
        self.shell.events.register("pre_run_cell", self._before_cell)
        self.shell.events.register("post_run_cell", self._after_cell)
        atexit.register(self._leave)

    def detach(self) -> None:
        self._leave()
        atexit.unregister(self._leave)
        report_store.clear()
        self.shell.input_transformers_cleanup.remove(drop_header)
        self.shell.input_transformers_cleanup.remove(allow_one_line_log)
        self.shell.events.unregister("pre_run_cell", self._before_cell)
        self.shell.events.unregister("post_run_cell", self._after_cell)

    def watch_always(self, options: Options | None) -> None:
        self.always = options
        stay_patched(options is not None)
        if not self._cell:
            self._end_record()

    def stop(self) -> None:
        """Stop watching the running cell, if one is watched."""
        self._cell = None
        self._undo.close()

    def program(self, error: BaseException | None) -> "UserCode":
        from tvm_nbdebug.notebook.history import program_of

        program = program_of(error, failed=self._failed_cells)
        for source in program.sources:
            source.cell_id = self._cell_ids.get(source.cell, self.running_id)
        return program

    def kernel_name(self) -> str:
        return identity.kernel_name([self.running_id, *self._cell_ids.values()])

    def host(self) -> "Kernel":
        from tvm_nbdebug.notebook.kernel import Kernel

        return Kernel(self.shell, self.program)

    def present(self, found: "tuple[Report, Scene] | None", options: Options) -> "Report | None":
        """Keep and show a new report, if there is one."""
        if found:
            report, scene = found
            report_store.add(report, Live(self.host(), scene) if scene.error else None)
            if not scene.error and (job := scene.recording.job) and job.build:
                report_store.builds[report.id] = job.build
            self.show_new(report, options)
        return found[0] if found else None

    def show_new(self, report: "Report", options: Options) -> None:
        """A report that has just been kept, after Investigate if its cell asked for that."""
        is_interrupted = report.error and report.error.type == "KeyboardInterrupt"
        if options.investigate and report.replayable and not is_interrupted:
            self._act("investigate_at_once", report, None if options.isolate else options.timeout)
        self.show(report, options)

    def show(self, report: "Report", options: Options) -> None:
        from tvm_nbdebug.notebook.display import show

        names = ("investigate", "verify", "reduce") if report.replayable else ()
        actions = {name: partial(self._click, name, report) for name in names}
        show(with_headers(report), widget=not options.no_widget, actions=actions)

    def show_earlier_crashes(self) -> None:
        """Report, once, on what ended this notebook's last kernel."""
        try:
            for record in self._crashes.abandoned(identity.holds) if self._crashes else ():
                from tvm_nbdebug.notebook.trials import show_crash

                show_crash(self, record)
        except Exception:
            log.debug("no report on an earlier crash", exc_info=True)

    def _leave(self) -> None:
        if os.getpid() == self._process:  # the record is not a fork's to remove
            self.stop()
            self.watch_always(None)

    def _click(self, action: str, report: "Report") -> "Report":
        """A widget's button. An interrupted search has updated the report with what it had found."""
        with suppress(KeyboardInterrupt):
            self._act(action, report)
        return with_headers(report)

    def _act(self, action: str, report: "Report", seconds: float | None = None) -> None:
        from tvm_nbdebug.debugger import searches

        getattr(searches, action)(report, seconds)

    def _before_cell(self, info: "ExecutionInfo") -> None:
        # A magic in the watched cell is running another, or this is a copy of the kernel, which has its own watch.
        if self._cell or os.getpid() != self._process:
            return
        self.running_id = info.cell_id
        if options := header_options(info.raw_cell or "") or self.always:
            watch = self._start_watch(info, options)
            self._cell = info.raw_cell, options, watch
            self._undo.callback(watch.stop)
            self._undo.enter_context(self._line.following(watch))
            self._intercept_tracebacks(options, watch)

    def _start_watch(self, info: "ExecutionInfo", options: Options) -> Watch:
        if self._crashes:
            from tvm_nbdebug.probe.crash import Record
            from tvm_nbdebug.trial.crash.record import Cell

            cell = Cell(info.raw_cell or "", self.shell.displayhook.prompt_count, info.cell_id)
            self._undo.callback(self._end_record)
            try:
                if self._record:
                    self._record.begin(cell)
                else:
                    self._record = Record(self._crashes.new_path(), cell)
            except OSError:
                log.debug("a crash of this cell will leave no record", exc_info=True)
            else:
                return self._record.watch(keep_ir=options.passes)
        return Watch(keep_ir=options.passes)

    def _end_record(self) -> None:
        """While every cell is watched, the file stays for the next."""
        if self._record and self.always:
            self._record.end()
        elif self._record:
            self._record.close()
            self._record = None

    def _after_cell(self, result: "ExecutionResult | None") -> None:
        if result and result.info and result.execution_count:
            self._cell_ids[result.execution_count] = result.info.cell_id
            if not result.success:
                from tvm_nbdebug.notebook.history import stopped_at

                self._failed_cells[result.execution_count] = stopped_at(result.error_in_exec) or 1
        if not self._cell or (result and result.info and result.info.raw_cell != self._cell[0]):
            return
        _, options, watch = self._cell
        self.stop()
        if result and result.success and (watch.recording.calls or watch.recording.tuning):
            self._conclude(None, options, watch)

    def _intercept_tracebacks(self, options: Options, watch: Watch) -> None:
        original, was_own = self.shell.showtraceback, "showtraceback" in vars(self.shell)
        publisher = self.shell.display_pub

        def showtraceback(exc_tuple: Any = None, *args: Any, **kwargs: Any) -> Any:
            error = (exc_tuple or sys.exc_info())[1]
            # `%tb` asks for the full one, and `%%capture` would swallow a report.
            is_new = error is not None and error is not getattr(sys, "last_value", None)
            if is_new and self.shell.display_pub is publisher:
                self._conclude(error, options, watch)
            return original(exc_tuple, *args, **kwargs)

        self.shell.showtraceback = showtraceback
        if was_own:
            self._undo.callback(setattr, self.shell, "showtraceback", original)
        else:
            self._undo.callback(delattr, self.shell, "showtraceback")

    def _conclude(self, error: BaseException | None, options: Options, watch: Watch) -> None:
        """Show the report, and have IPython show one line in place of the traceback."""
        try:
            from tvm_nbdebug.debugger.reports import conclude
            from tvm_nbdebug.notebook.display import one_line

            report = self.present(conclude(watch, error, self.program, options.locals), options)
            if report and error:
                line = one_line(error, report)
                vars(error)["_render_traceback_"] = lambda: [line]
                self._undo.callback(vars(error).pop, "_render_traceback_", None)
        except Exception:
            log.debug("no report, so the traceback stands", exc_info=True)


def _crash_store(shell: Any) -> CrashStore | None:
    connection_file = getattr(getattr(getattr(shell, "kernel", None), "parent", None), "abs_connection_file", None)
    if not connection_file or os.name != "posix":
        return None
    return CrashStore(connection_file, identity.first_path())
