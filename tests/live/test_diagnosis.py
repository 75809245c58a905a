"""What a live report holds."""

from itertools import groupby

import pytest

from tests.cells import MALI, on_both_tvms
from tvm_nbdebug.live.pipeline import LONGEST_IR, MOST_PASSES


def marked(code):
    return code.text.split("\n")[code.marked[0] - code.first_line]


@pytest.mark.relay
def test_the_mali_report(kernel):
    report = kernel.run(f"%%tvmdebug\n{MALI}").report
    assert [language for language, _ in groupby(frame.language for frame in report.frames)] == [
        "python",
        "native",
        "python",
    ]
    names = [frame.function for frame in report.frames]
    assert names.index("tvm::relay::vm::VMCompiler::Lower") < names.index("tvm::relay::tec::ScheduleBuilder::Create")
    assert (report.frames[0].line, report.frames[0].layer) == (8, "user")
    assert 'cfg["tile_co"].size' in marked(report.frames[report.failing_frame].source)
    assert (report.layer, report.failed_pass, report.target) == (
        "topi-schedule",
        "LowerTensorExpr",
        "opencl -device=mali",
    )
    assert [run.name for run in report.passes if run.failed][-2:] == ["LowerTE", "LowerTensorExpr"]
    assert "nn.conv2d(" in marked(report.ir)
    assert "Target(id=" not in report.ir.text

    operator = report.operator
    assert [(t.name, t.shape, t.layout) for t in operator.inputs] == [
        ("image", [1, 12, 20, 4], "NHWC"),
        ("k", [3, 3, 4, 24], "HWIO"),
    ]
    assert operator.made_at.line == 6
    assert [(node.label, node.mark) for node in operator.graph][-2:] == [("nn.conv2d", "failing"), ("nn.relu", None)]
    assert report.environment["USE_LLVM"] == "ON"


@pytest.mark.relay
@pytest.mark.parametrize(
    "compile_call",
    [
        "relay.build(mod, 'llvm')",
        "relay.vm.compile(mod, 'llvm')",
        "relay.create_executor('graph', mod).evaluate()",
        "relay.create_executor('vm', mod).evaluate()",
        "relay.create_executor('debug', mod).evaluate()",
    ],
)
def test_every_way_to_compile_is_watched(kernel, compile_call):
    kernel.check("import tvm\nfrom tvm import relay\nx = relay.var('x', shape=(1, 2, 4, 4))")
    kernel.check("mod = tvm.IRModule.from_expr(relay.nn.upsampling(x, 2, 2, method='nearest'))")
    report = kernel.run(f"%%tvmdebug\n{compile_call}").report
    assert (report.failed_pass, report.operator.name) == ("LowerTensorExpr", "nn.upsampling")


@on_both_tvms
def test_an_operator_from_an_earlier_cell_is_found_there(kernel, model):
    kernel.check(model)
    kernel.check("mod = model('nearest')")
    made_at = kernel.run("%%tvmdebug\nbuild(mod)").report.operator.made_at
    assert "resize2d(x" in marked(made_at.source)


@pytest.mark.relay
def test_an_unrelated_cell_is_not_blamed(kernel):
    kernel.check(MALI.rpartition("exe =")[0])
    kernel.check(
        "from tvm.relay.testing.layers import conv2d as stem\nother = stem(relay.var('a', shape=(1, 8, 8, 4)), channels=8, kernel_size=(3, 3), data_layout='NHWC', kernel_layout='HWIO', name='stem')"
    )
    report = kernel.run("%%tvmdebug\nrelay.build(tvm.IRModule.from_expr(other), 'opencl -device=mali')").report
    assert (report.operator.model_name, report.operator.made_at) == ("stem", None)


@pytest.mark.relay
@pytest.mark.whole
def test_the_one_bad_operator_in_a_deep_model_within_the_size_limits(kernel):
    report = kernel.run("""
        %%tvmdebug
        import tvm
        from tvm import relay
        y = relay.var("x", shape=(1, 8))
        for layer in range(1500):
            if layer == 900:
                y = relay.add(y, relay.var("odd", shape=(8,), dtype="float16"))
            y = relay.add(y, relay.const(1.0))
        relay.build(tvm.IRModule.from_expr(y), "llvm")
    """).report
    assert report.operator.made_at.line == 7
    assert "%odd" in marked(report.ir)
    assert len(report.ir.text) < 1.1 * LONGEST_IR < report.ir.total_lines * 40
    assert [node.name for node in report.operator.graph if node.mark == "origin"] == ["odd"]


