"""Each tutorial runs on the TVM that it names, and both that run and its saved outputs show what its text says."""

import ast
import json
import re
from pathlib import Path

import nbformat
import pytest

from scripts.run_tutorials import CHECKOUT, EXAMPLES, TUTORIALS, code_cells, execute, report_outputs
from tests.examples.stories import STORIES
from tests.kernel import kernel_manager
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.report import MIME_TYPE, Report

MARKS = {"tvm-relay": [pytest.mark.relay], "tvm-relax": [pytest.mark.relax], "python3": []}
MOST_BYTES = 250_000


def read(path):
    return nbformat.read(path, 4)


each_tutorial = pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
each_in_its_environment = pytest.mark.parametrize(
    "path", [pytest.param(path, marks=MARKS[read(path).metadata.kernelspec.name], id=path.stem) for path in TUTORIALS]
)


def test_every_tutorial_has_a_story():
    assert [path.stem for path in TUTORIALS] == list(STORIES)


@pytest.mark.whole
@each_in_its_environment
def test_it_runs_as_its_text_says(path, tmp_path):
    manager = kernel_manager()
    assert_story(execute(path, tmp_path, manager), STORIES[path.stem])


@each_tutorial
def test_its_saved_outputs_show_what_its_text_says(path):
    notebook = read(path)
    nbformat.validate(notebook)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert_story(notebook, STORIES[path.stem])


@each_tutorial
def test_it_is_fit_for_a_static_viewer(path):
    notebook = read(path)
    assert f"**Kernel:** `{notebook.metadata.kernelspec.name}`" in notebook.cells[0].source
    assert set(notebook.metadata) == {"kernelspec", "language_info"}
    assert all(set(cell.metadata) <= {"tags"} for cell in notebook.cells)
    outputs = [output for cell in code_cells(notebook) for output in report_outputs(cell)]
    assert all(set(output.data) == {MIME_TYPE, "text/html", "text/plain"} for output in outputs)
    assert path.stat().st_size < MOST_BYTES


@each_tutorial
def test_it_holds_no_path_of_the_machine_that_ran_it(path):
    text = json.dumps(read(path))
    assert not re.findall(r"/(?:home|Users|root|tmp|var|private|opt|usr)/\S*|\S*\.(?:venv|pyenv)/|~/\S*", text)
    assert f"{CHECKOUT}/" not in text


@each_tutorial
def test_its_links_lead_somewhere(path):
    prose = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\(([^)]+)\)", prose)
    assert all((EXAMPLES / link).is_file() for link in links), links
    following = TUTORIALS[TUTORIALS.index(path) + 1 :][:1]
    assert set(following) <= {EXAMPLES / Path(link) for link in links}


def assert_story(notebook, story):
    reports = {}
    for cell in code_cells(notebook):
        tags, errors = cell.metadata.get("tags", []), [o for o in cell.outputs if o.output_type == "error"]
        assert bool(errors) == ("raises-exception" in tags), cell.source
        if "inserted-fix" in tags:
            assert statements(cell.source) == statements([*reports.values()][-1].hints[0].fix.code)
        for output in report_outputs(cell):
            reports[cell.execution_count] = Report.from_json(output.data[MIME_TYPE])

    assert list(reports) == list(story)
    for number, expected in story.items():
        report = reports[number]
        assert (report.layer, [hint.id for hint in report.hints]) == (expected.layer, expected.hints)
        shown = " ".join(to_text(report).split())
        assert not [words for words in expected.words if words not in shown], shown
        assert expected.holds(report)


def statements(code):
    """What code does, however it is laid out and its imports are sorted."""
    body = ast.parse(code.removeprefix("%%tvmdebug\n")).body
    return [ast.unparse(node) for node in body if not isinstance(node, ast.Import | ast.ImportFrom)]
