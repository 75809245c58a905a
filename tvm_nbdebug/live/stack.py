"""Frames that keep their variables."""

import ast
import linecache
import re
import reprlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any

import executing

from tvm_nbdebug.dialects.plain import dtype_of, shape_of, shape_text
from tvm_nbdebug.highlight import highlight_around
from tvm_nbdebug.probe.recording import Recording, Site
from tvm_nbdebug.report import Cause, Error, Frame
from tvm_nbdebug.trace.exception import entries, read_exception
from tvm_nbdebug.trace.places import function_name
from tvm_nbdebug.trace.timed import is_timed, is_timed_line
from tvm_nbdebug.usercode.code import UserCode

_MOST_LOCALS = 40


@dataclass
class LiveFrame:
    """A Python frame of the report, and the running frame that it describes."""

    frame: Frame
    site: Site
    locals: Mapping[str, Any]

    @property
    def module(self) -> str:
        return str(self.site.f_globals.get("__name__", ""))

    @property
    def place(self) -> str:
        """Such as "tvm.relay.op.nn.nn:conv2d"."""
        return f"{self.module}:{self.frame.function}"

    def statement(self) -> ast.stmt | None:
        """The innermost statement on the frame's line."""
        statements: set[Any] = executing.Source.for_frame(self.site).statements_at_line(self.site.f_lineno)  # type: ignore[arg-type]
        return min(statements, key=lambda statement: statement.col_offset, default=None)


def read_stack(error: BaseException, recording: Recording, program: UserCode) -> tuple[list[Cause], list[LiveFrame]]:
    """One exception's errors, the root cause first, and its Python frames."""
    stack: list[LiveFrame] = []
    in_callbacks = (entry for first in recording.callback_tracebacks for entry in entries(first))
    real = {_position(entry): entry for entry in in_callbacks if not _is_stand_in(entry)}
    native = {(stack.caller, stack.instruction): stack.text for stack in recording.native_stacks}

    #: Under `%time`, the frames of the magic, and one of the two that stand for its line.
    timing: list[Frame] = []

    def python_frame(entry: TracebackType) -> Frame:
        if _is_stand_in(entry):
            entry = real.get(_position(entry), entry)
        site = Site(entry.tb_frame.f_code, entry.tb_lasti, entry.tb_lineno, entry.tb_frame.f_globals)
        if is_timed(entry.tb_frame) and (magic := _timing_frames(stack)):
            site = magic[0].site if is_timed_line(entry.tb_frame) else site
            timing.extend(live.frame for live in magic)
            del stack[-len(magic) :]
        frame = frame_of(site, program)
        stack.append(LiveFrame(frame, site, entry.tb_frame.f_locals))
        return frame

    causes = read_exception(error, python_frame, lambda entry: native.get((entry.tb_frame, entry.tb_lasti)))
    for cause in causes:
        cause.frames = [frame for frame in cause.frames if all(frame is not other for other in timing)]
    # Before 0.14 a callback's error crosses C++ as text, which has its frames and begins with its class.
    root, known = causes[0], {id(live.frame) for live in stack}
    for index, frame in enumerate(root.frames):
        if id(frame) not in known and (entry := real.get((frame.file or "", frame.function, frame.line or 0))):
            root.frames[index] = python_frame(entry)
            if inner := re.fullmatch(r"(\w+Error)(?:: (.*))?", root.error.message, re.DOTALL):
                root.error = Error(inner[1], inner[2] or "")
    return causes, stack


def _timing_frames(stack: list[LiveFrame]) -> list[LiveFrame]:
    """The end of a stack, from the frame that called a magic."""
    calls = [index for index, live in enumerate(stack) if re.fullmatch(r"IPython\..*:run_\w+_magic", live.place)]
    return stack[max(calls[-1] - 1, 0) :] if calls else []


def frame_at(file: str, line: int, function: str, program: UserCode, names: Sequence[str] = ()) -> Frame:
    """A Python frame. A notebook cell is named by its number: its file is a temporary name."""
    source = program.source_of(file, names)
    if source and source.cell is not None:
        line += source.shift
        frame = Frame("python", function_name(function), None, line, "user", cell=source.cell, cell_id=source.cell_id)
        frame.source = highlight_around([f"{text}\n" for text in source.typed_lines], line, "python")
        frame.nth, frame.copies = source.occurrence(line - 1)
        return frame
    return Frame("python", function, file, line)


def frame_of(site: Site, program: UserCode) -> Frame:
    code = site.f_code
    return frame_at(code.co_filename, site.f_lineno, code.co_name, program, code.co_names)


def add_source(frame: Frame) -> None:
    """Give a frame the lines around it, where its file is on this machine."""
    if frame.file and frame.line and not frame.source and (frame.language == "python" or not frame.plumbing):
        lines = linecache.getlines(frame.file) or linecache.getlines(_shipped_source(frame.file))
        frame.source = highlight_around(lines, frame.line, "python" if frame.language == "python" else "cpp")


def add_locals(live: LiveFrame) -> None:
    """Give a frame its variables, each described in a line. A cell's are the globals that its statement names."""
    code = live.site.f_code
    names = [name for name in live.locals if function_name(code.co_name) != "<module>" or name in code.co_names]
    live.frame.locals = {name: describe(live.locals[name]) for name in names[:_MOST_LOCALS]}


class _Describer(reprlib.Repr):
    """Never calls an object's own repr: that may print a whole model or its weights, or crash."""

    def repr_instance(self, value: Any, level: int) -> str:
        kind = type(value)
        if kind.__module__ == "builtins" or kind.__name__ in ("IntImm", "FloatImm", "String", "Op", "Target", "dtype"):
            return super().repr_instance(value, level)
        if hasattr(kind, "shape") and (shape := shape_of(value)) is not None:
            return f"<{kind.__name__} {shape_text(shape)} {dtype_of(value)}>"
        return f"<{kind.__name__}>"

    def repr_Array(self, value: Any, level: int) -> str:  # noqa: N802
        return self.repr_list(list(value), level)


def describe(value: object) -> str:
    describer = _Describer()
    describer.maxstring = describer.maxother = 120
    try:
        return describer.repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _is_stand_in(entry: TracebackType) -> bool:
    """tvm-ffi rebuilds the frames under C++ from text, without their variables."""
    return "__name__" not in entry.tb_frame.f_globals


def _position(entry: TracebackType) -> tuple[str, str, int]:
    return entry.tb_frame.f_code.co_filename, entry.tb_frame.f_code.co_name, entry.tb_lineno


def _shipped_source(file: str) -> str:
    """Wheels carry part of TVM's C++ source, while frames name it by its path on the build machine."""
    package = getattr(sys.modules.get("tvm"), "__file__", None)
    return str(Path(package).parent / "src" / file.rpartition("/src/")[2]) if package and "/src/" in file else ""
