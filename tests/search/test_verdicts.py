"""Compare judges the run that the user made, and says no more than its evidence shows."""

import numpy as np
import pytest

from tests.search.prelude import compared, prepare
from tests.trial.helpers import REPORT, cell, failed

MODEL = """
    data = rng.normal(size=(2, 8)).astype("float32")
    mod = module(lambda x: op.exp(op.tanh(x)), x=data)
    wrong = replacing("tanh", op.sigmoid)
"""


def on_both(test):
    return pytest.mark.relay(pytest.mark.relax(test))


@pytest.fixture(autouse=True)
def _helpers(kernel):
    prepare(kernel)


@on_both
@pytest.mark.parametrize(
    "assertion",
    [
        "np.testing.assert_allclose(run(wrong(mod), x=data), run(mod, x=data), rtol=1e-5)",
        "np.testing.assert_allclose(run(mod, x=data), run(wrong(mod), x=data), rtol=1e-5)",
        "np.testing.assert_allclose(run(wrong(mod), x=data)[1, :4], np.exp(np.tanh(data))[1, :4], rtol=1e-5)",
        "outs = [run(m, x=data) for m in (wrong(mod), mod)]\nnp.testing.assert_allclose(outs[0], np.exp(np.tanh(data)))",
    ],
    ids=["against a baseline", "the baseline first", "a slice", "an earlier run"],
)
def test_a_failed_assertion_leads_to_the_run_that_is_wrong(kernel, assertion):
    failed(kernel, MODEL, assertion)
    report, verdict = compared(kernel)
    assert (verdict, report.hints[0].title) == ("differs", "Your pass speed_up changes the result")
    assert report.comparison.summary.startswith("The run at Cell [")


@on_both
def test_outputs_that_are_all_nan_are_wrong(kernel):
    kernel.check(cell(MODEL, "run(replacing('tanh', lambda x: op.log(op.negative(op.abs(x))))(mod), x=data)"))
    assert compared(kernel)[1] == "differs"


@on_both
def test_a_mask_of_minus_infinity_is_no_fault(kernel):
    code = """
        data, mask = rng.normal(size=(2, 8)).astype("float32"), np.triu(np.full((2, 8), -np.inf, "float32"), 1)
        run(module(lambda x, mask: op.nn.softmax(op.add(x, mask)), x=data, mask=mask), x=data, mask=mask)
    """
    kernel.check(cell(code))
    report, verdict = compared(kernel)
    assert (verdict, report.failed) == ("agrees", False)


@on_both
@pytest.mark.parametrize("later", [cell("ir.build(wrong(mod), target='no-such-kind')"), "run(wrong(mod), x=data)"])
def test_an_earlier_run_does_not_stand_for_one_that_failed_or_was_not_seen(kernel, later):
    kernel.check(cell(MODEL, "run(mod, x=data)"))
    kernel.run(later)
    result = kernel.run("%tvmdebug compare")
    assert not result.report
    assert "build and run the model under" in result.stream("stderr")


@pytest.mark.relay
@pytest.mark.parametrize(
    ("steps", "verdict", "title"),
    [
        ("executor.run()", "unchecked", "The input `x` was never set"),
        (
            "executor.load_params(ir.save_param_dict({n: v.numpy() * 2 for n, v in lib.get_params().items()}))\n"
            "executor.run(x=data)",
            "differs",
            "A new build of the same model does not give your run's outputs",
        ),
    ],
)
def test_what_the_executor_held_is_the_finding(kernel, steps, verdict, title):
    code = """
        data, weight = rng.normal(size=(2, 2, 8)).astype("float32")
        lib = ir.build(module(op.multiply, x=data, w=weight), "llvm", params={"w": weight})
        executor = GraphModule(lib["default"](tvm.cpu()))
    """
    kernel.check(cell(code, steps, "executor.get_output(0)"))
    report, found = compared(kernel)
    assert (found, report.hints[0].title) == (verdict, title)


