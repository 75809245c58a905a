"""Cells that several tests run."""

import pytest

MALI = """\
import tvm
from tvm import relay

image = relay.var("image", shape=(1, 12, 20, 4))
y = relay.nn.conv2d(image, relay.var("k", shape=(3, 3, 4, 24)), data_layout="NHWC", kernel_layout="HWIO")
mod = tvm.IRModule.from_expr(relay.nn.relu(y))
exe = relay.vm.compile(mod, target=tvm.target.Target("opencl -device=mali", host="llvm"))
"""

# Each defines `model(method)`, which fails to build for the method "nearest", and `build` and `source`.
RELAY_MODEL = """\
import tvm
from tvm import relay
from tvm.relay import build as compile_model

def model(method="nearest_neighbor"):
    x = relay.var("x", shape=(1, 2, 4, 4))
    return tvm.IRModule.from_expr(relay.exp(relay.image.resize2d(x, (8, 8), method=method)))

def build(mod):
    return compile_model(mod, target="llvm")

def source(built):
    return built.graph_json + built.lib.get_source("asm")
"""
RELAX_MODEL = """\
import tvm
from tvm import relax
from tvm.relax import build as compile_model

def model(method="nearest_neighbor"):
    x, builder = relax.Var("x", relax.TensorType((1, 2, 4, 4), "float32")), relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(relax.op.exp(relax.op.image.resize2d(x, (8, 8), method=method)))
    return builder.get()

def build(mod):
    return compile_model(mod, target="llvm")

def source(built):
    return built.as_text() + built.mod.imports[0].inspect_source("asm")
"""

on_both_tvms = pytest.mark.parametrize(
    "model",
    [
        pytest.param(RELAY_MODEL, marks=pytest.mark.relay, id="relay"),
        pytest.param(RELAX_MODEL, marks=pytest.mark.relax, id="relax"),
    ],
)
