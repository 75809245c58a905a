"""Small programs at the edges that TVM's own bug fixes and operator tests touch. Not each fails on each TVM.

A number is the pull request of apache/tvm that fixed a bug of that kind.
"""

_RELAY = """import numpy as np, tvm
from tvm import relay
def v(*shape, dtype="float32", names=iter("abcdefgh")):
    return relay.var(next(names), shape=shape, dtype=dtype)
y = {}
with tvm.transform.PassContext(opt_level=3):
    lib = relay.build(tvm.IRModule.from_expr(y), target="llvm")
"""
_RELAX = """import numpy as np, tvm
from tvm import relax
from tvm.relax import op
inputs = []
def v(*shape, dtype="float32"):
    inputs.append(relax.Var(f"x{{len(inputs)}}", relax.TensorType(shape, dtype)))
    return inputs[-1]
y = {}
bb = relax.BlockBuilder()
with bb.function("main", inputs):
    with bb.dataflow():
        out = bb.emit_output(y)
    bb.emit_func_output(out)
mod = {}(bb.get())
lib = tvm.compile(mod, target="llvm")
"""

RELAY = {
    "sqrt of integers, 17953": 'relay.sqrt(v(4, dtype="int32"))',
    "rsqrt of integers, 17953": 'relay.rsqrt(v(4, dtype="int8"))',
    "average pool of int8, 18014": 'relay.nn.avg_pool2d(v(1, 1, 32, 32, dtype="int8"), (16, 16))',
    "layer norm over the only axis, 18063": "relay.nn.layer_norm(v(8), v(8), v(8))",
    "reduction of a scalar, 19683": "relay.argmax(relay.exp(v()))",
    "negative axes of a slice, 18917": "relay.strided_slice(v(4, 6), [1], [3], [1], axes=[-1])",
    "empty reduction axis, 19680": "relay.nn.dense(v(2, 0), v(3, 0))",
    "resize to one pixel, 18838": 'relay.image.resize2d(v(1, 2, 4, 4), (1, 1), method="linear", '
    'coordinate_transformation_mode="align_corners")',
    "bilinear resize": 'relay.image.resize2d(v(1, 2, 4, 4), (9, 9), method="linear")',
    "erf of float16, 19568": 'relay.erf(v(4, dtype="float16"))',
    "asin of float16, 19567": 'relay.asin(v(4, dtype="float16"))',
    "isinf of bfloat16, 19492": 'relay.isinf(v(4, dtype="bfloat16"))',
    "power of integers": 'relay.power(v(4, dtype="int16"), v(4, dtype="int16"))',
    "cumsum of bool": 'relay.cumsum(v(2, 3, dtype="bool"), 1)',
    "sum of bool": 'relay.sum(v(2, 3, dtype="bool"), 1)',
    "sort of float16": 'relay.topk(v(2, 8, dtype="bfloat16"), 2).astuple()',
    "grouped transposed convolution": "relay.nn.conv2d_transpose(v(1, 4, 5, 5), v(4, 2, 3, 3), dilation=(2, 2))",
    "NHWC transposed convolution": 'relay.nn.conv2d_transpose(v(1, 5, 5, 4), v(3, 3, 2, 4), data_layout="NHWC", '
    'kernel_layout="HWOI")',
    "NHWC convolution with OIHW weights": 'relay.nn.conv2d(v(1, 6, 6, 4), v(8, 4, 3, 3), data_layout="NHWC")',
    "NCHW convolution with HWIO weights": 'relay.nn.conv2d(v(1, 4, 6, 6), v(3, 3, 4, 8), kernel_layout="HWIO")',
    "softmax into a broadcast": "relay.nn.softmax(v(2, 4)) + v(3, 2, 4)",
    "batch matmul into a broadcast": "relay.nn.batch_matmul(v(2, 3, 4), v(2, 5, 4)) * v(6, 2, 3, 5)",
    "dynamic reshape": "relay.reshape(x := v(2, 6), relay.shape_of(v(3, 4)))",
    "data-dependent shape": "relay.argwhere(v(3, 3))",
    "wrapping pad": 'relay.nn.pad(v(1, 4), ((0, 0), (1, 1)), pad_mode="reflective")',
    "lrn of float16": 'relay.nn.lrn(v(1, 4, 3, 3, dtype="float16"))',
}
RELAX = {
    "sqrt of a scalar into cumsum, 19683": ("op.cumsum(op.sqrt(v()))", ""),
    "erf of bfloat16, 19568": ('op.erf(v(4, dtype="bfloat16"))', ""),
    "cumprod of bool": ('op.cumprod(v(2, 3, dtype="bool"), 1)', ""),
    "power of integers": ('op.power(v(4, dtype="int32"), v(4, dtype="int32"))', ""),
    "sum of bool": ('op.sum(v(2, 3, dtype="bool"), 1)', ""),
    "matmul of bool": ('op.matmul(v(2, 3, dtype="bool"), v(3, 2, dtype="bool"))', ""),
    "sign of unsigned": ('op.sign(v(4, dtype="uint8"))', ""),
    "group norm of float16, 18039": ('op.nn.group_norm(v(1, 4, 3, dtype="float16"), v(4), v(4), 2, 1, [2])', ""),
    "dilated transposed convolution": ("op.nn.conv2d_transpose(v(1, 4, 5, 5), v(4, 2, 3, 3), dilation=2)", ""),
    "NHWC transposed convolution": (
        'op.nn.conv2d_transpose(v(1, 5, 5, 4), v(3, 3, 2, 4), data_layout="NHWC", kernel_layout="HWOI")',
        "",
    ),
    "resize by another name, 18838": ('op.image.resize2d(v(1, 2, 4, 4), (8, 8), method="bilinear")', ""),
    "batched chain of matmuls, 19650": ("op.matmul(op.matmul(v(4), v(4, 2)), v(3, 2, 5))", "AdjustMatmulOrder"),
    "transposed vector weight, 17761": ("op.matmul(v(2, 4), op.permute_dims(v(4)))", "FuseTransposeMatmul"),
    "parallel batched matmuls": ("(op.matmul(x := v(2, 4), v(4)), op.matmul(x, v(4, 3)))", "CombineParallelMatmul"),
    "matmul of a broadcast sum": ("op.matmul(v(2, 4), v(4, 3) + v(3))", "ExpandMatmulOfSum"),
    "take after matmul": ('op.matmul(v(2, 4), op.take(v(4, 6), v(3, dtype="int32"), -1))', "ReorderTakeAfterMatmul"),
    "concat of transposes, 18163": (
        "op.concat([op.permute_dims(v(2, 3)), op.permute_dims(v(4, 3))], -1)",
        "ReorderPermuteDimsAfterConcat",
    ),
    "fast math on float16": ('op.tanh(op.exp(v(4, dtype="float16")))', "FastMathTransform"),
    "dropout at inference": ("op.nn.dropout(v(2, 4))[0]", ""),
}


def cells(has_relay: bool) -> dict[str, str]:
    if has_relay:
        return {name: _RELAY.format(body) for name, body in RELAY.items()}
    return {name: _RELAX.format(body, pass_ and f"relax.transform.{pass_}()") for name, (body, pass_) in RELAX.items()}
