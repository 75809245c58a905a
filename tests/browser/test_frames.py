import pytest

from tests.browser.lab import expect, saved_cell, selected_row
from tests.render import samples
from tvm_nbdebug.report import LAYER_TITLES, Error, Frame, Report

pytestmark = pytest.mark.system


@pytest.fixture
def explorer(lab):
    return lab.show(saved_cell(samples.failure()))


def test_the_failing_frame_starts_selected_with_its_source_hint_locals_and_link(explorer):
    expect(selected_row(explorer)).to_contain_text("_schedule_pack")
    details = explorer.get_by_role("group", name="Stack frames: selected item")
    expect(details.locator(".tvm-marked")).to_have_text('149 _, TC, VC = cfg["tile_co"].size')
    expect(details.locator(".tvm-marked [data-token^=s]")).to_have_text('"tile_co"')
    expect(details.locator(".tvm-marked + .tvm-inline-hint")).to_have_text("The fallback config does not fit tile_co")
    expect(details).to_contain_text("max_unroll")
    url = "https://github.com/apache/tvm/blob/v0.19.0/python/tvm/topi/mali/conv2d.py#L149"
    expect(details.get_by_role("link")).to_have_attribute("href", url)


def test_plumbing_waits_behind_a_row_that_counts_it(explorer):
    explorer.get_by_role("treeitem", name="TE compiler").click()
    plumbing = explorer.get_by_role("treeitem", name="VisitExpr")
    expect(plumbing).to_have_count(0)
    explorer.get_by_role("treeitem", name="2 more").click()
    plumbing.click()
    expect(explorer.locator(".tvm-details")).to_contain_text("tvm::relay::ExprMutator::VisitExpr(tvm::IRModule")


def test_the_strip_marks_the_failing_layer_and_jumps_to_any_other(explorer):
    strip = explorer.get_by_role("group", name="Layers that the call crossed")
    expect(strip.locator(".tvm-failing")).to_contain_text("TOPI schedule")
    strip.get_by_role("button", name="TE compiler").click()
    expect(selected_row(explorer)).to_contain_text("ScheduleBuilder::Create")


def test_every_layer_has_the_title_that_python_gives_it(lab):
    frames = [Frame("python", "f", layer=layer) for layer in LAYER_TITLES]
    explorer = lab.show(saved_cell(Report(Error(None, ""), frames=frames)))
    expect(explorer.locator(".tvm-run .tvm-title")).to_have_text(list(LAYER_TITLES.values()))


def test_filters_by_layer_language_and_words_combine(explorer):
    names = explorer.locator(".tvm-frame .tvm-name")
    explorer.get_by_label("Layer", exact=True).select_option("ffi")
    expect(names).to_have_text(["__call__", "TVMFuncCall", "cfun"])
    explorer.get_by_label("Language").select_option("python")
    expect(names).to_have_text(["__call__", "cfun"])
    explorer.get_by_label("Search frames").fill("PYARGS packed")
    expect(names).to_have_text(["cfun"])
    explorer.get_by_label("Search frames").fill("no such frame")
    expect(explorer).to_contain_text("0 of 11 frames")


def test_a_frames_details_name_the_layer_that_it_is_listed_under(explorer):
    explorer.get_by_label("Search frames").fill("VisitExpr")
    expect(explorer.locator(".tvm-run .tvm-title")).to_have_text("TE compiler")
    expect(explorer.locator(".tvm-meta")).to_contain_text("TE compiler")


def test_undo_in_the_search_box_clears_it_keeps_the_selection_and_leaves_the_cell_alone(lab, explorer):
    lab.page.locator(".jp-Cell .cm-content").press_sequentially("edited")
    [cell] = lab.cells()
    search = explorer.get_by_label("Search frames")
    search.press_sequentially("LowerTE")
    for _ in range(3):
        search.press("Control+z")
    expect(search).to_have_value("")
    expect(selected_row(explorer)).to_contain_text("LowerTE")
    assert lab.cells()[0]["source"] == cell["source"]


def test_the_selected_row_and_its_line_stay_in_view_when_the_window_narrows(lab):
    explorer = lab.show(saved_cell(samples.large()))
    expect(selected_row(explorer)).to_contain_text("_schedule_pack")
    size = lab.page.viewport_size
    lab.page.set_viewport_size({"width": 700, "height": 2000})
    try:
        expect(explorer.locator(".tvm-browser")).to_have_css("display", "block")
        expect(selected_row(explorer)).to_be_in_viewport(ratio=0.9)
        expect(explorer.locator(".tvm-details .tvm-marked")).to_be_in_viewport(ratio=0.9)
    finally:
        lab.page.set_viewport_size(size)


def test_the_keyboard_walks_the_tree_and_the_tabs_without_running_notebook_commands(lab, explorer):
    explorer.get_by_role("tree").focus()
    for key, row in [
        ("ArrowUp", "schedule_conv2d"),
        ("ArrowLeft", "TOPI schedule"),
        ("Home", "Your code"),
        ("ArrowDown", "Build driver"),
        ("ArrowRight", "Build driver"),
        ("ArrowRight", "vm.py:67"),
        ("End", "_schedule_pack"),
    ]:
        lab.page.keyboard.press(key)
        expect(selected_row(explorer)).to_contain_text(row)
    lab.page.keyboard.type("abddm")
    explorer.get_by_role("tab", name="Stack").press("End")
    expect(explorer.get_by_role("tab", name="Raw traceback")).to_be_focused()
    expect(explorer.get_by_role("tabpanel")).to_contain_text("Traceback (most recent call last)")
    assert [cell["cell_type"] for cell in lab.cells()] == ["code"]
    lab.page.keyboard.press("Escape")
    expect(lab.page.locator(".jp-Cell")).to_be_focused()


def test_a_related_error_has_a_stack_of_its_own(explorer):
    explorer.get_by_role("tab", name="Related errors").click()
    expect(selected_row(explorer)).to_contain_text("dispatcher.py:76")


def test_5000_frames_2000_passes_and_a_long_ir_are_drawn_a_part_at_a_time(lab):
    explorer = lab.show(saved_cell(samples.large(frames=5000, passes=2000, ir_lines=1000)))
    expect(selected_row(explorer)).to_contain_text("_schedule_pack")
    explorer.get_by_label("Language").select_option("native")
    explorer.get_by_role("tree").press("End")
    expect(explorer.locator(".tvm-details")).to_contain_text("frame 4,999 of 5,000")
    selected_row(explorer).click()
    assert explorer.get_by_role("treeitem").count() < 200

    explorer.get_by_role("tab", name="Passes").click()
    expect(selected_row(explorer)).to_contain_text("LowerTE")
    explorer.get_by_role("tree").evaluate("tree => { tree.scrollTop = tree.scrollHeight / 2 }")
    explorer.get_by_role("treeitem", name="Step1000").click()
    assert explorer.get_by_role("treeitem").count() < 200

    explorer.get_by_role("tab", name="IR", exact=True).click()
    lines = explorer.get_by_role("tabpanel").locator(".tvm-line")
    expect(lines).to_have_count(400)
    for side in ("earlier", "later"):
        explorer.get_by_role("button", name=f"{side} lines").click()
    expect(lines).to_have_count(1002)
