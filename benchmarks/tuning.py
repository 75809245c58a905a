"""What watching costs a tuning run. It needs TVM 0.19."""

from benchmarks.timing import median_ratio, timed_kernel

_SETUP = """
import tvm
from tvm import autotvm, relay, rpc
from tvm.rpc.tracker import Tracker

tracker = Tracker("127.0.0.1", 9400, 9900, silent=True)
server = rpc.Server("127.0.0.1", 9400, 9900, key="here", tracker_addr=("127.0.0.1", tracker.port), silent=True)
runner = autotvm.RPCRunner("here", "127.0.0.1", tracker.port, n_parallel=1, timeout=120)
options = autotvm.measure_option(autotvm.LocalBuilder(timeout=120, n_parallel=1), runner)
dense = relay.nn.dense(relay.var("x", shape=(16, 64)), relay.var("w", shape=(32, 64)))
task = autotvm.task.extract_from_program(tvm.IRModule.from_expr(dense), target="llvm", params={})[0]
"""
_TUNE = "autotvm.tuner.GridSearchTuner(task).tune(16, options)"


def measure() -> list[tuple[str, float, float]]:
    with timed_kernel() as kernel:
        kernel.check(_SETUP)
        ratio = median_ratio(kernel, f"%%tvmdebug\n{_TUNE}", _TUNE, 9)
        kernel.check("server.terminate(); tracker.terminate()")
    return [("16 AutoTVM trials, watched against plain", ratio, 1.02)]
