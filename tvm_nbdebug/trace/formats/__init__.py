"""The ways in which failures get printed, one module each.

A reader takes one line and returns its tokens, or nothing for a line of another format. The two formats that cannot be
read line by line, `pytest` and `measure`, are rewritten into Python's form beforehand.
"""

from tvm_nbdebug.trace.formats import crashes, errors, ipython, native, python, rich, surroundings
from tvm_nbdebug.trace.tokens import ErrorLine, FrameLine, Heading, Position, ThrowSite, Token

#: The start of Python's frame or of dmlc's, wherever it stands in a line.
FRAME_OPENING = r"""File "[^"]{0,500}", line \d|\[bt\] \(\d"""

_READERS = (python.read, native.read, ipython.read, rich.read, crashes.read, errors.read, surroundings.read)


def tokenize(line: str) -> list[Token]:
    """What the first format that knows the line makes of it; nothing for plain text."""
    if text := line.strip(" \t"):
        for read in _READERS:
            if tokens := read(text):
                return tokens
    return []


def is_part_of_trace(line: str) -> bool:
    """Whether the line can only be a heading, a frame or an error."""
    return any(isinstance(token, FrameLine | Heading | Position | ErrorLine | ThrowSite) for token in tokenize(line))