@on_both_tvms
def test_passes_are_capped_around_the_failure(kernel, model):
    kernel.check(
        model
        + "@tvm.transform.module_pass(opt_level=0)\ndef idle(mod, ctx):\n    return mod\n"
        + "@tvm.transform.module_pass(opt_level=0)\ndef broken(mod, ctx):\n    return mod['absent']"
    )
    report = kernel.run("%%tvmdebug\ntvm.transform.Sequential([idle] * 700 + [broken])(model())").report
    assert len(report.passes) == MOST_PASSES + 1
    assert [run.name for run in report.passes if run.failed] == ["sequential", "broken"]
    assert "101 of 702 passes" in report.notices[0]


@on_both_tvms
def test_passes_records_what_changed_in_a_cell_that_worked(kernel, model):
    kernel.check(model)
    report = kernel.check("%%tvmdebug --passes\nbuilt = build(model())").report
    changed = [run for run in report.passes if run.changed]
    assert report.error is None
    assert 0 < len(changed) < len(report.passes)
    assert all(run.diff.startswith("@@") for run in changed)


@on_both_tvms
def test_an_error_raised_from_tvms_is_reported_by_its_root_cause(kernel, model):
    kernel.check(model)
    cell = "%%tvmdebug\ntry:\n    build(model('nearest'))\nexcept ValueError as error:\n    raise OSError('no model')"
    report = kernel.run(f"{cell} from error").report
    assert (report.error.type, [cause.error.type for cause in report.causes]) == ("ValueError", ["OSError"])
    assert kernel.run(cell).report is None


@pytest.mark.relay
def test_making_a_report_does_not_run_a_type_rule_that_crashes(kernel):
    cell = "import tvm\nfrom tvm import relay\nrelay.nn.softmax(relay.strided_slice(relay.var('x', shape=(8,)), [0], [4], [0]), 0.5)"
    assert kernel.run(f"%%tvmdebug\n{cell}").report.operator.name == "nn.softmax"


@pytest.mark.relay
@pytest.mark.parametrize("network", ["mlp", "squeezenet", "mobilenet"])
@pytest.mark.whole
def test_a_correct_tuned_network_shows_nothing(kernel, network):
    kernel.check(f"""
        import tvm
        from tvm import autotvm, relay
        from tvm.relay import testing
        mod, params = testing.{network}.get_workload(batch_size=1, image_shape=(3, 224, 224) if "{network}" != "mlp" else (1, 8, 8))
        tasks = autotvm.task.extract_from_program(mod, target="llvm", params=params)
        result = autotvm.MeasureResult((1.0,), 0, 1.0, 0)
        records = [(autotvm.MeasureInput(task.target, task, task.config_space.get(0)), result) for task in tasks]
        for given, _ in records:
            given.config.cost = 1.0
    """)
    build = "%%tvmdebug\nwith autotvm.apply_history_best(records), tvm.transform.PassContext(opt_level=1):\n    relay.build(mod, 'llvm', params=params)"
    assert kernel.check(build).report is None


@pytest.mark.relax
def test_correct_relax_networks_show_nothing(kernel):
    cell = """
        %%tvmdebug
        import tvm
        from tvm.relax.frontend import nn

        class Vision(nn.Module):
            def __init__(self):
                self.conv, self.head = nn.Conv2D(3, 8, 3, padding=1), nn.Linear(512, 10)

            def forward(self, x):
                return nn.softmax(self.head(nn.reshape(nn.relu(self.conv(x)), (1, 512))))

        class Attention(nn.Module):
            def __init__(self):
                self.norm, self.query, self.key = nn.LayerNorm(16), nn.Linear(16, 16), nn.Linear(16, 16)

            def forward(self, x):
                h = self.norm(x)
                return x + nn.matmul(nn.softmax(nn.matmul(self.query(h), nn.permute_dims(self.key(h)))), h)

        for network, shape in [(Vision(), (1, 3, 8, 8)), (Attention(), ("tokens", 16))]:
            mod, _ = network.export_tvm({"forward": {"x": nn.spec.Tensor(shape, "float32")}})
            tvm.compile(mod, "llvm")
    """
    assert kernel.check(cell).report is None
