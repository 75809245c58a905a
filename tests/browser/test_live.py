"""The whole product: a real TVM kernel behind a real JupyterLab."""

import re
import shutil

import nbformat
import pytest

from scripts.run_tutorials import TUTORIALS
from tests.browser.lab import MALI_CELL, Lab, expect, selected_row, wait_until
from tvm_nbdebug.report import MIME_TYPE

pytestmark = pytest.mark.system


def run_mali_cell(lab):
    name = lab.server.write(["%load_ext tvm_nbdebug", MALI_CELL])
    lab.open(name, kernel=True)
    lab.run(0)
    lab.run(1)
    return name


def explore(lab):
    explorer = lab.explorers.first
    expect(explorer.locator(".tvm-headline")).to_have_text("ValueError in TOPI schedule")
    expect(explorer.locator(".tvm-details .tvm-marked")).to_contain_text("tile_co")

    run = explorer.get_by_role("treeitem", name="TOPI schedule").last
    frame = explorer.get_by_role("treeitem", name="_schedule_spatial_pack", level=2)
    for count in (0, 1):
        run.click()
        expect(frame).to_have_count(count)

    explorer.get_by_label("Search frames").fill("LowerTensorExpr")
    expect(selected_row(explorer)).to_contain_text("c++")
    explorer.get_by_label("Search frames").fill("")
    for key in ("Enter", "Home", "ArrowRight", "ArrowDown"):
        lab.page.keyboard.press(key)
    expect(explorer.locator(".tvm-details .tvm-marked")).to_contain_text("relay.vm.compile")

    explorer.get_by_role("tab", name="Passes").click()
    expect(selected_row(explorer)).to_contain_text("LowerTensorExpr")
    explorer.get_by_role("treeitem", name="FuseOps").first.click()
    expect(explorer.locator(".tvm-added", has_text="Primitive=1").first).to_be_visible()


def test_explore_the_mali_failure_run_its_fix_and_explore_it_again_with_no_kernel(lab):
    name = run_mali_cell(lab)
    explore(lab)

    lab.explorers.get_by_role("button", name=re.compile(r"Cell \[2\], line 9")).first.click()
    lab.page.wait_for_function("getSelection().toString().startsWith('executable = ')")

    lab.explorers.get_by_role("button", name="Insert fix").first.click()
    assert lab.cells()[2]["execution_count"] is None
    fix = lab.run(2)
    assert fix["execution_count"] == 3
    assert not [output for output in fix["outputs"] if output["output_type"] == "error"]

    lab.finish("await panel.context.save(); await panel.sessionContext.shutdown(); panel.dispose()")
    outputs = nbformat.read(lab.server.path(name), 4).cells[1].outputs
    [saved] = [output.data for output in outputs if MIME_TYPE in output.get("data", {})]
    assert set(saved) == {MIME_TYPE, "text/html", "text/plain"}
    lab.open(name)
    explore(lab)


def saved_report(lab, name):
    lab.finish("await panel.context.save()")
    cells = nbformat.read(lab.server.path(name), 4).cells
    assert len(cells) == 2
    [data] = [output.data for output in cells[1].outputs if MIME_TYPE in output.get("data", {})]
    return data


def test_buttons_update_the_report_in_place_also_after_a_reload_and_leave_nothing_behind(browser, server):
    lab = Lab(browser, server)
    name = run_mali_cell(lab)
    lab.explorers.get_by_role("button", name="Verify").click()
    expect(lab.explorers).to_contain_text("verified: ")
    assert "verified: " in saved_report(lab, name)["text/html"]
    lab.close()

    lab = Lab(browser, server)
    lab.open(name, kernel=True)
    lab.explorers.get_by_role("button", name="Reduce", exact=True).click()
    expect(lab.explorers).to_contain_text("Reduced ")
    assert saved_report(lab, name)[MIME_TYPE]["reduced"]
    assert 'widget-view+json":' not in server.path(name).read_text()
    assert lab.run(0)["execution_count"] == 3

    lab.finish("await panel.sessionContext.restartKernel()")
    lab.explorers.get_by_role("button", name="Verify").click()
    expect(lab.explorers).to_contain_text("This kernel did not make the report. Run the cell again first.")
    lab.finish("await panel.sessionContext.shutdown()")
    lab.close()


