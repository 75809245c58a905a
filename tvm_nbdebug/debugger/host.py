"""Where the user's code runs, and how to run a cell in a copy of that."""

import linecache
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from tvm_nbdebug.debugger.reports import conclude, crash_report
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe import Watch, forget_watches
from tvm_nbdebug.probe.crash import Record
from tvm_nbdebug.probe.sandbox import redirect_libraries
from tvm_nbdebug.probe.watcher import LONG_SECONDS
from tvm_nbdebug.report import Report
from tvm_nbdebug.trial import TrialError, confine
from tvm_nbdebug.trial.child import start_child
from tvm_nbdebug.trial.crash.reading import Crash
from tvm_nbdebug.trial.crash.record import Cell
from tvm_nbdebug.trial.ending import Ending, Thrown
from tvm_nbdebug.trial.fork import ForkedChild
from tvm_nbdebug.trial.harmless import tvm_calls_alone
from tvm_nbdebug.trial.limits import UNCONFINED, Limits, limit_behind_crash
from tvm_nbdebug.trial.messages import Send, ignore
from tvm_nbdebug.trial.shadow import is_in_trial
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.source import Source

#: The user's own cell is asked to stop by a file with one of these names, and has this long to say where it was.
_STOPS = (TimeoutError, KeyboardInterrupt)
_GRACE_SECONDS, _POLL_SECONDS = 20, 0.1


class EndOfTrial(BaseException):
    """A script's own call to a search, reached by a fix that runs the rest of that script."""


class _Limit(NamedTuple):
    """Sent before the cell runs, since it may crash."""

    words: str | None


class _Stopped(NamedTuple):
    """The answer to a request to stop. It has no ending unless TVM was what took long."""

    ending: Ending | None


def _until_stopped(child: ForkedChild) -> Iterator[Any]:
    """Its messages. When its time is up, or at Ctrl-C, it is asked for its ending. A second Ctrl-C does not wait."""

    def last_words(kind: type[BaseException]) -> list[Ending]:
        (child.folder / kind.__name__).touch()
        child.allow(_GRACE_SECONDS)
        answer = next((message for message in child if isinstance(message, _Stopped)), None)
        return [answer.ending] if answer and answer.ending else []

    try:
        yield from child
    except KeyboardInterrupt:
        if not (endings := last_words(KeyboardInterrupt)):
            raise
        yield from endings
    else:
        yield from last_words(TimeoutError) if child.status is None else ()


