"""Trials leave files and variables alone, and their verdicts are true."""

import pytest

from tests.search.test_verify import RELAY_MODEL, give_fixes, verified
from tests.trial.helpers import MALI, cell, failed, on_system
from tvm_nbdebug.trial.harmless import tvm_calls_alone

pytestmark = pytest.mark.relay

BAD_TARGET = "relay.build(mod, target='no-such-kind')"
DEPLOY = """
    from tvm.contrib import graph_executor
    lib = relay.build(mod, target='llvm')
    open("graph.json", "w").write(lib.get_graph_json())
    lib.export_library("model.so")
    graph_executor.GraphModule(tvm.runtime.load_module("model.so")["default"](tvm.cpu())).run()
"""


@pytest.fixture
def folder(kernel, tmp_path):
    kernel.check(f"import os\nhome = os.getcwd()\nos.chdir({str(tmp_path)!r})")
    yield tmp_path
    kernel.check("os.chdir(home)")


@pytest.mark.parametrize("options", ["", "--isolate"])
def test_reduce_and_export_repeat_no_statement_on_a_file(kernel, folder, options):
    kernel.check("from pathlib import Path\nlog = Path('tune.log')\nlog.unlink(missing_ok=True)\nlog.touch()")
    *model, build = MALI.strip("\n").split("\n")
    inside = f"with open('results.csv', 'w'), tvm.autotvm.apply_history_best(str(log)):\n{build}"
    failed(kernel, "\n".join(model), inside, options=options)
    (folder / "results.csv").write_text("a,b")
    kernel.check("%tvmdebug export bug.ipynb")
    assert ((folder / "results.csv").read_text(), (folder / "tune.log").exists()) == ("a,b", True)
    assert "reproduce()" in (folder / "bug.ipynb").read_text()
    assert "tune.log" not in (folder / "bug.ipynb").read_text().partition("def reproduce")[2]


def test_the_reduced_script_rebinds_nothing(kernel):
    report = failed(kernel, MALI)
    kernel.check("before = mod, x, w")
    assert kernel.run(kernel.check("%tvmdebug reduce").report.reduced.code).error["evalue"] == report.error.message
    assert kernel.check("all(a is b for a, b in zip(before, (mod, x, w)))").value == "True"


@pytest.mark.parametrize("system", ["overlay", "landlock"])
def test_a_shell_line_hides_neither_a_crash_in_a_build_nor_a_wrong_fix(kernel, system):
    model = "mod = tvm.IRModule.from_expr(relay.strided_slice(relay.var('x', shape=(4,)), [0], [4], [0]))"
    failed(
        kernel,
        "import tvm\nfrom tvm import relay\n!echo building",
        model,
        "relay.build(mod, 'llvm')",
        options="--isolate",
    )
    with on_system(kernel, system):
        assert kernel.check("%tvmdebug reduce").report.reduced.operators == 1
        failed(kernel, RELAY_MODEL, BAD_TARGET)
        good, bad = verified(kernel, "!echo done\nrelay.build(mod, 'llvm')", f"!echo done\n{BAD_TARGET}")
    assert (good.status, bad.outcome) == ("matches", "It fails as before.")


@pytest.mark.parametrize("system", ["overlay", "landlock"])
def test_a_fix_that_saves_and_loads_files_verifies_and_leaves_none(kernel, folder, system):
    (folder / "graph.json").write_text("mine")
    failed(kernel, RELAY_MODEL, BAD_TARGET)
    with on_system(kernel, system):
        (fix,) = verified(kernel, DEPLOY)
    assert (fix.status, fix.outcome.startswith("It ran to its end")) == ("matches", True)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"graph.json": "mine"}


def test_where_it_cannot_be_confined_a_fix_runs_only_its_tvm_calls(kernel, folder):
    failed(kernel, RELAY_MODEL, BAD_TARGET)
    with on_system(kernel, "neither"):
        (fix,) = verified(kernel, f"{DEPLOY}\n    os.system('touch made')")
    assert (fix.status, fix.outcome.startswith("Only part of it ran"), list(folder.iterdir())) == ("matches", True, [])


def test_only_calls_to_tvm_and_numpy_count_as_harmless():
    import numpy as np
    import tvm

    code = "a = np.ones(2)\nnp.save('a', a)\nb = helper()\nc = b + 1\nimport shutil\nd = tvm.nd.array(a)"
    assert (
        tvm_calls_alone(code, {"np": np, "tvm": tvm, "helper": lambda: 0, "b": 1})
        == "a = np.ones(2)\nd = tvm.nd.array(a)"
    )
    assert (
        tvm_calls_alone("def f(x):\n    return x\ndef g(x):\n    open(x)\nf(1)\ng(1)", {})
        == "def f(x):\n    return x\nf(1)"
    )


def test_a_view_of_a_mapped_file_is_not_harmless(tmp_path):
    import numpy as np

    view = np.asarray(np.memmap(tmp_path / "weights", "uint8", "w+", shape=4))[1:]
    assert tvm_calls_alone("view.fill(0)\nown.fill(0)", {"view": view, "own": view.copy()}) == "own.fill(0)"


def test_a_local_name_does_not_let_the_users_variable_of_that_name_through():
    code = "def f(board):\n    return board\nclass C:\n    def board(self):\n        return 1\nboard.reboot()"
    assert "reboot" not in tvm_calls_alone(code, {"board": object()})


def test_other_weights_or_other_results_fail_unless_the_fix_says_so(kernel):
    failed(kernel, RELAY_MODEL, BAD_TARGET)
    redrawn = "relay.build(relay.Function([x := relay.var('x', shape=(1, 8))], relay.nn.dense(x, relay.const(np.random.rand(4, 8).astype('float32')))), 'opencl')"
    flat = "relay.build(relay.Function(mod['main'].params, relay.reshape(mod['main'].body, (4,))), 'llvm')"
    weights, shape = verified(kernel, redrawn, flat)
    assert (weights.status, "other weights" in weights.outcome) == ("failed", True)
    assert (shape.status, "shape (4,), not (1, 4)" in shape.outcome) == ("failed", True)
    for field, status in (("caveat = 'It is slower.'", "failed"), ("alters_results = True", "runs")):
        give_fixes(kernel, flat)
        kernel.check(
            f"from tvm_nbdebug.debugger.report_store import report_store\nreport_store.report().hints[0].fix.{field}"
        )
        assert kernel.check("%tvmdebug verify").report.hints[0].fix.status == status


def test_verify_tests_the_model_that_failed(kernel):
    failed(kernel, MALI)
    kernel.check("mod['main'] = relay.Function([x], x)\nmod = tvm.IRModule.from_expr(x + x)")
    assert verified(kernel, MALI.splitlines()[-1])[0].outcome == "It fails as before."


def test_a_like_failure_of_another_operator_is_not_the_same_one(kernel):
    model = """
        import tvm
        from tvm import relay

        def build(method):
            y = relay.nn.upsampling(relay.var("x", shape=(1, 2, 4, 4)), 2, 2, method=method)
            relay.build(tvm.IRModule.from_expr(relay.image.resize2d(y, (3, 3), method="bilinear")), "llvm")
    """
    kernel.run(cell(model, "build('nearest')"))
    assert verified(kernel, "build('nearest_neighbor')")[0].outcome.startswith("It stops at another error")
