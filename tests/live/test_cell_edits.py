"""The lines that Apply edit changes, and the cells that it says to run again."""

from tvm_nbdebug.notebook.history import cell_source
from tvm_nbdebug.report import CellEdit
from tvm_nbdebug.usercode.cell_edits import cell_edits
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.source import Source


def test_an_edit_has_its_import_and_names_only_the_cells_that_lead_to_the_failure():
    texts = ["x = 1\nx = 1\n", "other = [x]\n", "y = x + 1\n", "z = y + 1\n"]
    cells = [Source(f"cell{number}", text, number) for number, text in enumerate(texts, 1)]
    edit = cells[0].replace(cells[0].tree.body[1].value, "np.float32(1)")
    offered = UserCode(cells, {}, stopped_at=1, can_fix=True).offer([edit], [edit], None, False)
    fix = getattr(offered, "edit", offered)
    assert fix.cell_edits == [CellEdit(1, ["x = 1"], ["import numpy as np", "x = np.float32(1)"], copies=2, nth=2)]
    assert fix.rerun == [1, 3, 4]


def edit_in_the_last_of(*cells):
    edit = cells[-1].replace(cells[-1].tree.body[-1].value, "np.float32(w)")
    offered = UserCode([*cells], {}, stopped_at=len(cells[-1].tree.body), can_fix=True).offer(
        [edit], [edit], None, False
    )
    return getattr(offered, "edit", offered)


def test_a_cell_that_overwrites_what_it_reads_runs_again_after_the_cells_that_made_that():
    texts = ["w = 510\n", "other = 1\n", "w = w + 1\n", "w = w / 255\ny = w\n"]
    assert edit_in_the_last_of(*(Source(f"cell{n}", text, n) for n, text in enumerate(texts, 1))).rerun == [1, 3, 4]


def test_an_import_from_after_a_cell_first_ran_is_not_relied_on():
    first, fix, again = (
        Source(f"cell{n}", text, n) for n, text in enumerate(["y = w\n", "import numpy as np\n", "y = w\n"], 1)
    )
    first.cell_id = again.cell_id = "failing"
    assert edit_in_the_last_of(first, fix, again).cell_edits[0].new[0] == "import numpy as np"


def test_edits_to_one_statement_of_several_lines_become_one():
    cell = Source("cell", "a = 0\nf(1,\n  2)", 1)
    call = cell.tree.body[1].value
    (edit,) = cell_edits([cell.enclose(call, "with t:"), cell.replace(call.args[1], "3")])
    assert (edit.old, edit.new) == (["f(1,", "  2)"], ["with t:", "    f(1,", "      3)"])


def test_there_is_none_for_a_file_or_for_a_line_that_ipython_rewrote():
    magic = cell_source("cell", "get_ipython().run_line_magic('timeit', 'f()')\n", 1, "%timeit f()")
    for source in (magic, Source("nets.py", "f()\n")):
        assert cell_edits([source.replace(source.tree.body[0], "g()")]) == []
