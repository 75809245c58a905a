"""A real kernel for tests, in the environment that pytest runs in."""

import os
import queue
import re
import secrets
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

from tvm_nbdebug.report import MIME_TYPE, Report

# The product logs its own faults and carries on. This turns them into output that `run` refuses.
SHOW_FAULTS = """
import logging as _logging, sys as _sys
_handler = _logging.StreamHandler(_sys.stdout)
_handler.setFormatter(_logging.Formatter("FAULT %(message)s"))
_logging.getLogger("tvm_nbdebug").addHandler(_handler)
_logging.getLogger("tvm_nbdebug").setLevel("DEBUG")
"""


@dataclass
class Result:
    status: str
    outputs: list

    def of_type(self, *kinds):
        return [message["content"] for message in self.outputs if message["msg_type"] in kinds]

    def stream(self, name):
        return "".join(content["text"] for content in self.of_type("stream") if content["name"] == name)

    @property
    def bundles(self):
        return [content["data"] for content in self.of_type("display_data") if MIME_TYPE in content["data"]]

    @property
    def report(self):
        return Report.from_json(self.bundles[-1][MIME_TYPE]) if self.bundles else None

    @property
    def error(self):
        return next(iter(self.of_type("error")), None)

    @property
    def traceback(self):
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(self.error["traceback"]))

    @property
    def value(self):
        return next((content["data"]["text/plain"] for content in self.of_type("execute_result")), None)


class Kernel:
    #: Seconds to wait for a message.
    patience = 300

    def __init__(self, manager):
        self.manager = manager
        self.client = manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=120)

    def run(self, code, *, interactive=False, faults_expected=False, on_output=None):
        """Run a cell. `interactive` is what JupyterLab sends, and nbclient does not."""
        request = self.client.execute(textwrap.dedent(code).strip("\n"), allow_stdin=interactive, stop_on_error=False)
        outputs = []
        while not outputs or outputs[-1]["content"].get("execution_state") != "idle":
            outputs.append(self._answer(self.client.get_iopub_msg, request))
            if on_output:
                on_output(outputs[-1])
        result = Result(self._answer(self.client.get_shell_msg, request)["content"]["status"], outputs)
        assert faults_expected or "FAULT" not in result.stream("stdout"), result.stream("stdout")
        return result

    def _answer(self, receive, request):
        deadline = time.monotonic() + self.patience
        while self.manager.is_alive() and time.monotonic() < deadline:
            with suppress(queue.Empty):
                if (message := receive(timeout=0.5))["parent_header"].get("msg_id") == request:
                    return message
        raise AssertionError("the kernel hangs" if self.manager.is_alive() else "the kernel died")

    def check(self, code):
        """Run a cell that must work."""
        result = self.run(code)
        assert result.status == "ok", (
            f"{result.error['ename']}: {result.error['evalue'][-1000:]}" if result.error else result.stream("stderr")
        )
        return result


def kernel_manager(python=sys.executable):
    # Unix sockets: a TCP port can be taken between choosing it and binding it, or during a restart.
    manager = KernelManager(transport="ipc", ip=f"{tempfile.gettempdir()}/kernel-{secrets.token_hex(6)}")
    manager._kernel_spec = KernelSpec(argv=[str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"])
    return manager


@contextmanager
def started_kernel(folder, *, python=sys.executable, load=True, **variables):
    manager = kernel_manager(python)
    # Under PYTEST_CURRENT_TEST, ipykernel would not forward native output as it does for users.
    environment = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    manager.start_kernel(cwd=str(folder), env=environment | {"IPYTHONDIR": str(folder / "ipython")} | variables)
    kernel = Kernel(manager)
    try:
        kernel.check(SHOW_FAULTS + "%load_ext tvm_nbdebug" * load)
        yield kernel
    finally:
        kernel.client.stop_channels()
        manager.shutdown_kernel(now=True)
