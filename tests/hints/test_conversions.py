"""An array is converted only where one way fits and no value is lost."""

import pytest

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.fixes.arrays import conversion

pytestmark = pytest.mark.relax  # for NumPy


def convolution(groups=1):
    node = Node("operator", "nn.conv2d")
    node.attributes = {"kernel_layout": "OIHW", "groups": groups}
    return node


@pytest.mark.parametrize(
    ("given", "wanted", "user", "steps"),
    [
        ((1, 1, 8, 8), (8, 8, 1, 1), convolution(), ".transpose(3, 2, 0, 1).copy()"),
        ((3, 3, 4, 8), (8, 4, 3, 3), convolution(), ".transpose(3, 2, 0, 1).copy()"),
        ((8, 3, 3, 4), (8, 4, 3, 3), convolution(), ".transpose(0, 3, 1, 2).copy()"),
        ((3, 3, 8, 1), (8, 1, 3, 3), convolution(8), ".transpose(2, 3, 0, 1).copy()"),
        ((3, 3, 1, 8), (8, 1, 3, 3), convolution(8), ".transpose(3, 2, 0, 1).copy()"),
        ((3, 3, 8, 2), (16, 1, 3, 3), convolution(8), None),
        ((10, 4, 6), (10, 24), Node("operator", "nn.dense"), None),
        ((6, 10), (10, 6), Node("operator", "nn.dense"), ".transpose(1, 0).copy()"),
        ((8,), (8, 1, 1), Node("operator", "add"), ".reshape((8, 1, 1))"),
        ((1, 1, 8, 8), (8, 8, 1, 1), None, None),
        ((3, 3, 8, 1), (8, 1, 3, 3), None, None),
        ((1, 6, 6, 3), (1, 3, 6, 6), None, ".transpose(0, 3, 1, 2).copy()"),
        ((6, 6, 3), (1, 3, 6, 6), None, "[None].transpose(0, 3, 1, 2).copy()"),
        ((1, 28, 28), (1, 784), None, ".reshape((1, 784))"),
        ((28, 28), (1, 1, 28, 28), None, ".reshape((1, 1, 28, 28))"),
        ((1, 28, 28), (1, 780), None, None),
    ],
)
def test_axes_are_moved_only_where_one_order_fits(given, wanted, user, steps):
    import numpy as np

    assert conversion(np.zeros(given, "float32"), wanted, "float32", user) == steps


@pytest.mark.parametrize(
    ("values", "dtype", "is_cast"),
    [
        ([0.5], "int8", False),
        ([0.999], "uint8", False),
        ([-1], "uint8", False),
        ([300.0], "int8", False),
        ([float("nan")], "int32", False),
        ([1e6], "float16", False),
        ([2], "bool", False),
        ([0.0, 255.0], "uint8", True),
        ([0.1, float("inf")], "float32", True),
        ([7], "int32", True),
    ],
)
def test_values_are_cast_only_where_they_survive(values, dtype, is_cast):
    import numpy as np

    assert conversion(np.array(values), None, dtype) == (f'.astype("{dtype}")' if is_cast else None)
