"""Faults planted in kernels that DLight and TOPI have scheduled: how many are found, and how many alarms are false."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

import tvm
from tvm import te, topi

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.tir.interpreter import Interpreter
from tvm_nbdebug.dialects.tir.reading import kind_of, nodes_in, parameters_of, tir
from tvm_nbdebug.dialects.tir.rewriting import rewritten

_OPERATORS = [
    (topi.nn.matmul, (64, 64), (64, 64)),
    (topi.nn.matmul, (37, 50), (50, 70)),
    (topi.nn.matmul, (1, 512), (512, 256)),
    (topi.nn.dense, (1, 512), (256, 512)),
    (topi.nn.batch_matmul, (3, 17, 32), (3, 20, 32)),
    (lambda a, b: topi.nn.conv2d_nchw(a, b, 1, 1, 1), (1, 4, 12, 12), (8, 4, 3, 3)),
    (lambda a: topi.nn.pool2d(a, (3, 3), (1, 1), (1, 1), (1, 1, 1, 1), "max"), (1, 8, 15, 15)),
    (topi.add, (50, 77), (77,)),
    (topi.transpose, (70, 90)),
    (topi.nn.softmax, (12, 300)),
    (lambda a: topi.sum(a, 0), (500, 70)),
    (lambda a: topi.max(a, 1), (7, 129)),
    (lambda a, b: topi.nn.rms_norm(a, b, [1]), (9, 200), (200,)),
    (lambda a, b: topi.concatenate([a, b], 1), (50, 7), (50, 30)),
]
_CUDA = {"kind": "cuda", "arch": "sm_70", "max_shared_memory_per_block": 49152, "max_threads_per_block": 1024}


def measure() -> list[tuple[str, float, float]]:
    kernels, planted, found = [*_by_dlight(), *_by_topi()], Counter[str](), Counter[str]()
    alarms = sum(bool(Interpreter(kernel).check().faults) for kernel in kernels)
    for kernel in kernels:
        for kind, faulty in _planted(kernel):
            planted[kind] += 1
            found[kind] += kind in (fault.kind for fault in Interpreter(faulty).check().faults)
    missed = [(f"Missed, of {count} planted: {kind}", count - found[kind], 0) for kind, count in planted.items()]
    return [(f"False alarms on {len(kernels)} scheduled kernels", alarms, 0), *missed]


def _by_dlight() -> Iterator[Any]:
    dlight = __import__("tvm.dlight" if dialects.has_relay() else "tvm.s_tir.dlight", fromlist=["gpu"])
    names = "Matmul", "GEMV", "Reduction", "GeneralReduction", "Transpose", "Fallback"
    schedule = dlight.ApplyDefaultSchedule(*(getattr(dlight.gpu, name)() for name in names))
    for operator, *shapes in _OPERATORS:
        inputs = [te.placeholder(shape, name=name) for name, shape in zip("AB", shapes, strict=False)]
        module = tvm.IRModule({"main": te.create_prim_func([*inputs, operator(*inputs)])})
        for target in (_CUDA, "opencl", "metal"):
            with tvm.target.Target(target):
                yield schedule(module)["main"]


def _by_topi() -> Iterator[Any]:
    """TOPI has schedules only where there is Relay."""
    if not dialects.has_relay():
        return
    from tvm import relay

    logging.getLogger("autotvm").setLevel(logging.ERROR)
    kernels: list[Any] = []

    @tvm.instrument.pass_instrument
    class Scheduled:
        def run_before_pass(self, module: Any, info: Any) -> None:
            kernels.extend(module.functions.values() if info.name == "tir.InjectPrefetch" else ())

    image, rows = relay.var("image", shape=(1, 8, 14, 14)), relay.var("rows", shape=(6, 100))
    window = {"kernel_size": (3, 3), "padding": (1, 1)}
    for output in (
        relay.nn.conv2d(image, relay.var("w", shape=(16, 8, 3, 3)), channels=16, **window),
        relay.nn.conv2d(image, relay.var("w", shape=(8, 1, 3, 3)), channels=8, groups=8, **window),
        relay.nn.conv2d_transpose(image, relay.var("w", shape=(8, 4, 3, 3)), channels=4, **window),
        relay.nn.max_pool2d(image, (3, 3), padding=(1, 1)),
        relay.nn.global_avg_pool2d(image),
        relay.nn.dense(rows, relay.var("w", shape=(24, 100))),
        relay.nn.softmax(rows),
        relay.sum(rows, 1),
        relay.transpose(rows),
    ):
        for target in ("llvm -mcpu=core-avx2", "opencl", "opencl -device=mali"):
            with tvm.transform.PassContext(opt_level=2, instruments=[Scheduled()]):
                relay.build(tvm.IRModule.from_expr(output), tvm.target.Target(target, host="llvm"))
    yield from kernels


def _planted(kernel: Any) -> Iterator[tuple[str, Any]]:
    """Each has its fault for certain, since the kernel reads all its first input and writes all its output."""
    first, *_, output = (buffer for buffer, _ in parameters_of(kernel))
    load = "BufferLoad" if dialects.has_relay() else "TensorLoad"

    def buffer_of(node: Any) -> Any:
        return node.source if kind_of(node) == "TensorLoad" else node.buffer

    def shifted(node: Any) -> Any:
        *outer, last = node.indices
        return first[(*outer, last + 1)] if buffer_of(node).same_as(first) else node

    def into_one_element(node: Any) -> Any:
        is_output = node.buffer.same_as(output)
        return tir().BufferStore(output, node.value, [index * 0 for index in node.indices]) if is_output else node

    yield "out-of-bounds", rewritten(kernel, load, shifted)
    stores = Interpreter(kernel).function.stores
    if any(_is_concurrent(store) for store in stores if store.target.buffer.name == output.name):
        yield "race", rewritten(kernel, "BufferStore", into_one_element)
    read = [buffer_of(node) for node in nodes_in(kernel.body, load)]
    own = (store.target for store in stores if not store.target.buffer.storage.is_argument and store.target.node)
    if start := next((target.node for target in own if any(map(target.node.buffer.same_as, read))), None):
        yield "uninitialised", rewritten(kernel, "BufferStore", lambda n: tir().Evaluate(0) if n.same_as(start) else n)


def _is_concurrent(store: Any) -> bool:
    """Whether its element depends on a thread or a parallel loop that has more than one value."""
    axes = [axis for loop in store.target.loops for axis in loop.axes.values()]
    axes += [(loop.var, loop.extent) for loop in store.target.loops if loop.kind == "parallel"]
    return any(var in store.target.address and extent.value > 1 for var, extent in axes)