@dataclass
class Host:
    """Plain Python: a script's or a test's variables, and the function that gives its program up to an error."""

    namespace: dict[str, Any]
    program: Callable[[BaseException | None], UserCode]
    #: Called in the copy before each cell.
    prepare: Callable[[], None] = ignore

    def try_cell(
        self,
        cell: Cell,
        seconds: float,
        *,
        visible: bool = False,
        keep_ir: bool = False,
        with_locals: bool = False,
        afterwards: Callable[[Scene], object] = ignore,
    ) -> Ending:
        """The copy is confined, unless the cell is the user's own (`visible`). See `CellRunner`."""

        def work(send: Send, folder: Path) -> None:
            forget_watches()
            if not visible:
                redirect_libraries()
            self.prepare()
            part = cell if visible else self._runnable(cell)
            send(_Limit(None if part is cell else UNCONFINED))
            watch = Record(folder / "record", part).watch(keep_ir=keep_ir)
            if visible:
                arguments = watch, threading.get_ident(), folder, send
                threading.Thread(target=self._stop_when_asked, args=arguments, daemon=True).start()
            ending, scene = self.execute(part, watch, send if visible else ignore, with_locals)
            send(ending)
            if not ending.raised or ending.limit or part is not cell:
                send(afterwards(scene))

        ending, limit = None, None
        with start_child(work, seconds, visible=visible, overlay=True, spoils=True) as child:
            for message in _until_stopped(child) if visible and isinstance(child, ForkedChild) else child:
                if ending:
                    ending.findings.append(message)
                elif isinstance(message, Ending):
                    ending = message
                elif isinstance(message, _Limit):
                    limit = message.words
                else:
                    self.publish(message, cell)
            if child.fault and not ending:
                raise TrialError(f"the copy of this process could not run the cell ({child.fault})")
            if not ending:
                crash = Crash.read(child.folder / "record", child.status)
                ending, limit = self._died(crash, seconds), limit or (None if visible else limit_behind_crash(crash))
        return replace(ending, limit=ending.limit or limit)

    def _stop_when_asked(self, watch: Watch, thread: int, folder: Path, send: Send) -> None:
        """In a second thread of the copy, since the first may be inside one native call: report on where that is."""
        while not (kind := next((kind for kind in _STOPS if (folder / kind.__name__).exists()), None)):
            time.sleep(_POLL_SECONDS)
        found = None
        if watch.hold(0 if kind is TimeoutError else LONG_SECONDS, sys._current_frames()[thread]):
            error = kind()
            found = conclude(watch, error, lambda _: replace(self.program(error), kept_variables=False))
        if found and found[0].error and (stall := watch.recording.stall):
            raised = Thrown(kind.__name__, found[0].error.message, [])
            send(_Stopped(Ending(raised, found[0], timed_out=kind is TimeoutError, stage=stall.stage)))
        send(_Stopped(None))

    def run_again(self, cell: Cell, watch: Watch) -> Scene:
        """In a trial: the scene of a cell that failed elsewhere, at its error or where the watch interrupts it."""
        part = self._runnable(cell)
        ending, scene = self.execute(part, watch)
        limit = ending.limit or (None if part is cell else UNCONFINED)
        if limit and not ending.report and not isinstance(scene.error, KeyboardInterrupt):
            raise TrialError(f"its cell could not be run again as far as the failure: {limit}")
        return scene

    def _runnable(self, cell: Cell) -> Cell:
        """The cell itself, or where a trial cannot be confined, the part of it that can do no harm."""
        if confine.is_confined():
            return cell
        code = self.source("", cell).text
        harmless = tvm_calls_alone(code, self.namespace)
        return cell if harmless == code else cell._replace(text=harmless)

    def execute(self, cell: Cell, watch: Watch, send: Send = ignore, with_locals: bool = False) -> tuple[Ending, Scene]:
        """Run a cell and stop the watch. Only for a copy."""
        limits = Limits(cell.text, self.namespace) if is_in_trial() else None
        error = self.run(cell, send)
        error = None if isinstance(error, EndOfTrial) else error
        program = replace(self.program(error), kept_variables=False)
        found = conclude(watch, error, lambda _: program, with_locals)
        report, scene = found or (None, Scene(error, watch.recording, program))
        raised = Thrown(type(error).__name__, str(error), [] if report else self.traceback(error)) if error else None
        limit = limits.behind(error, is_in_tvm=bool(report)) if limits and error else None
        return Ending(raised, report, limit=limit), scene

    def crash_report(self, crash: Crash, earlier: UserCode) -> Report:
        """The report of a cell that crashed after these."""
        return crash_report(crash, replace(earlier, sources=[*earlier.sources, self.source(crash.top[0], crash.cell)]))

    def cut_off(self, send: Send = ignore) -> None:
        """Detach a forked copy from the frontend. What it would show goes to `send`, and so to `publish`."""

    def run(self, cell: Cell, send: Send) -> BaseException | None:
        """Gives what the cell raised."""
        file = f"<cell {hash(cell.text):x}>.py"
        linecache.cache[file] = (len(cell.text), None, cell.text.splitlines(keepends=True), file)
        try:
            exec(compile(cell.text, file, "exec"), self.namespace)
        except SystemExit as stop:
            return stop if stop.code else None
        except BaseException as error:
            return error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
        return None

    def traceback(self, error: BaseException) -> list[str]:
        return traceback.format_exception(error)

    def source(self, file: str, cell: Cell) -> Source:
        return Source(file, cell.text)

    def publish(self, output: Any, cell: Cell) -> None:
        """Show what the copy has sent."""

    def _died(self, crash: Crash, seconds: float) -> Ending:
        if not crash.error or crash.status is None:
            where = f", in the pass {crash.failed_pass}" if crash.failed_pass else ""
            text = f"stopped after {round(seconds, 1):g} s{where}; --timeout=SECONDS allows longer"
            return Ending(Thrown("TimeoutError", text, [f"TimeoutError: {text}"]), timed_out=True)
        raised = Thrown(crash.error.type or "", crash.error.message, [])
        return Ending(raised, self.crash_report(crash, self.program(None)), stage=crash.stage)
