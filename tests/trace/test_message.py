from tvm_nbdebug.report import Cause, Error
from tvm_nbdebug.trace.message import split_message

STACK = "Traceback (most recent call last):\n  1: TVMFuncCall\n  0: tvm::tir::Verify(tvm::IRModule)\n"


def test_a_plain_message_is_kept_whole():
    text = "I cannot do that.\n\nValueError: neither can my caller\n1: first\n$ try this"
    assert split_message("KeyError", text) == [Cause(Error("KeyError", text))]
    assert split_message("AssertionError", "") == [Cause(Error("AssertionError", ""))]


def test_native_frames_leave_the_class_as_it_is():
    (cause,) = split_message("TVMError", f'{STACK}  File "/x/verify.cc", line 7\nRuntimeError: unbound')
    assert cause.error == Error("TVMError", "unbound", raised_at="/x/verify.cc:7")
    assert [frame.function for frame in cause.frames] == ["TVMFuncCall", "tvm::tir::Verify"]


def test_lines_that_tvm_moved_among_the_frames_go_back():
    (cause,) = split_message("TVMError", f'{STACK}  third\n  second\n  File "/x/verify.cc", line 7\nTVMError: first')
    assert cause.error.message.split() == ["first", "second", "third"]


def test_a_python_callback_s_error_is_the_root_cause():
    root, wrapper = split_message("TVMError", f'{STACK}  File "a.py", line 2, in f\n    g()\nKeyError: 3')
    assert (root.error.type, len(root.frames), wrapper.error.type) == ("KeyError", 3, "TVMError")


def test_a_bare_stack_comes_outermost_first():
    (cause,) = split_message(None, "Stack trace:\n  0: tvm::tir::Verify()\n  1: TVMFuncCall\n")
    assert [frame.function for frame in cause.frames] == ["TVMFuncCall", "tvm::tir::Verify"]
