"""Short names for the snippets that provoke real errors. They work on both generations of TVM."""

import platform
import socket
from contextlib import contextmanager

import numpy as np
import onnx
import tvm
from tvm import relax, rpc, te
from tvm.script import relax as R

if RELAY := hasattr(te, "create_schedule"):
    from tvm import relay, tir
    from tvm.contrib import graph_executor
    from tvm.script import tir as T

    tensor, Schedule = tvm.nd.array, tir.Schedule
else:
    from tvm import tirx as tir
    from tvm.script import tirx as T

    tensor, Schedule = tvm.runtime.tensor, tvm.s_tir.Schedule


FOREIGN = tvm.target.Target(
    {"kind": "llvm", "mtriple": "aarch64-linux-gnu" if platform.machine() == "x86_64" else "x86_64-linux-gnu"}
)


def ones(*shape, dtype="float32"):
    return tensor(np.ones(shape, dtype))


def var(*shape, dtype="float32", name="x"):
    return relay.var(name, shape=shape, dtype=dtype)


def module(expr):
    return tvm.IRModule.from_expr(expr)


def infer(expr):
    return relay.transform.InferType()(module(expr))


def build(expr, target="llvm"):
    return relay.build(module(expr), target=target)


def executor():
    return graph_executor.GraphModule(build(relay.nn.relu(var(2, 3)))["default"](tvm.cpu()))


def conv(data=(1, 4, 8, 8), weight=(4, 4, 3, 3), **attributes):
    return relay.nn.conv2d(var(*data), var(*weight, name="w"), **attributes)


def traced(operator, *shapes, dtypes=None):
    """A Relax module that applies `operator` to new variables."""
    dtypes = dtypes or ["float32"] * len(shapes)
    inputs = [
        relax.Var(name, R.Tensor(shape, dtype)) for name, shape, dtype in zip("xyz", shapes, dtypes, strict=False)
    ]
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        builder.emit_func_output(builder.emit(operator(*inputs)))
    return builder.get()


def machine():
    return relax.VirtualMachine(relax.build(traced(R.nn.relu, (2, 3)), "llvm"), tvm.cpu())


def elementwise(body=lambda value: value + value, size=8, dtype="float32"):
    A = te.placeholder((size,), dtype, name="A")
    return te.create_prim_func([A, te.compute((size,), lambda i: body(A[i]), name="B")])


def kernel(target="llvm", **options):
    return tvm.build(elementwise(**options), target=target)


def matmul():
    """The tensors of C = (2 * A) @ A."""
    A = te.placeholder((16, 16), name="A")
    B = te.compute((16, 16), lambda i, j: A[i, j] * 2, name="B")
    k = te.reduce_axis((0, 16), name="k")
    return A, B, te.compute((16, 16), lambda i, j: te.sum(B[i, k] * A[k, j], axis=k), name="C")


def scheduled():
    """A TIR schedule of `matmul`, its blocks B and C, and the loops of C."""
    A, _, C = matmul()
    schedule = Schedule(te.create_prim_func([A, C]))
    B, C = map(schedule.get_block if RELAY else schedule.get_sblock, "BC")
    return schedule, B, C, *schedule.get_loops(C)


def staged():
    """A TE schedule of `matmul`, and its tensors."""
    tensors = matmul()
    return te.create_schedule(tensors[-1].op), *tensors


def imported(operator, shape=(1, 4), inputs=("x",), opset=13, **attributes):
    """Import an ONNX model of one node."""
    value = onnx.helper.make_tensor_value_info
    node = onnx.helper.make_node(operator, inputs, ["y"], **attributes)
    graph = onnx.helper.make_graph([node], "net", [value("x", 1, shape)], [value("y", 1, shape)])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)])
    if RELAY:
        return relay.frontend.from_onnx(model)[0]
    from tvm.relax.frontend.onnx import from_onnx

    return from_onnx(model)


@contextmanager
def server(**options):
    """The port of an RPC server of our own, on loopback."""
    running = rpc.Server("127.0.0.1", **options)
    try:
        yield running.port
    finally:
        running.terminate()


@contextmanager
def deaf_port():
    """A loopback port that we hold and do not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def script(source):
    return tvm.script.from_source(source, {"T": T, "R": R})


def outlined(attribute, **others):
    """A call of a Relay function that is marked for the accelerator "npu"."""
    inner = var(2, name="inner")
    function = relay.Function([inner], relay.nn.relu(inner)).with_attr({attribute: "npu", **others})
    return relay.nn.relu(function(var(2)))
