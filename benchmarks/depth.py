"""Compare's memory on a model with no weights, at ten times the depth. It needs current TVM."""

from benchmarks.timing import timed_kernel

#: Each value is 1 MB, and the fault is in the last operator, so every value is looked at.
_RUN = """%%tvmdebug
import numpy as np, resource, tvm, tvm_nbdebug
from tvm import relax
from tvm.script import relax as R

x, bb = relax.Var("x", R.Tensor((512, 512), "float32")), relax.BlockBuilder()
with bb.function("main", [x]):
    with bb.dataflow():
        y = x
        for _ in range({depth} // 2):
            y = bb.emit(relax.op.add(bb.emit(relax.op.tanh(y)), x))
        y = bb.emit_output(relax.op.abs(y))
    bb.emit_func_output(y)

@tvm.transform.module_pass(opt_level=0)
def wrong(module, context):
    return tvm_nbdebug.replace_operator(module, "abs", relax.op.negative)

vm = relax.VirtualMachine(tvm.compile(wrong(bb.get()), "llvm"), tvm.cpu())
vm["main"](tvm.runtime.tensor(np.random.default_rng(0).normal(size=(512, 512)).astype("float32")))
"""


def measure() -> list[tuple[str, float, float]]:
    return [("Compare's largest process at 400 operators, against 40", _peak_memory(400) / _peak_memory(40), 2.0)]


def _peak_memory(depth: int) -> float:
    with timed_kernel() as kernel:
        kernel.check(_RUN.format(depth=depth))
        assert kernel.check("%tvmdebug compare").report.operator.name == "abs"
        return float(kernel.check("resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss").value)
