"""`%%tvmdebug`, `%tvmdebug` and `%%tvmexplain`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, line_cell_magic, magics_class, no_var_expand

from tvm_nbdebug.debugger.report_store import report_store
from tvm_nbdebug.notebook.cells import CellWatcher
from tvm_nbdebug.notebook.options import Options, split_timeout
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.trial import NoFailureError, TrialError


@magics_class
class TvmMagics(Magics):
    """Each subcommand of `%tvmdebug` is a `_do_` method."""

    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self.cells = CellWatcher(shell)

    @no_var_expand
    @line_cell_magic
    def tvmdebug(self, line: str, cell: str | None = None) -> None:
        """Say what failed in TVM, where, why, and what to run next.

        As a cell's first line::

            %%tvmdebug [--investigate] [--isolate] [--passes] [--locals] [--no-widget]

        The cell runs as usual, and a TVM failure shows as a report instead of a traceback.

        --investigate Go on at once to find the cause and a fix by experiment.
        --isolate     Run in a forked copy of the kernel, which survives a crash. Variables are not kept.
                      With either, and with each search below, --timeout=SECONDS sets the time limit.
        --passes      Record what each pass changed, also when the cell works.
        --locals      Record the frames' variables. They are saved in the notebook.
        --no-widget   Static output only.

        On a line of its own::

            %tvmdebug on [OPTIONS]      Watch every cell, without the header.
            %tvmdebug off               Stop that.
            %tvmdebug last [OPTIONS]    Report on the exception that an ordinary cell just raised.
            %tvmdebug investigate [ID]  Find the cause and a fix by experiment.
            %tvmdebug compare [ID]      Check the numbers of the latest watched run.
            %tvmdebug profile [ID]      Time the latest watched run by kernel, and find a faster build.
            %tvmdebug verify [ID]       Try the report's fixes in a forked copy of the kernel.
            %tvmdebug reduce [ID]       Shrink the model to a short script that fails the same way.
            %tvmdebug export PATH [ID]  Write the report to a new .html, .md, .json or .ipynb file.
        """
        self.cells.stop()
        if cell is not None:
            self._run(line, cell)
            return
        try:
            command, *arguments = _words(line) or [""]
        except ValueError as error:
            raise UsageError(str(error)) from None
        if not (action := getattr(self, f"_do_{command}", None)):
            raise UsageError("use %tvmdebug on, off, last, investigate, compare, profile, verify, reduce or export")
        with _plain_errors():
            try:
                action(arguments)
            except NoFailureError as error:
                if command == "export":
                    raise
                # Once the cell above has been mended, this one must not stop Run All.
                print(f"Nothing to {command}, since {error}.", file=sys.stderr)

    @no_var_expand
    @cell_magic
    def tvmexplain(self, line: str, cell: str) -> None:
        """Explain a pasted log. It needs no TVM.

        Usage::

            %%tvmexplain [--no-widget]
            Traceback (most recent call last):
              ...
        """
        from tvm_nbdebug.hints import add_hints
        from tvm_nbdebug.trace.log import read_log

        # A paste may start on the header's line.
        options, text = (Options.parse(line), cell) if line.startswith("--no") else (Options(), f"{line}\n{cell}")
        if not (reports := read_log(text)):
            print("This text holds no failure.")
        for report in reports:
            report_store.add(add_hints(report))
            self.cells.show(report, options)

    def _run(self, line: str, cell: str) -> None:
        """Reached by `run_cell_magic`, and by a header that `drop_header` has left."""
        if (options := Options.parse(line)).isolate:
            from tvm_nbdebug.notebook.trials import isolate

            with _plain_errors():
                isolate(self.cells, cell, options)
            return
        result = self.cells.shell.run_cell(f"%%tvmdebug {line}\n{cell}")
        if error := result.error_before_exec or result.error_in_exec:
            vars(error)["_render_traceback_"] = list  # it has been shown
            raise error

    def _do_on(self, arguments: list[str]) -> None:
        options = Options.parse(" ".join(arguments))
        if options.isolate:
            raise UsageError("--isolate keeps no variables, so it is for single cells")
        self.cells.watch_always(options)

    def _do_off(self, _: list[str]) -> None:
        self.cells.watch_always(None)

    def _do_last(self, arguments: list[str]) -> None:
        from tvm_nbdebug.debugger.reports import diagnose

        options = Options.parse(" ".join(arguments))
        if not (error := getattr(sys, "last_value", None)):
            raise UsageError("no cell has raised an exception yet")
        found = diagnose(error, Recording(), self.cells.program(error), with_locals=options.locals)
        if not self.cells.present(found, options):
            print(f"The last exception, {type(error).__name__}, is not TVM's.")

    def _do_investigate(self, arguments: list[str]) -> None:
        self._search("investigate", arguments)

    def _do_compare(self, arguments: list[str]) -> None:
        self._search("compare", arguments)

    def _do_profile(self, arguments: list[str]) -> None:
        self._search("profile", arguments)

    def _do_verify(self, arguments: list[str]) -> None:
        self._search("verify", arguments)

    def _do_reduce(self, arguments: list[str]) -> None:
        self._search("reduce", arguments)

    def _search(self, name: str, arguments: list[str]) -> None:
        from tvm_nbdebug.debugger import searches

        words, seconds = split_timeout(arguments)
        ids = [word for word in words if word != "--no-widget"]
        if len(ids) > 1 or any(word.startswith("-") for word in ids):
            raise UsageError(f"use %tvmdebug {name} [ID] [--timeout=SECONDS] [--no-widget]")
        if name == "profile":
            report = searches.to_profile(self.cells.host(), report_store.report(*ids) if ids else None)
        elif name == "compare" and not ids:
            report = searches.latest_run(self.cells.host())
        else:
            report = report_store.report(*ids)
        options = Options(no_widget=ids != words)
        try:
            getattr(searches, name)(report, seconds)
        except KeyboardInterrupt:
            self.cells.show(report, options)
            raise
        self.cells.show(report, options)

    def _do_export(self, arguments: list[str]) -> None:
        from tvm_nbdebug.export import export, export_arrays
        from tvm_nbdebug.notebook.trials import reproducer

        if len(arguments) not in (1, 2):
            raise UsageError("use %tvmdebug export PATH [ID]")
        report = report_store.report(arguments[1] if arguments[1:] else None)
        path = Path(arguments[0]).expanduser()
        try:
            if path.suffix.lower() == ".npz":
                export_arrays(report_store.arrays.get(report.id, ()), path)
            else:
                export(report, path, partial(reproducer, self.cells, report), self.cells.kernel_name())
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot write {arguments[0]}: {getattr(error, 'strerror', error)}") from None
        print(f"Wrote {arguments[0]}")


def _words(line: str) -> list[str]:
    """A line magic's words, up to any comment. A backslash, as in a Windows path, is kept."""
    lexer = shlex.shlex(line)
    lexer.whitespace_split, lexer.commenters = True, ""
    return [word.strip("\"'") for word in takewhile(lambda word: not word.startswith("#"), lexer)]


@contextmanager
def _plain_errors() -> Iterator[None]:
    """A trial's refusal or interrupt is one line: its traceback would show only our own code."""
    try:
        yield
    except TrialError as error:
        raise UsageError(str(error)) from None
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["_render_traceback_"] = lambda: ["KeyboardInterrupt"]
        raise


def load(shell: Any) -> None:
    magics = TvmMagics(shell)
    shell.register_magics(magics)
    magics.cells.attach()
    shell.display_formatter.ipython_display_formatter.for_type_by_name("tvm_nbdebug.report", "Report", _display)
    magics.cells.show_earlier_crashes()


def unload(shell: Any) -> None:
    magics = shell.magics_manager.registry.pop(TvmMagics.__name__)
    if magics.cells.always:
        print("Cells are no longer watched. Run %tvmdebug on again once the extension is loaded.")
    magics.cells.detach()
    for kind, table in magics.magics.items():
        for name in table:
            del shell.magics_manager.magics[kind][name]
    shell.display_formatter.ipython_display_formatter.pop("tvm_nbdebug.report.Report", None)


def _display(report: Any) -> None:
    from tvm_nbdebug.notebook.display import show

    show(report)
