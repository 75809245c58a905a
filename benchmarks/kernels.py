"""What checking a kernel's memory costs, and what watching its calls does. It runs on either TVM."""

import time
from collections.abc import Callable
from pkgutil import resolve_name
from statistics import median
from typing import Any

from benchmarks.timing import timed_kernel
from tests.kernels.scripts import BUILD, defined, source, spelt
from tvm_nbdebug.dialects.tir.interpreter import Interpreter

#: Each makes about a million accesses for every 100 of `n`.
_KERNELS: dict[str, Callable[[int], str]] = {
    "a stencil": lambda n: source(
        f"for i, j in T.grid({5 * n}, 666):\n    B[i, j] = A[i, j] + A[i, j + 1]", A=(5 * n, 667), B=(5 * n, 666)
    ),
    "a matmul": lambda n: source(
        f"""
        for i, j in T.grid({n}, 50):
            C[i, j] = 0.0
            for k in range(50):
                C[i, j] += A[i, k] * B[k, j]
        """,
        A=(n, 50), B=(50, 50), C=(n, 50),
    ),
    "GPU threads with shared memory": lambda n: source(
        f"""
        S = T.alloc_buffer((250,), scope="shared")
        for b in T.thread_binding({10 * n}, "blockIdx.x"):
            for t in T.thread_binding(250, "threadIdx.x"):
                S[t] = A[b, t]
                B[b, t] = S[249 - t]
        """,
        A=(10 * n, 250), B=(10 * n, 250),
    ),
}  # fmt: skip
_CALLED = """
import time
kernel = tvm.build(f, target="llvm")
a, b = tvm.nd.array(np.ones({n}, "float32")), tvm.nd.empty(({n},), "float32")

def per_call():
    start = time.thread_time()
    for _ in range(3000):
        kernel(a, b)
    return (time.thread_time() - start) / 3000
"""
_EVALUATED = "float(kernel{0}.time_evaluator(kernel{0}.entry_name, tvm.cpu(), number=1000)(a, b).mean)"


def measure() -> list[tuple[str, float, float]]:
    return [row for name, code in _KERNELS.items() for row in _checking(name, code)] + _watching()


def _checking(name: str, code: Callable[[int], str]) -> list[tuple[str, float, float]]:
    small, large = (defined(code(n))["f"] for n in (100, 1000))
    target = "opencl" if "GPU" in name else "llvm"
    built = _least(lambda: resolve_name(BUILD)(small, target=target))
    checked, longer = (_least(lambda f=f: Interpreter(f).check()) for f in (small, large))
    return [
        (f"Checking a million accesses of {name}, against its build", checked / built, 5),
        (f"Checking ten million of {name}, against one million", longer / checked, 12),
    ]


def _least(work: Callable[[], Any]) -> float:
    times = []
    for _ in range(7):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _watching() -> list[tuple[str, float, float]]:
    with timed_kernel() as kernel:

        def ratio(expression: str) -> float:
            cells = (f"%%tvmdebug\n{expression}", expression)
            orders = [1, -1] * 20
            pairs = [[float(kernel.check(cell).value) for cell in cells[::order]][::order] for order in orders]
            return median(watched / plain for watched, plain in pairs)

        length = 10_000
        for _ in range(5):  # until a call takes 50 µs
            code = source(f"for i in range({length}):\n    B[i] = T.log(A[i])", A=(length,), B=(length,))
            kernel.check(f"%%tvmdebug\n{code}{spelt(_CALLED.format(n=length))}")
            length = round(length * 50e-6 / float(kernel.check("sorted(per_call() for _ in range(5))[2]").value))
        evaluated = _EVALUATED.format(".mod" * BUILD.endswith("compile"))
        return [
            ("A loop of 50 µs kernel calls, watched against plain", ratio("per_call()"), 1.05),
            ("`time_evaluator`'s figure, watched against plain", ratio(evaluated), 1.02),
        ]
