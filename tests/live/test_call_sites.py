"""Edits to the call at a site, alone and together, and the definitions that a reproducer takes."""

import contextlib
import sys
from textwrap import dedent
from types import SimpleNamespace

import pytest

from tvm_nbdebug.fixes.call_sites import define_above, leave_out_pass, set_argument, set_context, wrap_module
from tvm_nbdebug.fixes.fixing import fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Recording, Site
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.source import Source

DEFINITIONS = """\
def PassContext(opt_level=2, required_pass=None, disabled_pass=None):
    return nullcontext()
def build(mod, target=None):
    return here()
def Sequential(passes):
    return build
def A():
    return build
B = C = A
"""


def run(tmp_path, cell):
    """The scene after a cell that worked, and the site of its last call to `build`."""
    sites = []

    def here():
        frame = sys._getframe(2)
        sites.append(Site(frame.f_code, frame.f_lasti, frame.f_lineno, frame.f_globals))

    namespace = {"nullcontext": contextlib.nullcontext, "mod": None, "tvm": sys, "__name__": "cells", "here": here}
    sources = [
        Source(str(tmp_path / f"{i}.py"), dedent(text).lstrip("\n"), i) for i, text in enumerate([DEFINITIONS, cell])
    ]
    for source in sources:
        (tmp_path / source.file).write_text(source.text)
        exec(compile(source.text, source.file, "exec"), namespace)
    del namespace["here"]
    return Scene(None, Recording(), UserCode(sources, namespace, can_fix=True)), sites and sites[-1]


@pytest.mark.parametrize(
    ("written", "changed"),
    [
        ("3", '1, disabled_pass=["A", "B"]'),
        ("", 'opt_level=1, disabled_pass=["A", "B"]'),
        ("opt_level=3, disabled_pass=['C']", """opt_level=1, disabled_pass=['C', "A", "B"]"""),
        ("disabled_pass=mod", 'disabled_pass=[*(mod or ()), "A", "B"], opt_level=1'),
    ],
)
def test_changes_to_a_written_context_are_merged(tmp_path, written, changed):
    scene, site = run(tmp_path, f"with PassContext({written}):\n    lib = build(mod)\n")
    edits = set_context(scene, site, opt_level=1, disable=["A"]), set_context(scene, site, disable=["B"])
    assert fix(scene, *edits).code == f"with PassContext({changed}):\n    lib = build(mod)"


def test_edits_of_every_kind_make_one_fix(tmp_path):
    scene, site = run(tmp_path, "lib = build(\n    mod,\n    'cuda')\n")
    made = fix(
        scene,
        [wrap_module(scene, site, "f({})"), wrap_module(scene, site, "g({}, {1: 2})")],
        set_argument(scene, site, "target", '"llvm"'),
        set_context(scene, site, SimpleNamespace(opt_level=3, disabled_pass=("A",)), disable=["B"]),
        define_above(scene, site, "f = g = print"),
    )
    assert made.code.split("\n") == [
        "f = g = print",
        'with tvm.transform.PassContext(opt_level=3, disabled_pass=["A", "B"]):',
        "    lib = build(",
        "        f(g(mod, {1: 2})),",
        '        "llvm")',
    ]
    assert (made.rebinds, made.diff.split("\n")[0]) == (["lib"], "@@ -1,3 +1,6 @@ Cell [1]")


def test_edits_that_contradict_each_other_make_none(tmp_path):
    scene, site = run(tmp_path, "lib = build(mod, 'cuda')\n")
    assert fix(scene, set_argument(scene, site, "target", "1"), set_argument(scene, site, "target", "2")) is None


@pytest.mark.parametrize(
    ("cell", "which", "first_line"),
    [
        ("out = Sequential([A(), B(), C()])(mod)", ["B"], "out = Sequential([A(), C()])(mod)"),
        ("out = Sequential([A(), B(), C()])(mod)", [0, 1], "out = Sequential([C()])(mod)"),
        ("passes = [A(), B()]\nrun = Sequential(passes)\nout = run(mod)", ["relax.A"], "passes = [B()]"),
        ("out = A()(mod)", [None], "out = mod"),
    ],
)
def test_leaving_out_passes(tmp_path, cell, which, first_line):
    scene, site = run(tmp_path, f"{cell}\n")
    assert fix(scene, [leave_out_pass(scene, site, one) for one in which]).code.split("\n")[0] == first_line
    assert leave_out_pass(scene, site, "Other") is None