@pytest.mark.relay
def test_precision_that_the_user_asked_for_is_no_defect(kernel):
    code = """
        data, weight = rng.normal(size=(2, 8, 32)).astype("float32")
        mod = module(lambda x: op.tanh(op.nn.dense(x, ir.const(weight / 8))), x=data)
        run(ir.transform.ToMixedPrecision()(mod), x=data)
    """
    kernel.check(cell(code))
    report, verdict = compared(kernel)
    assert (verdict, "ToMixedPrecision" in report.hints[0].explanation) == ("agrees", True)


@pytest.mark.relax
@pytest.mark.parametrize(("rewrite", "verdict"), [("op.add(b, a)", "agrees"), ("op.subtract(a, b)", "differs")])
def test_bfloat16_outputs_are_compared(kernel, rewrite, verdict):
    code = f"""
        data = np.arange(1, 5, dtype="float32")
        mod = module(lambda x: op.add(op.astype(x, "bfloat16"), op.astype(x, "bfloat16")), x=data)
        built = tvm.compile(replacing("add", lambda a, b: {rewrite})(mod), "llvm")
        ir.VirtualMachine(built, tvm.cpu())["main"](tvm.runtime.tensor(data))
    """
    kernel.check(cell(code))
    assert compared(kernel)[1] == verdict


@pytest.mark.relax
def test_a_sequence_among_the_outputs_is_compared(kernel):
    code = """
        model = parsed("(float[4] x) => (seq(float[4]) z) { y = Tanh(x) z = SequenceConstruct(x, y) }")
        built = tvm.compile(replacing("tanh", op.sigmoid)(imported(model)), "llvm")
        ir.VirtualMachine(built, tvm.cpu())["main"](tvm.runtime.tensor(np.arange(4, dtype="float32")))
    """
    kernel.check(cell(code))
    assert compared(kernel)[1] == "differs"


@pytest.mark.relay
def test_the_python_reference_alone_does_not_convict_tvm(kernel):
    code = """
        import sys
        from unittest import mock
        model = parsed("(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis=1>(x) }", opset=11)
        with mock.patch.dict(sys.modules, onnxruntime=None):
            report = tvm_nbdebug.compare(model, {"x": rng.normal(size=(2, 3, 4)).astype("float32")})
        [hint.fault for hint in report.hints]
    """
    assert "tvm" not in kernel.check(cell(code)).value


@pytest.mark.relax
def test_an_export_holds_no_weights_and_they_can_be_asked_for(kernel, tmp_path):
    code = """
        data, weight = rng.uniform(1, 2, size=(2, 16)).astype("float32")
        weight[5] = 777.125
        mod = module(lambda x: op.multiply(x, ir.const(weight)), x=data)
        clipping = replacing("multiply", lambda a, b: op.multiply(a, op.where(op.equal(b, ir.const(777.125)), a, b)))
        run(clipping(mod), x=data)
    """
    kernel.check(cell(code))
    assert compared(kernel)[1] == "differs"
    kernel.check("%tvmdebug investigate")
    digits = kernel.check("print(*(f'{value:.7f}'[:6] for value in weight[:5]))").stream("stdout").split()
    for name in ("bug.md", "bug.json", "bug.ipynb", "arrays.npz"):
        kernel.check(f"%tvmdebug export {tmp_path / name}")
    texts = [path.read_text() for path in tmp_path.glob("bug.*")]
    assert not any(number in text for number in digits for text in texts)
    assert any(777.125 in array for array in np.load(tmp_path / "arrays.npz").values())


@pytest.mark.relax
def test_a_search_that_dies_keeps_what_it_had_found_and_blames_itself(kernel):
    kernel.check(cell(MODEL, "run(wrong(mod), x=data)"))
    dying = """
        from unittest import mock
        with mock.patch("tvm_nbdebug.search.investigate.helpful_changes", side_effect=KeyError("ours")):
            get_ipython().run_line_magic("tvmdebug", "compare")
    """
    kernel.run(dying, faults_expected=True)
    assert kernel.check(f"{REPORT}.comparison.verdict").value == "'differs'"
    assert "tvm_nbdebug" in kernel.check(f"{REPORT}.notices").value


