"""Once a driver has started, searches run in a fresh process. PoCL opens no device, so a file stands for one."""

import pytest

from tests.kernel import started_kernel
from tests.search.test_compare import NEGATING_PASS, ROUNDING, RUN
from tests.trial.helpers import MALI, RELAX, cell, failed

FORCE = """
    from tvm_nbdebug.trial import fork, worker
    device = open("gpu0", "w")
    fork.GPU_DEVICES += (__import__("os").path.realpath("gpu0"),)
"""
WORKER = "worker.RemoteChild._worker[0].pid"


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
