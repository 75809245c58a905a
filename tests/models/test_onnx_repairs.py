"""Each repair keeps the results, gives a valid model, and leaves the user's as it was. TVM takes no part."""

import sys

import numpy as np
import onnx
import pytest

from tests.models.making import floats, model_of, node
from tvm_nbdebug import repair
from tvm_nbdebug.dialects.model import open_model
from tvm_nbdebug.trial.reference import ModelError

pytestmark = [pytest.mark.relay, pytest.mark.relax]

X, IMAGE = {"x": floats(2, 4)}, {"x": floats(1, 1, 5, 6)}
BYTES = {"x": np.arange(8, dtype="uint8").reshape(2, 4) * 30}


def kinds(model):
    return [n.op_type for n in model.graph.node]


def attributes(model):
    return open_model(model).named("/y").attributes


CASES = {
    "expand": ([node("LayerNormalization", "x g", "y")], X, {"g": floats(4)}, {"expand": ["/y"], "fold": True}, lambda m: not {"LayerNormalization", "Shape"} & set(kinds(m))),
    "nested": ([node("SoftmaxCrossEntropyLoss", "x t", "y")], X, {"t": [1, 3]}, {"expand": ["/y", "NegativeLogLikelihoodLoss"]}, lambda m: "GatherElements" in kinds(m)),
    "twice": ([node("HardSwish", "x", "a"), node("HardSwish", "a", "y")], X, {}, {"expand": ["HardSwish"]}, lambda m: kinds(m).count("HardSigmoid") == 2),
    "fold": ([node("Shape", "x", "s"), node("Reshape", "x s", "y")], X, {}, {"fold": True}, lambda m: "Shape" not in kinds(m)),
    "opset": ([node("ReduceMax", "x axes", "y")], X, {"axes": [1]}, {"opset": 17}, lambda m: attributes(m)["axes"] == "[1]"),
    "padding": ([node("Conv", "x w", "y", auto_pad="SAME_LOWER", strides=[2, 2])], IMAGE, {"w": floats(1, 1, 2, 3)}, {"spell_out": ["/y"]}, lambda m: attributes(m)["pads"] == "[1, 1, 0, 0]"),
    "axes": ([onnx.helper.make_node("Resize", ["x", "", "s"], ["y"], "/y", axes=[-1])], IMAGE, {"s": np.float32([2])}, {"spell_out": ["/y"]}, lambda m: "axes" not in attributes(m)),
    "trim": ([node("MaxPool", "x", "y i", kernel_shape=[2, 2], ceil_mode=0)], IMAGE, {}, {"trim": ["/y"]}, lambda m: len(m.graph.node[0].output) == 1 and "ceil_mode" not in attributes(m)),
    "widen": ([node("Max", "x x", "y")], BYTES, {}, {"widen": ["Max"]}, lambda m: kinds(m) == ["Cast", "Cast", "Max", "Cast"]),
    "unify": ([node("Pow", "x e", "y")], X, {"e": np.int32(2)}, {"unify": ["/y"]}, lambda m: "Cast" in kinds(m)),
    "quantised": ([node("QLinearConv", "x s z w ws wz s z b", "y")], {"x": BYTES["x"][None, None]}, {"s": np.float32(0.5), "z": np.uint8(3), "w": np.int8([[[[2]]], [[[-7]]]]), "ws": np.float32([0.3, 0.01]), "wz": np.int8([0, 0]), "b": np.int32([5, 3001])}, {"expand": ["/y"]}, lambda m: "Conv" in kinds(m)),
    "copies": ([node("Pad", "x pads", "y", mode="reflect")], BYTES, {"pads": [1, 2, 0, 1]}, {"tabulate": ["/y"]}, lambda m: "Pad" not in kinds(m) and "Mul" not in kinds(m)),
    "filled": ([node("Pad", "x pads v", "y")], X, {"pads": [1, 2, 0, 1], "v": np.float32(7)}, {"tabulate": ["/y"]}, lambda m: "Concat" in kinds(m)),
    "sums": ([node("ConvTranspose", "x w b", "y", strides=[2, 1])], IMAGE, {"w": floats(1, 2, 2, 3), "b": floats(2)}, {"tabulate": ["/y"]}, lambda m: "MatMul" in kinds(m)),
    "maxima": ([node("MaxPool", "x", "y", kernel_shape=[2, 2], pads=[1, 0, 0, 1])], IMAGE, {}, {"tabulate": ["/y"]}, lambda m: "ReduceMax" in kinds(m)),
    "minima": ([node("Min", "x c", "y")], X, {"c": np.float32(0.1)}, {"tabulate": ["/y"]}, lambda m: "ReduceMin" in kinds(m)),
    "signs": ([node("MatMulInteger", "x w", "y")], BYTES, {"w": np.int8([[-128], [127], [3], [-4]])}, {"unify": ["/y"]}, lambda m: len(list(filter(None, m.graph.node[-1].input))) == 4),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_repair_changes_the_model_and_not_its_results(name):
    nodes, feed, constants, repairs, has_changed = CASES[name]
    model = model_of(nodes, feed, constants, opset=18)
    before = model.SerializeToString()
    repaired = repair(model, **repairs)
    assert has_changed(repaired)
    assert model.SerializeToString() == before
    onnx.checker.check_model(repaired, full_check=True)
    np.testing.assert_allclose(open_model(repaired).run(feed)["y"], open_model(model).run(feed)["y"], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "constants"),
    [
        ("Sin", {}),
        ("Clip", {"low": np.float32(-1e9), "high": np.float32(1e9)}),
        ("PRelu", {"slope": np.float32(0.999)}),
    ],
)
def test_a_node_that_is_only_nearly_linear_gets_no_table(kind, constants):
    with pytest.raises(ModelError, match="not copies, weighted sums or extremes"):
        repair(model_of([node(kind, " ".join(["x", *constants]), "y")], X, constants), tabulate=["/y"])


