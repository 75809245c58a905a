"""Searches run in a fresh process once a driver has started, and where there is no `fork`.

PoCL opens no device, so a file stands for one.
"""

import os

import pytest

from tests.kernel import started_kernel
from tests.search.test_compare import NEGATING_PASS, ROUNDING, RUN
from tests.trial.helpers import MALI, RELAX, cell, ends_soon, failed

FORCE = """
    from tvm_nbdebug.trial import fork, worker
    device = open("gpu0", "w")
    fork.GPU_DEVICES += (__import__("os").path.realpath("gpu0"),)
"""
WORKER = "worker.WorkerChild._shared.process.pid"


@pytest.fixture
def forkless(tmp_path):
    """A kernel that lacks `os.fork`, as does every Python that it starts."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import os\ndel os.fork")
    paths = os.pathsep.join([str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])])
    with started_kernel(tmp_path, PYTHONPATH=paths) as kernel:
        kernel.check("from tvm_nbdebug.trial import worker")
        yield kernel
        pid = int(kernel.check(WORKER).value)
    assert ends_soon(pid)


@pytest.mark.system
@pytest.mark.relay
def test_every_search_works_after_opencl_has_started_and_one_worker_serves_them_all(tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.check(cell(FORCE, "import pyopencl\nqueue = pyopencl.CommandQueue(pyopencl.create_some_context(False))"))
        failed(kernel, MALI, "queue.finish()")
        report = kernel.check("%tvmdebug verify").report
        assert report.hints[0].fix.outcome.startswith("Only part of it ran: queue cannot be sent")
        assert report.notices[-1].endswith("queue.")
        worker = kernel.check(WORKER).value
        assert kernel.check("%tvmdebug reduce").report.reduced.operators == 1

        run = "with tvm.transform.PassContext(opt_level=3):\n    out = relay.create_executor('graph', mod, tvm.cpu(), 'llvm').evaluate()(data)"
        kernel.check(cell(ROUNDING, run))
        finding = kernel.check("%tvmdebug compare").report.hints[0]
        assert (finding.title, finding.fix.status) == ("SimplifyExpr changes the result", "matches")

        tidy = "tidy = tvm.transform.Sequential([relay.transform.InferType(), relay.transform.FoldConstant()])"
        failed(kernel, tidy, "relay.build(tidy(tvm.IRModule.from_expr(relay.exp(x))), 'lvm')")
        report = kernel.check("%tvmdebug verify").report
        assert (report.hints[0].fix.status, report.notices) == ("matches", [])
        assert kernel.check(WORKER).value == worker


@pytest.mark.system
@pytest.mark.relax
def test_a_pass_is_made_again_from_its_code_or_is_named(tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.check(FORCE)
        kernel.check(cell(RELAX, NEGATING_PASS, "mod = speed_up(mod)", RUN))
        assert kernel.check("%tvmdebug compare").report.hints[0].title == "Your pass speed_up changes the result"
        local = """
            def prepare(mod):
                @tvm.transform.module_pass(opt_level=0)
                def hidden(module, context):
                    raise ValueError("no")
                return hidden(mod)
            prepare(mod)
        """
        failed(kernel, local)
        assert "the pass hidden cannot be sent" in kernel.run("%tvmdebug reduce").stream("stderr")


@pytest.mark.system
@pytest.mark.relay
def test_without_fork_each_search_works_and_writes_nothing(forkless, tmp_path):
    failed(forkless, MALI, "lib.export_library('model.tar')")
    fix = forkless.check("%tvmdebug verify").report.hints[0].fix
    assert fix.status == "matches", (fix.outcome, fix.code)
    assert not (tmp_path / "model.tar").exists()
    assert forkless.check("%tvmdebug reduce").report.reduced.operators == 1

    failed(forkless, "relay.nn.softmax(relay.exp(x), axis=1.0)")
    assert "axis=1.0" in forkless.check("%tvmdebug reduce").report.reduced.code

    run = "with tvm.transform.PassContext(opt_level=3):\n    out = relay.create_executor('graph', mod, tvm.cpu(), 'llvm').evaluate()(data)"
    forkless.check(cell(ROUNDING, run))
    finding = forkless.check("%tvmdebug compare").report.hints[0]
    assert (finding.title, finding.fix.status) == ("SimplifyExpr changes the result", "matches")


@pytest.mark.system
@pytest.mark.relax
def test_without_fork_a_fix_that_cannot_be_run_is_tried_on_the_job(forkless):
    code = """
        builder = relax.BlockBuilder()
        x = relax.Var("x", R.Tensor((2, 5), "float32"))
        built = tvm.compile(module_of([x], relax.op.cumsum(relax.op.exp(x) > relax.const(1.0), axis=1)), "llvm")
    """
    failed(forkless, RELAX, code)
    report = forkless.check("%tvmdebug investigate").report
    assert report.hints[0].title == "cumsum fails on bool, but not on int64"
    assert report.hints[0].fix.status == "suggested"
    assert next(row for row in report.experiments if "with that change" in row.change).outcome == "works"
    forkless.check(report.hints[0].fix.code)


@pytest.mark.system
@pytest.mark.relax
def test_without_fork_a_trial_may_crash_or_hang(forkless):
    trials = """
        import ctypes, os, time, tvm
        from tvm_nbdebug.search.attempt import trial
        from tvm_nbdebug.trial.budget import Budget
        works = [os.getpid, os.getpid, lambda: ctypes.string_at(1), lambda: time.sleep(600), os.getpid]
        first, second, crash, hang, last = [trial(w, Budget(600), at_most=1 if i == 3 else 60) for i, w in enumerate(works)]
        first.value == second.value != last.value, crash.kind, crash.detail[:7], hang.kind, last.kind
    """
    assert forkless.check(trials).value == "(True, 'crashed', 'SIGSEGV', 'timed-out', 'passed')"
