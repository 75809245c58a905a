"""A report in core ipywidgets 7 or 8, for frontends that lack the explorer."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import ipywidgets

from tvm_nbdebug.render import wording
from tvm_nbdebug.render.actions import offered
from tvm_nbdebug.render.html import markup, to_html
from tvm_nbdebug.render.html.sections import IN_NOTEBOOK, folded, sections
from tvm_nbdebug.render.html.summary import summary
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.report import Report

Actions = Mapping[str, Callable[[], Report]]


def to_widget(
    report: Report, actions: Actions, *, on_update: Callable[[Report], object] = id, css: str = ""
) -> ipywidgets.Widget:
    """The report, with a button for each action that can help it. `css` applies to the page while the widget shows.

    An action prints its progress and returns the report to show next, which `on_update` is then given.
    """
    return _ReportBox(report, actions, on_update, css)


class _ReportBox(ipywidgets.VBox):  # type: ignore[misc]
    children: Sequence[ipywidgets.Widget]

    def __init__(self, report: Report, actions: Actions, on_update: Callable[[Report], object], css: str) -> None:
        super().__init__()
        self._actions, self._on_update, self._style = actions, on_update, css and f"<style>{css}</style>"
        self._show(report)

    def close(self) -> None:
        """The kernel keeps every widget until it is closed, so close the parts too."""
        for part in (*self.children, self.layout):
            _close(part)
        self._actions = {}
        super().close()

    def _show(self, report: Report) -> None:
        previous = self.children
        if report.failed or report.profile:
            # A layout and a style are widgets too, and each costs a message to the frontend.
            top = ipywidgets.HTML(self._style + markup.root(summary(report, IN_NOTEBOOK)))
            folds = markup.root(folded(sections(report, IN_NOTEBOOK)))
            rest = ipywidgets.HTML(folds, layout=top.layout, style=top.style)
            self.children = [top, *self._controls(report, top.layout), rest]
        else:
            self.children = [ipywidgets.HTML(self._style + to_html(report))]
        for part in previous:
            _close(part)

    def _controls(self, report: Report, layout: ipywidgets.Layout) -> list[ipywidgets.Widget]:
        actions = [action for action in offered(report) if action.command in self._actions]
        progress = ipywidgets.Output(layout=layout)
        last = ipywidgets.Button(description="Bug report", tooltip="Show the report as Markdown, to copy")
        last.on_click(partial(self._show_bug_report, report))
        shared = {"layout": last.layout, "style": last.style}
        buttons = [ipywidgets.Button(description=label, tooltip=tooltip, **shared) for _, label, tooltip in actions]
        for action, button in zip(actions, buttons, strict=True):
            button.button_style = "primary" * (action.command == "investigate")
            button.on_click(partial(self._run, action.command, buttons, progress))
        return [ipywidgets.HBox([*buttons, last], layout=layout), progress]

    def _show_bug_report(self, report: Report, button: ipywidgets.Button) -> None:
        """A widget cannot reach the clipboard, but one click selects all of this block."""
        text = markup.tag("div", markup.block(to_markdown(report)), style="user-select:all")
        html = markup.root(markup.join(markup.remark("Click the Markdown to select it, then copy."), text))
        button.disabled = True
        self.children = [*self.children[:-1], ipywidgets.HTML(html), self.children[-1]]

    def _run(self, name: str, buttons: list[ipywidgets.Button], progress: ipywidgets.Output, _: object) -> None:
        for button in buttons:
            button.disabled = True
        progress.outputs = ()
        updated = None
        with progress:
            try:
                updated = self._actions[name]()
            except KeyboardInterrupt:
                print("Interrupted.")
            except Exception as error:
                print(wording.visible(str(error)))
        for button in buttons:
            button.disabled = False
        if updated:
            self._on_update(updated)
            self._show(updated)


def _close(widget: ipywidgets.Widget) -> None:
    parts = [*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)]
    for part in filter(None, parts):
        _close(part)
    widget.close()
