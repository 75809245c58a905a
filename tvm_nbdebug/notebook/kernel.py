"""An IPython shell as a host: its forked copy runs a cell as IPython does, and its output crosses over."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

from tvm_nbdebug.debugger.host import Host
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.notebook.history import cell_source
from tvm_nbdebug.notebook.live_line import ID_PREFIX, LiveLine
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.trial.crash.record import Cell
from tvm_nbdebug.trial.ending import Ending
from tvm_nbdebug.trial.messages import Send, ignore
from tvm_nbdebug.trial.shadow import is_in_trial
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.source import Source

#: The messages that are a cell's output. So are those of a widget that the cell made, such as a progress bar.
_OUTPUTS = ("stream", "display_data", "update_display_data", "execute_result", "clear_output")


class _Output(NamedTuple):
    kind: str
    content: dict[str, Any]
    metadata: dict[str, Any] | None
    buffers: list[bytes]


class Kernel(Host):
    def __init__(self, shell: Any, program: Callable[[BaseException | None], UserCode]) -> None:
        super().__init__(shell.user_ns, program)
        self.shell, self._shown = shell, list[str]()
        self._line = LiveLine(shell, "Ctrl-C stops it at once.")

    def try_cell(self, cell: Cell, seconds: float, **how: Any) -> Ending:
        try:
            return super().try_cell(cell, seconds, **how)
        finally:
            self._line.remove()  # a copy that is stopped, or crashes, cannot

    def execute(self, cell: Cell, watch: Watch, send: Send = ignore, with_locals: bool = False) -> tuple[Ending, Scene]:
        with nullcontext() if send is ignore else self._line.following(watch):
            return super().execute(cell, watch, send, with_locals)

    def cut_off(self, send: Send = ignore) -> None:
        """The kernel's sockets and its history database are the parent's."""

        own_comms: set[str] = set()

        def relay(_: object, message: Any, content: Any = None, *__: object, **parts: Any) -> None:
            kind, content = (
                (message, content) if isinstance(message, str) else (message["msg_type"], message["content"])
            )
            if kind == "comm_open":
                own_comms.add(content["comm_id"])
            if kind in _OUTPUTS or (kind.startswith("comm_") and content.get("comm_id") in own_comms):
                send(_Output(kind, content, parts.get("metadata"), [*map(bytes, parts.get("buffers") or ())]))

        if self.namespace.get("open") is self.shell.user_ns_hidden.get("open"):
            self.namespace.pop("open", None)  # IPython's own would go round a trial's private copies
        if is_in_trial():
            self.shell.system = self.shell.system_raw  # `!` would open a terminal, which is a device
        self.shell.call_pdb = False
        self.shell.history_manager.db_log_output = False
        if kernel := getattr(self.shell, "kernel", None):
            kernel.session.send = relay
            kernel._allow_stdin = False

    def run(self, cell: Cell, send: Send) -> BaseException | None:
        shell = self.shell
        self.cut_off(send)
        shell.showtraceback = lambda *_, **__: None
        shell._showtraceback = lambda _, __, lines: self._shown.extend(lines)
        shell.execution_count = cell.number or shell.execution_count
        shell.history_manager.input_hist_parsed.append(cell.text)  # where IPython looks for a trailing `;`
        result = shell.run_cell(cell.text, cell_id=cell.id)
        error: BaseException | None = result.error_before_exec or result.error_in_exec
        return error

    def traceback(self, error: BaseException) -> list[str]:
        if not self._shown:  # a syntax error has been shown
            type(self.shell).showtraceback(self.shell, (type(error), error, error.__traceback__), tb_offset=0)
        return self._shown

    def source(self, file: str, cell: Cell) -> Source:
        source = cell_source(file, self.shell.transform_cell(cell.text), cell.number, cell.text)
        source.cell_id = cell.id
        return source

    def publish(self, output: _Output, cell: Cell) -> None:
        if "execution_count" in output.content:
            output.content["execution_count"] = cell.number
        if (name := str((output.content.get("transient") or {}).get("display_id"))).startswith(ID_PREFIX):
            self._line.shown = name
        self.shell.display_pub._flush_streams()
        kernel = self.shell.kernel
        parts = {"parent": self.shell.get_parent(), "metadata": output.metadata, "buffers": output.buffers}
        kernel.session.send(kernel.iopub_socket, output.kind, output.content, **parts)