ROUNDING_CELL = """%%tvmdebug
import numpy as np, tvm
from tvm import relay
big, data = np.float32(1 << 23), np.array([0.25, 0.5, 1.25], "float32")
model = tvm.IRModule.from_expr(relay.var("x", shape=(3,)) + relay.const(big) + relay.const(-big))
with tvm.transform.PassContext(opt_level=3):
    got = relay.create_executor("graph", model, tvm.cpu(), "llvm").evaluate()(data).numpy()
np.testing.assert_allclose(got, data + big - big)"""


def test_find_the_difference_can_be_stopped_and_then_gives_a_finding_whose_fix_runs(lab):
    lab.open(lab.server.write(["%load_ext tvm_nbdebug", ROUNDING_CELL]), kernel=True)
    lab.run(0)
    lab.run(1)
    explorer = lab.explorers
    explorer.get_by_role("button", name="Find the difference").click()
    expect(explorer.locator(".tvm-progress")).to_contain_text(re.compile(r"· \d+ s"))
    explorer.get_by_role("button", name="Stop").click()
    expect(explorer).to_contain_text("what it had found: it was interrupted")
    explorer.get_by_role("button", name=re.compile("Find the difference|Investigate")).click()
    expect(explorer.locator(".tvm-edits .tvm-added")).to_contain_text("SimplifyExpr")
    explorer.get_by_role("button", name="Insert fix").click()
    assert not [output for output in lab.run(2)["outputs"] if output["output_type"] == "error"]
    lab.finish("await panel.sessionContext.shutdown()")


def test_without_the_extension_the_widget_is_live_and_the_saved_notebook_has_its_latest_report(browser, server):
    with server.without_extension():
        lab = Lab(browser, server)
    name = run_mali_cell(lab)
    widget = lab.page.locator(".widget-vbox")
    shown = lab.page.get_by_text("ValueError in TOPI schedule", exact=True).locator("visible=true")
    expect(widget.locator("summary", has_text="_schedule_spatial_pack")).to_be_visible()
    expect(shown).to_have_count(1)
    widget.get_by_role("button", name="Bug report").click()
    expect(widget.get_by_text("## ValueError in TOPI schedule")).to_be_visible()
    widget.get_by_role("button", name="Verify").click()
    expect(widget).to_contain_text("Fix (verified: ")
    expect(shown).to_have_count(1)
    expect(lab.explorers).to_have_count(0)
    assert "verified: " in saved_report(lab, name)["text/html"]

    lab.finish("await panel.sessionContext.shutdown(); panel.dispose()")
    lab.open(name, kernel=True)
    expect(lab.page.get_by_text("model not found")).to_be_attached()
    expect(lab.page.get_by_text("model not found")).to_be_hidden()
    expect(shown).to_have_count(1)
    expect(lab.page.get_by_text("Fix (verified: ").first).to_be_visible()
    lab.finish("await panel.sessionContext.shutdown()")
    lab.close()


def test_run_all_takes_the_first_tutorial_past_its_failure(lab):
    tutorial = TUTORIALS[0]
    shutil.copy(tutorial, lab.server.path(tutorial.name))
    lab.open(tutorial.name, kernel=True)
    lab.command("notebook:clear-all-cell-outputs")
    lab.command("notebook:run-all-cells")
    wait_until(lambda: [cell for cell in lab.cells() if cell["cell_type"] == "code"][-1]["outputs"])
    assert "OpenCL kernels" in str(lab.cells()[-2]["outputs"][0]["text"])
