"""The three tuners of TVM 0.19, with a few real trials and an RPC server on the loopback address."""

import pytest

from tests.kernel import started_kernel
from tests.tuning.notes import FOREIGN, explain, note

pytestmark = [pytest.mark.relay, pytest.mark.whole]

SETUP = f"""
import tvm
from tvm import auto_scheduler, autotvm, relay, rpc, te

def dense(units):
    return tvm.IRModule.from_expr(relay.nn.dense(relay.var("x", shape=(2, 8)), relay.var("w", shape=(units, 8))))

mod, foreign = dense(4), "llvm -mtriple={FOREIGN}-linux-gnu"
"""
BOARD = """
from tvm.rpc.tracker import Tracker
tracker = Tracker("127.0.0.1", 9400, 9900, silent=True)
server = rpc.Server("127.0.0.1", 9400, 9900, key="board", tracker_addr=("127.0.0.1", tracker.port), silent=True)
runner = autotvm.RPCRunner("board", "127.0.0.1", tracker.port, n_parallel=1, number=1, repeat=1, timeout=120)
"""
TUNE = """
task = autotvm.task.extract_from_program(mod, target={target}, params={{}})[0]
options = autotvm.measure_option(autotvm.LocalBuilder(timeout={seconds}, n_parallel=1), runner)
autotvm.tuner.GridSearchTuner(task).tune(1, options, callbacks=[autotvm.callback.log_to_file({log!r})])
"""


@pytest.fixture
def board(kernel):
    kernel.check(SETUP + BOARD)
    yield
    kernel.check("server.terminate(); tracker.terminate()")


def unused(kernel, log, build, tuner="autotvm.apply_history_best({!r})"):
    report = note(kernel, f"with {tuner.format(log)}:\n    lib = relay.build({build})")
    return [row[1] for hint in report.hints if hint.id == "records-unused" for row in hint.table[1:]] if report else []


@pytest.mark.usefixtures("board")
def test_timeouts_their_fix_and_the_builds_that_follow(kernel, tmp_path):
    log = str(tmp_path / "tuning.log")
    report = note(kernel, TUNE.format(target='"llvm"', seconds=0.01, log=log))
    (hint,) = report.hints
    assert hint.table == [["task", "build timed out"], ["dense_nopack.x86 (2, 8) (4, 8)", "1"]]
    assert explain(log).hints[0].table == hint.table
    assert unused(kernel, log, "mod, 'llvm'")[0].startswith("its one trial failed")

    assert "timeout=120" in hint.fix.diff
    assert note(kernel, hint.fix.code) is None
    assert unused(kernel, log, "mod, 'llvm'") == []
    assert unused(kernel, log, "dense(16), 'llvm'") == ["no record"]
    assert unused(kernel, log, "mod, 'opencl'")[0].startswith("tuned for another target: llvm")


@pytest.mark.usefixtures("board")
def test_a_target_that_the_server_cannot_run(kernel, tmp_path):
    log = str(tmp_path / "tuning.log")
    report = note(kernel, TUNE.format(target="foreign", seconds=120, log=log))
    assert (report.error.type, report.layer) == ("RPCError", "rpc")
    assert "load_module" in [frame.function for frame in report.frames]
    assert [f"The target is `{FOREIGN}`" in hint.explanation for hint in report.hints] == [True]
    assert not report.hints[0].fix  # what the board is cannot be known
    assert unused(kernel, log, "mod, foreign") == [f"its one trial failed, with the target {FOREIGN}-linux-gnu"]

    kernel.check("server.terminate()\nserver = rpc.Server('127.0.0.1', 9400, 9900, silent=True)")
    cell = "lib.export_library('net.tar')\nremote = rpc.connect('127.0.0.1', server.port)\n"
    hints = kernel.run(f"%%tvmdebug\n{cell}remote.upload('net.tar')\nremote.load_module('net.tar')").report.hints
    assert [hint.title for hint in hints] == [f"`net.tar` is compiled for {FOREIGN}, and the server cannot load it"]


