"""Runs a script and says how it fails."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tvm_nbdebug.live.program import Program
from tvm_nbdebug.live.stack import read_stack
from tvm_nbdebug.report import Report
from tvm_nbdebug.script import run_as_main
from tvm_nbdebug.trace.exception import hide_our_frames
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell, Record
from tvm_nbdebug.trial.failure import Failure
from tvm_nbdebug.trial.fork import Child, Send, in_child

_MAIN = f"import json, sys; from {__name__} import attempt; print(json.dumps(attempt(sys.stdin.read(), float('inf'))))"


def attempt(script: str, seconds: float) -> Failure | None:
    """In a fork. None if the script works or takes too long."""

    def work(send: Send) -> None:
        watch = Record(record, Cell("")).watch()
        try:
            run_as_main(script, str(record.with_name("reduced.py")))
        except Exception as error:
            watch.stop()
            hide_our_frames(error)
            (root, *_), _ = read_stack(error, watch.recording, Program())
            send(Failure.of(Report(root.error, frames=root.frames, output=watch.output())))

    with tempfile.TemporaryDirectory(prefix="tvm-nbdebug-") as folder:
        record = Path(folder, "script.record")
        with Child(work, seconds) as child:
            failure: Failure | None = next(iter(child), None)
        if failure or not child.status:
            return failure
        crash = Crash.read(record, child.status)
        return Failure.of(Report(crash.error, failed_pass=crash.failed_pass, origin="crash"))


def attempt_afresh(script: str, seconds: float, tick: Callable[[], None]) -> Failure | None:
    """In a new Python and an empty folder, so that the script has nothing of this kernel but its installed packages."""
    paths = [path for path in sys.path if Path(path).resolve() != Path.cwd()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*paths, str(Path(__file__).parents[3])])}

    def work() -> object:
        command = [sys.executable, "-c", _MAIN]
        done = subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, cwd=folder, env=environment)
        return json.loads(done.stdout.splitlines()[-1])

    with tempfile.TemporaryDirectory(prefix="tvm-nbdebug-") as folder:
        fields = in_child(work, seconds, tick=tick)
    return Failure(*fields) if fields else None
