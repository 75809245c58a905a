import pytest

from tests.render import samples
from tvm_nbdebug.render.html import to_html
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.render.widget import to_widget
from tvm_nbdebug.report import Report


def widget_text(report):
    return "".join(getattr(part, "value", "") for part in to_widget(report, {}).children)


@pytest.mark.parametrize("view", [to_text, to_markdown, to_html, widget_text])
def test_every_view_has_the_time_the_kernels_and_the_speedup(view):
    shown = view(Report.from_json(samples.profiled().to_json()))
    expected = ["158 ms a run, 73 times ONNX Runtime's 2.2 ms", "MatMul /matmul", "54%", "1.8 GFLOP/s", "no schedule"]
    assert [
        words for words in [*expected, "a, b, c and 2 more", "28 times faster", "Ran at"] if words not in shown
    ] == []


def test_a_kernels_name_stays_text():
    assert "<script" not in to_html(samples.profiled(samples.MARKUP))
    assert "\x1b" not in to_text(samples.profiled(samples.MARKUP))
