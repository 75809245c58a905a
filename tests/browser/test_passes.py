import pytest

from tests.browser.lab import expect, saved_cell, selected_row
from tests.render import samples

pytestmark = pytest.mark.system


def test_the_pipeline_marks_the_failing_chain_and_shows_what_each_pass_changed(lab):
    explorer = lab.show(saved_cell(samples.failure()))
    explorer.get_by_role("tab", name="Passes").click()
    panel = explorer.get_by_role("tabpanel")
    names = panel.locator(".tvm-name")
    expect(names).to_have_text(["sequential", "SimplifyExpr", "FuseOps", "LowerTE"])
    expect(panel.locator(".tvm-failing .tvm-name")).to_have_text(["sequential", "LowerTE"])
    expect(selected_row(explorer)).to_contain_text("1.4 s")
    expect(panel.locator(".tvm-marked")).to_contain_text("%2 = nn.conv2d")

    panel.get_by_role("treeitem", name="SimplifyExpr").click()
    expect(panel.locator(".tvm-removed [data-token=changed]")).to_have_text(["add", ", 0f"])
    expect(panel.locator(".tvm-added .tvm-text")).to_have_text("copy(%x)")
    panel.get_by_role("treeitem", name="FuseOps").click()
    expect(panel).to_contain_text("the size cap left its diff out")

    panel.get_by_label("Hide unchanged").uncheck()
    panel.get_by_label("Search passes").fill("infer")
    expect(names).to_have_text(["InferType"])
    panel.get_by_label("Search passes").fill("")
    expect(selected_row(explorer)).to_contain_text("InferType")


def test_a_search_finds_a_change_in_the_pass_that_made_it(lab):
    explorer = lab.show(saved_cell(samples.nested_passes()))
    explorer.get_by_role("button").click()
    explorer.get_by_label("Search passes").fill("copy")
    expect(explorer.locator(".tvm-name")).to_have_text(["SimplifyExpr"])
    expect(explorer.locator(".tvm-found .tvm-text")).to_have_text("copy(%x)")


def test_a_very_long_line_keeps_its_change_in_view_and_unfolds(lab):
    report = samples.recorded_passes()
    line = f"fn ({'first, ' * 100}OP, {'last, ' * 100})"
    report.passes[2].diff = samples.diff(line.replace("OP", "add"), line.replace("OP", "copy"))
    explorer = lab.show(saved_cell(report))
    explorer.get_by_role("button").click()
    added = explorer.locator(".tvm-added .tvm-text")
    expect(added.locator("[data-token=changed]")).to_have_text("copy")
    for _ in range(2):
        added.get_by_role("button", name="characters").first.click()
    expect(added).to_have_text(line.replace("OP", "copy"))


def test_the_operator_graph_has_shapes_marks_and_no_overlapping_nodes(lab):
    explorer = lab.show(saved_cell(samples.failure()))
    explorer.get_by_role("tab", name="Operator").click()
    expect(explorer.locator(".tvm-node.tvm-failing")).to_contain_text("(1, 4, 4, 16) float32")
    expect(explorer.locator(".tvm-node.tvm-origin")).to_contain_text("nn.max_pool2d")
    source, pool, weight, conv, add = (node.bounding_box() for node in explorer.locator(".tvm-node").all())
    assert source["y"] < pool["y"] < conv["y"] < add["y"]
    assert weight["y"] == pytest.approx(pool["y"], abs=1)
    left, right = sorted([pool, weight], key=lambda box: box["x"])
    assert left["x"] + left["width"] <= right["x"]


def test_a_successful_cell_shows_one_line_until_it_is_opened(lab):
    note = lab.show(saved_cell(samples.note()), saved_cell(samples.recorded_passes()))
    expect(lab.explorers).to_have_text(["2 workloads ran untuned", "5 passes, 2 changed the IR"])
    note.get_by_role("button").click()
    expect(note.get_by_role("button", name="Insert fix")).to_be_visible()
    lab.explorers.last.get_by_role("button").click()
    expect(lab.explorers.last.locator(".tvm-added")).to_contain_text("copy(%x)")
