"""On a real NVIDIA GPU. Only `make test-gpu` collects this. Each test has its own kernel, since one loses its context."""

import pytest

from tests.kernel import started_kernel
from tests.kernels.scripts import source, spelt

THREADS = 'for t in T.thread_binding(4, "threadIdx.x"):\n    B[I[t]] = A[t]'
SCATTER = source(THREADS, A=(4,), I=((4,), "int32"), B=(4,)) + spelt(
    """
    kernel, gpu = tvm.build(f, target="cuda"), tvm.cuda()
    a, b = (tvm.nd.array(np.float32([1, 2, 3, 4]), gpu) for _ in range(2))
    kernel(a, tvm.nd.array(np.int32([3, 2, 1, LAST]), gpu), b)
    b.numpy()
    """
)
MODEL = """%%tvmdebug
import numpy as np, tvm
from tvm import relax
builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4, 8), "float32"))
with builder.function("main", [x]):
    builder.emit_func_output(relax.op.nn.softmax(x))
machine = relax.VirtualMachine(tvm.compile(builder.get(), "cuda"), tvm.cuda())
y = machine["main"](tvm.runtime.tensor(np.random.rand(4, 8).astype("float32"), tvm.cuda()))
"""


@pytest.fixture
def kernel(tmp_path):
    with started_kernel(tmp_path) as started:
        yield started


def test_a_trial_can_start_the_driver(kernel):
    copy = source(THREADS.replace("I[t]", "t"), A=(4,), B=(4,))
    kernel.check(f"%%tvmdebug\n{copy}built = tvm.compile(f, target='cuda')")
    report = kernel.check("%tvmdebug compare").report
    assert (report.comparison.verdict, report.notices) == ("agrees", [])


@pytest.mark.parametrize("cell", ["%%tvmdebug\n" + SCATTER.replace("LAST", "0"), MODEL], ids=["kernel", "model"])
def test_a_run_on_the_gpu_is_compared(kernel, cell):
    kernel.check(cell)
    assert kernel.check("%tvmdebug compare").report.comparison.verdict == "agrees"


def test_an_illegal_address_is_said_to_lose_the_context(kernel):
    report = kernel.run("%%tvmdebug\n" + SCATTER.replace("LAST", "2**30")).report
    assert "context is lost" in report.hints[0].explanation
    assert [fault.buffer for fault in kernel.check("%tvmdebug investigate").report.comparison.faults] == ["B"]
