"""Watches a live TVM. Every patch of TVM is made here: by `Watch`, and by one module for each TVM generation."""

import os
import secrets
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from tvm_nbdebug.dialects import has_relay
from tvm_nbdebug.probe import kernels, relax, relay, tuning
from tvm_nbdebug.probe.activity import Activity
from tvm_nbdebug.probe.calls import Probe
from tvm_nbdebug.probe.instrument import join_instruments
from tvm_nbdebug.probe.observer import Observer
from tvm_nbdebug.probe.patches import Patches
from tvm_nbdebug.probe.stderr import NativeStderr, System
from tvm_nbdebug.probe.watcher import Watcher, this_thread


class Watch:
    """Fills `recording` from its creation until `stop`. It imports no TVM: hooks go in when the program does that.

    It follows the thread that made it. Watches may nest, or overlap in several threads: they share one set of patches.
    """

    def __init__(self, *, keep_ir: bool = False, observer: Observer | None = None, stderr_file: Path | None = None):
        self._stack = this_thread.watchers
        self._outer = self._stack[-1] if self._stack else None
        self._watcher = Watcher(observer or (self._outer.observer if self._outer else Observer()), keep_ir)
        self.recording = self._watcher.recording
        self._stack.append(self._watcher)
        self._hooks = _Hooks.join(self._watcher, stderr_file)
        self._start = self._hooks.stderr_length()

    def activity(self) -> Activity | None:
        """The import, pass, build or run that is going on. Another thread may ask."""
        watcher, job = self._watcher, self.recording.job
        seconds = watcher.seconds_in_stage
        return (
            Activity.of(job, self.recording.running.copy(), watcher.passes.kernels, seconds)
            if job and seconds
            else None
        )

    def hold(self, at_least: float, frame: FrameType) -> bool:
        """From another thread: if a stage has taken so long, note that, and let the watched thread get no further."""
        self._watcher.passes.gate.acquire()
        self._watcher.passes.interrupted = True
        return bool(self._watcher.note_stall(frame, at_least))

    def output(self) -> str:
        """The end of what native code has written to stderr. All of it has been shown when this returns."""
        hooks = self._hooks
        failed = self.recording.failed_call
        diagnostics = hooks.stdout.read() if hooks.stdout and failed and "diagnostic" in str(failed.error) else ""
        return diagnostics + (hooks.stderr.read(self._start) if hooks.stderr else "")

    def stop(self) -> None:
        """The last watch to stop undoes every patch."""
        if self._watcher in self._stack:
            self._stack.remove(self._watcher)
            self._watcher.kernel_calls.clear()
            self._hooks.leave(self._watcher)
            if self._outer:
                self._outer.recording.absorb(self.recording)


class _Hooks:
    """The patches of TVM, and while a watch runs, the capture of native output."""

    _shared: "_Hooks | None" = None
    _lock = threading.RLock()
    #: Whether the patches stay, doing nothing, from one watch to the next.
    stay = False

    def __init__(self) -> None:
        self._watchers: list[Watcher] = []
        self._probe, self._captures, self._is_installed = Probe(), Patches(), False
        self._stderr_file: Path | None = None
        self.stderr: NativeStderr | None = None
        self.stdout: NativeStderr | None = None
        self._probe.patches.after_import("tvm", self._install)

    @classmethod
    def join(cls, watcher: Watcher, stderr_file: Path | None) -> "_Hooks":
        with cls._lock:
            hooks = cls._shared = cls._shared or cls()
            hooks._watchers.append(watcher)
            if len(hooks._watchers) == 1:
                hooks._stderr_file = stderr_file
                hooks._start()
            return hooks

    def leave(self, watcher: Watcher | None) -> None:
        with self._lock:
            self._watchers = [other for other in self._watchers if other is not watcher]
            if not self._watchers:
                self._captures.close()
            if not self._watchers and not self.stay:
                _Hooks._shared = None
                self._probe.patches.close()

    def stderr_length(self) -> int:
        return (len(self._watchers) > 1 and self.stderr and self.stderr.read() and self.stderr.length) or 0

    def _install(self, _: Any) -> None:
        probe = self._probe
        probe.patches.after_import(
            "tvm.ir.transform",
            lambda found: join_instruments(probe.patches, found.PassContext, probe.is_watched_thread),
        )
        probe.compiles("pass", "tvm.ir.transform", "Pass.__call__")
        probe.compiles("tvm.build", "tvm.driver.build_module", "build")
        probe.compiles("relax.build", "tvm.relax.vm_build", "build")
        for module in ("tvm.tir.schedule.schedule", "tvm.s_tir.schedule.schedule"):
            probe.patches.after_import(module, lambda found: probe.makes_schedules(found.Schedule))
        for install in (relay.install, relax.install_beside_relay) if has_relay() else (relax.install,):
            install(probe)
        kernels.install(probe)
        tuning.install(probe)
        self._is_installed = True
        self._start()

    def _start(self) -> None:
        if not self._is_installed or not self._watchers:
            return
        for watcher in self._watchers:
            watcher.observer.tvm_loaded()
        self._capture_stderr()
        if has_relay() and "tvm.runtime.script_printer" not in sys.modules:  # 0.11 and older
            self._capture_stdout()

    def _capture_stdout(self) -> None:
        path = _temporary_path()
        self.stdout = NativeStderr(path, 1)
        self._captures.callback(self.stdout.release)
        _remove(path)

    def _capture_stderr(self) -> None:
        patches = self._captures
        path = self._stderr_file or _temporary_path()
        self.stderr = NativeStderr(path)
        patches.callback(self._remove_used, path)
        patches.callback(self.stderr.release)
        patches.wrap(subprocess.Popen.__init__, self.stderr.bypass)
        patches.set(os, "system", System(self.stderr))
        if os.name == "posix" and not self._stderr_file:
            path.unlink()  # so that a crash leaves nothing behind

    def _remove_used(self, path: Path) -> None:
        """A crash record's file serves the next cell too, if nothing has been written to it and nothing can be."""
        if not (self.stay and self._stderr_file and self.stderr and self.stderr.is_unused):
            _remove(path)


def stay_patched(stay: bool) -> None:
    """Keep TVM patched between watches, so that watching every cell does not redo a hundred patches each time."""
    _Hooks.stay = stay
    if _Hooks._shared:
        _Hooks._shared.leave(None)


def forget_watches() -> None:
    """Drop the watches that a trial's process inherited: they and their files are its parent's."""
    if hooks := _Hooks._shared:
        hooks._probe.patches.close()
        hooks._captures.close(
            but=(hooks._remove_used, *(kept.release for kept in (hooks.stderr, hooks.stdout) if kept))
        )
    _Hooks.stay = False
    _Hooks._shared, _Hooks._lock, this_thread.watchers = None, threading.RLock(), []


def _temporary_path() -> Path:
    return Path(tempfile.gettempdir(), f"tvm-nbdebug-{secrets.token_hex(8)}")


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