def test_the_auto_scheduler(kernel, tmp_path):
    log = str(tmp_path / "sketches.json")
    kernel.check(f"""{SETUP}
def toolchain(*arguments):
    raise ValueError("no toolchain")
toolchain.output_format = "tar"
(task,), _ = auto_scheduler.extract_tasks(mod, None, "llvm")
search = {{"sample_init_min_population": 2, "evolutionary_search_population": 2, "evolutionary_search_num_iters": 0}}
policy = auto_scheduler.SketchPolicy(task, auto_scheduler.RandomModel(), search, seed=1, verbose=0)
builder = auto_scheduler.LocalBuilder(120, 1, toolchain)
""")
    options = f"2, builder=builder, measure_callbacks=[auto_scheduler.RecordToFile({log!r})], verbose=0"
    report = note(kernel, f"task.tune(auto_scheduler.TuningOptions({options}), policy)")
    assert (report.error.type, report.error.message) == ("ValueError", "no toolchain"), report.traceback
    assert report.hints[0].title == explain(log).hints[0].title
    assert report.hints[0].title.endswith("2 tuning trials failed: build failed")
    context = "auto_scheduler.ApplyHistoryBest({!r}), tvm.transform.PassContext(3, config={{'relay.backend.use_auto_scheduler': True}})"
    assert unused(kernel, log, "mod, 'llvm'", context)[0].startswith("all 2 trials failed")


def test_a_target_for_a_board_that_is_measured_here_is_tuned_again_for_this_machine(kernel, tmp_path):
    kernel.check(f"{SETUP}\nrunner = autotvm.LocalRunner(number=1, repeat=1, timeout=120)")
    tune = TUNE.format(target=f'"llvm -mtriple={FOREIGN}-linux-gnu"', seconds=120, log=str(tmp_path / "log"))
    (hint,) = note(kernel, tune).hints
    assert 'target="llvm"' in hint.fix.code
    assert note(kernel, hint.fix.code) is None


def test_a_runner_whose_session_expires_has_timed_out(kernel, tmp_path):
    kernel.check(f"{SETUP}\nrunner = autotvm.LocalRunner(timeout=1, repeat=1, min_repeat_ms=3000)")
    report = note(kernel, TUNE.format(target='"llvm"', seconds=120, log=str(tmp_path / "log")))
    assert report.hints[0].title.endswith("run timed out")
    assert "LocalRunner(timeout=120" in report.hints[0].fix.diff
    assert not report.replayable  # there is no job, so no button could do anything


def test_meta_schedule_and_the_build_from_its_database(tmp_path):
    setup = """
import sys, types
sys.modules.setdefault("tvm.tir.tensor_intrin", types.ModuleType(""))  # parsing them takes a minute
from tvm import meta_schedule as ms
target = tvm.target.Target("llvm -num-cores=1")
space = ms.space_generator.ScheduleFn(lambda sch: sch.unroll(sch.get_loops("T_matmul_NT")[0]), sch_rules=[], postprocs=[], mutator_probs={})
quick = dict(space=space, strategy="replay-trace", cost_model="random", num_tuning_cores=1)
def build(mod, target, params):
    return tvm.build(mod, target=target)
"""
    tune = "database = ms.relay_integration.tune_relay(mod, {}, target, 'work', 1, builder=ms.builder.LocalBuilder(f_build=build, timeout_sec=0.01), **quick)"

    def unused(model):
        report = note(kernel, f"lib = ms.relay_integration.compile_relay(database, {model}, target, {{}})")
        return report and report.hints[0].table[1:]

    with started_kernel(tmp_path) as kernel:
        kernel.check(SETUP + setup)
        (hint,) = note(kernel, tune).hints
        assert hint.table == explain(tmp_path / "work").hints[0].table
        assert unused("mod") == [["fused_nn_dense", "its one trial failed"]]
        assert note(kernel, hint.fix.code) is None
        assert (unused("mod"), unused("dense(16)")) == (None, [["fused_nn_dense", "no record"]])


def test_a_runner_that_dies_has_not_timed_out_and_its_stderr_says_why(kernel, tmp_path):
    loader = "def loader(*_):\n    import os\n    os.write(2, b'undefined symbol: cblas_sgemm\\n')\n    os._exit(127)"
    kernel.check(f"{SETUP}\n{loader}\nrunner = autotvm.LocalRunner(timeout=120, module_loader=loader)")
    report = note(kernel, TUNE.format(target='"llvm"', seconds=120, log=str(tmp_path / "log")))
    assert any(hint.title.endswith("run failed") and not hint.fix for hint in report.hints)
    assert any("`cblas_sgemm`" in hint.explanation for hint in report.hints)
