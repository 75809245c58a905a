"""Kernel code that gives both TVMs the same few helpers, so that one test serves Relay and Relax."""

from importlib.util import find_spec

_COMMON = """
import numpy as np, onnx, onnx.parser, tvm, tvm_nbdebug
from tvm_nbdebug.probe.ledger import ledger
ledger.last_run = None
rng = np.random.default_rng(0)

def replacing(label, replacement):
    @tvm.transform.module_pass(opt_level=0)
    def speed_up(module, context):
        return typed(tvm_nbdebug.replace_operator(module, label, replacement))
    return speed_up

def parsed(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> net {text}')
"""
_RELAY = """
from tvm import relay as ir
from tvm.contrib.graph_executor import GraphModule
op, typed = ir, ir.transform.InferType()

def module(body, **arrays):
    inputs = [ir.var(name, shape=a.shape, dtype=a.dtype.name) for name, a in arrays.items()]
    return typed(tvm.IRModule.from_expr(ir.Function(inputs, body(*inputs))))

def imported(model):
    return ir.frontend.from_onnx(model)[0]

def run(mod, **arrays):
    executor = GraphModule(ir.build(mod, "llvm")["default"](tvm.cpu()))
    executor.run(**arrays)
    return executor.get_output(0).numpy()
"""
_RELAX = """
from tvm import relax as ir
from tvm.relax.frontend.onnx import from_onnx as imported
op, typed = ir.op, ir.transform.Normalize()

def module(body, **arrays):
    from tvm.script import relax as R
    inputs, bb = [ir.Var(name, R.Tensor(a.shape, a.dtype.name)) for name, a in arrays.items()], ir.BlockBuilder()
    with bb.function("main", inputs):
        with bb.dataflow():
            result = bb.emit_output(body(*inputs))
        bb.emit_func_output(result)
    return bb.get()

def run(mod, **arrays):
    vm = ir.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
    return vm["main"](*map(tvm.runtime.tensor, arrays.values())).numpy()
"""


def prepare(kernel):
    kernel.check(_COMMON + (_RELAY if find_spec("tvm.relay") else _RELAX))


def compared(kernel):
    """The report of the latest run, and its verdict."""
    report = kernel.check("%tvmdebug compare").report
    return report, report.comparison.verdict
