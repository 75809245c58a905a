from tests.render import samples
from tvm_nbdebug.render.stack import Stack
from tvm_nbdebug.report import Error, Frame, Report


def layout(report):
    return [(run.layer, run.indices) for run in Stack.of(report).runs()]


def test_plumbing_joins_its_caller_unless_it_crosses_into_another_layer_and_language():
    assert layout(samples.failure()) == [
        ("user", [0]),
        ("driver", [1]),
        ("ffi", [2, 3]),
        ("te-compiler", [4, 5, 6, 7]),
        ("ffi", [8]),
        ("topi-schedule", [9, 10]),
    ]


def test_a_stack_of_nothing_but_plumbing_is_one_run():
    frames = [Frame("native", "TVMFuncCall", layer="ffi", plumbing=True)] * 3
    assert layout(Report(Error(None, ""), frames=frames)) == [("ffi", [0, 1, 2])]


def test_the_failing_frame_and_a_frame_with_a_hint_are_never_folded():
    report = samples.failure()
    report.failing_frame, report.hints[0].frame = 5, 3
    stack = Stack.of(report)
    assert [index for index in range(len(report.frames)) if stack.is_folded(index)] == [2, 6, 8]


def test_a_failing_frame_that_does_not_exist_opens_the_innermost_run():
    report = samples.failure()
    report.failing_frame = 99
    stack = Stack.of(report)
    assert [run.layer for run in stack.runs() if stack.starts_open(run)] == ["topi-schedule"]


def test_a_cut_stack_keeps_its_outermost_frames_and_those_round_the_failure():
    report = samples.large(frames=1000)
    report.failing_frame = 500
    assert Stack.of(report).nearest(12) == {0, 1, 2, *range(496, 505)}