def test_a_pass_that_rebinds_its_module_becomes_a_comment(tmp_path):
    scene, site = run(tmp_path, "own = mod\nown = A()(own)\n")
    assert fix(scene, leave_out_pass(scene, site)).code == "own = mod\n# own = A()(own)"


def test_definitions_hold_what_a_name_needs_and_no_secret(tmp_path):
    cell = """
        import json, math
        TOKEN = "hf_secret"
        SETTINGS = {"scale": 2, "home": f"/home/{TOKEN}"}
        unrelated = "private"
        for i in range(2):
            unrelated += "!"
        class Scale:
            def factor(self):
                return math.pi * SETTINGS["scale"] if TOKEN else helper()
        def helper():
            return 1
    """
    scene, _ = run(tmp_path, cell)
    text = scene.program.definitions(["Scale"])
    assert text.startswith('import math\nTOKEN = ""\nSETTINGS = {"scale": 2, "home": ""}\n\nclass Scale:')
    assert "unrelated" not in text
    exec(text, namespace := {})
    assert namespace["Scale"]().factor() == 1


def test_definitions_keep_settings_and_changes_in_place_but_no_weights(tmp_path):
    cell = """
        import numpy as np
        DTYPE, LAYOUT, MODE, USER = "float32", "NCHW4c", "fast", "ada"
        sizes = [1]
        sizes.append(2)
        sizes.append(2)
        for size in (3, 4):
            sizes += [size]
        def make():
            weights = np.array([[0.125, 0.25, 0.375], [0.625, 0.75, 0.875]], DTYPE)
            return weights.shape, sizes, LAYOUT, MODE == "fast", USER, (0.5, 0.25)
    """
    text = run(tmp_path, cell)[0].program.definitions(["make"])
    exec(text, namespace := {})
    assert namespace["make"]() == ((2, 3), [1, 2, 2, 3, 4], "NCHW4c", True, "", (0.5, 0.25))
    assert "0.375" not in text


@pytest.mark.relay
@pytest.mark.parametrize(
    ("operand", "line"),
    [
        ("relay.const(np.ones(2, 'float32'))", "y = relay.exp(relay.abs("),
        ("relay.const(np.random.rand(2))", "import tvm_"),
    ],
)
def test_replacing_operators_at_their_line_or_on_the_live_module(kernel, operand, line):
    kernel.check("import numpy as np\nimport tvm\nfrom tvm import relay")
    kernel.check("""
        from tvm_nbdebug.fixes.fixing import fix
        from tvm_nbdebug.fixes.operators import replace_operators
        from tvm_nbdebug.hints import Advice, live_rule
        from tvm_nbdebug.hints.rules import RULES

        @live_rule("own", "own")
        def own(evidence, scene):
            edit = replace_operators(scene, scene.graph.operators("exp")[:1], "original({ops}.abs({0}))")
            return Advice("Own", "Own.", fix=fix(scene, edit, scene.respell("nearest", "nearest_neighbor")))
    """)
    cell = f"y = relay.exp({operand})\nz = relay.exp(relay.reshape(y, (1, 1, 1, 2)))\n"
    cell += "mod = tvm.IRModule.from_expr(relay.image.resize2d(z, (2, 2), method='nearest'))\nlib = relay.build(mod, 'llvm')"
    hints = kernel.run(f"%%tvmdebug\n{cell}").report.hints
    kernel.check("del RULES['own']")
    made = next(hint.fix for hint in hints if hint.id == "own")
    assert made.code.removeprefix("%%tvmdebug\n").startswith(line)
    assert "+y = relay.exp(relay.abs(" in made.diff
    kernel.check(f"{made.code}\nassert str(mod).count('abs(') == 1")
