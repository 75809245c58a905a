"""Investigate on a build's own passes, on the form of a program, and on the Relax of TVM 0.19."""

import pytest

from tests.search.test_investigate import investigated, tried
from tests.trial.helpers import RELAX, cell, failed

SIZED_BY_A_TENSOR = """
    from tvm.script import ir as I, tirx as T

    @I.ir_module
    class Repeater:
        @R.function
        def main(row: R.Tensor((1, 3), "float32"), size: R.Tensor((2,), "int64")):
            n = T.int64()
            with R.dataflow():
                scale = R.exp(row)
                shape = R.match_cast(R.tensor_to_shape(size), R.Shape([n, 3]))
                sums = R.cumsum(R.broadcast_to(row, R.shape([n, 3])), axis=0)
                y = R.add(scale, sums)
                R.output(y)
            return y

    target = tvm.target.Target("llvm")
    built = tvm.compile(Repeater, target, relax_pipeline=relax.get_default_pipeline(target))
"""


@pytest.mark.relax
def test_the_pass_that_broke_the_module_is_blamed_and_not_the_one_that_noticed(kernel):
    first = failed(kernel, RELAX, SIZED_BY_A_TENSOR)
    assert (first.failed_pass, "disabled_pass" in first.hints[0].explanation) == ("VMShapeLower", True)
    report = kernel.check("%tvmdebug investigate").report
    finding, rule = report.hints
    assert (finding.title, finding.fault, finding.fix.status) == ("FuseOps leaves the module ill-formed", "tvm", "runs")
    assert "disabled_pass" not in rule.explanation
    assert "relax_pipeline=relax.get_default_pipeline(target)" in report.reduced.code
    assert "match_cast" in report.reduced.code


@pytest.mark.relax
def test_a_run_that_crashes_gets_the_passes_of_its_build(kernel):
    code = """
        from tvm.script import ir as I

        @I.ir_module
        class Choice:
            @R.function
            def main(first: R.Tensor((), "bool"), x: R.Tensor((5,), "float32")):
                if first:
                    y = R.add(R.exp(x), R.sin(x))
                else:
                    y = R.subtract(R.cos(x), R.abs(x))
                return y

        vm = relax.VirtualMachine(tvm.compile(Choice, "llvm"), tvm.cpu())
        y = vm["main"](tvm.runtime.tensor(np.array(False)), tvm.runtime.tensor(np.ones(5, "float32")))
    """
    report, finding = investigated(kernel, RELAX, code, options="--isolate")
    assert (report.failed_pass, finding.fix.status) == ("StaticPlanBlockMemory", "runs")


@pytest.mark.relax
def test_dropping_the_check_that_stopped_a_run_is_no_cure(kernel):
    code = """
        x = relax.Var("x", R.Tensor((4,), "float32"))
        vm = relax.VirtualMachine(tvm.compile(module_of([x], x), "llvm"), tvm.cpu())
        y = vm["main"](tvm.runtime.tensor(np.ones(7, "float32")))
    """
    report, finding = investigated(kernel, RELAX, code)
    assert not [change for change in tried(report) if change.startswith("Without")]
    assert (finding.fix, finding.fault) == (None, "user")
    assert finding.title == "The input x is (7,) float32, and the model takes (4,) float32"


@pytest.mark.relax
def test_the_failing_kernel_names_the_operator_and_the_target_is_not_advised_again(kernel):
    code = """
        x = relax.Var("x", R.Tensor((6,), "int32"))
        built = tvm.compile(module_of([x], relax.op.cumsum(relax.op.add(x, x) > x, axis=0)), "llvm")
    """
    report = failed(kernel, RELAX, code)
    assert (report.operator.name, report.hints[0].id) == ("cumsum", "generator-failed")
    assert "plain `llvm`" not in report.hints[0].explanation


@pytest.mark.relax
def test_a_tensor_that_has_only_a_rank_is_given_sizes(kernel):
    code = """
        x = relax.Var("x", R.Tensor(ndim=2, dtype="float32"))
        built = tvm.compile(module_of([x], relax.op.nn.softmax(relax.op.exp(x))), "llvm")
    """
    _, finding = investigated(kernel, RELAX, code)
    assert "name_sizes" in finding.fix.diff
    kernel.check(finding.fix.code)
    run = 'relax.VirtualMachine(built, tvm.cpu())["main"](tvm.runtime.tensor(np.ones((3, 4), "float32")))'
    kernel.check(f"np.testing.assert_allclose({run}.numpy(), np.full((3, 4), 0.25))")


@pytest.mark.relax
def test_two_sizes_are_made_one_before_any_is_pinned(kernel):
    code = """
        a, b = (relax.Var(name, R.Tensor((tvm.tirx.Var(size, "int64"), 2), "float32")) for name, size in ["an", "bm"])
        built = tvm.compile(module_of([a, b], relax.op.concat([a, b], axis=1)), "llvm")
    """
    _, finding = investigated(kernel, RELAX, code)
    assert ('{"b": ("n", 2)}' in finding.fix.diff, "`m` equals `n`" in finding.fix.caveat) == (True, True), finding
    assert finding.fix.status in ("runs", "matches")


