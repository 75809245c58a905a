"""Wrong numbers in a module that was written in Relay or Relax."""

import pytest

from tests.trial.helpers import RELAX, cell, failed

ROUNDING = """
    import numpy as np
    import tvm
    from tvm import relay
    from tvm.contrib import graph_executor

    big = np.float32(1 << 23)
    x = relay.var("x", shape=(3,))
    mod = tvm.IRModule.from_expr(relay.exp((relay.abs(x) + relay.const(big)) + relay.const(-big)))
    data = np.array([0.3, 1.6, 2.0], "float32")
"""
NEGATING_PASS = """
    @relax.transform.function_pass(opt_level=0)
    def speed_up(function, module, context):
        return tvm_nbdebug.replace_operator(function, "tanh", relax.op.sigmoid) if "tanh" in str(function) else function

    import tvm_nbdebug
    x = relax.Var("x", R.Tensor((2, 3), "float32"))
    mod = module_of([x], relax.op.exp(relax.op.tanh(relax.op.abs(x))))
"""
RUN = """
    data = np.linspace(-1, 1, 6, dtype="float32").reshape(2, 3)
    out = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())["main"](tvm.runtime.tensor(data)).numpy()
"""


def compared(kernel):
    report = kernel.check("%tvmdebug compare").report
    return report, report.comparison, report.hints[0]


@pytest.mark.relay
def test_a_failed_assertion_leads_to_the_pass_a_fix_and_a_reproducer(kernel):
    run = """
        with tvm.transform.PassContext(opt_level=3):
            lib = relay.build(mod, "llvm")
        executor = graph_executor.GraphModule(lib["default"](tvm.cpu()))
        executor.run(x=data)
        np.testing.assert_allclose(executor.get_output(0).numpy(), np.exp((data + big) - big), rtol=1e-5)
    """
    assert failed(kernel, ROUNDING, run).comparison.verdict == "unchecked"
    report, comparison, finding = compared(kernel)
    assert (comparison.verdict, report.layer, report.operator.name) == ("differs", "graph-pass", "add")
    assert (finding.title, finding.fix.status) == ("SimplifyExpr changes the result", "matches")
    assert comparison.worst
    assert kernel.run(report.reduced.code).error["ename"] == "AssertionError"
    kernel.check(finding.fix.code)


@pytest.mark.relay
@pytest.mark.parametrize(
    "run",
    [
        "tvm.runtime.vm.VirtualMachine(relay.vm.compile(mod, 'llvm'), tvm.cpu()).run(data)",
        "relay.create_executor('debug', mod, tvm.cpu(), 'llvm').evaluate()(data)",
    ],
)
def test_a_right_run_agrees_on_each_executor(kernel, run):
    kernel.check(cell(ROUNDING, "mod = tvm.IRModule.from_expr(relay.exp(x))", run))
    _, comparison, finding = compared(kernel)
    assert (comparison.verdict, "each operator alone" in comparison.reference, finding.fix) == ("agrees", True, None)


@pytest.mark.relax
def test_the_users_pass_is_found_across_cells_with_the_operator_and_its_line(kernel):
    kernel.check("%tvmdebug on")
    for code in (RELAX, NEGATING_PASS, "mod = speed_up(mod)", RUN):
        kernel.check(code)
    report, comparison, finding = compared(kernel)
    assert [(gap.operator, gap.verdict) for gap in comparison.operators] == [
        ("abs", "agrees"),
        ("tanh", "differs"),
        ("exp", "agrees"),
    ]
    assert (report.operator.name, "relax.op.tanh" in report.operator.made_at.source.text) == ("tanh", True)
    assert (finding.title, finding.fault) == ("Your pass speed_up changes the result", "user")


@pytest.mark.relax
def test_expected_values_that_the_model_does_not_give_blame_nobody_and_other_assertions_stay(kernel):
    model = 'x = relax.Var("x", R.Tensor((2, 3), "float32"))\nmod = module_of([x], relax.op.exp(x))'
    failed(kernel, RELAX, model, RUN, "np.testing.assert_allclose(np.exp(data / 255).ravel(), out.ravel(), rtol=1e-4)")
    _, comparison, finding = compared(kernel)
    assert (comparison.verdict, finding.fault) == ("agrees", "unknown")
    assert all(words in finding.explanation for words in ("the model's own definition", "cannot show a fault"))
    assert not kernel.run(cell("np.testing.assert_allclose(data, data + 1)")).report
    assert not kernel.run(cell("assert out.sum() < 0")).report


@pytest.mark.relax
@pytest.mark.parametrize(
    ("dtype", "body", "title", "words"),
    [
        ("float32", "relax.op.tanh(relax.op.log(x - relax.const(2.0)))", "`log` makes NaN", "from -1 to"),
        ("float16", "relax.op.log(relax.op.exp(x))", "`exp` needs more precision than float16", "from 1 to 20"),
        (
            "int32",
            "relax.op.take(relax.const(np.ones((8, 2), 'float32')), x, 0, 'clip')",
            "Input `x` holds an index outside its table",
            "looks up 20",
        ),
        (
            "float16",
            "relax.op.argmax(relax.op.nn.softmax(relax.op.tanh(x * x)), 0)",
            "The outputs agree with the reference",
            "within rounding",
        ),
    ],
)
def test_values_that_go_wrong_in_any_build_are_traced_and_ties_are_no_fault(dtype, body, title, words):
    import textwrap

    import tvm_nbdebug

    scope = {}
    exec(textwrap.dedent(RELAX), scope)
    scope["x"] = scope["relax"].Var("x", scope["R"].Tensor((3,), dtype))
    model = scope["module_of"]([scope["x"]], eval(body, scope))
    finding = tvm_nbdebug.compare(model, {"x": scope["np"].array([1, 3, 20], dtype)}).hints[0]
    assert (finding.title, words in finding.explanation) == (title, True), finding.explanation


def test_without_a_run_it_says_so(kernel):
    kernel.check("from tvm_nbdebug.probe.ledger import ledger\nledger.last_run = None\nledger.runs.clear()")
    assert "no run has been watched" in kernel.run("%tvmdebug compare").stream("stderr")


@pytest.mark.relay
def test_a_model_that_builds_only_after_its_passes_is_compared_from_there(kernel):
    model = """
        image, weight = relay.var("image", shape=(1, 3, 1, 1)), relay.const(np.eye(3, dtype="float32")[None, None])
        y = relay.reshape(relay.nn.conv2d(image, weight, channels=3, kernel_size=(1, 1), kernel_layout="HWIO"), (3,))
        mod = relay.transform.InferType()(tvm.IRModule.from_expr((y + relay.const(big)) + relay.const(-big)))
        mod = relay.transform.ConvertLayout({"nn.conv2d": ["NCHW", "OIHW"]})(mod)
        with tvm.transform.PassContext(opt_level=3):
            out = relay.create_executor("graph", mod, tvm.cpu(), "llvm").evaluate()(data.reshape(1, 3, 1, 1))
    """
    kernel.check(cell(ROUNDING, model))
    report, comparison, finding = compared(kernel)
    assert (comparison.verdict, finding.title) == ("differs", "SimplifyExpr changes the result")
    assert "a fault in those passes would not show" in report.notices[0]
    kernel.check(finding.fix.code)
