"""A fix changes only what it says: on real failures, in a real kernel."""

from functools import partial

import pytest

pytestmark = pytest.mark.relay

SETUP = """
import os
import numpy as np
import tvm
from tvm import relay
from tvm.contrib import graph_executor

def constants(mod):
    found = []
    relay.analysis.post_order_visit(mod["main"], lambda e: isinstance(e, relay.Constant) and found.append(e.data.numpy()))
    return found

def operators(mod):
    found = []
    relay.analysis.post_order_visit(mod["main"], lambda e: isinstance(e, relay.Call) and found.append(e.op.name))
    return found

x = relay.var("x", shape=(1, 6))
"""
CHECK = "typed = relay.transform.InferType()(mod)"
# The weight is (features, units), and `dense` takes (units, features).
MAKE = """
params = {"w": tvm.nd.array(np.random.rand(6, 3).astype("float32"))}
y = relay.nn.dense(x, relay.var("w", shape=(6, 3)), units=3)
mod = tvm.IRModule.from_expr(y)
"""


def first_fix(kernel, *cells):
    """Runs cells, the last one watched, and gives the fix for its failure."""
    for cell in cells[:-1]:
        kernel.check(cell)
    report = kernel.run(f"%%tvmdebug\n{cells[-1].strip()}").report
    return next((hint.fix for hint in report.hints if hint.fix), None)


@pytest.fixture
def fix_of(kernel):
    return partial(first_fix, kernel, SETUP)


@pytest.mark.parametrize(
    "load",
    [
        'def load_checkpoint(p):\n    p["w"].copyfrom(np.full((6, 3), 3, "float32"))\nload_checkpoint(params)',
        "for name, value in params.items():\n    value.copyfrom(np.full(value.shape, 3, 'float32'))",
        '%%time\nparams["w"].copyfrom(np.full((6, 3), 3, "float32"))',
        '%time params.update(w=tvm.nd.array(np.full((6, 3), 3, "float32")))',
        'weight = params["w"]\nweight.copyfrom(np.full((6, 3), 3, "float32"))',
        'def load():\n    params["w"] = tvm.nd.array(np.full((6, 3), 3, "float32"))\n    return 1\ncount = load()',
        """exec('params["w"].copyfrom(np.full((6, 3), 3, "float32"))')""",
    ],
    ids=["call", "loop", "cell-magic", "line-magic", "alias", "global", "hidden"],
)
@pytest.mark.parametrize("values", ["np.random.rand(6, 3)", "np.zeros((6, 3))"], ids=["random", "zeros"])
def test_weights_that_were_loaded_in_place_stay(kernel, fix_of, load, values):
    make = f"""
def make():
    y = relay.nn.dense(x, relay.var("w", shape=(6, 3)), units=3)
    return tvm.IRModule.from_expr(y), {{"w": tvm.nd.array({values}.astype("float32"))}}
mod, params = make()
"""
    fix = fix_of(make, load, f"{CHECK}\ntotal = params['w'].numpy()[:, 0].sum()")
    assert "+    y = relay.nn.dense(x, relay.transpose(" in fix.diff
    kernel.check(f"{fix.code}\nassert total == 18")


@pytest.mark.parametrize(
    "draw", ["np.random.rand(6, 3)", "np.random.default_rng().normal(size=(6, 3))", "rng.normal(size=(6, 3))", "init()"]
)
def test_random_weights_are_not_drawn_again(kernel, fix_of, draw):
    first = "rng = np.random.default_rng()\ninit = lambda: np.random.rand(6, 3)"
    cell = (
        f"mod = tvm.IRModule.from_expr(relay.nn.dense(x, relay.const({draw}, 'float32'), 3))\nbefore = constants(mod)"
    )
    fix = fix_of(first, f"{cell}\n{CHECK}")
    assert fix.rebinds == ["mod"]
    kernel.check(f"{fix.code}\nassert np.array_equal(constants(typed), before)")


@pytest.mark.parametrize("seed", ["np.random.seed(1)\nrng = np.random", "rng = np.random.default_rng(1)"])
def test_seeded_weights_are_drawn_again_from_their_seed(kernel, fix_of, seed):
    make = "mod = tvm.IRModule.from_expr(relay.nn.dense(x, relay.const(rng.normal(size=(6, 3)), 'float32'), 3))"
    fix = fix_of(f"{seed}\nfirst = rng.normal(size=2)\n{make}\n{CHECK}")
    assert "replace_operator" not in fix.code
    kernel.check(f"before = constants(mod)\n{fix.code.partition(chr(10))[2]}")
    kernel.check("assert np.array_equal(constants(typed), before)")


@pytest.mark.parametrize("extra", ["", "    open('notes.txt', 'a').close()\n"], ids=["repeatable", "acts"])
def test_a_change_made_by_a_call_stays(kernel, fix_of, extra):
    add = f'def add_softmax(m):\n{extra}    m["main"] = relay.Function(m["main"].params, relay.nn.softmax(m["main"].body))'
    fix = fix_of(MAKE, f"{add}\nadd_softmax(mod)", CHECK)
    assert ("replace_operator" in fix.code) == bool(extra)
    kernel.check(f"{fix.code}\nassert operators(typed) == ['transpose', 'nn.dense', 'nn.softmax']")


def test_a_cell_that_ran_twice_counts_twice(kernel, fix_of):
    add = 'mod["main"] = relay.Function(mod["main"].params, relay.exp(mod["main"].body))'
    fix = fix_of(MAKE, add, add, CHECK)
    kernel.check(f"{fix.code}\nassert operators(typed).count('exp') == 2")


