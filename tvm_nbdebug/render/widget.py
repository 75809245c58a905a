"""A report in core ipywidgets, for frontends that lack the explorer."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import ipywidgets

from tvm_nbdebug.render import wording
from tvm_nbdebug.render.html import markup, to_html
from tvm_nbdebug.render.html.sections import IN_NOTEBOOK, Section, sections
from tvm_nbdebug.render.html.summary import summary
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.report import Report

Actions = Mapping[str, Callable[[], Report]]

_TOOLTIPS = {
    "verify": "Try each fix in a copy of the kernel",
    "reduce": "Shrink the model to a short script that fails the same way",
}


def to_widget(report: Report, actions: Actions) -> ipywidgets.Widget:
    """The report, with a button for each action. An action prints its progress and returns the report to show next."""
    return _ReportBox(report, actions)


class _ReportBox(ipywidgets.VBox):  # type: ignore[misc]
    children: Sequence[ipywidgets.Widget]

    def __init__(self, report: Report, actions: Actions) -> None:
        super().__init__()
        self._actions = actions
        self._show(report)

    def close(self) -> None:
        """The kernel keeps every widget until it is closed, so close the parts too."""
        for part in (*self.children, self.layout):
            _close(part)
        self._actions = {}
        super().close()

    def _show(self, report: Report) -> None:
        previous = self.children
        if report.error is None:
            self.children = [ipywidgets.HTML(to_html(report))]
        else:
            first_screen = ipywidgets.HTML(markup.root(summary(report, IN_NOTEBOOK)))
            self.children = [first_screen, *self._controls(report), _accordion(report)]
        for part in previous:
            _close(part)

    def _controls(self, report: Report) -> list[ipywidgets.Widget]:
        can_help = {
            "verify": any(hint.fix for hint in report.hints),
            "reduce": report.operator or report.ir or report.target or report.passes,
        }
        names = [name for name in self._actions if can_help[name]]
        if not names:
            return []
        buttons = [ipywidgets.Button(description=name.title(), tooltip=_TOOLTIPS[name]) for name in names]
        progress = ipywidgets.Output()
        for name, button in zip(names, buttons, strict=True):
            button.on_click(partial(self._run, name, buttons, progress))
        return [ipywidgets.HBox(buttons), progress]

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
            self._show(updated)


def _accordion(report: Report) -> ipywidgets.Accordion:
    # A widget cannot reach the clipboard, but one click selects all of this block.
    bug_report = markup.tag("div", markup.block(to_markdown(report)), style="user-select:all")
    panels = [
        *sections(report, IN_NOTEBOOK),
        Section("Bug report", markup.join(markup.remark("Click the Markdown to select it, then copy."), bug_report)),
    ]
    # A layout and a style are widgets too, and each costs a message to the frontend.
    shared = {"layout": ipywidgets.Layout(), "style": ipywidgets.widget_string.HTMLStyle()}
    return ipywidgets.Accordion(
        [ipywidgets.HTML(markup.root(panel.body), **shared) for panel in panels],
        titles=[wording.visible(panel.title) for panel in panels],
        selected_index=next((index for index, panel in enumerate(panels) if panel.is_open), None),
    )


def _close(widget: ipywidgets.Widget) -> None:
    parts = [*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)]
    for part in filter(None, parts):
        _close(part)
    widget.close()
