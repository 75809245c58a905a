import dataclasses
import re

import ipywidgets
import pytest

from tests.render import samples
from tvm_nbdebug.render.widget import to_widget
from tvm_nbdebug.report import Reduced


def parts(widget, kind):
    nested = [part for child in getattr(widget, "children", ()) for part in parts(child, kind)]
    return [widget, *nested] if isinstance(widget, kind) else nested


def html_of(widget):
    return "".join(part.value for part in parts(widget, ipywidgets.HTML))


def buttons(widget):
    return {button.description: button for button in parts(widget, ipywidgets.Button)}


def test_the_stack_starts_open_and_the_bug_report_is_at_hand():
    widget = to_widget(samples.failure(), {})
    assert re.search(r"<details open[^>]*><summary[^>]*><b>Stack", html_of(widget))
    assert list(buttons(widget)) == ["Bug report"]
    buttons(widget)["Bug report"].click()
    assert "## ValueError in TOPI schedule" in html_of(widget)


def test_a_button_shows_the_report_that_its_action_returns():
    reduced = dataclasses.replace(samples.failure(), reduced=Reduced(2, "pass"))
    widget = to_widget(samples.failure(), {"verify": samples.failure, "reduce": lambda: reduced})
    buttons(widget)["Reduce"].click()
    assert "Reduced to 2 operators" in html_of(widget)


@pytest.mark.parametrize(("error", "message"), [(ValueError("run it again"), "run it again"), (KeyboardInterrupt(), "Interrupted")])  # fmt: skip
def test_an_action_that_fails_says_why_and_can_be_tried_again(error, message, capsys):
    def action():
        raise error

    widget = to_widget(samples.failure(), {"verify": action})
    buttons(widget)["Verify"].click()
    assert message in capsys.readouterr().out
    assert not buttons(widget)["Verify"].disabled


def test_there_is_no_verify_button_without_a_fix():
    report = dataclasses.replace(samples.failure(), hints=[])
    assert list(buttons(to_widget(report, {"verify": samples.failure, "reduce": samples.failure}))) == [
        "Reduce",
        "Bug report",
    ]


def test_markup_in_any_field_stays_text():
    widget = to_widget(samples.with_markup(), {})
    buttons(widget)["Bug report"].click()
    html = html_of(widget)
    assert "&lt;script&gt;" in html
    assert not any(part in html for part in ("<script", "<img", "\x1b"))


def test_a_successful_cell_gets_only_its_note():
    widget = to_widget(samples.note(), {"reduce": samples.failure})
    assert [type(child) for child in widget.children] == [ipywidgets.HTML]


def test_closing_leaves_no_part_in_the_kernel(monkeypatch):
    made = []
    monkeypatch.setattr(ipywidgets.Widget, "_widget_construction_callback", made.append)
    widget = to_widget(samples.failure(), {"verify": samples.failure})
    buttons(widget)["Verify"].click()
    widget.close()
    assert len(made) > 10
    assert [part for part in made if part.comm] == []


def test_reduce_is_not_offered_without_a_model():
    widget = to_widget(samples.at_run_time(), {"verify": samples.failure, "reduce": samples.failure})
    assert list(buttons(widget)) == ["Verify", "Bug report"]
