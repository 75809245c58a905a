import dataclasses
import re

import pytest

from tests.browser.lab import Lab, expect, saved_cell, selected_row
from tests.render import samples

pytestmark = pytest.mark.system


def sources(lab):
    return [cell["source"] for cell in lab.cells()]


def test_a_script_is_inserted_below_its_report_whichever_cell_is_active(lab):
    explorer = lab.show("first", saved_cell(samples.failure(), "second"), "third")
    explorer.get_by_role("button", name="Insert script").dispatch_event("click")
    assert sources(lab) == ["first", "second", samples.failure().reduced.code, "third"]


def test_a_script_that_crashes_is_inserted_as_an_isolated_cell(lab):
    crash = dataclasses.replace(samples.failure(), origin="crash")
    lab.show(saved_cell(crash)).get_by_role("button", name="Insert script").click()
    assert sources(lab)[1] == f"%%tvmdebug --isolate\n{crash.reduced.code}"


def test_reduce_is_not_offered_without_a_model(lab):
    explorer = lab.show(saved_cell(samples.at_run_time()))
    expect(explorer.get_by_role("button", name="Verify")).to_be_visible()
    expect(explorer.get_by_role("button", name="Reduce", exact=True)).to_have_count(0)


def test_an_action_that_cannot_be_done_says_why(lab):
    explorer = lab.show(saved_cell(samples.failure()))
    explorer.get_by_role("button", name="Cell [3], line 9").click()
    expect(explorer).to_contain_text("That cell is no longer in this notebook.")
    explorer.get_by_role("button", name="Verify").click()
    expect(explorer).to_contain_text("Start a kernel and run the cell again first.")
    assert len(lab.cells()) == 1


@pytest.mark.parametrize("change", [{"replayable": False}, {"id": "0a1b2c3d\nimport os"}], ids=["saved", "bad id"])
def test_verify_and_reduce_need_a_replayable_report_with_a_well_formed_id(lab, change):
    explorer = lab.show(saved_cell(dataclasses.replace(samples.failure(), **change)))
    expect(explorer.locator(".tvm-failure .tvm-actions button")).to_have_text(["Copy bug report", ""])


def test_the_side_tab_is_narrow_and_still_acts_on_the_notebook(lab):
    lab.show(saved_cell(samples.failure())).get_by_role("button", name="Open in a side tab").click()
    side = lab.page.locator(".tvm-side-tab")
    side.get_by_role("button", name="Insert fix").click()
    assert sources(lab)[1] == samples.failure().hints[0].fix.code
    assert side.locator(".tvm-sheet").evaluate(
        "sheet => sheet.scrollWidth <= sheet.clientWidth && sheet.clientWidth < 720"
    )


def test_one_side_tab_follows_its_cell_and_says_when_the_report_is_gone(lab):
    lab.show(saved_cell(samples.failure()), saved_cell(samples.wrong_numbers()))
    side = lab.page.locator(".tvm-side-tab")
    for index, text in enumerate(["ValueError", "Wrong numbers"]):
        lab.page.locator(".jp-Notebook").get_by_role("button", name="Open in a side tab").nth(index).click()
        expect(side).to_have_text([re.compile(text)])
    outputs = "panel.model.cells.get(1).outputs"
    lab.finish(f"{outputs}.clear()")
    expect(side).to_contain_text("This report is out of date")
    lab.finish(f"{outputs}.add(output)", output=saved_cell(samples.failed_assertion()).outputs[0])
    expect(side).to_contain_text("AssertionError")
    expect(side).not_to_contain_text("out of date")


def test_the_palette_toggles_the_header_and_keeps_its_options(lab):
    lab.show("%%tvmdebug --passes\nbuild()")
    for source in ["build()", "%%tvmdebug --passes\nbuild()"]:
        lab.command("apputils:activate-command-palette")
        lab.page.locator(".lm-CommandPalette-input").fill("tvmdebug")
        lab.page.locator(".lm-CommandPalette-item", has_text="Toggle %%tvmdebug").last.click()
        assert sources(lab) == [source]


def test_notebook_7_has_the_explorer_and_its_keys_and_actions(browser, server):
    name = server.write([saved_cell(samples.failure())])
    notebook = Lab(browser, server, f"notebooks/{name}")
    for key in ("b", "Home"):
        notebook.explorers.get_by_role("tree").press(key)
    expect(selected_row(notebook.explorers)).to_contain_text("Your code")
    assert len(notebook.cells()) == 1
    notebook.explorers.get_by_role("button", name="Open in a side tab").click()
    notebook.page.wait_for_function("document.querySelector('.tvm-side-tab').offsetWidth > 500", timeout=20_000)
    notebook.page.locator(".tvm-side-tab").get_by_role("button", name="Insert fix").click()
    assert sources(notebook)[1] == samples.failure().hints[0].fix.code
    notebook.close()
