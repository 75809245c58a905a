"""Whether two errors in a row tell of one failure, and which of them is its root cause."""

import re

from tvm_nbdebug.report import Cause, Error, Report
from tvm_nbdebug.trace.excerpt import shorten
from tvm_nbdebug.trace.formats.crashes import OTHER_THREAD, is_signal
from tvm_nbdebug.trace.layers import concerns_tvm
from tvm_nbdebug.trace.traces import MAX_OUTPUT, MAX_TEXT, Trace

#: Traces with at most this many lines between them were printed together.
_NEARBY = 4
_MAX_CAUSES = 20
#: What a parent process, or its user, has to say after a child or a thread failed.
_AFTERMATH = re.compile(
    r"^(?:CalledProcessError|SystemExit|KeyboardInterrupt|ChildFailedError|BrokenProcessPool|EngineDeadError)"
    r"|exit(?:ed with)? (?:status|code)|(?:compilation|initialization) failed|\bdied\b|root cause"
)
#: Code often catches these on purpose, to try something else.
_PROBES = {"KeyError", "StopIteration", "ImportError", "ModuleNotFoundError", "Empty", "AttributeError"}


def join(earlier: Report, later: Report, trace: Trace) -> Report | None:
    """The two as one report, or None if they are separate failures."""
    assert earlier.error
    assert later.error
    if trace.chain:
        return _chained(earlier, later, trace.chain.direct)
    if _is_cleanup(earlier) != _is_cleanup(later):
        return _merged(earlier, later, later if _is_cleanup(earlier) else earlier)
    aftermath = _AFTERMATH.search(f"{later.error.type}: {later.error.message[:300]}")
    if aftermath and concerns_tvm(earlier) and not concerns_tvm(later):
        return _merged(earlier, later, earlier)
    if len(trace.preamble) > _NEARBY or (earlier.error == later.error and earlier.frames == later.frames):
        return None
    bare_stack = not later.error.message and trace.levels[0].trailing is not None
    if is_signal(later.error) or later.error.message == OTHER_THREAD or (bare_stack and not earlier.frames):
        return _crashed(earlier, later)
    if later.error.type == "DiagnosticError" and not earlier.error.type and not earlier.frames:
        earlier.error.type, earlier.frames, later.frames = later.error.type, later.frames, []
        return _merged(earlier, later, earlier)
    if _same_words(earlier.error, later.error) and not (_has_python(earlier) and _has_python(later)):
        return _merged(earlier, later, later if _has_python(later) or not earlier.frames else earlier)
    # After a failure, TVM's destructors often fail too.
    if later.traceback.lstrip().startswith("terminate called") and _has_python(earlier):
        return _merged(earlier, later, earlier)
    if concerns_tvm(earlier) != concerns_tvm(later):
        return _merged(earlier, later, earlier if concerns_tvm(earlier) else later)
    return None


def _chained(earlier: Report, later: Report, direct: bool) -> Report:
    assert earlier.error
    assert later.error
    was_a_probe = not direct and earlier.error.type in _PROBES and concerns_tvm(later)
    is_foreign = not direct and not concerns_tvm(earlier) and concerns_tvm(later)
    # TVMScript's diagnostic repeats the error that it caught, and adds the user's line.
    if was_a_probe or is_foreign or later.error.type == "DiagnosticError":
        return _merged(earlier, later, later)
    # Python starts the cause's traceback at the function that caught it. The way there is in the later traceback.
    catcher = [(frame.file, frame.function) for frame in earlier.frames[:1]]
    depth = max((i for i, frame in enumerate(later.frames) if [(frame.file, frame.function)] == catcher), default=0)
    earlier.frames[:0], later.frames = later.frames[:depth], later.frames[depth:]
    return _merged(earlier, later, earlier)


def _crashed(earlier: Report, later: Report) -> Report | None:
    """A crash is told in parts: the reason, the native stack, each thread's Python stack, and the shell's last word."""
    assert later.error
    if later.error.message != OTHER_THREAD and later.frames:
        if earlier.frames and _has_python(earlier) == _has_python(later):
            return None
        stacks = (later.frames, earlier.frames) if _has_python(later) else (earlier.frames, later.frames)
        earlier.frames, later.frames = stacks[0] + stacks[1], []
    return _merged(earlier, later, earlier)


def _merged(earlier: Report, later: Report, root: Report) -> Report:
    other = later if root is earlier else earlier
    assert root.error
    assert other.error
    if other.frames or other.error.message not in root.error.message:
        root.causes.append(Cause(other.error, other.frames))
    root.error.type = root.error.type or (other.error.type if _same_words(root.error, other.error) else None)
    causes = [*root.causes, *other.causes]
    root.causes = [cause for i, cause in enumerate(causes) if cause not in causes[:i]][:_MAX_CAUSES]
    root.output = shorten(f"{earlier.output}\n{later.output}".strip(), MAX_OUTPUT)
    root.notices = list(dict.fromkeys(root.notices + (other.notices if other.frames else [])))
    root.traceback = shorten(f"{earlier.traceback}\n\n{later.traceback}", MAX_TEXT)
    return root


def _is_cleanup(report: Report) -> bool:
    """Python prints, and ignores, the error of a destructor, which mostly finds an object that was never finished."""
    return any(frame.function.endswith(("__del__", "__dealloc__")) for frame in report.frames[:1])


def _has_python(report: Report) -> bool:
    return any(frame.language == "python" for frame in report.frames)


def _same_words(one: Error, other: Error) -> bool:
    return one.message.partition("\n")[0] == other.message.partition("\n")[0]
