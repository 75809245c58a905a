"""What the tests of trials share."""

import os
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

SEGFAULT = "import ctypes; ctypes.string_at(1)"
REPORT = '__import__("sys").modules["tvm_nbdebug.debugger.report_store"].report_store.report()'

MALI = """
    import tvm
    from tvm import relay

    x = relay.var("x", shape=(1, 12, 12, 8))
    w = relay.var("w", shape=(3, 3, 8, 16))
    y = relay.nn.conv2d(x, w, padding=(1, 1), channels=16, kernel_size=(3, 3), data_layout="NHWC", kernel_layout="HWIO")
    mod = tvm.IRModule.from_expr(relay.nn.relu(y))
    lib = relay.build(mod, target=tvm.target.Target("opencl -device=mali", host="llvm"))
"""

RELAX = """
    import numpy as np
    import tvm
    from tvm import relax
    from tvm.script import relax as R

    def module_of(inputs, body):
        bb = relax.BlockBuilder()
        with bb.function("main", inputs):
            with bb.dataflow():
                y = bb.emit_output(body)
            bb.emit_func_output(y)
        return bb.get()
"""


def cell(*parts, options=""):
    return f"%%tvmdebug {options}\n" + "\n".join(textwrap.dedent(part).strip("\n") for part in parts)


def failed(kernel, *parts, options=""):
    """The report of a cell that must fail."""
    result = kernel.run(cell(*parts, options=options))
    assert result.status == "error"
    assert result.report, result.error
    return result.report


def has_children(kernel):
    probe = "import os\ntry: os.waitpid(-1, os.WNOHANG)\nexcept ChildProcessError: print('none')"
    return "none" not in kernel.check(probe).stream("stdout")


def ends_soon(pid):
    """Whether a process is gone within seconds. An orphan may stay a zombie where nothing reaps it."""
    for _ in range(200):
        try:
            os.kill(pid, 0)
            if Path("/proc/self").exists() and ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return True
        except (ProcessLookupError, FileNotFoundError):
            return True
        time.sleep(0.05)
    return False


def interrupt_at(kernel, words):
    """An `on_output` that presses Ctrl-C, once, when the cell prints these words."""
    pressed = []

    def on_output(message):
        if words in message["content"].get("text", "") and not pressed:
            pressed.append(True)
            kernel.manager.interrupt_kernel()

    return on_output


#: What a system may have to confine a trial with, and the functions that fail where it lacks the rest.
SYSTEMS = {
    "overlay": ["landlock.version"],
    "landlock": ["overlay.enter"],
    "neither": ["landlock.version", "overlay.enter"],
}


@contextmanager
def on_system(kernel, system):
    """Make a kernel's trials lack what that system lacks."""
    kernel.check(
        "from unittest import mock\n"
        f"patches = [mock.patch('tvm_nbdebug.trial.confine.' + name, lambda *_: None) for name in {SYSTEMS[system]}]\n"
        "for patch in patches: patch.start()"
    )
    try:
        yield
    finally:
        kernel.check("mock.patch.stopall()")
