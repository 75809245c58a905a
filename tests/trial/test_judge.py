"""The judge, on arrays alone."""

import ml_dtypes
import numpy as np
import pytest

from tvm_nbdebug.trial.inputs import at_other_sizes, seeded_inputs
from tvm_nbdebug.trial.judge import judge
from tvm_nbdebug.trial.reference import Type
from tvm_nbdebug.trial.shrink import bisect, ddmin


@pytest.mark.parametrize(
    ("actual", "expected", "dtype", "agrees"),
    [
        ([-1e4, -1e4, -1e4, 1.1], [-1e4, -1e4, -1e4, 1], "float32", False),
        ([1e-9, 2e-9, 5, 5, 5], [2e-9, 1e-9, 5, 5, 5], "float32", False),
        ([1000.0001, 0.3], [1000, 0.3], "float32", True),
        ([1.002, 2.004], [1, 2], "float16", True),
        ([1.002, 2.004], [1, 2], "float32", False),
        ([0, 0, 0, 0], [2, 4, 6, 8], ml_dtypes.bfloat16, False),
        ([2**60 + 1], [2**60], "int64", False),
        ([np.nan, -np.inf], [np.nan, -np.inf], "float32", True),
        ([np.nan], [1], "float32", False),
        ([np.inf], [-np.inf], "float32", False),
        ([[1, 2]], [1, 2], "float32", False),
    ],
)
def test_an_element_is_allowed_only_its_own_last_places(actual, expected, dtype, agrees):
    assert judge(np.array(actual, dtype), np.array(expected, dtype)).agrees == agrees


def test_a_spread_excuses_its_own_element_and_no_other():
    actual, expected = np.float32([1.001, 1, 1.001]), np.ones(3, "float32")
    found = judge(actual, expected, np.array([1e-3, 1e-3, 0]))
    assert (found.count, found.worst[0].index) == (1, [2])


def test_no_spread_excuses_a_nan_or_outputs_that_have_lost_their_digits():
    assert not judge(np.float32([np.nan]), np.float32([1]), 1e9).agrees
    assert not judge(np.float32([0.25, 1.75]), np.float32([0, 2]), 10.0).agrees


def test_the_users_tolerance_only_allows_more():
    assert judge(np.float32([1.05]), np.float32([1]), asked=(0.1, 0)).agrees
    assert judge(np.float32([1 + 2e-7]), np.float32([1]), asked=(1e-12, 0)).agrees


def test_seeded_integers_start_wide_and_end_as_zeros_and_ones():
    first, *_, narrow, _ = seeded_inputs({"image": Type("uint8", (400,)), "ids": Type("int64", ("n", 9))})
    assert (first["image"].max() > 200, first["ids"].max() > 50) == (True, True)
    assert set(narrow["ids"].ravel()) == {0, 1}


def test_only_symbolic_axes_get_another_size():
    types, feed = {"x": Type("int64", (1, "n"))}, {"x": np.array([[5, 6, 7]])}
    assert next(at_other_sizes(types, feed))["x"].tolist() == [[5, 6]]
    assert not list(at_other_sizes({"x": Type("int64", (1, 3))}, feed))


def test_the_searches_find_the_exact_minimum():
    assert ddmin(tuple(range(40)), lambda items: {3, 31} <= set(items)) == (3, 31)
    assert [bisect(9, lambda count, least=least: count >= least) for least in (1, 5, 9)] == [1, 5, 9]
