"""`tvm-nbdebug run`: a script runs watched in a new Python, and this process reports if that one dies."""

import builtins
import linecache
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import ModuleType

from tvm_nbdebug.debugger import conclude
from tvm_nbdebug.live.program import Program
from tvm_nbdebug.live.source import Source
from tvm_nbdebug.notebook.display import show
from tvm_nbdebug.notebook.history import program_of
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell, Record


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
            show(crash.report(Program([Source.of_file(str(Path(script).absolute()))])))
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


def run_as_main(source: str | bytes, file: str) -> None:
    """Run a program as the module `__main__`. TVMScript and `multiprocessing` look for it there."""
    if isinstance(source, str):
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=file, __builtins__=builtins)
    exec(compile(source, file, "exec"), vars(main))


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
