import pytest

from tests.browser.lab import expect, saved_cell
from tests.render import samples

pytestmark = pytest.mark.system


def test_a_finding_shows_its_trials_and_its_fix_as_a_diff_and_inserts_the_whole_cell(lab):
    report = samples.wrong_numbers()
    explorer = lab.show(saved_cell(report))
    expect(explorer.locator(".tvm-failure")).to_contain_text(f"report {report.id}")
    finding = explorer.locator(".tvm-hint")
    expect(finding.locator(".tvm-kind")).to_have_text("Finding")
    expect(finding.locator("td:last-child")).to_have_text(["agrees", "differs: by 0.25", "agrees"])
    expect(finding.locator(".tvm-added [data-token=changed]")).to_have_text(', disabled_pass=["SimplifyExpr"]')
    expect(finding).to_contain_text("Running it rebinds lib, mod.")
    finding.get_by_role("button", name="Insert fix").click()
    assert lab.cells()[1]["source"] == report.hints[0].fix.code


def test_investigate_is_the_one_main_action_until_a_fix_is_verified(lab):
    lab.show(saved_cell(samples.investigated()), saved_cell(samples.wrong_numbers()))
    expect(lab.explorers.locator(".tvm-primary")).to_have_text(["Investigate", "Insert fix"])
    expect(lab.explorers.first).to_contain_text("stopgap: runs partly outside TVM")


def test_a_point_of_the_chart_selects_its_operator(lab):
    explorer = lab.show(saved_cell(samples.wrong_numbers()))
    selected = explorer.get_by_role("group", name="Selected operator")
    expect(selected).to_contain_text("nn.relu “layer8”")
    expect(selected).to_contain_text("y = block(y, 8)")
    explorer.locator(".tvm-point").nth(3).click()
    expect(selected).to_contain_text("nn.dense “layer3”")
    lab.page.keyboard.press("ArrowRight")
    expect(selected).to_contain_text("add “layer4”")
