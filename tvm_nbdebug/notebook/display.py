"""Puts a report in front of the user."""

import sys
from collections.abc import Callable, Mapping

from tvm_nbdebug.notebook.history import running_shell
from tvm_nbdebug.render.html import to_html
from tvm_nbdebug.render.text import terminal_style, to_text
from tvm_nbdebug.report import MIME_TYPE, Report

_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def show(report: Report, *, widget: bool = True, actions: Mapping[str, Callable[[], Report]] | None = None) -> None:
    """Show a report as the cell's output in a notebook, and as text anywhere else."""
    shell = running_shell()
    if not hasattr(shell, "kernel"):
        stream = sys.stdout if shell else sys.stderr
        color, width = terminal_style(stream)
        print(to_text(report, color=color, width=width), file=stream)
        return
    data = bundle(report)
    # A headless run saves its widgets, and the page made from it is then blank offline.
    is_interactive = shell.get_parent().get("content", {}).get("allow_stdin")
    if widget and is_interactive and report.error:
        from tvm_nbdebug.render.widget import to_widget

        model_id = to_widget(report, actions or {}).model_id
        data[_WIDGET_MIME_TYPE] = {"version_major": 2, "version_minor": 0, "model_id": model_id}
    shell.display_pub.publish(data)


def bundle(report: Report) -> dict[str, object]:
    """The report for the explorer, and for frontends that lack it."""
    return {MIME_TYPE: report.to_json(), "text/html": to_html(report), "text/plain": to_text(report)}


def one_line(error: BaseException, report: Report) -> str:
    """What stands in for the traceback below a report."""
    message = report.error.message.strip().partition("\n")[0] if report.error else ""
    printable = "".join(character for character in message[:200] if character.isprintable())
    return ": ".join(filter(None, [type(error).__name__, printable + "…" * (len(message) > 200)]))
