"""Investigate with no rule to help it: each test first takes the report's hints away."""

import pytest

from tests.trial.helpers import MALI, RELAX, REPORT, SEGFAULT, cell, failed, has_children, interrupt_at

RELAY = """
    import numpy as np
    import tvm
    from tvm import relay
"""
FUSED = """
    gate = relay.sigmoid(relay.var("gate", shape=(2, 4)))
    y = gate - relay.nn.dense(relay.var("x", shape=(2, 6)), relay.var("w", shape=(4, 6)))
    y = relay.expand_dims(gate, axis=0) * y
"""
BUILD = 'lib = relay.build(tvm.IRModule.from_expr(y), target="llvm")'


def investigated(kernel, *parts, options=""):
    failed(kernel, *parts, options=options)
    kernel.check(f"{REPORT}.hints = []")
    report = kernel.check("%tvmdebug investigate --timeout=250").report
    assert report.hints[0].id == "finding"
    assert not has_children(kernel)
    return report, report.hints[0]


def tried(report):
    return {experiment.change: experiment.outcome for experiment in report.experiments}


@pytest.mark.relay
def test_one_failure_behind_another_gives_one_fix_for_both(kernel):
    resized = 'y = relay.image.resize2d(relay.expand_dims(y, 0), (4, 4), method="nearest")'
    report, finding = investigated(kernel, RELAY, FUSED, resized, BUILD)
    assert finding.title.startswith("nn.dense fails only when it is fused with the subtract")
    assert (finding.fault, report.operator.name, finding.fix.status in ("runs", "matches")) == ("tvm", "nn.dense", True)
    assert "stop_fusion" in finding.fix.diff
    assert 'method="nearest_neighbor"' in finding.fix.diff
    kernel.check(finding.fix.code + "\nassert lib")


@pytest.mark.relay
def test_each_condition_that_an_operator_needs_is_named(kernel):
    code = 'y = relay.image.grid_sample(relay.var("x", shape=(2, 3, 4, 1)), relay.var("g", shape=(2, 2, 2, 2)), padding_mode="reflection")'
    report, finding = investigated(kernel, RELAY, code, BUILD)
    assert all(words in finding.explanation for words in ("reflection", "align_corners=True", "size 1 (axis 3"))
    assert (finding.fix.status, finding.fix.alters_results, report.reduced.operators) == ("runs", True, 1)


@pytest.mark.relay
def test_a_layout_is_tried_for_a_target_that_cannot_run_here(kernel):
    report, finding = investigated(kernel, MALI)
    assert (tried(report)["Convert `nn.conv2d` to NCHW"], finding.fix.status) == ("works", "matches")


@pytest.mark.relay
def test_a_size_that_is_wrong_is_named_and_not_guessed_at(kernel):
    _, finding = investigated(
        kernel, RELAY, 'y = relay.nn.max_pool2d(relay.var("x", shape=(1, 2, 3, 3)), (9, 9))', BUILD
    )
    assert ("pool_size=(9, 9)" in finding.title, finding.fault, finding.fix) == (True, "user", None)


@pytest.mark.relay
def test_finding_nothing_lists_what_was_ruled_out(kernel):
    report, finding = investigated(kernel, RELAY, 'y = relay.var("a", shape=(2,)) + relay.var("b", shape=(3,))', BUILD)
    assert (finding.fix, finding.fault, report.reduced.operators) == (None, "user", 1)
    assert "`opt_level=0`" in finding.explanation


@pytest.mark.relax
def test_a_pass_of_tvms_is_blamed_and_a_hint_that_blames_the_user_goes(kernel):
    code = """
        v, a, b = (relax.Var(n, R.Tensor(s, "float32")) for n, s in [("v", (4,)), ("a", (4, 3)), ("b", (4, 2))])
        mod = module_of([v, a, b], (relax.op.matmul(v, a), relax.op.matmul(v, b)))
        tidy = tvm.transform.Sequential([relax.transform.FoldConstant(), relax.transform.CombineParallelMatmul()])
        built = tvm.compile(tidy(mod), "llvm")
    """
    report = failed(kernel, RELAX, code, options="--investigate --timeout=250")
    finding = report.hints[0]
    assert (finding.title, finding.fault) == ("CombineParallelMatmul causes the failure", "tvm")
    assert finding.fix.status == "matches"
    assert all(hint.fault != "user" for hint in report.hints)
    assert "FoldConstant()" in finding.fix.code


@pytest.mark.relax
def test_a_dtype_is_widened(kernel):
    code = """
        x = relax.Var("x", R.Tensor((2, 5), "float32"))
        built = tvm.compile(module_of([x], relax.op.cumsum(relax.op.exp(x) > relax.const(1.0), axis=1)), "llvm")
    """
    report, finding = investigated(kernel, RELAX, code)
    assert finding.title == "cumsum fails on bool, but not on int64"
    assert (report.operator.name, finding.fix.status) == ("cumsum", "runs")


OWN_PASS = """
    @relax.transform.function_pass(opt_level=0, name="Prune")
    def prune(f, m, ctx):
        kept = list(f.body.blocks[0].bindings)[1:]
        return relax.Function(f.params, relax.SeqExpr([relax.DataflowBlock(kept)], f.body.body), f.ret_ty, attrs=f.attrs)

    x = relax.Var("x", R.Tensor((3,), "float32"))
    mod = prune(module_of([x], relax.op.tanh(relax.op.exp(x))))
"""


