"""From a failing or wrong cell to right numbers, in a real kernel."""

import subprocess
import sys

import numpy as np
import pytest

from tests.models.making import ASSERT_RIGHT, cell, floats, model_of, node

relay, relax = pytest.mark.relay, pytest.mark.relax
X = {"x": floats(2, 4)}


def investigated(kernel, text):
    first = kernel.run(text).report
    return first, kernel.run("%tvmdebug investigate").report


@relay
@relax
def test_every_blocker_is_listed_by_cause_and_the_fix_repairs_them(kernel, tmp_path):
    nodes = [
        node("Relu", "x", "a"),
        node("CenterCropPad", "a size", "b"),
        node("CenterCropPad", "x size", "c"),
        node("Add", "b c", "y"),
    ]
    first, report = investigated(kernel, cell(kernel, tmp_path, model_of(nodes, X, {"size": [2, 2]}, 18), X))
    finding = report.hints[0]
    assert first.operator.model_name == report.operator.model_name == "/b"
    assert [row[0] for row in finding.table[1:]] == ["`/b`, `/c`"]
    assert (finding.fault, finding.fix.status, finding.fix.stopgap) == ("tvm", "matches", False)
    kernel.check("before = model.SerializeToString()")
    kernel.check(f"{finding.fix.code}\nassert model.SerializeToString() == before{ASSERT_RIGHT}")
    assert report.reduced.operators == 1
    assert "CenterCropPad" in kernel.run(report.reduced.code).error["evalue"]


@relax
def test_a_node_that_nothing_repairs_runs_outside_tvm_at_any_size(kernel, tmp_path):
    feed, weight = {"x": floats(5, 3, 3)}, floats(3, 3, seed=1)
    model = model_of([node("MatMul", "x w", "a"), node("Det", "a", "b"), node("Neg", "b", "y")], feed, {"w": weight})
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    fix = investigated(kernel, cell(kernel, tmp_path, model, feed))[1].hints[0].fix
    assert (fix.status, fix.stopgap) == ("matches", True)
    assert "needs Python and ONNX Runtime" in fix.caveat
    kernel.check("feed['x'] = feed['x'][:2]")
    kernel.check(f"{fix.code}{ASSERT_RIGHT}")


@relax
def test_a_fix_is_checked_at_sizes_that_keep_one_length_the_sum_of_two(kernel, tmp_path):
    feed = {"past": floats(5, 2, 2), "new": floats(3, 2, 2), "mask": floats(8)}
    model = model_of([node("Concat", "past new", "a", axis=0), node("Det", "a", "b"), node("Add", "b mask", "y")], feed)
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = f"{value.name}_length"
    fix = investigated(kernel, cell(kernel, tmp_path, model, feed))[1].hints[0].fix
    assert (fix.status, fix.outcome.endswith("At another size too.")) == ("matches", True)


@relax
def test_a_helper_that_imports_any_model_is_left_alone_and_the_header_keeps_the_errors_node(kernel, tmp_path):
    nodes = [node("Hardmax", "x", "a", axis=0), node("CumSum", "a axis", "b", exclusive=1), node("Det", "b", "y")]
    feed = {"x": floats(3, 3)}
    cell(kernel, tmp_path, model_of(nodes, feed, {"axis": np.int64(0)}), feed)
    kernel.check("from tvm.relax.frontend.onnx import from_onnx\ndef imported(net):\n    return from_onnx(net)")
    first, report = investigated(kernel, "%%tvmdebug\nmod = imported(model)")
    assert first.operator.model_name == report.operator.model_name == "/y"
    assert "mod = imported(tvm_nbdebug.repair(" in report.hints[0].fix.code


SHIPPED = """
import sys, numpy as np, tvm, tvm_nbdebug
library, x = tvm.runtime.load_module("model.so"), np.eye(3, dtype="float32")[None] * 2

def run():
    if hasattr(tvm, "compile"):
        return tvm.relax.VirtualMachine(library, tvm.cpu())["main"](tvm.runtime.tensor(x)).numpy()
    executor = __import__("tvm.contrib.graph_executor", fromlist=["_"]).GraphModule(library["default"](tvm.cpu()))
    executor.run(x=x)
    return executor.get_output(0).numpy()

try:
    run()
except Exception as error:
    print(tvm_nbdebug.explain(error).hints[0].id)
tvm_nbdebug.enable_stopgaps()
print(run().round().tolist())
"""


