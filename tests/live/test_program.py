"""Which statements a fix holds."""

import ast
import json
from textwrap import dedent

import pytest

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.source import Source
from tvm_nbdebug.usercode.user_call import UserCall


def fix(*cells, stopped_at, **options):
    """The fix that turns BAD into GOOD."""
    sources = [Source(f"cell{number}", dedent(cell).lstrip("\n")) for number, cell in enumerate(cells)]
    names = [(s, node) for s in sources for node in ast.walk(s.tree) if getattr(node, "id", "") == "BAD"]
    program = UserCode(sources, {"json": json}, stopped_at, can_fix=True, **options)
    return program.fix(*(source.replace(node, "GOOD") for source, node in names)).code.split("\n")


def test_it_runs_from_the_edit_to_the_end():
    assert fix("a = load()\nb = f(a, BAD)  # größe\n# why\nc = g(b)\n", stopped_at=4) == [
        "b = f(a, GOOD)  # größe",
        "# why",
        "c = g(b)",
    ]


def test_a_name_that_was_rebound_is_made_again_with_all_that_came_from_it():
    cell = "w = load()\ny = var()\nskip = y\ny = pool(y, w)\ny = up(y, BAD) + skip\nbuild(y)\n"
    assert fix(cell, stopped_at=6) == ["y = var()", "skip = y", "y = pool(y, w)", "y = up(y, GOOD) + skip", "build(y)"]


def test_a_statement_that_failed_has_not_rebound_its_name():
    assert fix("mod = load()\nmod = f(mod, BAD)\n", stopped_at=2) == ["mod = f(mod, GOOD)"]


def test_an_object_that_was_changed_in_place_is_made_again():
    cell = "s = schedule()\ns.split(1)\njson.dumps(s)\ns.bind(BAD)\nbuild(s)\n"
    assert fix(cell, stopped_at=5) == ["s = schedule()", "s.split(1)", "json.dumps(s)", "s.bind(GOOD)", "build(s)"]


def test_an_edit_in_an_earlier_cell_brings_only_what_leads_to_the_failure():
    cells = ["data = download()\ny = net(BAD)\n", "print(y)\nmod = wrap(y)\nother = 1\n", "lib = build(mod, data)\n"]
    assert fix(*cells, stopped_at=1) == ["y = net(GOOD)", "mod = wrap(y)", "lib = build(mod, data)"]


def test_after_a_crash_the_whole_cell_runs():
    assert fix("a = 1\nb = BAD\n", stopped_at=2, kept_variables=False) == ["a = 1", "b = GOOD"]


def test_a_module_that_the_edit_needs_is_imported():
    assert fix("x = np.ones(BAD)\n", stopped_at=1) == ["import numpy as np", "x = np.ones(GOOD)"]


def test_enclosing_a_statement_leaves_its_strings_alone():
    source = Source("cell", 'text = """a\nb"""\n')
    code = UserCode([source], stopped_at=1, can_fix=True).fix(source.enclose(source.tree.body[0], "if True:")).code
    exec(code, namespace := {})
    assert namespace["text"] == "a\nb"


@pytest.mark.parametrize(
    ("call", "edited"),
    [
        ("f()", "f(axis=1)"),
        ("f(x, 0)", "f(x, 1)"),
        ("f(x, axis=0)", "f(x, axis=1)"),
        ("f(\n    x,\n)", "f(\n    x, axis=1\n)"),
        ("f(x  # the data\n)", "f(x, axis=1  # the data\n)"),
        ("f(*both)", "f(*both, axis=1)"),
    ],
)
def test_setting_an_argument(call, edited):
    source = Source("cell", call)
    edit = UserCall(source, source.tree.body[0].value, lambda data, axis: None).set("axis", "1")
    assert UserCode([source], stopped_at=1, can_fix=True).fix(edit).code == edited


@pytest.mark.parametrize("text", ['"); import os #', "it's", "both ' and \"", "back\\slash\n%sx rm", "\x1b[0m"])
def test_text_from_a_model_stays_text_in_a_fix(text):
    assert ast.literal_eval(literal({text: [text]})) == {text: [text]}


@pytest.mark.parametrize(("earlier", "is_shown"), [("pass", True), ("import numpy as np", False)])
def test_the_diff_imports_what_the_edit_needs_unless_a_cell_above_does(earlier, is_shown):
    cells = [Source("first", earlier), Source("second", "a = 1\nif a:\n    b = BAD\n")]
    edit = cells[1].replace(cells[1].tree.body[1].body[0].value, "np.ones(1)")
    diff = UserCode(cells, {"np": json}, stopped_at=3, can_fix=True).fix(edit).diff
    assert ("@@ -1,0 +2 @@ second\n+import numpy as np\n" in diff) == is_shown


def test_earlier_plugins_still_find_fix():
    from tvm_nbdebug.fixes import fixing
    from tvm_nbdebug.live import edits

    assert edits.fix is fixing.fix
