import numpy as np
import pytest

from tvm_nbdebug.trial.arrays import difference
from tvm_nbdebug.trial.shrink import bisect, ddmin


@pytest.mark.parametrize(
    ("actual", "expected", "dtype", "agrees"),
    [
        ([1000, -0.5, 0.9, 0], [1000, 0.1, 0.2, 0.3], "float32", False),
        ([1e-6, 2e-6], [2e-6, 1e-6], "float32", False),
        ([1000.01, 1e-7, 0.3], [1000, 0, 0.3], "float32", True),
        ([1.01, 2.02], [1, 2], "float16", True),
        ([1.01, 2.02], [1, 2], "float32", False),
        ([2**40 + 1], [2**40], "int64", False),
        ([np.nan, np.inf], [np.nan, np.inf], "float32", True),
        ([np.nan], [1], "float32", False),
        ([[1, 2]], [1, 2], "float32", False),
    ],
)
def test_elements_are_compared_one_by_one_by_dtype(actual, expected, dtype, agrees):
    assert difference([np.array(actual, dtype)], [np.array(expected, dtype)]).agrees == agrees


def test_the_users_tolerance_holds_down_to_rounding():
    def agrees(error, rtol):
        return difference([np.float32([1 + error])], [np.float32([1])], (rtol, 0)).agrees

    assert (agrees(5e-4, 1e-6), agrees(1e-6, 1e-9), agrees(0.05, 0.1)) == (False, True, True)


def test_the_searches_find_the_exact_minimum():
    assert ddmin(tuple(range(40)), lambda items: {3, 31} <= set(items)) == (3, 31)
    assert [bisect(9, lambda count, least=least: count >= least) for least in (1, 5, 9)] == [1, 5, 9]
