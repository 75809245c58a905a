import json
import subprocess
import sys

import pytest

from tests.trial.helpers import cell
from tvm_nbdebug.render.actions import offered
from tvm_nbdebug.trial.timing import Timing

MODEL = """
    import numpy as np, onnx, onnx.parser, tvm
    from onnx import numpy_helper

    model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    net (float[1, 24, 19, 19] x) => (float[1, 5, 19, 19] y) {
        a = Conv<pads=[1, 1, 1, 1]>(x, wide)
        b = Relu(a)
        y = Conv(b, narrow)
    }''')
    for node, name in zip(model.graph.node, ["/wide", "/relu", "/narrow"]):
        node.name = name
    rng = np.random.default_rng(0)
    for name, shape in {"wide": (40, 24, 3, 3), "narrow": (5, 40, 1, 1)}.items():
        model.graph.initializer.append(numpy_helper.from_array(rng.normal(size=shape).astype("float32"), name))
    x = rng.normal(size=(1, 24, 19, 19)).astype("float32")
"""
RELAX = """
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    mod = from_onnx(model)
    vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
    answer = vm["main"](tvm.runtime.tensor(x)).numpy()
"""
RELAY = """
    from tvm import relay
    from tvm.contrib.graph_executor import GraphModule

    mod, params = relay.frontend.from_onnx(model)
"""
GRAPH = """
    runner = GraphModule(relay.build(mod, target="llvm", params=params)["default"](tvm.cpu()))
    runner.run(x=x)
    answer = runner.get_output(0).numpy()
"""
VM = """
    built = relay.vm.compile(mod, target="llvm", params=params)
    answer = tvm.runtime.vm.VirtualMachine(built, tvm.cpu()).run(x).numpy()
"""
WIDE_OPERATIONS = 2 * 40 * 19 * 19 * 24 * 9


@pytest.mark.relax
def test_an_unscheduled_model_gets_its_table_its_reason_and_a_fix_that_keeps_its_results(kernel):
    kernel.check(cell(MODEL, RELAX))
    kernel.check('again = vm["main"](tvm.runtime.tensor(x))')  # people time a model before they ask why it is slow
    report = kernel.check("%tvmdebug profile").report
    hottest, finding = report.profile.kernels[0], report.hints[0]
    assert (hottest.operators, hottest.calls, hottest.operations) == (["Conv /wide"], 1, WIDE_OPERATIONS)
    assert "no schedule" in hottest.reasons
    assert "prim_func" in hottest.ir.text
    assert report.profile.reference.startswith("ONNX Runtime")
    assert hottest.reference_seconds
    assert "No operators are fused" in finding.explanation
    assert (finding.fix.status, finding.fix.speedup > 1) == ("matches", True)
    assert "tvm_nbdebug.schedule(mod" in finding.fix.diff
    assert "is a profile" in kernel.run("%tvmdebug investigate").stream("stderr")
    kernel.check("before = answer")
    kernel.check(finding.fix.code)
    kernel.check("assert answer is not before and np.allclose(answer, before, rtol=1e-3, atol=1e-3)")
    assert kernel.check("%tvmdebug compare").report.comparison.reference.startswith("ONNX Runtime")


@pytest.mark.relax
def test_operators_are_named_with_their_lines_and_work_on_weights_is_told(kernel):
    source = """
        import numpy as np, tvm
        from tvm import relax
        from tvm.script import ir as I, relax as R

        @I.ir_module
        class Net:
            @R.function
            def main(x: R.Tensor((1, 700), "float32"), w: R.Tensor((900, 700), "float32")):
                R.func_attr({"num_input": 1})
                with R.dataflow():
                    t = R.permute_dims(w)
                    y = R.matmul(x, t)
                    R.output(y)
                return y

        arrays = [tvm.runtime.tensor(np.ones(shape, "float32")) for shape in [(1, 700), (900, 700)]]
        answer = relax.VirtualMachine(tvm.compile(Net, target="llvm"), tvm.cpu())["main"](*arrays)
    """
    assert not kernel.check(cell(source)).report  # a toy gets no note
    kernels = {k.operators[0]: k for k in kernel.check("%tvmdebug profile --timeout=4").report.profile.kernels}
    assert "redone on the same weights in every run" in kernels["permute_dims"].reasons
    assert "redone on the same weights in every run" not in kernels["matmul"].reasons
    assert "R.matmul(x, t)" in kernels["matmul"].made_at.source.text


