"""What a watched process writes down as it goes, in case it dies."""

import json
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from traceback import walk_stack
from typing import Any, NamedTuple

from tvm_nbdebug.live.environment import environment, target_text
from tvm_nbdebug.live.graph import dtype_of, shape_of
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.recording import Call, Lowering, PassRun
from tvm_nbdebug.trial.crash.signals import StackDump

#: Each part is one line of JSON at its own offset, so that an event costs one small write. The stack dump comes last.
PARTS = {"passes": 0, "operator": 4_096, "environment": 8_192, "call": 16_384, "cell": 65_536}
_MOST_FRAMES = 100


class Cell(NamedTuple):
    """A cell as the user wrote it, with its execution count and the frontend's id for it."""

    text: str
    number: int | None = None
    id: str | None = None


def stderr_path(record: Path) -> Path:
    return record.with_suffix(".stderr")


class Record(Observer):
    """A private file, locked while this process lives, and removed by `close`."""

    def __init__(self, path: Path, cell: Cell) -> None:
        self._path, self._calls = path, 0
        #: The pass that is lowering a fused function, and how complex that function's main operator is.
        self._lowering_pass: PassRun | None = None
        self._complexity = -1
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            os.lockf(self._descriptor, os.F_LOCK, 0)
            os.lseek(self._descriptor, PARTS["cell"], os.SEEK_SET)
            os.write(self._descriptor, f"{json.dumps(cell)}\n".encode())
        except OSError:
            self._remove()
            raise
        self._dump = StackDump(self._descriptor)

    def watch(self, *, keep_ir: bool = False) -> Watch:
        """Start a watch that keeps this record."""
        return Watch(keep_ir=keep_ir, observer=self, stderr_file=stderr_path(self._path))

    def close(self) -> None:
        self._dump.close()
        self._remove()

    def tvm_loaded(self) -> None:
        self._dump.go_first()
        self._write("environment", environment)

    def call_started(self, call: Call) -> None:
        self._calls += 1
        self._write("environment", environment)
        self._write("call", lambda: _describe_call(call, self._calls))

    def call_ended(self) -> None:
        self._write("call", dict)
        self.passes_changed([])

    def passes_changed(self, running: list[PassRun]) -> None:
        self._write("passes", lambda: [run.name for run in running])
        # The operators of one fused function are lowered with no pass between them.
        self._complexity = -1
        if self._lowering_pass and self._lowering_pass not in running:
            self._write("operator", dict)
        self._lowering_pass = next((run for run in running if run.name == "LowerTensorExpr"), None)

    def operator_lowered(self, lowering: Lowering) -> None:
        if self._lowering_pass:
            self._write("operator", lambda: self._main_operator(lowering.call))

    def _main_operator(self, call: Any) -> dict[str, Any] | None:
        complexity = int(call.op.get_attr("TOpPattern") or 0)
        if complexity <= self._complexity:
            return None
        self._complexity = complexity
        pairs = zip(call.op.arguments, (argument.checked_type for argument in call.args), strict=False)
        inputs = [(str(role.name), shape_of(typed), dtype_of(typed)) for role, typed in pairs]
        return {"name": str(call.op.name), "inputs": inputs}

    def _write(self, part: str, describe: Callable[[], object]) -> None:
        """A full disk or a fault of ours must not fail the user's build."""
        try:
            if (value := describe()) is not None:
                os.pwrite(self._descriptor, f"{json.dumps(value)}\n".encode(), PARTS[part])
        except Exception:
            logging.getLogger(__name__).debug("the crash record lacks its %s", part, exc_info=True)

    def _remove(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)


def _describe_call(call: Call, number: int) -> dict[str, Any]:
    """With its Python stack, because `exit()` in native code raises no signal and so leaves no dump."""
    called = call.function.__code__
    stack = [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in walk_stack(sys._getframe())]
    stack = [(called.co_filename, called.co_firstlineno, called.co_name), *stack[:_MOST_FRAMES]]
    return {"number": number, "target": target_text(call.arguments.get("target")), "stack": stack[::-1]}
