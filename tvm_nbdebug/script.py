"""`tvm-nbdebug run`: a script runs watched in a new Python, and this process reports if that one dies."""

import os
import runpy
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, redirect_stdout
from pathlib import Path

from tvm_nbdebug.debugger import searches
from tvm_nbdebug.debugger.host import Host
from tvm_nbdebug.debugger.report_store import Isolated, Live, report_store
from tvm_nbdebug.debugger.reports import conclude, crash_report
from tvm_nbdebug.dialects.perform import run_as_main
from tvm_nbdebug.notebook.display import show
from tvm_nbdebug.notebook.history import program_of
from tvm_nbdebug.probe.crash import Record
from tvm_nbdebug.report import Report
from tvm_nbdebug.trace.exception import hide_our_frames
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.source import Source


def run(script: str, arguments: list[str], *, is_module: bool = False, investigates: bool = False) -> int:
    """Run a script or a module as `python` would, and return its exit status as a shell would."""
    if os.name != "posix":
        raise TrialError("run needs POSIX signals; on Windows, use `with tvm_nbdebug.watch():` in the script")
    if not is_module:
        Path(script).open("rb").close()
    with tempfile.TemporaryDirectory(prefix="tvm-nbdebug-") as folder:
        record, flags = Path(folder, "script.record"), "m" * is_module + "i" * investigates
        status = _wait(subprocess.Popen([sys.executable, "-m", __name__, record, flags, script, *arguments]))
        crash = Crash.read(record, status)
        was_stopped = -status in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)
        if status and not was_stopped and (record.exists() or status < 0):
            file = crash.top[0] if is_module else str(Path(script).absolute())
            report = crash_report(crash, UserCode([Source.of_file(file)]))
            if investigates:
                sys.argv, sys.path[0] = [script, *arguments], _first_path(script, is_module)
                host = Host({"__name__": "__main__", "__file__": file}, program_of)
                text = (
                    f"import runpy\nrunpy.run_module({script!r}, run_name='__main__')"
                    if is_module
                    else Source.of_file(file).text
                )
                _investigate(report, Isolated(host, Cell(text), crash.stage))
            show(report)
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


def _watch(record_path: Path, script: str, *, is_module: bool, investigates: bool) -> None:
    sys.path[0] = _first_path(script, is_module)
    with closing(Record(record_path, Cell(""))) as record:
        watch, error = record.watch(), None
        try:
            if is_module:
                runpy.run_module(script, run_name="__main__", alter_sys=True)
            else:
                run_as_main(Path(script).read_bytes(), str(Path(script).absolute()))
        except Exception as raised:
            error = _from_its_own_code(raised)
        finally:
            watch.stop()
    if found := conclude(watch, error, program_of):
        if investigates and error:
            _investigate(found[0], Live(Host(found[1].program.namespace, program_of), found[1]))
        show(found[0])
    elif error:
        sys.excepthook(type(error), error, error.__traceback__)
    sys.exit(1 if error else 0)


def _first_path(script: str, is_module: bool) -> str:
    return str(Path.cwd() if is_module else Path(script).resolve().parent)


def _from_its_own_code(error: Exception) -> Exception:
    hide_our_frames(error)
    while error.__traceback__ and error.__traceback__.tb_frame.f_globals.get("__name__") == "runpy":
        error.__traceback__ = error.__traceback__.tb_next
    return error


def _investigate(report: Report, origin: Live | Isolated) -> None:
    report_store.add(report, origin)
    with redirect_stdout(sys.stderr):  # for its line of progress
        searches.investigate_at_once(report)


if __name__ == "__main__":
    _, record_name, options, *sys.argv = sys.argv
    _watch(Path(record_name), sys.argv[0], is_module="m" in options, investigates="i" in options)