@pytest.mark.relax
def test_a_heavy_build_gets_a_note_by_which_it_is_profiled_though_it_never_ran(kernel):
    source = """
        import tvm
        from tvm import relax

        x, builder = relax.Var("x", relax.TensorType((224, 224), "float32")), relax.BlockBuilder()
        with builder.function("main", [x]):
            builder.emit_func_output(builder.emit(relax.op.matmul(x, x)))
        built = tvm.compile(builder.get(), target="llvm")
    """
    note = kernel.check(cell(source)).report
    assert [action.command for action in offered(note)] == ["profile"]
    report = kernel.check(f"%tvmdebug profile {note.id}").report
    assert (report.profile.kernels[0].operations, report.profile.reference) == (2 * 224**3, None)
    assert [hint.id for hint in report.hints] == ["finding", "tune-hot-kernels"]
    assert not kernel.check(report.hints[0].fix.code).report


LAYERS = """
    import numpy as np, tvm
    from tvm import relax
    from tvm.relax import op

    rng, builder = np.random.default_rng(0), relax.BlockBuilder()
    small, big = (relax.const(rng.normal(size=(8, 8, size, size)).astype(DTYPE)) for size in (1, 7))
    for name, size in {"forward": 19, "decode": 2}.items():
        x = relax.Var("x", relax.TensorType((1, 8, size, size), DTYPE))
        with builder.function(name, [x]):
            with builder.dataflow():
                skip = builder.emit(op.nn.conv2d(x, small))
                y = builder.emit_output(op.nn.gelu(op.add(op.nn.conv2d(x, big, padding=3), skip)))
            builder.emit_func_output(y)
    mod, data = builder.get(), tvm.runtime.tensor(rng.normal(size=(1, 8, 19, 19)).astype(DTYPE))
"""


@pytest.mark.relax
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_function_other_than_main_that_was_only_timed_gets_a_fix_that_matches(kernel, dtype):
    kernel.check(cell(f"DTYPE = {dtype!r}", LAYERS))
    source = """
        vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
        seconds = vm.time_evaluator("forward", tvm.cpu(), number=1)(data).mean
    """
    kernel.check(cell(source))
    report = kernel.check("%tvmdebug profile").report
    assert report.profile.kernels[0].operations == 2 * 8 * 19 * 19 * 8 * 49
    assert (report.hints[0].fix.status, bool(report.hints[0].fix.diff)) == ("matches", True)


@pytest.mark.relax
def test_fused_branches_of_one_size_are_told_apart_and_an_export_is_warned_of(kernel):
    kernel.check(cell('DTYPE = "float32"', LAYERS, 'mod = relax.get_pipeline("zero")(mod)'))
    source = """
        tvm.compile(mod, target="llvm").export_library("branches.so")
        answer = relax.VirtualMachine(tvm.runtime.load_module("branches.so"), tvm.cpu())["forward"](data)
    """
    kernel.check(cell(source))
    report = kernel.check("%tvmdebug profile").report
    assert report.profile.kernels[0].operations == 2 * 8 * 19 * 19 * 8 * 49
    assert "export it under a new name" in report.hints[0].fix.caveat


@pytest.mark.relay
def test_a_shape_function_is_credited_with_no_operator(kernel):
    source = """
        import numpy as np, tvm
        from tvm import relay

        x, weights = relay.var("x", shape=(relay.Any(), 200)), [relay.const(np.ones((n, 200), "float32")) for n in (200, 50)]
        mod = tvm.IRModule.from_expr(relay.nn.dense(relay.nn.dense(x, weights[0]), weights[1]))
        vm = tvm.runtime.vm.VirtualMachine(relay.vm.compile(mod, target="llvm"), tvm.cpu())
        answer = vm.run(np.ones((33, 200), "float32"))
    """
    kernel.check(cell(source))
    named = [k for k in kernel.check("%tvmdebug profile --timeout=8").report.profile.kernels if k.operators]
    assert sum(k.calls for k in named) == 2
    assert all("fallback config" in k.reasons and "shape_func" not in k.name for k in named)


KERNEL = """
    import numpy as np, tvm
    from tvm import te

    A, B, r = te.placeholder((99, 70)), te.placeholder((70, 85)), te.reduce_axis((0, 70))
    C = te.compute((99, 85), lambda i, j: te.sum(A[i, r] * B[r, j], axis=r))
    product = te.create_prim_func([A, B, C]).with_attr("global_symbol", "product")
    f = tvm.compile(product, "llvm")
    arrays = [tvm.runtime.tensor(np.ones(tuple(map(int, t.shape)), "float32")) for t in (A, B, C)]
    f(*arrays)
"""


