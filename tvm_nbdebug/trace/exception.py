"""A live exception as an error and frames, Python and C++ in one call order."""

import os
import re
import traceback
from collections.abc import Callable, Iterator
from itertools import dropwhile, takewhile
from pathlib import Path
from types import TracebackType

from tvm_nbdebug.report import Cause, Error, Frame
from tvm_nbdebug.trace.message import split_message
from tvm_nbdebug.trace.symbols import is_native, native_frame

_OUR_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"
_LONGEST_TEXT = 30_000
#: Where TVM quotes one of its errors inside another, the first keeps its time and place.
_LOG_PREFIX = re.compile(r"(?<=: )\[\d\d:\d\d:\d\d\] \S{1,300}:\d+: ")


def hide_our_frames(error: BaseException) -> None:
    """Take the frames of our wrappers out of an exception's traceback, and out of those chained to it."""
    for link in chain_of(error):
        kept = [entry for entry in _walk(link.__traceback__) if not _is_ours(entry)]
        for entry, following in zip(kept, [*kept[1:], None], strict=False):
            entry.tb_next = following
        link.__traceback__ = kept[0] if kept else None


def is_raised_by_us(error: BaseException) -> bool:
    """Whether it is a fault of our own code.

    A wrapper in `probe/` only passes the user's call on, and `api.py` refuses bad arguments with a `ValueError`.
    """
    files = [entry.tb_frame.f_code.co_filename for entry in _walk(error.__traceback__)]
    ours = list(takewhile(lambda file: file.startswith(_OUR_FOLDER), reversed(files)))
    if not ours or ours[0].startswith(f"{_OUR_FOLDER}probe{os.sep}"):
        return False
    return not (isinstance(error, ValueError) and ours[-1] == f"{_OUR_FOLDER}api.py")


def first_line(error: BaseException | str) -> str:
    """One line of bounded length, for a table or a sentence."""
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    return text.strip().partition("\n")[0][:200].rstrip(": ")


def chain_of(error: BaseException) -> list[BaseException]:
    """An exception and those that Python would print before it, the latest first."""
    chain = [error]
    for link in chain:
        earlier = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        if earlier and not any(earlier is seen for seen in chain):
            chain.append(earlier)
    return chain


def entries(first: TracebackType | None) -> list[TracebackType]:
    """A traceback as a list, outermost first, without the shell's own frames that run a cell."""
    return list(dropwhile(lambda entry: _module(entry).startswith("IPython."), _walk(first)))


def read_exception(
    error: BaseException,
    python_frame: Callable[[TracebackType], Frame],
    native_stack: Callable[[TracebackType], str | None],
) -> list[Cause]:
    """The errors in one exception, the root cause first.

    `native_stack` gives the C++ stack, as TVM prints it, under the FFI call that an entry made.
    """
    frames: list[Frame] = []
    waiting: list[Frame] = []
    for entry in entries(error.__traceback__):
        code = entry.tb_frame.f_code
        if is_native(code.co_filename, code.co_name):
            if not waiting:  # otherwise these are the few of them that have debug information
                frames.append(native_frame(code.co_name, code.co_filename, entry.tb_lineno or None))
            continue
        if not _module(entry).startswith("tvm._ffi."):
            frames += waiting
            waiting = split_message("", text)[0].frames if (text := native_stack(entry)) else []
        frames.append(python_frame(entry))

    causes = split_message(type(error).__name__, _message(error))
    root = causes[0]
    if len(causes) == 1 and waiting and all(frame.language == "native" for frame in root.frames):
        root.frames = waiting  # the message repeats them
    root.frames = frames + root.frames
    root.error = Error(
        root.error.type, _shortened(_LOG_PREFIX.sub("", root.error.message)), raised_at=root.error.raised_at
    )
    return causes


def raw_traceback(error: BaseException) -> str:
    """The traceback as Python prints it."""
    first = next(iter(entries(error.__traceback__)), None)
    return _shortened("".join(traceback.format_exception(type(error), error, first)))


def _message(error: BaseException) -> str:
    # KeyError shows its argument's repr, which would hide the lines of a TVM message.
    is_text = isinstance(error, KeyError) and len(error.args) == 1 and "\n" in str(error.args[0])
    return str(error.args[0]) if is_text else str(error)


def _walk(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry:
        yield entry
        entry = entry.tb_next


def _module(entry: TracebackType) -> str:
    return str(entry.tb_frame.f_globals.get("__name__"))


def _is_ours(entry: TracebackType) -> bool:
    return entry.tb_frame.f_code.co_filename.startswith(_OUR_FOLDER)


def _shortened(text: str) -> str:
    """TVM puts the reason before or after a dump of IR, so the middle can go."""
    if len(text) <= _LONGEST_TEXT:
        return text
    half = _LONGEST_TEXT // 2
    return f"{text[:half]}\n[{len(text) - _LONGEST_TEXT:,} characters left out]\n{text[-half:]}"
