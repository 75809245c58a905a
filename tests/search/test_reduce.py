"""Each reduction is checked for its exact minimum. `reduce` itself has run each script in a fresh process."""

import ast
import textwrap

import nbformat
import pytest

from tests.trial.helpers import MALI, RELAX, REPORT, SEGFAULT, cell, failed, has_children, interrupt_at
from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.module_graph import ModuleGraph
from tvm_nbdebug.dialects.program import Selection

RELAY = """
    import numpy as np
    import tvm
    from tvm import relay

    def chain(y, *operators):
        for operator in operators:
            y = operator(y)
        return y

    x = relay.var("x", shape=(1, 8))
"""


def reduced(kernel, *parts, options=""):
    failed(kernel, *parts, options=options)
    result = kernel.check("%tvmdebug reduce").report.reduced
    assert not has_children(kernel)
    body = result.code.removeprefix("def reproduce():\n").removesuffix("\n\nreproduce()\n")
    assert body != result.code
    result.code = textwrap.dedent(body)
    return result


def picky_pass(action, check):
    """A user's pass that fails when `check` holds for the module's `text`."""
    return f"""
        @tvm.transform.module_pass(opt_level=0)
        def picky(module, context):
            text = str(module)
            if {check}:
                {action}
            return module
    """


REFUSE = 'raise ValueError("refused")'


@pytest.mark.relay
def test_the_script_reads_as_a_person_would_write_it(kernel):
    result = reduced(kernel, MALI)
    assert (result.operators, result.original_operators) == (1, 2)
    assert result.code.splitlines() == [
        "import tvm",
        "from tvm import relay",
        "",
        'x = relay.var("x", shape=(1, 12, 12, 8))',
        'w = relay.var("w", shape=(3, 3, 8, 16))',
        'conv2d = relay.nn.conv2d(x, w, padding=(1, 1, 1, 1), channels=16, kernel_size=(3, 3), data_layout="NHWC", kernel_layout="HWIO")',
        "mod = tvm.IRModule.from_expr(conv2d)",
        "",
        'relay.build(mod, target=tvm.target.Target("opencl -device=mali", host="llvm"))',
    ]


@pytest.mark.relay
def test_two_operators_that_must_stay_connected_and_the_one_pass_that_matters(kernel):
    code = """
        @relay.transform.function_pass(opt_level=0)
        def no_log_after_exp(function, module, context):
            def visit(expr):
                if isinstance(expr, relay.Call) and expr.op.name == "log":
                    assert "exp(" not in str(expr), "log after exp"
            relay.analysis.post_order_visit(function, visit)
            return function

        y = chain(x, relay.abs, relay.exp, relay.tanh, relay.negative, relay.log, relay.sqrt)
        passes = tvm.transform.Sequential([relay.transform.InferType(), no_log_after_exp, relay.transform.FuseOps()])
        with tvm.transform.PassContext(opt_level=3):
            passes(tvm.IRModule.from_expr(y))
    """
    result = reduced(kernel, RELAY, code)
    assert (result.operators, result.original_operators) == (2, 6)
    assert "log = relay.log(exp)" in result.code
    assert result.code.endswith("\nmod = tvm.transform.Sequential([no_log_after_exp])(mod)\n")
    assert "chain" not in result.code


@pytest.mark.relay
def test_it_does_not_drift_to_another_error(kernel):
    """Without its `exp`, this model fails in the same function with the same class."""
    check = picky_pass('raise ValueError("has both" if "exp(" in text else "has a tanh")', '"tanh(" in text')
    result = reduced(kernel, RELAY, check, "picky(tvm.IRModule.from_expr(chain(x, relay.exp, relay.abs, relay.tanh)))")
    assert result.operators == 2


@pytest.mark.relay
def test_a_type_error_keeps_names_as_text_and_no_weights(kernel):
    name = 'w"); import os #\n\u202e'
    code = f"""
        y = relay.nn.dense(x, relay.const(np.full((4, 8), 0.625, "float32")))
        y = relay.split(relay.concatenate([y, y], 1), 2, 1)[0] + relay.var({name!r}, shape=(3,))
        relay.build(tvm.IRModule.from_expr(relay.exp(y)), "llvm")
    """
    result = reduced(kernel, RELAY, code)
    assert result.operators == 1
    assert name in [node.value for node in ast.walk(ast.parse(result.code)) if isinstance(node, ast.Constant)]
    assert result.code.isascii()
    assert "0.625" not in result.code


@pytest.mark.relay
def test_a_crash_keeps_the_range_of_the_values_that_cause_it(kernel):
    code = """
        quotient = relay.const(np.array([77] * 8, "int8")) / relay.const(np.array([1, 2, 3, 0] * 2, "int8"))
        y = chain(x, relay.exp, relay.tanh) + relay.cast(quotient, "float32")
        relay.build(tvm.IRModule.from_expr(y), "llvm")
    """
    result = reduced(kernel, RELAY, code, options="--isolate")
    assert (result.operators, result.original_operators) == (1, 5)
    assert "integers(0, 4, (8,)" in result.code
    assert "77" not in result.code


