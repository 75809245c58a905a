"""Cells written from bug fixes in apache/tvm after 0.19, each named with its pull request. They use no newer name.

`python -m benchmarks.sweep --upstream` investigates those that fail on the installed TVM.
"""

_CELL = """import numpy as np, tvm
from tvm import relax
from tvm.relax import op, transform
from tvm.script import relax as R
n = (getattr(tvm, "tirx", None) or tvm.tir).Var("n", "int64")
inputs = []
def v(*shape, dtype="float32"):
    inputs.append(relax.Var("abcdef"[len(inputs)], R.Tensor(shape, dtype)))
    return inputs[-1]
y = {body}
bb = relax.BlockBuilder()
with bb.function("main", inputs):
    with bb.dataflow():
        y = bb.emit_output(y)
    bb.emit_func_output(y)
mod = bb.get()
{passes}
lib = relax.build(mod, target="llvm")
"""
_RUN = """data = np.array({}, "{}")
tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
out = relax.VirtualMachine(lib, tvm.cpu())["main"](tensor(data)).numpy()
np.testing.assert_allclose(out, {}, rtol=1e-5, atol=1e-6)
"""
_ONES = 'relax.const(np.ones(4, "float32"))'
_PATTERN = "transform.FuseOpsByPattern([('own.f', {})], bind_constants=True)"
_WILD = "relax.dpl.wildcard()"
_ABS = f"relax.dpl.is_op('relax.abs')({_WILD})"


def _cell(body: str, passes: str = "", run: tuple[str, ...] = ()) -> str:
    return _CELL.format(body=body, passes=passes and f"mod = {passes}") + (_RUN.format(*run) if run else "")


CELLS = {
    "view of a scan, 20134": _cell(
        "op.add(op.cumsum(x := v(2, 2)), op.reshape(op.exp(op.negative(x)), (4,)))",
        run=("[[1, 2], [3, 4]]", "float32", "data.cumsum() + np.exp(-data.ravel())"),
    ),
    "bucketize, 19936": _cell("op.bucketize(v(4), v(3)) if hasattr(op, 'bucketize') else v(4)"),
    "transpose of nothing, 19958": _cell("op.exp(op.permute_dims(v(3, 0, 4), [1, 0, 2]))"),
    "unused parameter, 19901": _cell(
        "(v(n, 2), op.zeros((n, 2), 'float32'))[1]", "transform.RemoveUnusedParameters()(mod)"
    ),
    "sum of nothing, 19680": _cell("op.sum(v(2, 0), axis=1) + relax.const(1.0)", run=("[[], []]", "float32", "[1, 1]")),
    "twin functions, 19801": _cell(
        "op.multiply(op.multiply(v(2), relax.const([1.0, 2.0])), relax.const([3.0, 5.0]))",
        "transform.FuseTIR()(transform.LegalizeOps()("
        + _PATTERN.format(f"relax.dpl.is_op('relax.multiply')({_WILD}, {_WILD})")
        + "(mod)))",
        ("[1, 1]", "float32", "[3, 10]"),
    ),
    "maximum of a scalar, 19683": _cell("op.exp(op.max(v()))"),
    "batched chain, 19650": _cell(
        "op.matmul(op.matmul(v(2, 3, 4), v(4, 2)), v(2, 5))", "transform.AdjustMatmulOrder()(mod)"
    ),
    "layer_norm far from 0, 19643": _cell(
        f"op.nn.layer_norm(v(1, 4), {_ONES}, {_ONES}, -1)",
        run=("[[8e4, 80001, 80002, 80003]]", "float32", "(data - data.mean()) / np.sqrt(data.var() + 1e-5) + 1"),
    ),
    "asinh of a large negative, 19568": _cell("op.asinh(v(2))", run=("[-1e4, 1]", "float32", "np.arcsinh(data)")),
    "asin, 19567": _cell("op.asin(v(2))", run=("[0.45, 0.1]", "float32", "np.arcsin(data)")),
    "isnan, 19492": _cell("op.where(op.isnan(x := v(4)), relax.const(0.0), x)"),
    "negative axes, 18917": _cell("op.exp(op.strided_slice(v(2, 6), axes=[-1], begin=[2], end=[5]))"),
    "resize that rounds, 18838": _cell(
        'op.image.resize2d(v(1, 1, 1, 2), (1, 4), method="nearest_neighbor", '
        'coordinate_transformation_mode="asymmetric", rounding_method="ceil")',
        run=("[[[[1, 2]]]]", "float32", "[[[[1, 2, 2, 2]]]]"),
    ),
    "lower bound, 18663": _cell(
        "op.exp(op.negative(op.abs(v(n))))",
        'tvm.IRModule({"main": mod["main"].with_attr("tir_var_lower_bound", {"n": 2})})',
        ("[1, 2, 3, 4]", "float32", "np.exp(-data)"),
    ),
    "ceil_mode, 18641": _cell(
        "op.nn.max_pool2d(v(1, 1, 2, 2), 1, 2, ceil_mode=True)", run=("[[[[1, 2], [3, 4]]]]", "float32", "[[[[1]]]]")
    ),
    "pattern with a tuple, 18163": _cell(
        "op.nn.relu(op.concat([op.abs(v(3)), op.abs(v(3))]))",
        "transform.FuseTIR()(transform.LegalizeOps()("
        + _PATTERN.format(f"relax.dpl.is_op('relax.concat')(relax.dpl.is_tuple([{_ABS}, {_ABS}]))")
        + "(mod)))",
    ),
    "layer_norm of a vector, 18063": _cell("op.nn.layer_norm(v(3), v(3), v(3), -1)"),
    "mean of many int8, 18014": _cell('op.nn.adaptive_avg_pool2d(v(1, 1, 16, 16, dtype="int8"), (1, 1))'),
    "constant transposed weight, 17761": _cell(
        'op.matmul(v(2, 4), op.permute_dims(relax.const(np.ones((3, 4), "float32")), [1, 0]))',
        "transform.FuseTransposeMatmul()(mod)",
    ),
}
