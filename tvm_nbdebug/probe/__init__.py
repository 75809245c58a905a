"""Watches a live TVM. Every patch of TVM is made here: by `Watch`, and by one module for each TVM generation."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from tvm_nbdebug.probe import relax, relay
from tvm_nbdebug.probe.calls import Probe
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.stderr import NativeStderr


class Watch:
    """Fills `recording` from its creation until `stop`. It imports no TVM: hooks go in when the program does that."""

    def __init__(self, *, keep_ir: bool = False, observer: Observer | None = None, stderr_file: Path | None = None):
        self._probe = Probe(observer or Observer(), keep_ir)
        self._stderr_file = stderr_file
        self._stderr: NativeStderr | None = None
        self.recording = self._probe.recording
        self._probe.patches.after_import("tvm", self._install)

    def output(self) -> str:
        """The end of what native code has written to stderr. All of it has been shown when this returns."""
        return self._stderr.read() if self._stderr else ""

    def stop(self) -> None:
        """Undo every patch."""
        self._probe.patches.close()

    def _install(self, tvm: Any) -> None:
        probe = self._probe
        probe.patches.after_import(
            "tvm.ir.transform", lambda found: probe.passes.install(probe.patches, found.PassContext)
        )
        probe.compiles("pass", "tvm.ir.transform", "Pass.__call__")
        probe.compiles("tvm.build", "tvm.driver.build_module", "build")
        probe.compiles("relax.build", "tvm.relax.vm_build", "build")
        (relax if hasattr(tvm, "compile") else relay).install(probe)
        probe.observer.tvm_loaded()
        self._capture_stderr()

    def _capture_stderr(self) -> None:
        path = self._stderr_file or Path(tempfile.gettempdir(), f"tvm-nbdebug-{secrets.token_hex(8)}")
        self._probe.patches.callback(_remove, path)
        self._stderr = NativeStderr(path)
        self._probe.patches.callback(self._stderr.release)
        if os.name == "posix" and not self._stderr_file:
            path.unlink()  # so that a crash leaves nothing behind


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
