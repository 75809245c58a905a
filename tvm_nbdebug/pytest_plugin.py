"""`pytest --tvmdebug`: wiring only. Without the flag it registers nothing, and imports nothing more."""

# It is loaded into every run of pytest, so it uses nothing that pytest 6 or pluggy 0.12 lacks.
from __future__ import annotations

import re
from collections.abc import Generator
from hashlib import sha256
from pathlib import Path
from traceback import walk_tb
from typing import Any

import pytest

_FORMATS = {"html": "html", "json": "json", "md": "markdown"}
_LONGEST_NAME = 150


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tvmdebug", "reports on TVM failures")
    group.addoption("--tvmdebug", action="store_true", help="add a report to each test that fails in TVM")
    group.addoption("--tvmdebug-dir", type=Path, metavar="DIR", help="also write each report to a file there")
    group.addoption("--tvmdebug-format", choices=list(_FORMATS), default="html", help="of those files (default: html)")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("tvmdebug") or config.getoption("tvmdebug_dir"):
        config.pluginmanager.register(_Reporter(config), "tvmdebug-reporter")


class _Reporter:
    def __init__(self, config: pytest.Config) -> None:
        folder = config.getoption("tvmdebug_dir")
        self._folder = folder and config.invocation_params.dir / folder  # a test may change the working folder
        self._suffix = config.getoption("tvmdebug_format")
        self._watch: Any = None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        from tvm_nbdebug.probe import Watch

        watch = Watch()
        try:
            yield
        finally:
            watch.stop()
            self._watch = watch

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, None]:
        yield from self.pytest_runtest_call()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        """The error of a `unittest.TestCase` is not raised through the hooks, and shows only here."""
        result = (yield).get_result()
        watch, self._watch = self._watch, None
        if watch and result.failed and call.excinfo and (report := _report_on(watch, call.excinfo.value)):
            self._add(report, result)

    def _add(self, report: Any, result: pytest.TestReport) -> None:
        from tvm_nbdebug.export import serialize

        # A section of the failure itself crosses from an xdist worker, and shows whatever is captured.
        if add := getattr(result.longrepr, "addsection", None):
            add("TVM debugger", serialize([report], "text"))
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            file = self._folder / f"{_file_name(result.nodeid)}.{self._suffix}"
            file.write_text(serialize([report], _FORMATS[self._suffix]), "utf-8", "backslashreplace")


def _report_on(watch: Any, error: BaseException) -> Any:
    """From the test's own frame on. pytest gets its traceback back."""
    from tvm_nbdebug.debugger.reports import conclude
    from tvm_nbdebug.notebook.history import program_of

    whole = own = error.__traceback__
    for frame, _ in walk_tb(whole):
        if not own or not str(frame.f_globals.get("__name__")).startswith(("_pytest", "pluggy", "unittest", __name__)):
            break
        own = own.tb_next
    found = conclude(watch, error.with_traceback(own), program_of)
    error.__traceback__ = whole
    return found and found[0]


def _file_name(test: str) -> str:
    """Tests whose names differ only in punctuation or length still get files of their own."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', test).strip('-')[-_LONGEST_NAME:]}-{sha256(test.encode()).hexdigest()[:6]}"
