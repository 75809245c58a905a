"""A live exception's message, split into the errors and frames that TVM packed into it."""

from tvm_nbdebug.report import Cause, Error
from tvm_nbdebug.trace.assembler import assemble
from tvm_nbdebug.trace.details import highlight_sources
from tvm_nbdebug.trace.excerpt import shorten
from tvm_nbdebug.trace.formats.errors import raised
from tvm_nbdebug.trace.formats.python import HEADING
from tvm_nbdebug.trace.paste import MAX_LINE


def split_message(type_name: str | None, text: str) -> list[Cause]:
    """The root cause with every embedded frame, outermost first; then its wrappers and errors printed with it.

    The root cause has the exception's own class, unless the message holds the traceback of another Python exception.
    """
    first, *rest = (shorten(line, MAX_LINE) for line in text.split("\n"))
    before, heading, _ = first.partition(HEADING)
    lines = [heading, *rest] if heading else rest
    root, *others = [cause for trace in assemble(lines, raised(type_name, before.rstrip())) for cause in trace.causes()]
    for cause in (root, *others):
        highlight_sources(cause.frames)
    if all(frame.language == "native" for frame in root.frames):
        root.error.type = type_name
    elif root.error.type != type_name and not others:
        others = [Cause(Error(type_name, root.error.message))]
    return [root, *others]
