"""The one line that a watched cell shows while TVM takes long."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tvm_nbdebug.probe import Watch

#: An import, a pass, a build or a run gets its line after this many seconds.
AFTER_SECONDS = 3.0
ID_PREFIX = "tvm-nbdebug-line-"
_POLL_SECONDS = 0.5
_HOW_TO_STOP = "Ctrl-C waits for TVM's next step. Restart the kernel to stop now, and run it under --isolate."


class LiveLine:
    """A thread keeps it up to date, since TVM lets go of the GIL in a native call. It is no part of any stream."""

    def __init__(self, shell: Any, advice: str = _HOW_TO_STOP) -> None:
        self._shell, self._advice = shell, advice
        self._watch: Watch | None = None
        self._thread: threading.Thread | None = None
        self._has_work, self._lock = threading.Event(), threading.Lock()
        self._parent: Any = None
        #: The id of its output, while it has one.
        self.shown: str | None = None

    @contextmanager
    def following(self, watch: Watch) -> Iterator[None]:
        """A headless run would only save an empty output."""
        parent = self._shell.get_parent() if hasattr(self._shell, "kernel") else {}
        if parent.get("content", {}).get("allow_stdin"):
            self._watch, self._parent = watch, parent
            if not self._thread:  # one for each cell would cost too much
                self._thread = threading.Thread(target=self._run, name="tvm_nbdebug line", daemon=True)
                self._thread.start()
            self._has_work.set()
        try:
            yield
        finally:
            self._has_work.clear()
            with self._lock:
                self._watch = None
                self.remove()

    def remove(self) -> None:
        if self.shown:
            self._send({})
            self.shown = None

    def _run(self) -> None:
        while self._has_work.wait():
            time.sleep(_POLL_SECONDS)
            try:
                with self._lock:
                    self._update()
            except Exception:
                logging.getLogger(__name__).debug("the live line is not up to date", exc_info=True)

    def _update(self) -> None:
        activity = self._watch.activity() if self._watch else None
        if activity and activity.seconds >= AFTER_SECONDS:
            own = f" for {time.perf_counter() - activity.running.started:.0f} s" if activity.running else ""
            place = f", now {activity.place.replace('`', '')}{own}" * bool(activity.place)
            self._send({"text/plain": f"{activity.stage} has taken {activity.seconds:.0f} s{place}. {self._advice}"})
        elif self.shown:
            self._send({})

    def _send(self, data: dict[str, str]) -> None:
        kernel, kind = self._shell.kernel, "update_display_data" if self.shown else "display_data"
        self.shown = self.shown or f"{ID_PREFIX}{secrets.token_hex(4)}"
        content = {"data": data, "metadata": {}, "transient": {"display_id": self.shown}}
        kernel.session.send(kernel.iopub_socket, kind, content, parent=self._parent or self._shell.get_parent())
