"""What counts as a wrong result of one node."""

import numpy as np
import pytest

from tests.models.making import floats, model_of, node
from tvm_nbdebug.dialects.model import open_model
from tvm_nbdebug.trial.measuring import check_parts

pytestmark = pytest.mark.relax


def is_wrong(proto, x, result):
    model = open_model(model_of([proto], {"x": x}))
    (check,), _ = check_parts(model, slice(0, 1), {"x": x}, {"y": result(model.run({"x": x})["y"])}, None, None)
    return bool(check.difference and not check.difference.agrees)


def test_a_tie_may_go_either_way_unless_the_node_says_which():
    x = np.float32([[1, 3, 3], [2, 0, 1]])
    assert not is_wrong(node("ArgMax", "x", "y", axis=1, keepdims=0), x, lambda _: np.array([2, 0]))
    assert is_wrong(node("ArgMax", "x", "y", axis=1, keepdims=0), x, lambda _: np.array([2, 2]))
    assert is_wrong(node("ArgMax", "x", "y", axis=1, keepdims=0, select_last_index=1), x, lambda _: np.array([1, 0]))


def test_a_long_float16_sum_is_only_rounded_but_a_wrong_factor_is_wrong():
    x = floats(256, 256).astype("float16")
    summed = np.cumsum(x[:, :, None] * x[None], axis=1, dtype="float16")[:, -1]
    assert not is_wrong(node("MatMul", "x x", "y"), x, lambda _: summed)
    assert is_wrong(node("MatMul", "x x", "y"), x, lambda y: y * 1.2)


def test_a_random_node_need_only_have_its_shape():
    assert not is_wrong(node("RandomNormalLike", "x", "y"), floats(4), lambda y: y + 1)
    assert is_wrong(node("RandomNormalLike", "x", "y"), floats(4), lambda y: y[:2])


def test_a_huge_mask_does_not_excuse_the_other_elements():
    x = np.float32([-3.4e38, -3.4e38, 1, 2])
    assert is_wrong(node("Identity", "x", "y"), x, lambda y: y + np.float32([0, 0, 0.1, 0]))
