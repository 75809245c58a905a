"""A build that does not end: its live line, its report, and Investigate."""

import pytest

from tests.trial.helpers import RELAX, cell, has_children

pytestmark = pytest.mark.relax

#: `sleep` stands for native code: Ctrl-C does not end it, and it lets go of the GIL.
DAWDLING = """
    import ctypes, time

    @tvm.transform.module_pass(opt_level=0)
    def Dawdle(module, context):
        end = time.monotonic() + {seconds}
        while time.monotonic() < end:
            ctypes.CDLL(None).usleep(50_000)
        return module

    x = relax.Var("x", R.Tensor((3,), "float32"))
    built = tvm.compile(Dawdle(module_of([x], relax.op.exp(x))), "llvm")
"""


def lines(result):
    """What the live line has said, where it has no text as None."""
    shown = result.of_type("display_data", "update_display_data")
    return [c["data"].get("text/plain") for c in shown if "line" in c.get("transient", {}).get("display_id", "")]


def test_a_time_out_leaves_a_report_that_can_be_investigated(kernel):
    kernel.check(cell(RELAX))
    result = kernel.run(cell(DAWDLING.format(seconds=600), options="--isolate --timeout=5"), interactive=True)
    report = result.report
    assert (result.error["ename"], report.failed_pass, report.hints[0].table[1][0]) == (
        "TimeoutError",
        "Dawdle",
        "`Dawdle`",
    )
    assert ("now in Dawdle for" in lines(result)[0], lines(result)[-1]) == (True, None)
    assert not has_children(kernel)


@pytest.mark.whole
def test_the_pass_that_takes_too_long_is_found(kernel):
    kernel.check(cell(RELAX))
    kernel.run(cell(DAWDLING.format(seconds=600), options="--isolate --timeout=3"))
    finding = kernel.check("%tvmdebug investigate").report.hints[0]
    assert (finding.title, finding.fix.status) == ("Your pass Dawdle makes it slow", "matches")


@pytest.mark.parametrize("options", ["", "--isolate"])
def test_ctrl_c_after_a_long_wait_is_still_an_interrupt_and_leaves_a_report(kernel, options):
    pressed = []

    def press(message):
        if "taken 6 s" in message["content"].get("data", {}).get("text/plain", "") and not pressed:
            pressed.append(kernel.manager.interrupt_kernel())

    kernel.check(cell(RELAX))
    result = kernel.run(cell(DAWDLING.format(seconds=8), options=options), interactive=True, on_output=press)
    report = result.report
    assert (result.error["ename"], report.error.type, report.failed_pass) == (*["KeyboardInterrupt"] * 2, "Dawdle")
    assert (report.replayable, report.stopped_after > 5, lines(result)[-1]) == (True, True, None)
    assert any(frame.function == "Dawdle" for frame in report.frames)


def test_a_quick_build_has_no_line(kernel):
    assert not lines(kernel.run(cell(RELAX, DAWDLING.format(seconds=0)), interactive=True))
