import nbformat
import pytest

from tests.cells import RELAX_MODEL, RELAY_MODEL, on_both_tvms
from tests.kernel import started_kernel
from tvm_nbdebug.debugger.report_store import MOST_SCENES
from tvm_nbdebug.render.places import source_line
from tvm_nbdebug.report import MIME_TYPE

FAILING = "%%tvmdebug\nbuild(model('nearest'))"


@pytest.mark.relay
def test_export_writes_the_failure_and_not_the_note_of_the_fixed_build(kernel, tmp_path):
    kernel.check(RELAY_MODEL)
    kernel.run(FAILING)
    dense = "relay.nn.dense(relay.var('x', shape=(1, 7)), relay.var('w', shape=(5, 7)))"
    assert not kernel.check(f"%%tvmdebug\nbuild(tvm.IRModule.from_expr({dense}))").report.failed
    kernel.check(f"%tvmdebug export {tmp_path}/R.HTML")
    assert "Unknown resize method" in (tmp_path / "R.HTML").read_text()


def test_an_exported_notebook_names_the_users_kernel_and_holds_a_crash(kernel, tmp_path):
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": {"name": "my-tvm", "display_name": "Mine"}})
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    kernel.run("%%tvmdebug --isolate\nimport os\nos.abort()")
    kernel.check(f"%env JPY_SESSION_NAME={tmp_path}/mine.ipynb")
    said = kernel.check(f"%tvmdebug export {tmp_path}/bug.ipynb").stream("stdout")
    kernel.check("import os\ndel os.environ['JPY_SESSION_NAME']")
    exported = nbformat.read(tmp_path / "bug.ipynb", 4)
    assert exported.metadata.kernelspec.name == "my-tvm"
    assert "os.abort()" in exported.cells[1].source
    assert "--isolate" not in said


def test_an_isolated_cell_that_works_says_that_its_variables_were_dropped(kernel):
    assert "variables were dropped" in kernel.check("%%tvmdebug --isolate\nkept = 1").stream("stdout")


@pytest.mark.relax
def test_forgetting_an_old_failure_prints_nothing_in_a_later_cell(tmp_path):
    half_built = (
        "def fail():\n builder = relax.BlockBuilder()\n builder._begin_binding_block()\n tvm.target.Target('lvm')"
    )
    with started_kernel(tmp_path) as kernel:  # in the shared one, IPython may still hold another test's builder
        kernel.check(f"{RELAX_MODEL}\n{half_built}")
        results = [kernel.run("%%tvmdebug\nfail()") for _ in range(MOST_SCENES + 2)]
    assert all(result.report for result in results)
    assert "BlockBuilder" not in "".join(result.stream("stderr") for result in results)


@on_both_tvms
def test_one_views_failure_does_not_cost_the_others(kernel, model):
    kernel.check(model)
    patch = "import unittest.mock\nbroken = unittest.mock.patch('tvm_nbdebug.render.html.markup.grid', side_effect=KeyError)"
    kernel.check(f"{patch}\nbroken.start();")
    result = kernel.run(FAILING, interactive=True, faults_expected=True)
    kernel.check("broken.stop()")
    assert [bundle.keys() for bundle in result.bundles] == [{MIME_TYPE, "text/plain"}]


def test_a_log_on_the_header_line_is_explained_and_exports_as_a_notebook_with_no_code(kernel, tmp_path):
    report = kernel.check("%%tvmexplain TVMError: Check failed: a == b").report
    kernel.check(f"%tvmdebug export {tmp_path}/log.ipynb {report.id}  # it's for the forum")
    (cell,) = nbformat.read(tmp_path / "log.ipynb", 4).cells
    assert "a == b" in cell.source


def test_reloading_says_that_cells_are_no_longer_watched(kernel):
    kernel.check("%tvmdebug on")
    assert "no longer watched" in kernel.check("%reload_ext tvm_nbdebug").stream("stdout")


@pytest.mark.relay
def test_a_failure_on_a_timed_line_is_placed_there_and_its_edit_keeps_the_magic(kernel):
    kernel.check("%%time\nimport tvm")
    report = kernel.run('%%tvmdebug\nx = 1\n%time tvm.target.Target("lvm")').report
    assert (report.frames[0].line, source_line(report.frames[0])) == (3, '%time tvm.target.Target("lvm")')
    assert "tvm/target" in report.frames[1].file
    assert report.hints[0].fix.cell_edits[0].new == ['%time tvm.target.Target("llvm")']
