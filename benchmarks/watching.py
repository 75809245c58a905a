"""What watching costs a cell that works. It runs on either TVM."""

import json
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks.timing import median_ratio, seconds, timed_kernel
from tests.kernel import Kernel

_RELAY_RESNET = """
import tvm
from tvm import relay
from tvm.relay import testing

mod, params = testing.resnet.get_workload(num_layers=18)

def build():
    with tvm.transform.PassContext(opt_level=3):
        relay.build(mod, target="llvm", params=params)
"""
_RELAX_RESNET = """
import tvm
from tvm import relax

inputs = [relax.Var("data", relax.TensorType((1, 3, 224, 224), "float32"))]

def weight(*shape):
    inputs.append(relax.Var(f"w{len(inputs)}", relax.TensorType(shape, "float32")))
    return inputs[-1]

def conv(x, before, after, size, stride):
    y = relax.op.nn.conv2d(x, weight(after, before, size, size), strides=stride, padding=size // 2)
    return relax.op.nn.batch_norm(y, *(weight(after) for _ in range(4)), axis=1, training=False)[0]

y, width = relax.op.nn.max_pool2d(relax.op.nn.relu(conv(inputs[0], 3, 64, 7, 2)), 3, 2, 1), 64
for after in (64, 64, 128, 128, 256, 256, 512, 512):
    stride = after // width
    residual = conv(relax.op.nn.relu(conv(y, width, after, 3, stride)), after, after, 3, 1)
    y, width = relax.op.nn.relu(residual + (y if stride == 1 else conv(y, width, after, 1, stride))), after
y = relax.op.matmul(relax.op.mean(y, axis=[2, 3]), weight(512, 1000))
builder = relax.BlockBuilder()
with builder.function("main", inputs):
    with builder.dataflow():
        y = builder.emit_output(y)
    builder.emit_func_output(y)
mod = builder.get()

def build():
    tvm.compile(mod, target="llvm")
"""


def measure() -> list[tuple[str, float, float]]:
    spec = find_spec("tvm")
    has_relay = bool(spec and spec.origin and (Path(spec.origin).parent / "relay").is_dir())
    name, resnet, pairs = ("Relay", _RELAY_RESNET, 5) if has_relay else ("Relax", _RELAX_RESNET, 31)
    with timed_kernel(load=False) as kernel:
        loading = seconds(kernel, "%load_ext tvm_nbdebug") / seconds(kernel, "import tvm")
        kernel.check(resnet)
        added = median(_trivial_cell(kernel, "on") - _trivial_cell(kernel, "off") for _ in range(21))
    with timed_kernel("process_time") as kernel:
        kernel.check(resnet)
        building = median_ratio(kernel, "%%tvmdebug\nbuild()", "build()", pairs)
    return [
        (f"{name}: a ResNet-18 build, watched against plain", building, 1.02),
        (f"{name}: milliseconds that `%tvmdebug on` adds to a trivial cell", 1000 * added, 1.0),
        (f"{name}: `%load_ext tvm_nbdebug`, against `import tvm`", loading, 0.1),
    ]


def _trivial_cell(kernel: Kernel, switch: str) -> float:
    """The median of 30 runs, in seconds."""
    kernel.check(f"%tvmdebug {switch}")
    for _ in range(30):
        kernel.run("1;")
    return float(median(json.loads(kernel.check("print(_times[-30:])").stream("stdout"))))