@pytest.mark.relax
def test_a_kernels_call_is_profiled_and_fixed(kernel):
    kernel.check(cell(KERNEL))
    report = kernel.check("%tvmdebug profile").report
    assert [(k.name, "no schedule" in k.reasons) for k in report.profile.kernels] == [("product", True)]
    assert report.hints[0].fix.status == "matches"


@pytest.mark.relax
def test_a_kernel_with_a_fault_gets_its_note_though_another_is_built_after_it(kernel):
    faulty = "tvm.compile(te.create_prim_func([A, te.compute((99,), lambda i: A[i + 1, 0])]), 'llvm')"
    (note,) = kernel.check(cell(KERNEL, faulty, 'tvm.compile(product, "llvm");')).report.hints
    assert (note.id, "%tvmdebug compare" in note.explanation) == ("kernel-memory-fault", False)


@pytest.mark.relax
def test_what_cannot_run_here_is_refused(kernel):
    kernel.check(cell(KERNEL))
    kernel.check(cell('tvm.compile(product, tvm.target.Target({"kind": "llvm", "mtriple": "riscv64-linux-gnu"}))'))
    assert "this machine does not have" in kernel.run("%tvmdebug profile").stream("stderr")


def test_only_a_gain_beyond_the_noise_counts():
    steady = Timing(least=10, usual=10.2)
    assert Timing(9, 9.2).beats(steady)
    assert not Timing(9.7, 9.8).beats(steady)
    assert not Timing(7, 11).beats(steady)
    assert Timing(1, 15).beats(Timing(10, 40))


@pytest.mark.relax
def test_the_command_gives_a_function_that_builds_the_same_model(kernel, tmp_path):
    kernel.check(cell(MODEL, f"onnx.save(model, {str(tmp_path / 'net.onnx')!r})", RELAX))
    command = [sys.executable, "-m", "tvm_nbdebug", "profile", str(tmp_path / "net.onnx"), "--format=json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert report["profile"]["kernels"][0]["operators"] == ["Conv /wide"]
    kernel.check(report["hints"][0]["fix"]["code"])
    kernel.check('faster = relax.VirtualMachine(build_faster(mod), tvm.cpu())["main"](tvm.runtime.tensor(x)).numpy()')
    kernel.check("assert np.allclose(faster, answer, rtol=1e-3, atol=1e-3)")


@pytest.mark.relay
@pytest.mark.parametrize("build", [GRAPH, VM], ids=["graph", "vm"])
def test_relays_kernels_are_tied_to_their_nodes_and_their_fallback_configs(kernel, build):
    kernel.check(cell(MODEL, RELAY, build))
    hottest = kernel.check("%tvmdebug profile --timeout=6").report.profile.kernels[0]
    assert (hottest.operators, hottest.operations) == (["Conv /wide", "Relu /relu"], WIDE_OPERATIONS)
    assert "fallback config" in hottest.reasons
    assert "prim_func" in hottest.ir.text


@pytest.mark.relay
@pytest.mark.whole
def test_a_fix_for_relay_keeps_the_results(kernel):
    kernel.check(cell(MODEL, RELAY, "with tvm.transform.PassContext(opt_level=0):" + GRAPH))
    fix = kernel.check("%tvmdebug profile").report.hints[0].fix
    assert (fix.status, fix.speedup > 1) == ("matches", True)


@pytest.mark.relax
def test_products_with_a_symbolic_batch_are_told_apart_by_their_weights(kernel):
    source = """
        import numpy as np, onnx.parser, tvm
        from onnx.numpy_helper import from_array
        from tvm.relax.frontend.onnx import from_onnx
        nodes = "{ narrow = MatMul(x, u) wide = MatMul(y, v) z = Add(narrow, wide) }"
        header = '<ir_version: 8, opset_import: ["": 17]> net (float[n, 8] x, float[n, 512] y) => (float[n, 64] z)'
        model, draw = onnx.parser.parse_model(header + nodes), lambda *shape: np.random.rand(*shape).astype("float32")
        model.graph.initializer.extend([from_array(draw(8, 64), "u"), from_array(draw(512, 64), "v")])
        built = tvm.compile(tvm.relax.get_pipeline("zero")(from_onnx(model)), "llvm")
        tvm.relax.VirtualMachine(built, tvm.cpu())["main"](*map(tvm.runtime.tensor, [draw(64, 8), draw(64, 512)]))
    """
    kernel.check(cell(source))
    assert kernel.check("%tvmdebug profile --timeout=4").report.profile.kernels[0].operators == ["MatMul wide"]