@pytest.mark.parametrize(
    ("kind", "gates", "settings"),
    [
        ("RNN", 1, {"clip": 0.5}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1}),
    ],
)
def test_a_recurrent_node_is_unrolled(kind, gates, settings):
    feed, shapes = (
        {"x": floats(4, 3, 5)},
        {"w": (2, gates * 6, 5), "r": (2, gates * 6, 6), "b": (2, gates * 12), "h": (2, 3, 6)},
    )
    shapes |= {"c": (2, 3, 6), "p": (2, 18)} if kind == "LSTM" else {}
    constants = {name: floats(*shape, seed=ord(name)) / 2 for name, shape in shapes.items()} | {
        "n": np.int32([4, 1, 3])
    }
    inputs, outputs = ("x w r b n h c p", "y last cell") if kind == "LSTM" else ("x w r b n h", "y last")
    recurrent = node(kind, inputs, outputs, hidden_size=6, direction="bidirectional", **settings)
    model = model_of([recurrent], feed, constants, outputs=outputs.split())
    unrolled = repair(model, expand=[kind])
    assert kind not in kinds(unrolled)
    for ours, theirs in zip(*(open_model(m).run(feed).values() for m in (unrolled, model)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)


def test_a_name_that_the_model_lacks_is_refused():
    model = model_of([node("Relu", "x", "y")], X)
    for repairs in ({"widen": ["/z"]}, {"shapes": {"z": [1]}}):
        with pytest.raises(ModelError, match=r"'/?z'"):
            repair(model, **repairs)


def test_a_piece_takes_what_its_subgraphs_read_and_unnamed_nodes_go_by_their_output():
    def branch(kind):
        return model_of([node(kind, "a", kind)], {}, outputs=[kind]).graph

    choice = onnx.helper.make_node("If", ["c"], ["y"], then_branch=branch("Neg"), else_branch=branch("Abs"))
    model = open_model(model_of([node("Exp", "x", "a"), choice], X, {"c": True}))
    values = model.run(X, ["a", "y"])
    piece = model.cut([model.named("y")], ["y"], values, pinned=True)
    assert list(piece.inputs) == ["a"]
    np.testing.assert_array_equal(piece.run(values)["y"], -values["a"])


def test_external_data_that_was_not_loaded_is_named(tmp_path):
    model = model_of([node("MatMul", "x w", "y")], X, {"w": floats(4, 512)})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True)
    with pytest.raises(ModelError, match="external data of 'w'"):
        open_model(onnx.load(tmp_path / "model.onnx", load_external_data=False)).run(X)


@pytest.mark.parametrize("operand", ["x", "half"])
@pytest.mark.parametrize(("kind", "rest"), [("Bernoulli", ""), ("Dropout", "ratio trains"), ("RandomUniformLike", "")])
def test_folding_keeps_each_random_draw(kind, rest, operand):
    draws = [node(kind, f"{operand} {rest}", name) for name in "ab"]
    constants = {"half": np.full((2, 4), 0.5, "float32"), "ratio": np.float32(0.5), "trains": True}
    folded = repair(model_of([*draws, node("Sub", "a b", "y")], X, constants), fold=True)
    assert kinds(folded) == [kind, kind, "Sub"]
    onnx.checker.check_model(folded)


def test_folding_takes_a_size_of_minus_one_as_not_known():
    nodes = [node("Shape", "x", "s"), node("Cast", "s", "y", to=onnx.TensorProto.FLOAT)]
    model = model_of(nodes, X)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert open_model(repair(model, fold=True)).run({"x": floats(3, 4)})["y"].tolist() == [3, 4]


def test_a_repair_whose_package_is_missing_says_so_and_the_rest_are_tried(monkeypatch):
    for name in ("onnx.inliner", "onnxscript"):
        monkeypatch.setitem(sys.modules, name, None)
    source = model_of([node("Softsign", "x", "y")], X, opset=18)
    with pytest.raises(ModelError, match=r"`expand` needs onnx 1\.15"):
        repair(source, expand=["Softsign"])
    model = open_model(source)
    remedies = list(model.remedies(model.parts[0]))
    assert any(remedy.spell_out for remedy in remedies)
    assert not any(remedy.fold or remedy.expand for remedy in remedies)


def test_a_random_node_stays_random_outside_tvm():
    from tvm_nbdebug.dialects.model import Repairs, open_model

    model = open_model(model_of([node("RandomNormalLike", "x", "y")], X))
    assert [part.is_random for part in model.repaired(Repairs(outside=("/y",))).parts] == [True]