@relay
@relax
def test_a_model_with_a_stopgap_warns_at_its_export_and_runs_in_another_process(kernel, tmp_path):
    feed = {"x": floats(1, 3, 3)}
    cell(kernel, tmp_path, model_of([node("Det", "x", "b"), node("Neg", "b", "y")], feed), feed)
    exporting = f"""
import tvm_nbdebug, warnings
repaired = tvm_nbdebug.repair(model, outside=["Det"])
if hasattr(tvm, "compile"):
    from tvm.relax.frontend.onnx import from_onnx
    built = tvm.compile(from_onnx(repaired), target="llvm")
else:
    built = tvm.relay.build(tvm.relay.frontend.from_onnx(repaired)[0], "llvm")
with warnings.catch_warnings(record=True) as caught:
    built.export_library(r"{tmp_path}/model.so")
assert any("enable_stopgaps()" in str(warning.message) for warning in caught), [w.message for w in caught]
"""
    kernel.check(exporting)
    done = subprocess.run([sys.executable, "-c", SHIPPED], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["stopgaps-not-enabled", "[-8.0]"], done.stderr


@relax
def test_a_dtype_that_the_importer_lost_is_not_blamed_on_the_user(kernel, tmp_path):
    nodes = [node("Shape", "x", "s"), node("Gather", "s one", "n"), node("Cast", "n", "f", to=1), node("Mul", "f eps", "m"), node("Sub", "eps m", "k"), node("Mul", "k x", "y")]  # fmt: skip
    model = model_of(nodes, X, {"one": 1, "eps": np.float32(1e-3)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    first, report = investigated(kernel, cell(kernel, tmp_path, model, X))
    assert {hint.fault for hint in first.hints} == {"tvm"}
    assert "float64 in TVM, and float32 in ONNX" in first.hints[0].explanation
    assert "fold=True" in report.hints[0].fix.code
    assert report.hints[0].fix.status == "matches"


@relay
@relax
def test_compare_names_the_first_wrong_node_and_not_those_after_it(kernel, tmp_path):
    feed = {"x": floats(1, 1, 8, 8)}
    pool = node("RoiAlign", "a boxes images", "b", mode="max", output_height=2, output_width=2, sampling_ratio=2)
    constants = {"boxes": np.float32([[0.5, 0.5, 6, 7]]), "images": [0]}
    model = model_of([node("Tanh", "x", "a"), pool, node("Exp", "b", "y")], feed, constants)
    kernel.check(cell(kernel, tmp_path, model, feed))
    report = kernel.run("%tvmdebug compare").report
    assert (report.comparison.verdict, report.operator.model_name) == ("differs", "/b")
    assert report.comparison.reference.startswith("ONNX Runtime")
    assert [gap.verdict for gap in report.comparison.operators] == ["agrees", "differs", "agrees"]
    reproducer = kernel.run("%tvmdebug reduce").report.reduced.code
    assert kernel.run(reproducer).error["ename"] == "AssertionError"


@relax
@pytest.mark.parametrize(
    ("nodes", "feed", "name", "words"),
    [
        (
            [node("Neg", "x", "a"), node("Sqrt", "a", "b"), node("Exp", "b", "y")],
            X,
            "/b",
            "`Sqrt` makes NaN",
        ),
        ([node("Gather", "table x", "y")], {"x": np.array([1, 4])}, "/y", "Input `x` holds an index outside"),
    ],
)
def test_compare_finds_a_fault_in_the_data(kernel, tmp_path, nodes, feed, name, words):
    kernel.check(cell(kernel, tmp_path, model_of(nodes, feed, {"table": floats(4, 2)}), feed))
    report = kernel.run("%tvmdebug compare").report
    assert (report.operator.model_name, report.hints[0].fault) == (name, "user")
    assert words in report.hints[0].title


@relax
def test_rounding_that_adds_up_is_no_alarm(kernel, tmp_path):
    feed = {"x": floats(4, 512)}
    nodes = [node("Cast", "x", "a", to=10), node("MatMul", "a w", "b"), node("Cast", "b", "y", to=1)]
    kernel.check(cell(kernel, tmp_path, model_of(nodes, feed, {"w": floats(512, 8).astype("float16")}), feed))
    comparison = kernel.run("%tvmdebug compare").report.comparison
    assert comparison.verdict == "agrees"
    assert "within rounding" in comparison.summary


@relay
def test_a_fix_that_edits_the_model_in_place_is_not_its_own_reference(kernel, tmp_path):
    model = model_of([node("Relu", "x", "a"), node("Mul", "a gain", "y")], X, {"gain": np.ones(4)})
    fix = investigated(kernel, cell(kernel, tmp_path, model, X))[1].hints[0].fix
    assert "CopyFrom" in fix.code
    assert fix.status == "runs"


@relax
def test_all_the_nodes_at_which_a_shape_is_lost_go_outside_in_one_step():
    import onnx.parser
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    import tvm_nbdebug
    from tvm_nbdebug.dialects.onnx.lost_shapes import nodes_that_lose_shapes
    from tvm_nbdebug.probe.converters import admit_stopgaps

    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 17]> net (float[n, 2] x, float[m, 2] row) => (float[n, 2] y) {
            size = Shape(x)  wide = Expand(row, size)  same = Relu(x)  kept = Add(same, x)  y = Add(wide, kept)
        }""")
    admit_stopgaps("ONNX")
    names = nodes_that_lose_shapes(model)
    assert names == ("wide", "y")
    built = tvm.compile(from_onnx(tvm_nbdebug.repair(model, outside=names)), "llvm")
    x, row = floats(3, 2), floats(1, 2, seed=1)
    result = tvm.relax.VirtualMachine(built, tvm.cpu())["main"](*map(tvm.runtime.tensor, [x, row]))
    np.testing.assert_allclose(result.numpy(), row + (np.maximum(x, 0) + x), rtol=1e-6)


@relay
@pytest.mark.whole
def test_references_that_disagree_on_a_blocker_are_named(kernel, tmp_path):
    feed = {name: floats(2, 4, 24, seed=seed) for seed, name in enumerate("qkv")}
    model = model_of([node("Attention", "q k v", "y", q_num_heads=3, kv_num_heads=3)], feed, opset=23)
    _, report = investigated(kernel, cell(kernel, tmp_path, model, feed))
    assert any(notice.startswith("The references disagree at `/y`") for notice in report.notices)
