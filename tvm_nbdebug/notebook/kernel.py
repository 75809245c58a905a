"""Runs a cell in a forked copy of the kernel."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tvm_nbdebug.debugger import conclude
from tvm_nbdebug.live.program import Program
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.notebook.history import cell_source
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.report import Report
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell, Record
from tvm_nbdebug.trial.fork import Child, Send, ignore

#: The messages that are a cell's output. Others, such as a widget's, are about state that only the copy has.
_OUTPUTS = ("stream", "display_data", "update_display_data", "execute_result", "clear_output")


class Raised(NamedTuple):
    """An exception of the copy, and the lines that IPython would show for it."""

    name: str
    text: str
    traceback: list[str]


@dataclass
class Outcome:
    """How a cell ended. After a crash, `call` numbers the build or pass that was running, if one was."""

    raised: Raised | None = None
    report: Report | None = None
    timed_out: bool = False
    call: int | None = None
    #: What the copy sent after the cell had ended.
    findings: list[Any] = field(default_factory=list)


class Isolated(NamedTuple):
    """A cell that failed in a copy, and so has to run again to be reduced. `call` is as in `Outcome`."""

    cell: Cell
    call: int | None


class _Output(NamedTuple):
    kind: str
    content: dict[str, Any]


@dataclass
class Kernel:
    """An IPython shell, and the function that gives the cells which it has run up to an error."""

    shell: Any
    program: Callable[[BaseException | None], Program]

    def try_cell(
        self,
        cell: Cell,
        seconds: float,
        *,
        visible: bool = False,
        keep_ir: bool = False,
        with_locals: bool = False,
        variables: Callable[[], dict[str, Any]] = dict,
        afterwards: Callable[[Scene], object] = ignore,
        tick: Callable[[], None] = ignore,
    ) -> Outcome:
        """In the copy, `variables` are set before the cell, and `afterwards` is asked about a cell that worked."""

        def work(send: Send) -> None:
            self.shell.user_ns.update(variables())
            watch = Record(path, cell).watch(keep_ir=keep_ir)
            outcome, scene = self.execute(cell, watch, send if visible else ignore, with_locals=with_locals)
            send(outcome)
            if not outcome.raised:
                send(afterwards(scene))

        outcome = None
        with tempfile.TemporaryDirectory(prefix="tvm-nbdebug-") as folder:
            path = Path(folder, "cell.record")
            with Child(work, seconds, visible=visible, tick=tick) as child:
                for message in child:
                    if isinstance(message, _Output):
                        self._publish(message, cell)
                    elif outcome:
                        outcome.findings.append(message)
                    else:
                        outcome = message
            if child.fault and not outcome:
                raise TrialError(f"the copy of the kernel could not run the cell ({child.fault})")
            return outcome or self._died(Crash.read(path, child.status), seconds)

    def execute(
        self, cell: Cell, watch: Watch, send: Send = ignore, with_locals: bool = False
    ) -> tuple[Outcome, Scene]:
        """Run a cell and stop the watch. Only for the copy: it leaves the shell cut off from its frontend."""
        shell, shown = self.shell, list[str]()
        self._cut_off(send)
        show_traceback = shell.showtraceback
        shell.showtraceback = lambda *_, **__: None
        shell._showtraceback = lambda _, __, lines: shown.extend(lines)
        shell.execution_count = cell.number or shell.execution_count
        shell.history_manager.input_hist_parsed.append(cell.text)  # where IPython looks for a trailing `;`
        result = shell.run_cell(cell.text, cell_id=cell.id)
        error = result.error_before_exec or result.error_in_exec
        program = replace(self.program(error), kept_variables=False)
        found = conclude(watch, error, lambda _: program, with_locals)
        report, scene = found or (None, Scene(error, watch.recording, program))
        if error and not report and not shown:
            show_traceback((type(error), error, error.__traceback__), tb_offset=0)
        return Outcome(error and Raised(type(error).__name__, str(error), shown), report), scene

    def crash_report(self, crash: Crash, earlier: Program) -> Report:
        """The report of a cell that crashed after these."""
        source = cell_source(crash.top[0], self.shell.transform_cell(crash.cell.text), crash.cell.number)
        source.cell_id = crash.cell.id
        return crash.report(replace(earlier, sources=[*earlier.sources, source]))

    def _died(self, crash: Crash, seconds: float) -> Outcome:
        if not crash.error or crash.status is None:
            where = f", in the pass {crash.failed_pass}" if crash.failed_pass else ""
            text = f"stopped after {seconds:g} s{where}; --timeout=SECONDS allows longer"
            return Outcome(Raised("TimeoutError", text, [f"TimeoutError: {text}"]), timed_out=True)
        raised = Raised(crash.error.type or "", crash.error.message, [])
        return Outcome(raised, self.crash_report(crash, self.program(None)), call=crash.call.get("number"))

    def _cut_off(self, send: Send) -> None:
        """The kernel's sockets and its history database are the parent's."""

        def relay(_: object, message: Any, content: Any = None, *__: object, **___: object) -> None:
            kind, content = (
                (message, content) if isinstance(message, str) else (message["msg_type"], message["content"])
            )
            if kind in _OUTPUTS:
                send(_Output(kind, content))

        self.shell.call_pdb = False
        self.shell.history_manager.db_log_output = False
        if kernel := getattr(self.shell, "kernel", None):
            kernel.session.send = relay
            kernel._allow_stdin = False

    def _publish(self, output: _Output, cell: Cell) -> None:
        if "execution_count" in output.content:
            output.content["execution_count"] = cell.number
        self.shell.display_pub._flush_streams()
        kernel = self.shell.kernel
        kernel.session.send(kernel.iopub_socket, output.kind, output.content, parent=self.shell.get_parent())
