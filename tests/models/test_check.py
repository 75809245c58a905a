import json

import numpy as np
import onnx
import pytest

from tests.models.making import floats, model_of, node
from tvm_nbdebug.cli import main

pytestmark = pytest.mark.relax


def test_check_writes_a_repaired_model_that_then_passes(tmp_path, capfd):
    model = model_of([node("CenterCropPad", "x size", "y")], {"x": floats(2, 4)}, {"size": [2, 2]}, 18)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "width"
    old, new = str(tmp_path / "old.onnx"), str(tmp_path / "new.onnx")
    onnx.save(model, old)
    assert main(["check", old, "--shape", "x=2x4", "--output", new]) == 1
    assert "CenterCropPad" in capfd.readouterr().out
    assert main(["check", new, "--format", "json"]) == 0
    assert json.loads(capfd.readouterr().out)["comparison"]["verdict"] == "agrees"
    assert main(["check", old, "--output", old]) == 2
    assert onnx.load(old) == model


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_a_file_that_is_no_model_gets_one_line(tmp_path, capfd, content):
    (tmp_path / "model.onnx").write_bytes(content)
    assert main(["check", str(tmp_path / "model.onnx")]) == 2
    assert len(capfd.readouterr().err.splitlines()) == 1


@pytest.fixture
def relu(tmp_path):
    model = model_of([node("Relu", "x:0", "y")], {"x:0": floats(2, 4)})
    for value in (model.graph.input[0], model.graph.output[0]):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, tmp_path / "relu.onnx")
    return str(tmp_path / "relu.onnx")


@pytest.mark.parametrize("shape", ["3,4", "x:0:3x4", "x:0=[3, 4]", "(3, 4)"])
def test_a_shape_is_read_as_people_type_it(relu, tmp_path, shape):
    assert main(["check", relu, "--shape", shape, "--output", str(tmp_path / "new.onnx")]) == 0
    assert [size.dim_value for size in onnx.load(tmp_path / "new.onnx").graph.input[0].type.tensor_type.shape.dim] == [
        3,
        4,
    ]


def test_a_model_that_passes_at_given_sizes_is_said_to_have_had_them_fixed(relu, capfd):
    assert main(["check", relu, "--shape", "3x4"]) == 0
    assert "With its sizes fixed" in capfd.readouterr().out


def test_an_npy_file_is_an_input(relu, tmp_path, capfd):
    for width, status in ((4, 0), (5, 2)):
        np.save(tmp_path / "batch.npy", floats(3, width))
        assert main(["check", relu, "--inputs", str(tmp_path / "batch.npy")]) == status
    assert "not (3, 5) float32" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--shape", "0x4"], "every output is empty"),
        (["--shape", "4"], "does not fit"),
        (["--shape", "2x5"], "does not fit"),
        (["--shape", "2x4", "--shape", "2x4"], "name the input"),
        (["--output", "no/such/folder.onnx"], "needs a folder"),
    ],
)
def test_an_option_that_cannot_work_is_refused(relu, capfd, options, words):
    assert main(["check", relu, *options]) == 2
    assert words in capfd.readouterr().err


def test_missing_external_data_is_named(tmp_path, capfd):
    model = model_of([node("MatMul", "x w", "y")], {"x": floats(2, 4)}, {"w": floats(4, 512)})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    assert main(["check", str(tmp_path / "model.onnx")]) == 0
    (tmp_path / "weights.bin").unlink()
    assert main(["check", str(tmp_path / "model.onnx")]) == 2
    assert "weights.bin" in capfd.readouterr().err


def test_a_model_with_a_symbolic_size_is_checked_at_two_sizes(relu, capfd):
    assert main(["check", relu, "--format", "json"]) == 0
    trials = json.loads(capfd.readouterr().out)["experiments"]
    assert [trial["outcome"] for trial in trials if trial["change"].startswith("The whole")] == ["agrees", "agrees"]
