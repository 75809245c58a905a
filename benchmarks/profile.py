"""Profile's fix for small ONNX models, against ONNX Runtime. It needs current TVM."""

import os
import time
from typing import Any

import numpy as np
import onnx.parser
import tvm
from onnx import numpy_helper
from tvm.relax.frontend.onnx import from_onnx

import tvm_nbdebug
from tvm_nbdebug.dialects.onnx.timing import runner
from tvm_nbdebug.trial.timing import race

os.environ["TVM_NUM_THREADS"] = "1"
Figure = tuple[str, float, float]
#: The input's shape, the nodes, and the weights' shapes.
_MODELS = {
    "A feed-forward block": (
        (128, 320), "a = MatMul(x, u) b = Erf(a) c = MatMul(b, v) y = Add(c, x)", [(320, 1280), (1280, 320)]
    ),
    "Two 3x3 convolutions": (
        (1, 96, 24, 24), "a = Conv<pads=[1,1,1,1]>(x, u) y = Conv<pads=[1,1,1,1]>(a, v)", [(96, 96, 3, 3)] * 2
    ),
    "A product of prime sizes": ((197, 307), "y = Gemm<transB=1>(x, u, v)", [(1009, 307), (1009,)]),
    "Attention": ((12, 131, 64), "s = MatMul(x, u) p = Softmax(s) y = MatMul(p, v)", [(12, 64, 131), (12, 131, 64)]),
    "A depthwise and a 1x1 convolution": (
        (1, 96, 56, 56), "a = Conv<pads=[1,1,1,1], group=96>(x, u) y = Conv(a, v)", [(96, 1, 3, 3), (24, 96, 1, 1)]
    ),
    "A transposed convolution": ((1, 64, 28, 28), "y = ConvTranspose<strides=[2,2]>(x, u)", [(64, 32, 4, 4)]),
    "A strided depthwise convolution": (
        (1, 144, 29, 29), "y = Conv<pads=[2,2,2,2], strides=[2,2], group=144>(x, u)", [(144, 1, 5, 5)]
    ),
    "Layer norm and softmax": ((197, 768), "a = LayerNormalization(x, u) y = Softmax(a)", [(768,)]),
}  # fmt: skip


def measure() -> list[Figure]:
    figures = []
    for name, (shape, nodes, weights) in _MODELS.items():
        model, feed = parsed(shape, nodes, dict(zip("uv", weights, strict=False)))
        figures += figures_for(name, model, feed, most=2, gain=1, timeout=60)
    return figures


def parsed(shape: tuple[int, ...], nodes: str, weights: dict[str, tuple[int, ...]]) -> tuple[Any, dict[str, Any]]:
    """A model from `x` to `y` with seeded weights, and its input."""
    header = f'<ir_version: 8, opset_import: ["": 17]> net (float{list(shape)} x) => (float[] y)'
    model, random = onnx.parser.parse_model(f"{header} {{ {nodes} }}"), np.random.default_rng(0)
    for name, size in weights.items():
        weight = random.normal(size=size) * (max(size) / np.prod(size)) ** 0.5
        model.graph.initializer.append(numpy_helper.from_array(weight.astype("float32"), name))
    return onnx.shape_inference.infer_shapes(model), {"x": random.normal(size=shape).astype("float32")}


def figures_for(name: str, model: Any, feed: dict[str, Any], most: float, gain: float, timeout: float) -> list[Figure]:
    """The fix may take `most` times ONNX Runtime's time, and must be `gain` times faster than the plain build."""
    report = tvm_nbdebug.profile(model, feed, timeout=timeout)
    assert report.profile
    fix, variables = report.hints[0].fix, dict[str, Any]()
    assert fix and fix.speedup, report.notices  # noqa: PT018
    exec(fix.code, variables)
    built = variables["build_faster"](from_onnx(model, {key: list(array.shape) for key, array in feed.items()}))
    run, inputs = tvm.relax.VirtualMachine(built, tvm.cpu())["main"], [*map(tvm.runtime.tensor, feed.values())]
    yardstick = runner(model, feed, 1)
    assert yardstick
    ours, theirs = race([lambda: run(*inputs), yardstick], time.thread_time, 3)
    in_kernels = sum(kernel.seconds for kernel in report.profile.kernels) / report.profile.seconds
    return [
        (f"{name}: the fix, against ONNX Runtime", ours.least / theirs.least, most),
        (f"{name}: the fix, against the plain build", 1 / fix.speedup, 1 / gain),
        (f"{name}: the table's sum, off a run's time by", abs(in_kernels - 1), 0.1),
    ]
