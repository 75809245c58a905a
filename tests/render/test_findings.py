"""What Investigate and Compare found, in every view that Python draws."""

import pytest

from tests.render import samples
from tests.render.test_html import Document
from tests.render.test_widget import html_of
from tvm_nbdebug.render.actions import offered
from tvm_nbdebug.render.diffs import changing_passes, edit_lines
from tvm_nbdebug.render.findings import tried
from tvm_nbdebug.render.html import to_html, to_page
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.render.widget import to_widget
from tvm_nbdebug.report import Pass

VIEWS = {
    "text": to_text,
    "markdown": to_markdown,
    "fragment": lambda report: Document(to_html(report)).text,
    "page": lambda report: Document(to_page([report])).text,
    "widget": lambda report: Document(html_of(to_widget(report, {}))).text,
}
every_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)


@every_view
def test_wrong_numbers_show_the_finding_its_trials_its_fix_and_the_comparison_in_that_order(view):
    text = view(samples.wrong_numbers()).replace("`", "")
    parts = [
        "Wrong numbers from Graph pass: SimplifyExpr changes the result of add",
        "ONNX Runtime 1.23",
        "Finding",
        "Tried (3 trials, 3.1 s)",
        "differs: by 0.25",
        '+with tvm.transform.PassContext(opt_level=3, disabled_pass=["SimplifyExpr"]):',
        "Running it rebinds lib, mod.",
        "1.2e-1",
        "Worst elements",
    ]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)


@every_view
def test_a_stopgap_and_the_operators_name_in_the_model_are_shown(view):
    text = view(samples.investigated())
    for part in ["stopgap: runs partly outside TVM", "changes the results", "nn.conv2d “stem/conv”", "timed out"]:
        assert part in text


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        (samples.failure, ["Verify", "Reduce"]),
        (samples.investigated, ["Investigate", "Verify", "Reduce"]),
        (samples.failed_assertion, ["Find the difference"]),
        (samples.agreement, []),
    ],
)
def test_investigate_leads_until_a_fix_is_verified(make, labels):
    assert [action.label for action in offered(make())] == labels


def test_an_explained_assertion_says_each_thing_once():
    shown = Document(to_html(samples.explained_assertion())).shown
    assert shown.count("First difference at") == 1
    assert "Not equal to tolerance" not in shown
    assert "Reproducer (2 operators)" in shown


def test_a_static_chart_of_many_operators_starts_on_the_first_that_differs():
    document = Document(to_html(samples.wrong_numbers(operators=900)))
    assert "nn.dense “layer600” · error 1.2e-1 · differs" in document.shown
    assert "layer0" not in document.shown


def test_a_diff_keeps_only_the_changed_lines_and_names_their_place():
    assert edit_lines(samples.FIX_DIFF)[0] == "@@ Cell [3], line 5"
    assert len(edit_lines(samples.FIX_DIFF)) == 3
    assert edit_lines("@@ -8,0 +9 @@ Cell [3]\n+a") == ["@@ Cell [3], before line 9", "+a"]
    assert edit_lines("@@ -9,2 +9,3 @@\n-a\n+b\n \n+c") == ["@@ line 9", "-a", "+b", "+c"]


def test_a_change_counts_for_the_pass_that_made_it_and_not_for_its_callers():
    inner, own = samples.diff("a", "b"), samples.diff("a\nc", "b\nd")
    passes = [Pass("own", changed=True, diff=own), Pass("caller", depth=1, changed=True, diff=inner)]
    passes.append(Pass("inner", depth=2, changed=True, diff=inner))
    assert [run.name for run in changing_passes(passes)] == ["own", "inner"]


@every_view
def test_memory_faults_come_before_the_finding_each_with_its_lines(view):
    text = " ".join(view(samples.memory_faults()).replace("`", "").split())
    parts = [
        "Out-of-bounds access to A in blur, and 1 more fault",
        "It reads A[8] when i = 7",
        "Cell [2], line 3 B[i] = A[i + 1]",
        "Race on B",
        "Cell [2], line 4 B[0] = B[0] + A[i]",
        "Finding",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_a_sweep_shares_one_row_which_names_each_of_its_trials():
    table = tried(samples.swept())
    assert table.title.startswith("Tried (22 trials")
    assert [row[1] for row in table.rows[1:]] == [
        "fails as before: why",
        "another error: why",
        "works",
        "another error (14), fails as before (4)",
        "works",
    ]
    assert all(f"`Pass{number}`" in table.rows[4][0] for number in range(2, 20))
