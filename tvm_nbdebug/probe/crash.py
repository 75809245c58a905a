"""What a watched process writes down as it goes, in case it dies."""

import json
import logging
import mmap
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from traceback import walk_stack
from typing import Any

from tvm_nbdebug.dialects.environment import environment, target_text
from tvm_nbdebug.dialects.plain import dtype_of, shape_of
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.recording import Call, Lowering, PassRun
from tvm_nbdebug.trial.crash.record import PARTS, Cell, stderr_path
from tvm_nbdebug.trial.crash.signals import StackDump

_PAGE = PARTS["operator"]
_MOST_FRAMES = 100
_STAGE, _NO_STAGE = slice(PARTS["stage"], PARTS["stage"] + 16), b"%-15d\n" % 0


class Record(Observer):
    """A private file, locked while this process lives, and removed by `close`. It serves one cell after another."""

    def __init__(self, path: Path, cell: Cell) -> None:
        self._path, self._stderr_path = path, stderr_path(path)
        self._page: mmap.mmap | None = None
        self._dump: StackDump | None = None
        self._is_lowering = False
        #: Of the main operator of the fused function that is being lowered.
        self._complexity = -1
        #: The environment changes only when something is imported.
        self._imported_modules = 0
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
        #: It has a position of its own, so that the descriptor's stays where a stack dump is to go.
        self._parts = path.open("r+b", buffering=0)
        try:
            if os.name == "posix":
                os.lockf(self._descriptor, os.F_LOCK, 0)
            self.begin(cell)
        except OSError:
            self.close()
            raise

    def begin(self, cell: Cell) -> None:
        os.lseek(self._descriptor, PARTS["cell"], os.SEEK_SET)
        os.write(self._descriptor, f"{json.dumps(cell)}\n".encode())
        self._dump = StackDump(self._descriptor)

    def watch(self, *, keep_ir: bool = False) -> Watch:
        """Start a watch that keeps this record."""
        return Watch(keep_ir=keep_ir, observer=self, stderr_file=self._stderr_path)

    def end(self) -> None:
        """Blank the cell. A new file, or a shorter one, would cost more than all else that a watch does."""
        if self._dump:
            self._dump.close()
            self._dump = None
            written = os.lseek(self._descriptor, 0, os.SEEK_CUR) - PARTS["cell"]
            self._put("cell", bytes(written))

    def close(self) -> None:
        self.end()
        if self._page:
            self._page.close()
        self._parts.close()
        os.close(self._descriptor)
        for path in (self._path, self._stderr_path):
            with suppress(FileNotFoundError, PermissionError):  # Windows keeps a file that is open
                path.unlink()

    def tvm_loaded(self) -> None:
        if self._dump:
            self._dump.go_first()
        self._write_environment()

    def stage_changed(self, number: int) -> None:
        # A build runs tens of thousands of passes, and a loop as many runs, so their parts are mapped. The page is
        # written first: a full disk is then an error here, and not a SIGBUS later.
        if self._page is None:
            with suppress(OSError):
                if self._put("stage", bytes(_PAGE)) == _PAGE:
                    self._page = mmap.mmap(self._parts.fileno(), _PAGE)
        if self._page is not None:  # a loop of kernel calls comes here twice for each
            self._page[_STAGE] = b"%-15d\n" % number if number else _NO_STAGE

    def call_started(self, call: Call) -> None:
        self._write_environment()
        self._write("call", lambda: _describe_call(call))

    def call_ended(self) -> None:
        self._write("call", dict)
        self.passes_changed([])

    def passes_changed(self, running: list[PassRun]) -> None:
        names = tuple([run.name for run in running])
        self._map("passes", _passes_line(names))
        self._complexity = -1  # the operators of one fused function are lowered with no pass between them
        was_lowering, self._is_lowering = self._is_lowering, "LowerTensorExpr" in names
        if was_lowering and not self._is_lowering:
            self._write("operator", dict)

    def operator_lowered(self, lowering: Lowering) -> None:
        if self._is_lowering:
            self._write("operator", lambda: self._main_operator(lowering))

    def _main_operator(self, lowering: Lowering) -> dict[str, Any] | None:
        call, complexity = lowering.call, lowering.complexity
        if complexity <= self._complexity:
            return None
        self._complexity = complexity
        pairs = zip(call.op.arguments, (argument.checked_type for argument in call.args), strict=False)
        inputs = [(str(role.name), shape_of(typed), dtype_of(typed)) for role, typed in pairs]
        return {"name": str(call.op.name), "inputs": inputs}

    def _write_environment(self) -> None:
        if self._imported_modules != len(sys.modules):
            self._write("environment", environment)
            self._imported_modules = len(sys.modules)

    def _map(self, part: str, line: bytes) -> None:
        if self._page:
            self._page[PARTS[part] : PARTS[part] + len(line)] = line

    def _put(self, part: str, data: bytes) -> int:
        self._parts.seek(PARTS[part])
        return self._parts.write(data)

    def _write(self, part: str, describe: Callable[[], object]) -> None:
        """A full disk or a fault of ours must not fail the user's build."""
        try:
            if (value := describe()) is not None:
                self._put(part, f"{json.dumps(value)}\n".encode())
        except Exception:
            logging.getLogger(__name__).debug("the crash record lacks its %s", part, exc_info=True)


@lru_cache(maxsize=1024)
def _passes_line(names: tuple[str, ...]) -> bytes:
    return f"{json.dumps(names)}\n".encode()[: _PAGE - PARTS["passes"]]


def _describe_call(call: Call) -> dict[str, Any]:
    """With its Python stack, because `exit()` in native code raises no signal and so leaves no dump."""
    called = call.function.__code__
    stack = [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in walk_stack(sys._getframe())]
    stack = [(called.co_filename, called.co_firstlineno, called.co_name), *stack[:_MOST_FRAMES]]
    return {"target": target_text(call.arguments.get("target")), "stack": stack[::-1]}
