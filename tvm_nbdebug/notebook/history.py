"""The program that has run so far: a shell's cells or a script, and the user's modules that it imports."""

import ast
import linecache
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from types import FunctionType, ModuleType
from typing import Any

from tvm_nbdebug.trace.exception import entries
from tvm_nbdebug.trace.libraries import is_library
from tvm_nbdebug.trace.timed import TIMED_FILES, is_timed
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.source import Source
from tvm_nbdebug.usercode.values import home_of

#: Fixes look no further back than this many cells.
_MOST_CELLS = 200
_TIMED_CELL = re.compile(r"\s*get_ipython\(\)\.run_cell_magic\('time', '[^']*', (.*)\)\s*")
_TIMED_LINE = re.compile(r"get_ipython\(\)\.run_line_magic\('time', (.*)\)$", re.MULTILINE)


def running_shell() -> Any:
    """IPython's shell, or None. It never imports IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def program_of(error: BaseException | None, *, failed: Mapping[int, int | None] | None = None) -> UserCode:
    """The cells up to the one that raised, or up to the latest. `failed` has `stopped_at` for the earlier ones."""
    stack = list(entries(error.__traceback__)) if error else []
    shell = running_shell()
    numbers = _cell_numbers(shell) if shell else {}
    file = stack[0].tb_frame.f_code.co_filename if stack else None
    timed = next((entry.tb_frame.f_code.co_filename for entry in stack if is_timed(entry.tb_frame)), None)
    interrupted = {
        entry.tb_frame.f_code.co_name: entry.tb_lineno
        for entry in stack
        if not is_library(entry.tb_frame.f_code.co_filename)
    }
    if file and file not in numbers and not timed:
        line, namespace = stopped_at(error), stack[0].tb_frame.f_globals
        return UserCode(
            [Source.of_file(file)],
            namespace,
            line,
            can_fix=bool(line),
            modules=_modules(namespace),
            interrupted=interrupted,
        )

    latest = numbers.get(file or "", sys.maxsize)
    runs = sorted((run for run in _runs(shell) if (run.cell or 0) <= latest), key=lambda run: run.cell or 0)
    sources = runs[-_MOST_CELLS:]
    if sources and timed and sources[-1].shift:
        sources[-1].file = timed
    line = stopped_at(error)
    for source in sources[:-1]:
        # The same cell may have failed before the extension was loaded and the header added.
        is_same = source.text.strip() == sources[-1].text.strip()
        moved = len(sources[-1].text.rstrip().split("\n")) - len(source.text.rstrip().split("\n"))
        source.stopped_at = (failed or {}).get(source.cell or 0, line - moved if is_same and line else None)
    namespace = shell.user_ns if shell else {}
    return UserCode(
        sources,
        namespace,
        line,
        can_fix=bool(sources and (line or not error)),
        modules=_modules(namespace),
        interrupted=interrupted,
    )


def stopped_at(error: BaseException | None) -> int | None:
    """The line of the cell or script at which an error ended it. None if it was not raised through top-level code."""
    stack = list(entries(error.__traceback__)) if error else []
    frames = (e for e in stack if e.tb_frame.f_globals is e.tb_frame.f_locals)
    top = next(frames, None) if stack and "IPython" in str(stack[0].tb_frame.f_globals.get("__name__")) else None
    top = top or next(iter(stack), None)
    if not top or top.tb_frame.f_globals is not top.tb_frame.f_locals:
        return None
    is_whole_cell = _TIMED_CELL.fullmatch(Source.of_file(top.tb_frame.f_code.co_filename).text)
    return next((e for e in stack if is_timed(e.tb_frame)), top).tb_lineno if is_whole_cell else top.tb_lineno


def cell_source(file: str, text: str, number: int | None, typed: str | None = None) -> Source:
    """A cell as plain Python, from what IPython made of it: without our header, and with `%time` taken off."""
    if (timed := _TIMED_CELL.fullmatch(text)) and (shell := running_shell()):
        body = ast.literal_eval(timed[1])
        typed = typed or f"%%time\n{body}"
        shift = len(typed.rstrip().split("\n")) - len(body.strip("\n").rstrip().split("\n"))
        return Source(TIMED_FILES[0], shell.transform_cell(body), number, typed=typed, shift=max(shift, 1))
    text = _TIMED_LINE.sub(lambda line: ast.literal_eval(line[1]), text)
    has_header = text.startswith("#%%tvmdebug")
    # IPython drops blank lines at the start, and joins the lines of a magic that has several.
    typed = re.sub(r"\A\s*\n", "", typed or "")
    if not typed or typed.rstrip().count("\n") != text.rstrip().count("\n"):
        typed = text
    typed = typed.removeprefix("#" * typed.startswith("#%%tvmdebug"))
    return Source(file, "\n" + text.partition("\n")[2] if has_header else text, number, typed=typed)


def _cell_numbers(shell: Any) -> dict[str, int]:
    """Each cell's file and its latest execution count."""
    if hasattr(shell.compile, "_filename_map"):
        return dict(shell.compile._filename_map)
    # IPython 7, which Colab has, keeps only each file's text. A cell that a magic is running is not in the history.
    counts = {text.strip(): count for count, text in enumerate(shell.history_manager.input_hist_parsed)}
    files = {file: "".join(lines).strip() for file, (_, _, lines, _) in vars(linecache)["_ipython_cache"].items()}
    known = {file: min(counts[text], shell.execution_count) for file, text in files.items() if text in counts}
    return dict.fromkeys(list(files)[-1:], shell.execution_count) | known


def _runs(shell: Any) -> Iterator[Source]:
    """Each run of each cell. A kernel gives the same text the same file name, and remembers only its last number."""
    if not shell:
        return
    history = shell.history_manager
    places: dict[str, list[int]] = {}
    for index, text in enumerate(history.input_hist_parsed):
        places.setdefault(text.strip(), []).append(index)
    numbers = _cell_numbers(shell)
    taken = set(numbers.values())
    for file in sorted(numbers, key=numbers.__getitem__)[-_MOST_CELLS:]:
        text = Source.of_file(file).text
        *earlier, last = places.get(text.strip(), [-1])
        typed = history.input_hist_raw[last] if 0 <= last < len(history.input_hist_raw) else None
        yield (source := cell_source(file, text, numbers[file], typed))
        repeats = (numbers[file] - (last - index) for index in earlier[-_MOST_CELLS:])
        yield from (replace(source, cell=number) for number in repeats if number not in taken)


def _modules(namespace: Mapping[str, Any]) -> dict[str, Source]:
    """The user's own modules from which the namespace has something, and those that they import in turn."""
    found: dict[str, Source] = {}
    pending = [namespace]
    for variables in pending:
        for name in _homes(variables.values()) - found.keys() - {namespace.get("__name__")}:
            file = getattr(sys.modules.get(name), "__file__", None)
            if isinstance(file, str) and file.endswith(".py") and not is_library(file):
                found[name] = Source.of_file(file)
                pending.append(vars(sys.modules[name]))
    return found


def _homes(values: Iterable[Any]) -> set[str]:
    return {home_of(value) for value in list(values) if issubclass(type(value), ModuleType | FunctionType | type)}
