"""Puts a report in front of the user."""

import logging
import secrets
import sys
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from tvm_nbdebug.bounds import bounded
from tvm_nbdebug.notebook.history import running_shell
from tvm_nbdebug.render.html import to_html
from tvm_nbdebug.render.sharing import without_unusual_home
from tvm_nbdebug.render.text import terminal_style, to_text
from tvm_nbdebug.report import MIME_TYPE, Report

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
#: Tells the explorer, which shows the report itself, to empty the output that holds the widget.
_WIDGET_MARK = "application/vnd.tvm-nbdebug.widget+json"
#: JupyterLab shows an error for a widget whose kernel is gone. This hides that, in the output after the static report.
_HIDE_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(.tvm-nbdebug-saved) + .jp-OutputArea-child"
    ":has(.jp-OutputArea-output.lm-Panel):not(:has(.tvm-nbdebug-report)) {display:none}</style>"
)
#: The kernel keeps a widget, and so its report, until it is closed. The static report then takes its place.
_MOST_WIDGETS = 20
_widgets: deque[Any] = deque()

log = logging.getLogger(__name__)


def show(report: Report, *, widget: bool = True, actions: Mapping[str, Callable[[], Report]] | None = None) -> None:
    """Show a report as the cell's output in a notebook, and as text anywhere else."""
    shell = running_shell()
    if not hasattr(shell, "kernel"):
        stream = sys.stdout if shell else sys.stderr
        color, width = terminal_style(stream)
        print(to_text(bounded(report), color=color, width=width), file=stream)
        return
    # A headless run saves its widgets, and the page made from it is then blank offline.
    is_interactive = shell.get_parent().get("content", {}).get("allow_stdin")
    is_live = widget and is_interactive and (report.failed or report.profile)
    if not (is_live and _show_live(shell.display_pub, report, actions or {})):
        shell.display_pub.publish(bundle(report))


def _show_live(publisher: Any, report: Report, actions: Mapping[str, Callable[[], Report]]) -> bool:
    """A widget dies with its kernel, so it gets an output of its own. While it lives, it hides the static report."""
    name = f"tvm-nbdebug-{secrets.token_hex(4)}"

    def publish(latest: Report, update: bool = True) -> None:
        data = bundle(latest)
        if html := data.get("text/html"):
            data["text/html"] = f'<div class="tvm-nbdebug-saved {name}">{html}</div>{_HIDE_DEAD_WIDGET}'
        publisher.publish(data, transient={"display_id": name}, update=update)

    try:
        from tvm_nbdebug.render.widget import to_widget

        css = f".{name}, .jp-OutputArea-child:has(.{name}) {{display:none}}"
        live = to_widget(bounded(report), actions, on_update=publish, css=css)
    except Exception:
        log.debug("the report has no widget", exc_info=True)
        return False
    publish(report, update=False)
    view = {"version_major": 2, "version_minor": 0, "model_id": live.model_id}
    publisher.publish({_WIDGET_VIEW: view, _WIDGET_MARK: {}, "text/html": "", "text/plain": ""})
    _widgets.append(live)
    if len(_widgets) > _MOST_WIDGETS:
        _widgets.popleft().close()
    return True


def bundle(report: Report) -> dict[str, object]:
    """The report for the explorer, and for frontends that lack it. One view's failure does not cost the others."""
    views: dict[str, Callable[[Report], object]] = {
        MIME_TYPE: lambda report: without_unusual_home(report.to_json()),
        "text/html": to_html,
        "text/plain": to_text,
    }
    data = {}
    bounded(report)
    for mime_type, view in views.items():
        try:
            data[mime_type] = view(report)
        except Exception:
            log.debug("the report has no %s", mime_type, exc_info=True)
    return data


def one_line(error: BaseException, report: Report) -> str:
    """What stands in for the traceback below a report."""
    message = report.error.message.strip().partition("\n")[0] if report.error else ""
    printable = "".join(character for character in message[:200] if character.isprintable())
    return ": ".join(filter(None, [type(error).__name__, printable + "…" * (len(message) > 200)]))
