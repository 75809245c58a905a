"""The program that has run so far: a shell's cells, or a script."""

import sys
from collections.abc import Container
from typing import Any

from tvm_nbdebug.live.program import Program
from tvm_nbdebug.live.source import Source
from tvm_nbdebug.trace.exception import entries

#: Fixes look no further back than this many cells.
_MOST_CELLS = 200


def running_shell() -> Any:
    """IPython's shell, or None. It never imports IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def program_of(error: BaseException | None, *, failed: Container[int | None] = ()) -> Program:
    """The cells up to the one that raised, or up to the latest. `failed` numbers the earlier ones that raised."""
    top = next(iter(entries(error.__traceback__)), None) if error else None
    code = top.tb_frame.f_code if top else None
    stopped_at = top.tb_lineno if top and top.tb_frame.f_globals is top.tb_frame.f_locals else None
    shell = running_shell()
    numbers: dict[str, int] = shell.compile._filename_map if shell else {}
    if top and code and code.co_filename not in numbers:
        return Program([Source.of_file(code.co_filename)], top.tb_frame.f_globals, stopped_at, can_fix=bool(stopped_at))

    files = sorted(numbers, key=numbers.__getitem__)
    files = files[: files.index(code.co_filename) + 1] if code else files
    sources = [Source.of_file(f, numbers[f]) for f in files[-_MOST_CELLS:]]
    for source in sources[:-1]:
        source.completed = source.cell not in failed and _body(source) != _body(sources[-1])
    namespace = shell.user_ns if shell else {}
    return Program(sources, namespace, stopped_at, can_fix=bool(sources) and bool(stopped_at or not error))


def _body(source: Source) -> str:
    """The same cell may have failed before the extension was loaded and the header added."""
    return (source.text.partition("\n")[2] if source.text.startswith("#%%") else source.text).strip()
