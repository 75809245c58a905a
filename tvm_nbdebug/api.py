"""The Python API."""

from types import TracebackType

from tvm_nbdebug.debugger import conclude, diagnose
from tvm_nbdebug.dialects.rewrite import replace_operator
from tvm_nbdebug.hints import add_hints
from tvm_nbdebug.notebook.display import show
from tvm_nbdebug.notebook.history import program_of
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.report import Report
from tvm_nbdebug.trace.exception import raw_traceback
from tvm_nbdebug.trace.log import read_log

__all__ = ["explain", "replace_operator", "show", "watch"]


def explain(failure: BaseException | str) -> Report:
    """The report of an exception, or of the last failure in a log. Raises ValueError if the text holds none."""
    if isinstance(failure, BaseException):
        found = diagnose(failure, Recording(), program_of(failure))
        return found[0] if found else explain(raw_traceback(failure))
    if not (reports := read_log(failure)):
        raise ValueError("this text holds no failure")
    return add_hints(reports[-1])


class watch:  # noqa: N801 (named as a function, like contextlib's context managers)
    """Watch TVM inside a `with` block, as `%%tvmdebug` does for a cell. The exception still propagates.

    Afterwards `report` holds the report, or None if there is nothing to say. Unless `quiet`, it is also shown.
    """

    def __init__(self, *, passes: bool = False, locals: bool = False, quiet: bool = False) -> None:
        self.report: Report | None = None
        self._passes, self._locals, self._quiet = passes, locals, quiet

    def __enter__(self) -> "watch":
        self._watch = Watch(keep_ir=self._passes)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        if found := conclude(self._watch, error, program_of, self._locals):
            self.report = found[0]
            if not self._quiet:
                show(self.report)
        self._watch.recording.clear()
