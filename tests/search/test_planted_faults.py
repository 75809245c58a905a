"""A seeded matrix of faults that a pass plants: each is caught at its operator, and no harmless rewrite is blamed."""

import itertools
import random

import pytest

from tests.search.prelude import compared, prepare
from tests.trial.helpers import cell

pytestmark = [pytest.mark.relay, pytest.mark.relax]

ONNX_TYPES = {"float16": "float16", "float32": "float", "float64": "double", "int32": "int32"}
SHAPES = [(1, 3), (4, 33), (1, 20_011)]
#: What takes the place of `a * b`.
FAULTS = {
    "a fifth more": "op.add(op.multiply(a, b), op.divide(op.multiply(a, b), ir.const(np.array(5, dtype), dtype)))",
    "the wrong operand": "op.multiply(a, a)",
    "the sign lost": "op.abs(op.multiply(a, b))",
}
HARMLESS = "op.negative(op.multiply(op.negative(b), a))"
MATRIX = list(itertools.product(["module", "onnx"], ONNX_TYPES, SHAPES, [*FAULTS, None]))
random.Random(0).shuffle(MATRIX)
QUICK = 3


@pytest.mark.parametrize(
    ("kind", "dtype", "shape", "fault"),
    [pytest.param(*case, marks=[pytest.mark.whole] * (n >= QUICK)) for n, case in enumerate(MATRIX[:32])],
    ids=str,
)
def test_a_planted_fault_is_caught_and_a_harmless_rewrite_is_not(kernel, kind, dtype, shape, fault):
    prepare(kernel)
    tensor = f"{ONNX_TYPES[dtype]}{list(shape)}"
    graph = f"({tensor} x, {tensor} y, {tensor} mask) => ({tensor} z) {{ p = Mul(x, y) z = Add(p, mask) }}"
    making = {"module": "module(lambda x, y, mask: op.add(op.multiply(x, y), mask), **feed)"}
    code = f"""
        dtype, scale = {dtype!r}, {100 if dtype == "int32" else 0.1}
        x, y = (sign * scale * rng.uniform(1, 2, {shape}) for sign in (-1, 3))
        mask = np.where(np.arange({shape[1]}) % 3 == 0, -1e4, 0) + np.zeros({shape})  # large values beside small ones
        feed = dict(x=x.astype(dtype), y=y.astype(dtype), mask=mask.astype(dtype))
        mod = {making.get(kind, f"imported(parsed({graph!r}))")}
        run(replacing("multiply", lambda a, b: {FAULTS.get(fault, HARMLESS)})(mod), **feed)
    """
    kernel.check(cell(code))
    report, verdict = compared(kernel)
    assert verdict == ("differs" if fault else "agrees"), report.comparison.summary
    if fault:
        assert (report.operator.name in ("multiply", "Mul"), report.hints[0].fault) == (True, "user")
        assert "speed_up" in report.hints[0].title