@pytest.mark.relay
def test_a_failure_in_construction(kernel):
    result = reduced(kernel, RELAY, "relay.nn.softmax(relay.exp(x), axis=1.0)", options="--isolate")
    assert result.code.endswith("softmax = relay.nn.softmax(data, axis=1.0)\n")


@pytest.mark.relay
def test_functions_of_a_partitioned_module_are_reduced_inside(kernel):
    code = """
        from tvm.relay.dataflow_pattern import is_op, wildcard

        mod = tvm.IRModule.from_expr(chain(x, relay.abs, relay.exp, relay.tanh, relay.sqrt))
        mod = relay.transform.MergeComposite([("npu.both", is_op("tanh")(is_op("exp")(wildcard())))])(mod)
        mod = relay.transform.PartitionGraph()(relay.transform.AnnotateTarget("npu")(mod))
        relay.build(mod, "llvm")
    """
    result = reduced(kernel, RELAY, code)
    assert (result.operators, result.original_operators) == (0, 4)
    assert '"Compiler": "npu"' in result.code


@pytest.mark.relay
def test_what_calls_cannot_express_is_written_as_relay_text(kernel):
    code = """
        v = relay.var("v", shape=(1, 8))
        picky(tvm.IRModule.from_expr(relay.Let(v, x * relay.const(np.full(8, 0.625, "float32")), relay.exp(v))))
    """
    result = reduced(kernel, RELAY, picky_pass(REFUSE, '"let %" in text'), code)
    assert "relay.fromtext" in result.code
    assert "0.625" not in result.code


@pytest.mark.relay
@pytest.mark.parametrize("network", ["resnet", "squeezenet"])
def test_a_whole_network_is_written_as_the_same_graph(network):
    import tvm
    from tvm.relay import testing, transform

    module, _ = getattr(testing, network).get_workload()
    model = ModuleGraph.of(module, {})
    lines, _ = dialects.current().writer(model, Selection(tuple(model.calls)), []).write()
    variables = {"tvm": tvm, "relay": tvm.relay}
    exec("\n".join(lines), variables)
    tvm.ir.assert_structural_equal(*(transform.InferType()(m)["main"].body for m in (variables["mod"], module)), True)


@pytest.mark.relax
def test_relax_construction(kernel):
    code = """
        x = relax.Var("x", R.Tensor((1, 8), "float16"))
        module_of([x], relax.op.matmul(relax.op.nn.relu(x), relax.const(np.full((8, 4), 0.625, "float32"))))
    """
    assert reduced(kernel, RELAX, code).code.splitlines()[3:10] == [
        'x1 = relax.Var("x1", R.Tensor((1, 8), "float16"))',
        'x2 = relax.Var("x2", R.Tensor((8, 4), "float32"))',
        "bb = relax.BlockBuilder()",
        'with bb.function("main", [x1, x2]):',
        "    with bb.dataflow():",
        "        matmul = bb.emit_output(relax.op.matmul(x1, x2))",
        "    bb.emit_func_output(matmul)",
    ]


@pytest.mark.relax
def test_relax_build_keeps_two_symbols_of_one_name_apart(kernel):
    code = """
        a, b = (relax.Var(name, R.Tensor((tvm.tirx.Var("n", "int64"), 8), "float32")) for name in "ab")
        tvm.compile(module_of([a, b], relax.op.exp(relax.op.tanh(a) * relax.op.tanh(b))), "llvm")
    """
    result = reduced(kernel, RELAX, code, options="--isolate")
    assert (result.operators, result.original_operators, result.code.count('Var("n"')) == (1, 4, 2)


@pytest.mark.relax
def test_relax_crash_that_needs_two_operators(kernel):
    code = """
        x = relax.Var("x", R.Tensor((2, 8), "float32"))
        y = relax.op.split(relax.op.reshape(relax.op.exp(x), (4, 4)), 2, axis=1)
        y = relax.op.strided_slice(relax.op.concat([y[0], relax.op.tanh(y[1])]), [0], [0], [2])
        tvm.transform.Sequential([relax.transform.CanonicalizeBindings(), picky])(module_of([x], y))
    """
    check = picky_pass(SEGFAULT, '"R.reshape" in text and "R.strided_slice" in text')
    result = reduced(kernel, RELAX, check, code, options="--isolate")
    assert (result.operators, result.original_operators) == (2, 6)
    assert "Sequential([picky])" in result.code
    assert "relax.op.strided_slice(" in result.code


@pytest.mark.relax
def test_a_lowered_module_keeps_one_kernel_as_tvmscript(kernel):
    code = """
        x = relax.Var("x", R.Tensor((2, 8), "float32"))
        mod = relax.transform.LegalizeOps()(module_of([x], relax.op.exp(relax.op.tanh(relax.op.abs(x)))))
        picky(mod)
    """
    result = reduced(kernel, RELAX, picky_pass(REFUSE, '"T.tanh" in text'), code)
    assert (result.operators, result.code.count("@T.prim_func")) == (1, 1)


