"""Profile against 48 trials of MetaSchedule, on a feed-forward block. It needs current TVM and `xgboost`."""

import tempfile
import time
from functools import partial

import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
from tvm.s_tir import meta_schedule as ms

import tvm_nbdebug
from benchmarks.profile import Figure, parsed
from tvm_nbdebug.trial.timing import race

_TRIALS = 48


def measure() -> list[Figure]:
    nodes = "a = MatMul(x, u) b = Erf(a) c = MatMul(b, v) y = Add(c, x)"
    model, feed = parsed((128, 320), nodes, {"u": (320, 1280), "v": (1280, 320)})
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), "num-cores": 1})
    started = time.monotonic()
    fix, variables = tvm_nbdebug.profile(model, feed).hints[0].fix, {}
    profiled = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, target:
        module = relax.get_pipeline("zero")(from_onnx(model))
        builder = ms.builder.LocalBuilder(timeout_sec=300)  # a worker's imports alone can take the default 30 s
        each = _TRIALS // 2
        records = ms.relax_integration.tune_relax(module, {}, target, folder, _TRIALS, each, builder=builder)
        assert len(records.get_all_tuning_records()) > each, "most trials have failed"
        module = relax.transform.MetaScheduleApplyDatabase(folder)(module)
    tuned = time.monotonic()
    exec(fix.code, variables)
    builds = variables["build_faster"](from_onnx(model)), tvm.compile(module, target)
    runs = [partial(relax.VirtualMachine(built, tvm.cpu())["main"], tvm.runtime.tensor(feed["x"])) for built in builds]
    ours, theirs = race(runs, time.thread_time, 3)
    return [
        ("Profile's fix, against the model that MetaSchedule tuned", ours.least / theirs.least, 1),
        ("Profile's search, against MetaSchedule's", (profiled - started) / (tuned - profiled), 0.1),
    ]
