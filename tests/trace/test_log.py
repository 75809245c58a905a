import tracemalloc

import pytest

from tvm_nbdebug.hints import add_hints
from tvm_nbdebug.trace import notices
from tvm_nbdebug.trace.log import MAX_REPORTS, read_log, read_pieces
from tvm_nbdebug.trace.paste import PAGE
from tvm_nbdebug.trace.traces import MAX_FRAMES

HEADING = "Traceback (most recent call last):\n"
USER = '  File "run.py", line 3, in <module>\n    main()\n'
TVM = '  File "/x/python/tvm/relay/frontend/onnx.py", line 9, in convert\n    check(node)\n'


def failure(message="bad node"):
    return f"{HEADING}{USER}{TVM}ValueError: {message}\n"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Build finished.\n1: first step\n2: second step\nError rate: 0.02\nerror: 0.001",
        "[10:00:00] /x/src/te/schedule/bound.cc:119: Warning: not in feed graph",
        "try:\n    build()\nexcept TVMError:\n    pass",
        "No: 1 result: MeasureResult(costs=(0.1,), error_no=0, all_cost=1.0, timestamp=1.0)",
    ],
)
def test_text_without_a_failure(text):
    assert read_log(text) == []


def test_failures_come_in_order_and_repeats_are_counted():
    reports = read_log(failure("a at 0x7f0011223344") + failure("b") + failure("a at 0x7f0055667788"))
    assert [(report.error.message[0], report.occurrences) for report in reports] == [("a", 2), ("b", 1)]
    assert reports[1].traceback == failure("b").strip()


def test_a_quote_of_the_error_is_not_another_failure():
    (report,) = read_log(f"ValueError: bad node\n\nI tried this:\n{failure()}\nI see it too:\nValueError: bad node")
    assert (len(report.frames), report.occurrences) == (2, 1)


def test_an_error_without_frames_or_words_is_still_a_failure():
    assert [report.error.type for report in read_log(f"{failure()}\n" + "ok\n" * 9 + "TimeoutError")] == [
        "ValueError",
        "TimeoutError",
    ]


def test_the_cause_is_the_root_and_gains_the_way_to_it():
    catcher = '  File "run.py", line 7, in main\n    load()\n'
    (report,) = read_log(
        f"{HEADING}{catcher}{TVM}ValueError: bad node\n\n"
        "The above exception was the direct cause of the following exception:\n\n"
        f"{HEADING}{USER}{catcher}RuntimeError: import failed\n"
    )
    assert (report.error.type, [frame.function for frame in report.frames]) == (
        "ValueError",
        ["<module>", "main", "convert"],
    )
    assert [(cause.error.type, len(cause.frames)) for cause in report.causes] == [("RuntimeError", 1)]


def test_a_handled_lookup_is_not_the_root():
    handling = "\nDuring handling of the above exception, another exception occurred:\n\n"
    (report,) = read_log(f"{HEADING}{TVM}KeyError: 'x'\n{handling}{failure()}")
    assert (report.error.type, report.causes[0].error.type) == ("ValueError", "KeyError")


def test_a_host_s_follow_up_error_is_printed_with_the_failure():
    (report,) = read_log(f"{failure()}{HEADING}{USER}RuntimeError: the worker died\n")
    assert (report.error.type, report.causes[0].error.message) == ("ValueError", "the worker died")


def test_a_parent_process_s_complaint_belongs_to_the_failure_however_far_below():
    parent = f"{HEADING}{USER}subprocess.CalledProcessError: Command 'make' returned non-zero exit status 1.\n"
    (report,) = read_log(failure() + "\n" + "cleaning up\n" * 200 + parent)
    assert (report.error.type, report.causes[0].error.type) == ("ValueError", "CalledProcessError")
    assert len(read_log(parent + "\n" + "cleaning up\n" * 200 + failure())) == 2


def test_a_traceback_quoted_after_an_error_s_own_words():
    (report,) = read_log(failure(f"no device after 5 tries, last_error:{HEADING}  0: TVMFuncCall\nTVMError: refused"))
    assert (report.error.message, report.frames[-1].function) == ("refused", "TVMFuncCall")


def test_relay_s_last_diagnostic_keeps_those_before_it():
    said = "dense: the weight has 3 columns\nThe type inference pass was unable to infer a type for this expression."
    (report,) = read_log(f"I get this:\n{said}\n{HEADING}{USER}DiagnosticError: error diagnostics were emitted")
    assert (report.error.type, report.error.message) == ("DiagnosticError", said)


def test_a_schedule_error_goes_on_after_an_empty_line():
    message = "An error occurred in the schedule primitive 'fuse'.\n\nThe IR with diagnostic is:\nError message: why"
    assert read_log(f"{HEADING}{USER}ScheduleError: {message}")[0].error.message == message


def test_a_debug_build_s_second_print_of_its_frames_stays_out_of_the_stack():
    in_python_s_form = '  File "/x/src/relay/a.cc", line 7, in tvm::relay::Fold(int)\n    ICHECK(ok);\n'
    numbered = "  1: TVMFuncCall\n  0: tvm::relay::Fold(int)\n        at /x/src/relay/a.cc:7\n"
    (report,) = read_log(f"{HEADING}{USER}{in_python_s_form}InternalError: {HEADING}{numbered}InternalError: not ok")
    assert [frame.function for frame in report.frames] == ["<module>", "TVMFuncCall", "tvm::relay::Fold"]
    assert report.frames[-1].source.text == "ICHECK(ok);"
    assert [len(cause.frames) for cause in report.causes] == [1]