@pytest.mark.relax
def test_swapped_inputs_are_swapped_back(kernel):
    code = """
        a, b = relax.Var("a", R.Tensor((2, 3), "float32")), relax.Var("b", R.Tensor((3, 4), "float32"))
        vm = relax.VirtualMachine(tvm.compile(module_of([a, b], relax.op.matmul(a, b)), "llvm"), tvm.cpu())
        left, right = (tvm.runtime.tensor(np.ones(shape, "float32")) for shape in [(2, 3), (3, 4)])
        y = vm["main"](right, left)
    """
    _, finding = investigated(kernel, RELAX, code)
    assert (finding.fault, '+y = vm["main"](left, right)' in finding.fix.diff) == ("user", True)


@pytest.mark.relax
def test_a_number_is_taken_to_the_edge_of_its_dtype(kernel):
    code = """
        x = relax.Var("x", R.Tensor((4,), "int8"))
        built = tvm.compile(module_of([x], relax.op.clip(x, 0, 1000)), "llvm")
    """
    _, finding = investigated(kernel, RELAX, code)
    assert ("127 in place of 1000" in finding.explanation, finding.fix.status) == (True, "runs"), finding


@pytest.mark.relax
def test_a_pass_before_the_users_own_is_preferred_to_leaving_that_out(kernel):
    code = """
        x = relax.Var("x", R.Tensor((3,), "float32"))
        bb = relax.BlockBuilder()
        with bb.function("main", [x]):
            bb.emit_func_output(relax.op.sum(relax.op.exp(x)))
        mod = tvm.transform.Sequential([relax.transform.Gradient("main")])(bb.get())
    """
    _, finding = investigated(kernel, RELAX, code)
    assert 'ConvertToDataflow(), relax.transform.Gradient("main")' in finding.fix.diff, finding


@pytest.mark.relay
def test_relax_on_the_old_tvm_has_its_operator_and_a_size_from_the_users_array(kernel):
    code = """
        n = tvm.tir.Var("n", "int64")
        q = relax.Var("q", R.Tensor((n, 3, 2, 4), "float32"))
        batch = np.ones((5, 3, 2, 4), "float32")
        built = relax.build(module_of([q], relax.op.nn.attention(relax.op.exp(q), q, q)), "llvm")
    """
    report, finding = investigated(kernel, RELAX, code)
    assert (report.operator.name, report.reduced.operators, finding.fix.status) == ("nn.attention", 1, "matches")
    assert '{"q": (5, 3, 2, 4)}' in finding.fix.diff


@pytest.mark.relay
def test_an_added_pass_is_explained_by_what_it_does_to_the_operator(kernel):
    code = """
        x, g, b = (relax.Var(n, R.Tensor(s, "float32")) for n, s in [("x", (2, 4)), ("g", (4,)), ("b", (4,))])
        built = relax.build(module_of([x, g, b], relax.op.nn.layer_norm(x, g, b, axes=-1)), "llvm")
    """
    _, finding = investigated(kernel, RELAX, code)
    assert ("It turns `nn.layer_norm` into `mean`" in finding.explanation, finding.fix.status) == (True, "runs")


@pytest.mark.relay
def test_a_run_of_relax_on_the_old_tvm_can_be_compared(kernel):
    code = """
        x = relax.Var("x", R.Tensor((3,), "float32"))
        vm = relax.VirtualMachine(relax.build(module_of([x], relax.op.tanh(relax.op.exp(x))), "llvm"), tvm.cpu())
        y = vm["main"](tvm.nd.array(np.arange(3, dtype="float32")))
    """
    kernel.check(cell(RELAX, code))
    assert kernel.check("%tvmdebug compare").report.comparison.verdict == "agrees"


@pytest.mark.relay
@pytest.mark.parametrize(
    ("shape", "body", "title"),
    [
        ((), "relax.op.min(x)", "min fails only at rank 0"),
        ((3, 4), "relax.op.strided_slice(x, [-2], [1], [3])", "strided_slice fails only with a negative axis"),
    ],
)
def test_an_operator_is_given_the_same_work_in_another_form(kernel, shape, body, title):
    code = f'x = relax.Var("x", R.Tensor({shape}, "float32"))\nbuilt = relax.build(module_of([x], {body}), "llvm")'
    _, finding = investigated(kernel, RELAX, code)
    assert (finding.title, finding.fix.status) == (title, "runs")


@pytest.mark.relay
def test_an_operator_that_no_rule_lowers_is_not_put_down_to_its_shapes(kernel):
    code = 'x = relax.Var("x", R.Tensor((2,), "float32"))\nrelax.build(module_of([x], relax.op.isinf(x)), "llvm")'
    assert "no rule that lowers it" in failed(kernel, RELAX, code).hints[0].explanation
