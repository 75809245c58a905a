"""The frames of code under `%time` and `%%time`. A watch needs this, and so it imports no parser."""

from types import FrameType

#: What IPython calls the code under `%time` and `%%time`.
TIMED_FILES = ("<timed exec>", "<timed eval>")


def is_timed(frame: FrameType) -> bool:
    """Whether it runs the code under `%time` or `%%time`, which has no file."""
    return frame.f_code.co_filename in TIMED_FILES and frame.f_code.co_name == "<module>"


def is_timed_line(frame: FrameType) -> bool:
    """Whether it runs the statement of a `%time` line, whose place is that of the frame which called the magic."""
    return is_timed(frame) and _calling_magic(frame) == "run_line_magic"


def _calling_magic(frame: FrameType | None) -> str | None:
    while frame and frame.f_code.co_name not in ("run_line_magic", "run_cell_magic"):
        frame = frame.f_back
    return frame and frame.f_code.co_name