def test_a_browser_s_record_of_a_fatal_error():
    (report,) = read_log("app.js:15 [FATAL] /x/mlc-llm/cpp/serve/engine.cc:33: ValueError: no such model")
    assert (report.error.type, report.error.message, report.layer) == ("ValueError", "no such model", "runtime")


def test_a_destructor_s_failure_is_printed_with_the_failure():
    uncaught = "terminate called after throwing an instance of 'dmlc::Error'\n  what():  src/runtime/pool.cc:9: in use"
    (report,) = read_log(failure() + uncaught)
    assert (report.error.type, report.causes[0].error.message) == ("ValueError", "in use")


def test_each_failed_measurement_is_a_failure():
    result = "No: 1 result: MeasureResult(costs=({},), error_no={}, all_cost=1.0, timestamp=1.0)\n"
    silent, timed_out = read_log(result.format("''", 7) + result.format("TimeoutError()", 6))
    assert (silent.error.message, timed_out.error.type) == ("MeasureResult(error_no=7)", "TimeoutError")


def test_an_error_class_may_have_any_name():
    assert read_log(f"{HEADING}{TVM}queue.Empty\n")[0].error.type == "Empty"


def test_tvm_s_warnings_become_the_output():
    warning = "[10:00:00] /x/src/target/llvm/llvm_instance.cc:226: Warning: unknown cpu"
    assert read_log(f"loading\n{warning}\n{failure()}")[0].output == warning


def test_another_log_record_ends_a_message():
    assert read_log(f"{failure()}2024-01-02 03:04:05,678 INFO shutting down")[0].error.message == "bad node"


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (f"{TVM}ValueError: x", notices.CUT_HEAD),
        (f"{HEADING}{USER}{TVM}", notices.CUT_TAIL),
        (f"{HEADING}{TVM}TVMError: {HEADING}  7: TVMFuncCall\n  6: tvm::relay::Fo", notices.CUT_TAIL),
        ("TVMError: x\nStack trace returned 9 entries:\n[bt] (0) libtvm.so(TVMFuncCall+0x1)", notices.CUT_TAIL),
        (f"{HEADING}{USER}  ...\n{TVM}ValueError: x", notices.CUT_MIDDLE),
    ],
)
def test_a_cut_log_says_so(text, notice):
    assert read_log(text)[0].notices == [notice]


def test_a_failure_across_two_pages():
    padding = "x" * 99 + "\n"
    (report,) = read_log(padding * (PAGE // 100) + failure())
    assert (len(report.frames), report.notices) == (2, [])


def test_limits_keep_the_end_and_say_what_they_left_out():
    reports = read_log("".join(failure(f"node {n}") for n in range(MAX_REPORTS + 3)))
    assert (len(reports), reports[-1].error.message) == (MAX_REPORTS, f"node {MAX_REPORTS + 2}")
    assert "3 before this" in reports[-1].notices[0]
    (deep,) = read_log(f"{HEADING}{USER * (MAX_FRAMES + 4)}{TVM}RecursionError: deep")
    assert (len(deep.frames), deep.frames[-1].function) == (MAX_FRAMES, "convert")
    assert "5 in the middle" in deep.notices[0]


def test_a_long_message_keeps_both_ends():
    (report,) = read_log(failure("IR:\n" + "  %1 = add(%0, %0);\n" * 50_000 + "Error message: the reason"))
    assert report.error.message.startswith("IR:")
    assert report.error.message.endswith("the reason")


@pytest.mark.parametrize(
    "piece", ["tvm::runtime::Array<" * 5000, failure("x" * 1000) * 10], ids=["one line", "repeats"]
)
def test_memory_does_not_grow_with_the_log(piece):
    def peak(count):
        tracemalloc.start()
        read_pieces(piece for _ in range(count))
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    assert peak(100) < peak(10) + (1 << 19)


FAILED = 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    go()\nRuntimeError: it broke\n'
IGNORED = (
    "Exception ignored in: <function Pool.__del__ at 0x7f00>\nTraceback (most recent call last):\n"
    '  File "/env/site-packages/tvm/rpc/server.py", line 5, in __del__\n    self.stop()\nAttributeError: no proc\n'
)
LOGGED = "[09:00:00] /tvm/src/target/llvm/llvm_instance.cc:226: Error: `-mcpu=z` is not valid in `-mtriple=x86_64`\n"


@pytest.mark.parametrize("log", [FAILED + IGNORED, IGNORED + FAILED, LOGGED + "\n" * 9 + FAILED])
def test_noise_beside_a_failure_does_not_lead(log):
    assert [report.error.message for report in read_log(log)] == ["it broke"]


def test_a_logged_error_is_the_failure_of_a_log_without_another():
    (report,) = read_log(f"building\n{LOGGED}done\n")
    assert (report.layer, report.error.message) == ("target", "`-mcpu=z` is not valid in `-mtriple=x86_64`")


def test_a_last_line_needs_no_newline():
    log = "".join(f"node3 | {line}\n" for line in [*FAILED.splitlines(), "second line"])
    assert read_log(log.rstrip())[0].error == read_log(log)[0].error
    assert read_log(log)[0].error.message == "it broke\nsecond line"


def test_a_log_that_is_cut_before_its_message_still_tells_of_an_old_name():
    log = "AttributeError   Traceback (most recent call last)\nCell In[1], line 2\n----> 2 k = tvm.reduce_axis((0, 4))"
    hint = add_hints(read_log(log)[0]).hints[0]
    assert ("`tvm.te.reduce_axis`" in hint.explanation, hint.confidence) == (True, "medium")
