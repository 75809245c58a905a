"""`tvm_nbdebug.schedule` keeps the results of any operator at any size."""

import numpy as np
import pytest

import tvm_nbdebug

pytestmark = pytest.mark.relax

#: An expression of `x` and the constant `w`, and their shapes. A string is a symbolic size.
CASES = {
    "ragged": ("op.nn.relu(op.matmul(x, w))", (37, 13), (13, 71)),
    "narrower than a vector": ("op.matmul(x, w)", (3, 9), (9, 5)),
    "one row": ("op.linear(x, w)", (1, 19), (130, 19)),
    "weight on the left": ("op.matmul(w, x)", (11, 3), (21, 11)),
    "symbolic": ("op.nn.softmax(op.matmul(op.matmul(x, w), op.permute_dims(x, [0, 2, 1])))", (2, "n", 9), (9, 9)),
    "one weight twice": ("op.add(op.matmul(op.matmul(x, w), w), w)", (12, 12), (12, 12)),
    "one kernel, with and without a constant": ("op.matmul(op.matmul(x, w), x)", (12, 12), (12, 12)),
    "square": ("op.add(op.matmul(x, x), w)", (10, 10), (10,)),
    "strided": ("op.nn.conv2d(x, w, strides=2, padding=1, dilation=2)", (2, 3, 17, 15), (21, 3, 3, 2)),
    "short sum": ("op.nn.conv2d(x, w, padding=1)", (2, 3, 4, 37), (7, 3, 1, 3)),
    "long sum": ("op.matmul(op.permute_dims(x), op.add(x, w))", (131, 19), (19,)),
    "groups": ("op.nn.conv2d(x, w, groups=3)", (1, 6, 9, 9), (36, 2, 3, 3)),
    "depthwise": ("op.nn.max_pool2d(op.nn.conv2d(x, w, groups=8, padding=1), 2)", (1, 8, 9, 11), (8, 1, 3, 3)),
    "channels last": ("op.nn.conv2d(x, w, data_layout='NHWC', kernel_layout='HWIO')", (1, 9, 9, 5), (3, 3, 5, 17)),
    "two symbolic sizes": (
        "op.nn.conv2d(x, w, padding=1, data_layout='NHWC', kernel_layout='HWIO')",
        ("n", "n", 7, 4),
        (3, 3, 4, 8),
    ),
    "transposed": ("op.nn.conv2d_transpose(x, w, strides=2)", (1, 4, 5, 5), (4, 9, 3, 3)),
    "transposed, ragged": ("op.nn.conv2d_transpose(x, w, (3, 2), (2, 0, 1, 1), (2, 1))", (2, 4, 5, 6), (4, 9, 4, 5)),
    "transposed, with gaps": ("op.nn.conv1d_transpose(x, w, 4, 1)", (1, 4, 7), (4, 9, 3)),
    "transposed, symbolic": ("op.nn.conv1d_transpose(x, w, 2, 1)", (1, 4, "n"), (4, 9, 4)),
    "short strided rows": ("op.nn.conv2d(x, w, 2, 2, groups=8)", (1, 8, 29, 27), (8, 1, 5, 5)),
    "short pooled rows": ("op.nn.max_pool2d(op.add(x, w), 3, 2, 1)", (2, 3, 13, 14), (14,)),
    "no padding": ("op.nn.conv2d(x, w)", (1, 5, 3, 19), (7, 5, 1, 1)),
    "ragged rows": ("op.divide(op.max(x, 2), op.variance(op.multiply(x, w), [1, 2], True))", (1, 5, 83), (83,)),
    "symbolic rows": ("op.min(op.multiply(x, op.sum(op.add(x, w))), 1)", (3, "n"), (1,)),
    "reductions": ("op.argmax(op.sum(op.nn.layer_norm(x, w, w, -1), 0), 1)", (70, 24, 33), (33,)),
}


def model(expression, shape, weight):
    import tvm
    from tvm import relax

    sizes = [tvm.tirx.Var(size, "int64") if isinstance(size, str) else size for size in shape]
    x, builder = relax.Var("x", relax.TensorType(sizes, str(weight.dtype))), relax.BlockBuilder()
    with builder.function("main", [x]):
        with builder.dataflow():
            output = builder.emit_output(eval(expression, {"op": relax.op, "x": x, "w": relax.const(weight)}))
        builder.emit_func_output(output)
    return builder.get()


def run(module, array):
    import tvm

    machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    return machine["main"](tvm.runtime.tensor(array)).numpy()


@pytest.mark.parametrize(("expression", "shape", "weight"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("fast_math", [False, True])
def test_the_results_and_the_given_module_stay(expression, shape, weight, fast_math):
    rng = np.random.default_rng(0)
    module = model(expression, shape, rng.normal(size=weight).astype("float32"))
    before, scheduled = module.script(), tvm_nbdebug.schedule(module, vector_bits=256, fast_math=fast_math)
    assert "is_scheduled" in scheduled.script()
    for length in (1, 23) if "n" in shape else (0,):
        array = rng.normal(size=[length if size == "n" else size for size in shape]).astype("float32")
        np.testing.assert_allclose(run(scheduled, array), run(module, array), rtol=1e-4, atol=1e-4)
    assert module.script() == before


def test_a_module_that_is_already_lowered_still_builds_afterwards_and_any_tile_is_exact():
    from tvm import relax

    array, weight = np.arange(35, dtype="int32").reshape(5, 7), np.arange(63, dtype="int32").reshape(7, 9)
    lowered = relax.transform.LegalizeOps()(model("op.matmul(x, w)", array.shape, weight))
    scheduled = tvm_nbdebug.schedule(lowered, tiles={"matmul": (3, 4)})
    assert "(T.int64(3), T.int64(7), T.int64(4))" in scheduled.script()
    for module in (scheduled, lowered, tvm_nbdebug.schedule(scheduled)):
        np.testing.assert_array_equal(run(module, array), array @ weight)
    with pytest.raises(ValueError, match="positive"):
        tvm_nbdebug.schedule(lowered, tiles={"matmul": (0, 4)})


@pytest.mark.parametrize("name", ["exp", "sigmoid", "erf", "tanh"])
def test_fast_math_differs_only_in_the_last_places_and_keeps_what_is_not_finite(name):
    edges = [0, 1e-20, -1e-20, 88.7, 88.8, -103, 1e30, -1e30, np.inf, -np.inf, np.nan]
    array = np.concatenate([np.linspace(-110, 110, 20001), np.linspace(-4, 4, 20001), edges]).astype("float32")
    module = model(f"op.{name}(x)", array.shape, array)
    scheduled = tvm_nbdebug.schedule(module, fast_math=True)
    assert f"T.{name}(" not in scheduled.script()
    right = np.tanh(array) if name == "tanh" else run(module, array)  # TVM's own loses digits near zero
    np.testing.assert_allclose(run(scheduled, array), right, rtol=6e-7, atol=1e-37)


@pytest.mark.parametrize("name", ["max", "min"])
def test_an_extreme_in_vectors_loses_no_nan(name):
    array = np.random.default_rng(0).normal(size=(4, 70)).astype("float32")
    array[0, 0] = array[1, 33] = array[2, 69] = np.nan
    scheduled = tvm_nbdebug.schedule(model(f"op.{name}(x, 1)", array.shape, array), fast_math=True)
    np.testing.assert_array_equal(run(scheduled, array), getattr(np, name)(array, 1))
