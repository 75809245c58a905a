"""`tvm-nbdebug run`: a script runs watched in a new Python, and this process reports if that one dies."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tvm_nbdebug.debugger.reports import conclude, crash_report
from tvm_nbdebug.dialects.perform import run_as_main
from tvm_nbdebug.live.program import Program
from tvm_nbdebug.live.source import Source
from tvm_nbdebug.notebook.display import show
from tvm_nbdebug.notebook.history import program_of
from tvm_nbdebug.probe.crash import Record
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell


def run(script: str, arguments: list[str]) -> int:
    """Run a script as `python` would, and return its exit status as a shell would."""
    if os.name != "posix":
        raise TrialError("run needs POSIX signals; on Windows, use `with tvm_nbdebug.watch():` in the script")
    Path(script).open("rb").close()
    with tempfile.TemporaryDirectory(prefix="tvm-nbdebug-") as folder:
        record = Path(folder, "script.record")
        status = _wait(subprocess.Popen([sys.executable, "-m", __name__, record, script, *arguments]))
        crash = Crash.read(record, status)
        was_stopped = -status in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)
        if status and not was_stopped and (record.exists() or status < 0):
            show(crash_report(crash, Program([Source.of_file(str(Path(script).absolute()))])))
    return 128 - status if status < 0 else status


def _wait(process: "subprocess.Popen[bytes]") -> int:
    """A terminal sends Ctrl-C to the script itself. A request to end comes to this process alone."""
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    terminate = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    try:
        return process.wait()
    finally:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, terminate)


def _watch_script(record_path: Path, script: Path) -> None:
    sys.path[0] = str(script.resolve().parent)
    with closing(Record(record_path, Cell(""))) as record:
        watch, error = record.watch(), None
        try:
            run_as_main(script.read_bytes(), str(script))
        except Exception as raised:
            error = raised
        finally:
            watch.stop()
    if found := conclude(watch, error, program_of):
        show(found[0])
    elif error:
        sys.excepthook(type(error), error, error.__traceback__)
    sys.exit(1 if error else 0)


if __name__ == "__main__":
    _, record_name, *sys.argv = sys.argv
    _watch_script(Path(record_name), Path(sys.argv[0]).absolute())
