import json
import re
from html.parser import HTMLParser

import pytest
from nbformat import v4

from tests.render import samples
from tvm_nbdebug.render.html import to_html, to_page
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.report import Cause, Report


class Document(HTMLParser):
    """The tags of some HTML, all its text, and the text that shows before any click."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.open_tags, self.parts = [], [], []
        self.feed(html)
        self.text = "".join(data for data, _ in self.parts)
        self.shown = "".join(data for data, shown in self.parts if shown)
        assert not self.open_tags

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag != "meta":
            self.open_tags.append(self.tags[-1])

    def handle_endtag(self, tag):
        assert self.open_tags.pop()[0] == tag

    def handle_data(self, data):
        nesting = zip(self.open_tags, [*self.open_tags[1:], ("", {})], strict=False)
        shown = all(tag != "details" or "open" in own or child == "summary" for (tag, own), (child, _) in nesting)
        self.parts.append((data, shown))


def test_the_first_screen_has_the_failure_the_first_hint_and_the_failing_frame():
    document = Document(to_html(samples.failure()))
    for part in ["ValueError in TOPI schedule", "Cell [3], line 9", "with WideTiles():", 'cfg["tile_co"].size']:
        assert part in document.shown
    assert document.shown.count("The fallback config does not fit") == 2
    for part in ["to_nchw(mod)", "TVMFuncCall", "bad value starts here", "copy(%x)", "USE_LLVM", "Traceback (most"]:
        assert part in document.text
        assert part not in document.shown


@pytest.mark.parametrize("render", [to_html, lambda report: to_page([report])], ids=["fragment", "page"])
def test_markup_in_any_field_stays_text(render):
    html = render(samples.with_markup())
    spoiled, clean = Document(html), Document(render(samples.failure()))
    assert {tag for tag, _ in spoiled.tags} <= {tag for tag, _ in clean.tags}
    assert not any("pwned" in value for _, attributes in spoiled.tags for value in attributes.values())
    assert "<script>window.pwned=1</script>\\x1b[31m" in spoiled.shown
    assert "\x1b" not in html


def test_the_fragment_uses_only_what_the_sanitiser_keeps():
    html = to_html(samples.failure())
    tags = Document(html).tags
    assert {tag for tag, _ in tags} <= {"div", "span", "b", "a", "details", "summary"}
    assert {name for _, attributes in tags for name in attributes} <= {
        "style",
        "class",
        "open",
        "href",
        "target",
        "rel",
    }
    assert "var(" not in html


@pytest.mark.parametrize(
    ("report", "line"),
    [(samples.note(), "2 workloads ran untuned"), (samples.recorded_passes(), "5 passes, 2 changed the IR")],
)
def test_a_successful_cell_shows_one_collapsed_line(report, line):
    assert Document(to_html(report)).shown == line


def test_a_failure_the_size_of_resnet_50_saves_small():
    report = samples.large()
    assert len(json.dumps([report.to_json(), to_html(report), to_text(report)])) < 300_000
    assert len(to_html(report)) < 80_000


def test_the_fragment_is_capped_and_the_page_holds_everything():
    report = samples.large(frames=300, passes=2000, ir_lines=500)
    report.causes = [Cause(report.error, report.frames)] * 5
    fragment = to_html(report)
    assert len(fragment) < 200_000
    assert "frames left out here" in fragment
    page = Document(to_page([report])).text
    assert "frames left out here" not in page
    assert "Step1997" in page
    assert "%w499" in page


def test_the_page_holds_each_report_and_loads_nothing():
    tags = Document(to_page([samples.failure(), samples.note(), Report(None)])).tags
    assert sum(tag == "article" for tag, _ in tags) == 3
    assert not any(tag in ("script", "link") or "src" in attributes for tag, attributes in tags)


def test_half_a_surrogate_pair_can_still_be_saved():
    report = samples.failure()
    report.error.message = "bad \udcff byte"
    assert b"bad \\udcff byte" in to_page([report]).encode()


def test_a_fix_keeps_its_indentation_through_nbconvert():
    from nbconvert import HTMLExporter  # only the environment of JupyterLab has it

    report = samples.failure()
    code = report.hints[0].fix.code = 'class Tiles:\n    """Fitted."""\n\n    def size(self):\n        return 8\n'
    output = v4.new_output("display_data", {"text/html": to_html(report)})
    page, _ = HTMLExporter().from_notebook_node(v4.new_notebook(cells=[v4.new_code_cell(outputs=[output])]))
    assert code in re.sub(r"</?span[^>]*>", "", page)
