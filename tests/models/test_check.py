import json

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