@pytest.mark.relax
def test_a_tir_module_loses_its_other_functions(kernel):
    code = """
        from tvm import te

        a = te.placeholder((8,), name="a")
        kernels = {f.__name__: te.create_prim_func([a, te.compute((8,), lambda i: f(a[i]))]) for f in (te.exp, te.tanh, te.log)}
        picky(tvm.IRModule({name: f.with_attr("global_symbol", name) for name, f in kernels.items()}))
    """
    result = reduced(kernel, RELAX, picky_pass(REFUSE, '"T.tanh" in text'), code)
    assert (result.operators, result.original_operators) == (1, 3)


@pytest.mark.relax
@pytest.mark.parametrize("how", ["time-out", "interrupt"])
def test_stopping_keeps_the_best_so_far(kernel, how):
    hangs_when_smaller = picky_pass(REFUSE, '"R.exp" in text and "R.tanh" in text or __import__("time").sleep(600)')
    code = """
        x = relax.Var("x", R.Tensor((2,), "float32"))
        picky(module_of([x], relax.op.exp(relax.op.abs(relax.op.tanh(x)))))
    """
    failed(kernel, RELAX, hangs_when_smaller, code)
    if how == "time-out":
        result = kernel.check("%tvmdebug reduce --timeout=4")
    else:
        result = kernel.run("%tvmdebug reduce", on_output=interrupt_at(kernel, "Cut down to"))
    assert result.report.reduced.operators == 3
    assert "stopped early" in result.report.notices[-1]
    assert not has_children(kernel)


@pytest.mark.relax
def test_a_script_that_needs_this_kernel_is_not_shown(kernel):
    kernel.check(cell(RELAX, "import sys; sys.poisoned = True"))
    check = picky_pass(REFUSE, 'hasattr(__import__("sys"), "poisoned")')
    failed(kernel, check, 'x = relax.Var("x", R.Tensor((2,), "float32"))\npicky(module_of([x], relax.op.exp(x)))')
    assert "fresh process" in kernel.run("%tvmdebug reduce").stream("stderr")
    assert kernel.check(f"del sys.poisoned; {REPORT}.reduced is None").value == "True"


@pytest.mark.relay
@pytest.mark.relax
@pytest.mark.parametrize("options", ["", "--isolate"])
def test_without_a_module_it_says_so_and_export_uses_the_cells(kernel, tmp_path, options):
    kernel.check("import tvm\nunrelated = 1\nkind = 'no-such-kind'")
    failed(kernel, "tvm.target.Target(kind)", options=options)
    assert "no module to reduce" in kernel.run("%tvmdebug reduce").stream("stderr")
    assert "your own code" in kernel.check(f"%tvmdebug export {tmp_path}/bug.ipynb").stream("stdout")
    code = nbformat.read(tmp_path / "bug.ipynb", 4).cells[1].source
    assert code == "import tvm\nkind = 'no-such-kind'\ntvm.target.Target(kind)"


@pytest.mark.relay
def test_an_exported_notebook_fails_the_same_way(kernel, tmp_path):
    report = failed(kernel, MALI)
    kernel.check(f"%tvmdebug export {tmp_path}/bug.ipynb")
    notebook = nbformat.read(tmp_path / "bug.ipynb", 4)
    nbformat.validate(notebook)
    assert "nn.conv2d" in notebook.cells[0].source
    assert "relu" not in notebook.cells[1].source
    assert "exists" in kernel.run(f"%tvmdebug export {tmp_path}/bug.ipynb").stream("stderr")
    assert kernel.run(f"%reset -f\n{notebook.cells[1].source}").error["evalue"] == report.error.message


@pytest.mark.relay
def test_a_script_keeps_the_settings_that_the_users_pass_reads(kernel):
    kernel.check(cell(RELAY, 'SUPPORTED = ["nn.relu"]\nSUPPORTED.append("tanh")\nKEY = "hunter2"'))
    check = picky_pass(REFUSE, "KEY is not None and all(tvm.ir.Op.get(name).name in text for name in SUPPORTED)")
    model = "picky(tvm.IRModule.from_expr(chain(x, relay.exp, relay.nn.relu, relay.abs, relay.tanh)))"
    result = reduced(kernel, check, model)
    assert result.operators == 2
    assert "hunter2" not in result.code


@pytest.mark.relay
def test_an_exported_te_schedule_keeps_its_earlier_primitives(kernel, tmp_path):
    kernel.check("""
        from tvm import te
        A = te.placeholder((64,), name="A")
        B = te.compute((64,), lambda i: A[i] + 1, name="B")
        s = te.create_schedule(B.op)
        outer, inner = s[B].split(B.op.axis[0], factor=8)
    """)
    report = failed(kernel, "s[B].split(B.op.axis[0], factor=4)")
    kernel.check(f"%tvmdebug export {tmp_path}/te.ipynb")
    code = nbformat.read(tmp_path / "te.ipynb", 4).cells[1].source
    assert report.error.message in kernel.run(f"%reset -f\n{code}").error["evalue"]