@pytest.mark.relax
def test_the_users_pass_that_broke_the_module_is_named_from_an_earlier_cell(kernel):
    kernel.check(cell(RELAX, OWN_PASS))
    first = failed(kernel, "built = tvm.compile(mod, 'llvm')")
    assert first.hints[0].title == "The pass `Prune` breaks the module"
    assert "-" in next(run.diff for run in first.passes if run.name == "Prune")
    finding = kernel.check("%tvmdebug investigate --timeout=250").report.hints[0]
    assert (finding.title, finding.fault) == ("Prune leaves the module ill-formed", "user")


@pytest.mark.relax
def test_a_crash_in_a_pass_gets_a_fix_that_needs_no_isolation(kernel):
    code = f"""
        @tvm.transform.module_pass(opt_level=0)
        def fragile(module, context):
            {SEGFAULT}

        x = relax.Var("x", R.Tensor((3,), "float32"))
        built = tvm.compile(fragile(module_of([x], relax.op.exp(x))), "llvm")
    """
    _, finding = investigated(kernel, RELAX, code, options="--isolate")
    assert (finding.title, finding.fix.status) == ("Your pass fragile causes the failure", "matches")
    assert finding.fix.code.startswith("%%tvmdebug\n")
    kernel.check(finding.fix.code)
    kernel.check("assert built")


@pytest.mark.relax
def test_a_run_is_reduced_with_its_inputs_and_they_are_varied(kernel):
    code = """
        x = relax.Var("x", R.Tensor((3,), "float32"))
        vm = relax.VirtualMachine(tvm.compile(module_of([x], relax.op.tanh(relax.op.exp(x))), "llvm"), tvm.cpu())
        data = tvm.runtime.tensor(np.ones(3))
        out = vm["main"](data)
    """
    report, finding = investigated(kernel, RELAX, code)
    assert (finding.title, finding.fix.status) == ("The input x is float64, and the model takes float32", "matches")
    assert (report.reduced.operators, '"float64"' in report.reduced.code) == (1, True)


@pytest.mark.relay
def test_an_interrupt_keeps_what_was_found(kernel):
    failed(kernel, MALI)
    result = kernel.run("%tvmdebug investigate", on_output=interrupt_at(kernel, "Convert nn.conv2d"))
    assert result.error["traceback"] == ["KeyboardInterrupt"]
    assert result.report.experiments[0].change == "Cut down to 1 of 2 operators"
    assert not has_children(kernel)


@pytest.mark.relax
def test_it_works_from_watch_in_a_function_with_no_ipython():
    import tvm
    from tvm import relax

    import tvm_nbdebug

    x, builder = relax.Var("x", relax.TensorType((1, 2, 4, 4), "float32")), relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(relax.op.image.resize2d(x, (8, 8), method="nearest"))
    with pytest.raises(ValueError, match="nearest"), tvm_nbdebug.watch(quiet=True) as watched:
        tvm.compile(builder.get(), "llvm")
    report = tvm_nbdebug.investigate(watched.report, timeout=250)
    assert report is watched.report
    assert tried(report)["The whole model with that change"] == "works"
    assert "nearest_neighbor" in report.hints[0].explanation


@pytest.mark.relay
@pytest.mark.parametrize(
    ("model", "cure"),
    [
        ('relay.image.resize2d(relay.var("x", shape=(1, 1, 2, 2)), (5, 5), method="linear")', "CommonSubexprElimTIR"),
        ('relay.sqrt(relay.var("x", shape=(3,), dtype="int32"))', "float64"),
    ],
)
def test_a_change_that_keeps_the_results_comes_first(kernel, model, cure):
    fix = investigated(kernel, RELAY, f"y = {model}", BUILD)[1].fix
    assert (cure in fix.diff, fix.alters_results, fix.status) == (True, False, "runs")


@pytest.mark.relay
def test_a_target_option_that_crashes_llvm_is_found_and_dropped(kernel):
    code = """
        import tvm
        from tvm import relay
        data, weight = relay.var("a", shape=(1, 16, 4, 4), dtype="uint8"), relay.var("k", shape=(16, 16, 1, 1), dtype="int8")
        y = relay.nn.conv2d(data, weight, channels=16, kernel_size=(1, 1), out_dtype="int32")
        lib = relay.build(tvm.IRModule.from_expr(y), "llvm -mtriple=x86_64-linux-gnu -mcpu=cascadelake")
    """
    assert failed(kernel, code, options="--isolate").origin == "crash"
    finding = kernel.check("%tvmdebug investigate").report.hints[0]
    assert finding.fix.status in ("runs", "matches"), finding
    kernel.check(finding.fix.code)


@pytest.mark.relay
def test_with_nothing_to_vary_a_sure_hint_stays_first_and_a_second_search_loses_no_fix(kernel):
    hint = failed(kernel, RELAY, "relay.nn.softmax(relay.var('x', shape=(2,)), axis=0.5)").hints[0]
    report = kernel.check("%tvmdebug investigate").report
    assert report.hints[0].title == hint.title
    assert report.hints[1].title == "No experiment could be made"

    failed(kernel, "relay.nn.softmax(relay.var('x', shape=(2,)), axis=0.0)")
    first, second = (kernel.check("%tvmdebug investigate").report.hints[0] for _ in range(2))
    assert (first.id, first.fix.status) == ("finding", "runs")
    assert second == first


@pytest.mark.relay
def test_attributes_that_have_no_python_class_are_read():
    from tvm import relay

    from tvm_nbdebug import dialects

    call = relay.dft(relay.var("re", shape=(4,)), relay.var("im", shape=(4,))).astuple()
    assert list(dialects.current().attribute_notes(call.attrs)) == ["inverse"]
