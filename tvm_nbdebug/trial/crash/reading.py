"""From the record of a dead process to what is known of its end."""

import json
import re
import signal
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from tvm_nbdebug.report import Error, Frame, Report
from tvm_nbdebug.trace.formats.crashes import SIGNALS, is_signal
from tvm_nbdebug.trace.log import read_log
from tvm_nbdebug.trace.places import function_name
from tvm_nbdebug.trial.crash.record import KEPT_CHARACTERS, PARTS, Cell, innermost_pass, read_cell, stderr_path

_OUR_FOLDER = Path(__file__).parents[2]
#: The functions that start the user's code: IPython's, and ours for a script. For a module it is runpy's.
_STARTERS = ("run_code", "run_as_main")
_INTERPRETER = re.compile(r"_?Py[A-Z]")
_HANDLER = re.compile(r"sigaction|sigtramp|__restore_rt|faulthandler")
_DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)


@dataclass
class Crash:
    """The parts of a record. `status` is the exit code or minus the signal, and None if nobody saw it."""

    status: int | None
    cell: Cell
    passes: list[str]
    #: The number of the import, pass, build or run that was going on. 0 if none was.
    stage: int
    operator: dict[str, Any]
    environment: dict[str, str]
    call: dict[str, Any]
    dump: str
    output: str

    @classmethod
    def read(cls, path: Path, status: int | None) -> "Crash":
        data = _contents(path)
        parts = {name: _part(data, offset) for name, offset in PARTS.items() if name != "cell"}
        return cls(
            status,
            read_cell(path),
            parts.pop("passes") or [],
            parts.pop("stage") or 0,
            dump=data[PARTS["cell"] :].partition(b"\n")[2].rstrip(b"\0").decode(errors="replace"),
            output=_contents(stderr_path(path), last=KEPT_CHARACTERS).decode(errors="replace"),
            **{name: part or {} for name, part in parts.items()},
        )

    @cached_property
    def error(self) -> Error | None:
        """How the process died; None if there is no sign that it crashed."""
        reasons = (report.error for report in reversed(self._printed) if report.error and not report.error.type)
        llvm = next((error.message for error in reasons if "LLVM ERROR" in error.message), None)
        dumped = read_log(self.dump.partition("\n")[0])
        name = next((n for n, words in SIGNALS.items() for r in dumped if r.error and r.error.message == words), None)
        # The dump has the first signal. TVM's own handler may die of a second one while it prints its frames.
        if not name and self.status is not None and self.status < 0:
            name = next((known.name for known in signal.Signals if known == -self.status), f"Signal {-self.status}")
        if name:
            words = SIGNALS.get(name, "The process was killed, as happens when memory runs out")
            last = self._printed[-1].error if self._printed and name == "SIGABRT" else None
            return Error(name, f"{words}: {last.message}" if last and not is_signal(last) else words)
        if self.status is not None:
            return Error("Exit", f"{llvm} (exit status {self.status})" if llvm else f"exit status {self.status}")
        return Error("Exit", llvm) if llvm else None

    @cached_property
    def stack(self) -> list[tuple[str, int, str]]:
        """The file, line and function of each Python frame, from the user's code inwards."""
        found = _DUMPED_FRAME.findall(self.dump.encode("ascii", "replace").decode("unicode_escape", "replace"))
        stack = [(file, int(line), name) for file, line, name in reversed(found)] or self.call.get("stack", [])
        names = [name for *_, name in stack]
        starts = [index + 1 for index, name in enumerate(names) if name in _STARTERS]
        start = starts[0] if starts else max((i + 1 for i, name in enumerate(names) if name == "_run_code"), default=0)
        theirs = (entry for entry in stack[start:] if _OUR_FOLDER not in Path(entry[0]).parents)
        return [(file, line, function_name(name)) for file, line, name in theirs]

    @property
    def top(self) -> tuple[str, int | None]:
        """The file of the cell or script and the line at which it stopped, if the stack reaches that far."""
        return self.stack[0][:2] if self.stack and self.stack[0][2] == "<module>" else ("", None)

    @property
    def failed_pass(self) -> str | None:
        return innermost_pass(self.passes)

    @cached_property
    def _printed(self) -> list[Report]:
        return read_log(self.output)

    def native_frames(self) -> list[Frame]:
        last = self._printed[-1] if self._printed else None
        if not last or not last.error or not is_signal(last.error):
            return []
        frames = [frame for frame in last.frames if frame.language == "native"]
        # The dump starts in the signal handlers and goes on through the interpreter, for which the Python frames stand.
        frames = frames[max((i + 1 for i, f in enumerate(frames) if _INTERPRETER.match(f.function)), default=0) :]
        return list(takewhile(lambda frame: not _HANDLER.search(f"{frame.file} {frame.function}"), frames))


def _contents(path: Path, last: int | None = None) -> bytes:
    """A process may die before it has made its files."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - last, 0) if last else 0)
        return file.read()
    return b""


def _part(data: bytes, offset: int) -> Any:
    with suppress(ValueError):  # never written
        return json.loads(data[offset:].partition(b"\n")[0].decode())
