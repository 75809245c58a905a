"""Apply edit changes the user's own lines or nothing, and runs nothing."""

import pytest
from nbformat.v4 import new_code_cell

from tests.browser.lab import expect, saved_cell
from tests.browser.test_actions import sources
from tests.render import samples
from tvm_nbdebug.report import CellEdit

pytestmark = pytest.mark.system

MODEL = """import tvm
from tvm import relay

x = relay.var("x", shape=(2, 4))
y = relay.add(x, relay.const(1))"""
STEPS = ["unrelated = 1", "mod = tvm.IRModule.from_expr(y)", '%%tvmdebug\nlib = relay.build(mod, target="llvm")']
EDITS = [
    CellEdit(1, ["y = f(x)"], ["import g", "y = f(x)"], cell_id="first", copies=2, nth=2),
    CellEdit(2, ["build(y)"], ["build(g(y))"], cell_id="second"),
]
FIRST, SECOND = "y = f(x)\nx = y\ny = f(x)", "setup()\nbuild(y)"


def test_the_edit_mends_the_notebook_and_one_undo_takes_it_back(lab):
    cells = ["%load_ext tvm_nbdebug", MODEL, *STEPS]
    lab.open(lab.server.write(cells), kernel=True)
    for index in range(len(cells)):
        lab.run(index)
    apply = lab.explorers.get_by_role("button", name="Apply edit").first
    apply.click()
    expect(lab.explorers).to_contain_text("Nothing has run yet: run Cell [2], then Cell [4], then Cell [5].")
    assert "float32" in sources(lab)[1]
    assert [cell["execution_count"] for cell in lab.cells()] == [1, 2, 3, 4, 5]
    lab.page.keyboard.press("ControlOrMeta+z")
    assert sources(lab) == cells

    apply.click()
    lab.page.wait_for_function("panel.model.cells.get(1).sharedModel.source.includes('float32')")
    assert [lab.run(index)["outputs"] for index in (1, 3, 4)] == [[], [], []]
    lab.finish("await panel.sessionContext.shutdown()")


def click_apply(lab, first, second, **fields):
    report = samples.edit_alone()
    report.hints[0].edit.cell_edits, report.hints[0].edit.rerun = EDITS, [1, 2]
    explorer = lab.show(new_code_cell(first, id="first", **fields), saved_cell(report, second, id="second"))
    expect(explorer.get_by_role("button", name="Insert fix")).to_have_count(0)
    explorer.get_by_role("button", name="Apply edit").click()
    return explorer


def test_an_edit_with_no_fix_cell_is_made_once_in_each_cell_and_undone_in_all(lab):
    explorer = click_apply(lab, f"new = 1\n{FIRST}", SECOND)
    expect(explorer).to_contain_text("Cell numbers have changed since this report, so run all cells.")
    assert sources(lab) == ["new = 1\ny = f(x)\nx = y\nimport g\ny = f(x)", "setup()\nbuild(g(y))"]
    explorer.get_by_role("button", name="Undo").click()
    assert sources(lab) == [f"new = 1\n{FIRST}", SECOND]


@pytest.mark.parametrize(
    ("first", "second", "fields", "reason"),
    [
        (FIRST, "build(y, 3)", {}, "these lines of Cell [2] are no longer as they were"),
        (FIRST, "if ready:\n    build(y)", {}, "these lines of Cell [2] are no longer as they were"),
        ("y = f(x)\nx = y\ny = h(x)", SECOND, {}, "these lines of Cell [1] are no longer as they were"),
        ("y = f(x)\nimport g\ny = f(x)", SECOND, {}, "Cell [1] has this edit already"),
        (FIRST, SECOND, {"metadata": {"editable": False}}, "the cell is read-only"),
    ],
    ids=["changed", "indented", "only its double is left", "made already", "read-only"],
)
def test_nothing_is_changed_unless_all_of_it_can_be(lab, first, second, fields, reason):
    expect(click_apply(lab, first, second, **fields)).to_contain_text(f"Nothing was changed: {reason}")
    assert sources(lab) == [first, second]
