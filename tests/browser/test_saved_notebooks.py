import nbformat
import pytest

from tests.browser.lab import Lab, expect, saved_cell
from tests.render import samples

pytestmark = pytest.mark.system

SPELLED_OUT = samples.MARKUP.replace("\x1b", "\\x1b")


def assert_no_markup_ran(page, root):
    expect(root.locator("img, script")).to_have_count(0)
    assert page.evaluate("window.pwned") is None
    assert "\x1b" not in root.text_content()


def test_markup_in_any_field_stays_text(lab):
    explorer = lab.show(saved_cell(samples.with_markup()))
    explorer.get_by_role("button", name="Convert the model").click()
    expect(explorer.locator(".tvm-message").first).to_contain_text(SPELLED_OUT)
    for tab in explorer.get_by_role("tab").all():
        tab.click()
        expect(explorer.get_by_role("tabpanel")).to_contain_text("<img src=x")
        assert_no_markup_ran(lab.page, explorer)
    explorer.get_by_role("tab", name="Stack").click()
    explorer.get_by_label("Search frames").first.fill("img")
    for row in explorer.get_by_role("treeitem", level=2).all():
        row.click()
        assert_no_markup_ran(lab.page, explorer)
    expect(explorer.get_by_role("link")).to_have_count(0)


@pytest.mark.parametrize(
    ("data", "reason", "traceback"),
    [
        (samples.failure().to_json() | {"version": 2}, "format version 2; upgrade tvm_nbdebug", "most recent call"),
        (samples.failure().to_json() | {"frames": [{"language": 7}]}, "report.frames[0].language", "most recent call"),
        ({"version": 1}, "report.error is missing", "the plain text"),
        ([], "no format version", "the plain text"),
    ],
    ids=["newer", "wrong type", "missing field", "not a report"],
)
def test_a_report_that_cannot_be_read_says_why_and_shows_the_traceback(lab, data, reason, traceback):
    explorer = lab.show(saved_cell(data))
    expect(explorer.get_by_role("alert")).to_contain_text(reason)
    expect(explorer.get_by_role("group", name="Raw traceback")).to_contain_text(traceback)


def test_a_reader_without_the_extension_gets_html_that_survives_the_sanitiser(browser, server):
    with server.without_extension():
        lab = Lab(browser, server)
    lab.show(saved_cell(samples.with_markup()))
    report = lab.page.locator(".tvm-nbdebug-report")
    expect(report.get_by_text("ValueError").first).to_have_css("font-weight", "700")
    expect(report).to_contain_text(SPELLED_OUT)
    report.locator("summary", has_text="Raw traceback").click()
    expect(report.get_by_text("most recent call last")).to_be_visible()
    assert_no_markup_ran(lab.page, report)
    expect(lab.explorers).to_have_count(0)
    lab.close()


def test_nbconvert_gives_a_page_that_shows_the_report_offline(browser):
    from nbconvert import HTMLExporter

    html, _ = HTMLExporter().from_notebook_node(nbformat.v4.new_notebook(cells=[saved_cell(samples.failure())]))
    page = browser.new_page(offline=True, java_script_enabled=False)
    page.set_content(html)
    expect(page.get_by_text("ValueError in TOPI schedule")).to_be_visible()
    expect(page.get_by_text("No tuning record matches")).to_be_visible()
    page.close()
