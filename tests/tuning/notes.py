"""What the tuning tests ask of a kernel and of the command line."""

import json
import platform
import subprocess
import sys

from tvm_nbdebug.report import Report

FOREIGN = "x86_64" if platform.machine() in ("aarch64", "arm64") else "aarch64"


def note(kernel, cell):
    """The report on a watched cell that works."""
    return kernel.check(f"%%tvmdebug\n{cell.strip()}").report


def explain(path):
    command = [sys.executable, "-m", "tvm_nbdebug", "explain", str(path), "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return Report.from_json(json.loads(done.stdout)) if done.stdout else None
