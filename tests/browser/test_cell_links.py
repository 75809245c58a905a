"""A frame's link selects the reported line or says that it is gone, whatever was done to the notebook since."""

import dataclasses

import pytest
from nbformat.v4 import new_code_cell

from tests.browser.lab import expect, saved_cell
from tvm_nbdebug.highlight import highlight_around
from tvm_nbdebug.report import Error, Frame, Report

pytestmark = pytest.mark.system

LINES = ["x = data()\n", "y = step(x)\n", "z = other(y)\n", "y = step(x)\n", "done()"]
SOURCE = "".join(LINES)
FRAME = Frame("python", "f", None, 4, "user", source=highlight_around(LINES, 4, "python"), cell=3, cell_id="c3")
REPORT = Report(Error("TVMError", "failed"), frames=[FRAME], origin="live")
SELECTION = "[panel.content.activeCellIndex, panel.content.activeCell.editor.getSelection().start.line + 1]"


def follow_link(lab, cells):
    explorer = lab.show(*cells)
    explorer.get_by_role("button", name="Cell [3], line 4").first.click()
    return explorer


@pytest.mark.parametrize(
    ("cells", "place"),
    [
        ([saved_cell(REPORT, "verify()"), new_code_cell(SOURCE, id="c3")], [1, 4]),
        ([saved_cell(REPORT, f"import a\nimport b\n{SOURCE}", id="c3")], [0, 6]),
        ([saved_cell(REPORT, f"\n\n{SOURCE}", id="c3")], [0, 6]),
        ([new_code_cell("".join(LINES[2:])), saved_cell(REPORT, "", id="c3")], [0, 2]),
        ([saved_cell(REPORT, "verify()"), new_code_cell(SOURCE, execution_count=3)], [1, 4]),
        ([new_code_cell(SOURCE, id="c3"), saved_cell(REPORT, SOURCE)], [1, 4]),
        ([saved_cell(REPORT, LINES[0] + LINES[1], id="c3"), new_code_cell("".join(LINES[2:]))], [1, 2]),
    ],
    ids=["another cell", "lines added", "blank start", "moved out", "no ids", "copied", "split"],
)
def test_the_link_selects_the_reported_line(lab, cells, place):
    follow_link(lab, cells)
    lab.page.wait_for_function("getSelection().toString() === 'y = step(x)'")
    assert lab.page.evaluate(SELECTION) == place


def test_a_line_that_is_gone_is_not_mistaken_for_its_double(lab):
    explorer = follow_link(lab, [saved_cell(REPORT, "".join([*LINES[:3], "y = fixed(x)\n", LINES[4]]), id="c3")])
    expect(explorer).to_contain_text("at least one of them has changed")


def test_nor_for_a_double_that_has_the_same_neighbours_and_is_out_of_sight(lab):
    block = ["a()\n", "b()\n", "c()\n", "y = step(x)\n", "a()\n", "b()\n", "c()\n"]
    frame = dataclasses.replace(FRAME, source=highlight_around(block * 2, 4, "python"), copies=2)
    source = "".join(block * 2).replace("step", "fixed", 1)
    explorer = follow_link(lab, [saved_cell(dataclasses.replace(REPORT, frames=[frame]), source, id="c3")])
    expect(explorer).to_contain_text("at least one of them has changed")


def test_a_line_that_is_the_only_one_of_its_kind_is_found_among_new_neighbours(lab):
    frame = dataclasses.replace(FRAME, source=highlight_around(["%%tvmdebug\n", "\n", "\n", LINES[3]], 4, "python"))
    source = "%%tvmdebug --passes\n\n\nx = 1\ny = step(x)"
    follow_link(lab, [saved_cell(dataclasses.replace(REPORT, frames=[frame]), source, id="c3")])
    lab.page.wait_for_function("getSelection().toString() === 'y = step(x)'")


def test_a_pasted_logs_cells_are_no_links(lab):
    explorer = lab.show(saved_cell(dataclasses.replace(REPORT, origin="log"), SOURCE, execution_count=3))
    expect(explorer).to_contain_text("Cell [3], line 4")
    expect(explorer.get_by_role("button", name="Cell [3]")).to_have_count(0)
