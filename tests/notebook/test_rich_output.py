"""Real matplotlib and tqdm show under the debugger as they do without it."""

import pytest

PLOT = """
import matplotlib.pyplot as plt
plt.plot([1, 4, 9])
plt.show()
plt.bar(["a"], [1]);
"""
BARS = """
import tqdm, tqdm.notebook
for _ in tqdm.tqdm(range(3), desc="text"): pass
for _ in tqdm.notebook.tqdm(range(3), desc="widget"): pass
"""
WIDGET = "application/vnd.jupyter.widget-view+json"


@pytest.fixture(params=["on", "isolate"])
def header(request, kernel):
    if request.param == "on":
        kernel.check("%tvmdebug on")
    return "%%tvmdebug --isolate" * (request.param == "isolate")


def pictures(result):
    return [content["data"]["image/png"] for content in result.of_type("display_data")]


def test_figures_are_the_same(kernel, header):
    shown = pictures(kernel.check(header + PLOT))
    kernel.check("%tvmdebug off")
    assert len(shown) == 2
    assert shown == pictures(kernel.check(PLOT))


def test_progress_bars_reach_their_end_and_no_widget_is_dead(kernel, header):
    result = kernel.check(header + BARS)
    assert "text: 100%" in result.stream("stderr")
    opened = {content["comm_id"] for content in result.of_type("comm_open")}
    views = [content["data"].get(WIDGET) for content in result.of_type("display_data")]
    assert all(view["model_id"] in opened for view in views if view)
    assert "widget: 100%" in str([message["content"] for message in result.outputs]).replace("\\u2007", " ")