@on_both
def test_a_run_with_other_weights_than_its_source_model_has_now_is_not_called_wrong(kernel):
    code = """
        model = parsed("(float[1, 2] x) => (float[1, 2] y) <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }")
        run(imported(model), x=np.float32([[0.3, 0.7]]))
        model.graph.initializer[0].float_data[0] = 0
    """
    kernel.check(cell(code))
    report, verdict = compared(kernel)
    assert verdict == "agrees"
    assert any("weights are not those" in notice for notice in report.notices)


@pytest.mark.relax
@pytest.mark.parametrize(
    "code",
    [
        """
        scale, shift = (ir.const(np.full(8, value, "float32")) for value in (2, 0))
        mod = module(lambda x: op.nn.batch_norm(x, scale, shift, shift, scale, axis=1)[0], x=data)
        run(ir.transform.DecomposeOpsForInference()(mod), x=data)
        """,
        """
        mod = ir.transform.Gradient("main")(module(lambda x: op.sum(x * x), x=data))
        ir.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())["main_adjoint"](tvm.runtime.tensor(data))
        """,
        """
        mod = module(lambda x, w: op.matmul(x, op.permute_dims(w)), x=data, w=np.eye(8, dtype="float32"))
        mod["main"] = mod["main"].with_attr("num_input", 1)
        run(ir.transform.LiftTransformParams()(mod), x=data, w=rng.normal(size=(8, 8)).astype("float32"))
        """,
    ],
    ids=["inference", "gradient", "lifted weights"],
)
def test_a_pass_that_is_meant_to_change_the_model_is_not_blamed(kernel, code):
    kernel.check(MODEL)
    kernel.check(cell(code))
    assert compared(kernel)[1] == "agrees"


@pytest.mark.relax
def test_an_input_in_another_layout_is_transposed(kernel):
    code = """
        image, tensor = rng.normal(size=(1, 4, 5, 3)).astype("float32"), tvm.runtime.tensor
        mod = module(lambda x: op.sum(x, axis=[2, 3]), x=image.transpose(0, 3, 1, 2))
        vm = ir.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
        sums = vm["main"](tensor(image + 0)).numpy()
    """
    assert kernel.run(cell(code)).report
    report = kernel.check("%tvmdebug investigate").report
    assert (report.operator, report.hints[0].fault) == (None, "user")
    kernel.check(f"{report.hints[0].fix.code}\nassert np.allclose(sums, image.sum((1, 2)), atol=1e-5)")


@pytest.mark.relay
def test_an_input_is_not_renamed_to_one_that_a_later_line_sets(kernel):
    code = """
        ones = np.ones(3, "float32")
        executor = GraphModule(ir.build(module(lambda a, b: a - b, x1=ones, x2=ones), "llvm")["default"](tvm.cpu()))
        executor.set_input("x", 10 * ones)
        executor.set_input("x2", ones)
    """
    assert 'set_input("x1", 10 * ones)' in kernel.run(cell(code)).report.hints[0].fix.code
    kernel.check("image = 255 * ones")
    hint = kernel.run(cell('executor.set_input("x11", np.divide(image, 255, out=image))')).report.hints[0]
    assert (hint.fix, bool(hint.edit)) == (None, True)  # it would divide twice


@on_both
def test_an_operator_is_placed_in_its_own_timed_cell(kernel):
    kernel.check(MODEL)
    kernel.check("%%tvmdebug\n%%time\nmod = module(lambda x: op.sqrt(op.negative(op.abs(x))), x=data)")
    kernel.check("%%tvmdebug\n%%time\nrun(mod, x=data)")
    assert "op.sqrt" in compared(kernel)[0].operator.made_at.source.text


@on_both
def test_a_pass_of_the_users_is_checked_whatever_its_name(kernel):
    kernel.check(MODEL)
    code = """
        clip = tvm.transform.module_pass(lambda module, context: wrong(module), opt_level=0, name="ClipGradient")
        run(clip(mod), x=data)
    """
    kernel.check(cell(code))
    assert compared(kernel)[1] == "differs"