def test_an_unrelated_cell_with_the_same_names_is_left_alone(kernel, fix_of):
    model = "y = x\nfor i in range(1):\n    y = relay.nn.relu(y)\n" + MAKE.replace("dense(x", "dense(y")
    other = "for i in range(2):\n    y = 'secret'\n    open('f', 'w').close()\n    os.remove('f')"
    fix = fix_of(model, other, CHECK)
    assert "secret" not in fix.code
    assert "os.remove" not in fix.code
    assert fix.rebinds == ["mod"]
    kernel.check(f"{fix.code}\nassert (i, y) == (1, 'secret')")


@pytest.mark.parametrize(
    "cell",
    [
        "{make}\nopen('log', 'a').write('x')\n{check}",
        "{make}\nwith tvm.transform.PassContext(opt_level=3):\n    open('log', 'a').write('x')\n    {check}",
        "{make}\nopen('log', 'a').write(str(mod)[:1])\n{check}",
    ],
    ids=["between", "in-the-block", "from-the-model"],
)
def test_an_action_on_a_file_is_not_repeated(kernel, fix_of, cell):
    fix = fix_of("open('log', 'w').close()", cell.format(make=MAKE, check=CHECK))
    kernel.check(f"{fix.code}\nassert os.path.getsize('log') == 1 and typed")


def test_weights_are_not_loaded_again_from_a_file_that_was_overwritten(kernel, fix_of):
    make = "np.save('w.npy', np.ones((6, 3), 'float32'))\nmod = tvm.IRModule.from_expr(relay.nn.dense(x, relay.const(np.load('w.npy')), 3))"
    fix = fix_of(make, "np.save('w.npy', np.zeros((6, 3), 'float32'))", CHECK)
    kernel.check(f"{fix.code}\nassert constants(typed)[0].all()")


def test_there_is_no_fix_where_neither_way_is_safe(fix_of):
    cell = "image, k = relay.var('image', shape=()), relay.const(np.random.rand(4, 3, 3, 3), 'float32')\n"
    cell += f"mod = tvm.IRModule.from_expr(relay.nn.conv2d(image, k))\n{CHECK}"
    assert fix_of(cell.replace("random.rand(4, 3, 3, 3)", "ones((4, 3, 3, 3))"))
    assert fix_of(cell) is None


@pytest.mark.parametrize(
    "model",
    [
        "def layer(y, shape):\n    return relay.nn.dense(y, relay.const(np.ones(shape, 'float32')), shape[1])\n"
        "y = layer(layer(x, (6, 6)), (6, 3))",
        "y = x\nfor shape in [(6, 6), (6, 3)]:\n    y = relay.nn.dense(y, relay.const(np.ones(shape, 'float32')), units=shape[1])",
    ],
    ids=["helper", "loop"],
)
def test_a_square_layer_made_by_the_same_line_is_not_transposed(kernel, fix_of, model):
    fix = fix_of(f"{model}\nmod = tvm.IRModule.from_expr(y)\n{CHECK}")
    kernel.check(f"{fix.code}\nassert operators(typed) == ['nn.dense', 'transpose', 'nn.dense']")


def test_only_the_wrong_input_of_a_loop_is_renamed(kernel, fix_of):
    build = """
tokens, mask = relay.var("tokens", shape=(2,)), relay.var("mask", shape=(2,))
runner = graph_executor.GraphModule(relay.build(tvm.IRModule.from_expr(tokens - mask), "llvm")["default"](tvm.cpu()))
"""
    cell = (
        "for name, value in {'token': np.full(2, 5.0), 'mask': np.ones(2)}.items():\n    runner.set_input(name, value)"
    )
    fix = fix_of(build, f"{cell}\nrunner.run()")
    kernel.check(f"{fix.code}\nassert runner.get_output(0).numpy().tolist() == [4, 4]")


def test_a_failure_under_time_has_its_line_and_its_fix(kernel):
    kernel.check(SETUP)
    report = kernel.run(f"%%tvmdebug\n%%time{MAKE}{CHECK}").report
    own = [frame for frame in report.frames if frame.cell][-1]
    assert (own.line, report.operator.made_at.line) == (6, 4)
    assert report.hints[0].fix.diff.startswith(f"@@ -4 +4 @@ Cell [{own.cell}]\n-y = relay.nn.dense(x, relay.var(")
    kernel.check(f"{report.hints[0].fix.code}\nassert typed")


@pytest.mark.parametrize("name", ["nets.make", "make"])
def test_a_failure_in_an_imported_module_has_its_line_and_its_fix(kernel, fix_of, tmp_path, name):
    text = "import tvm\nfrom tvm import relay\n\ndef make(x):\n    y = relay.nn.dense(x, relay.var('w', shape=(6, 3)), units=3)\n"
    text += "    return relay.transform.InferType()(tvm.IRModule.from_expr(y))\n"
    (tmp_path / "nets.py").write_text(text)
    path = f"import sys\nsys.modules.pop('nets', None)\nsys.path.insert(0, {str(tmp_path)!r})"
    fix = fix_of(path, "import nets" if "." in name else "from nets import make", f"typed = {name}(x)")
    assert fix.diff.startswith("@@ -5 +5 @@ nets.py\n-    y = relay.nn.dense(")
    kernel.check(f"{fix.code}\nassert operators(typed) == ['transpose', 'nn.dense']")
    assert (tmp_path / "nets.py").read_text() == text
