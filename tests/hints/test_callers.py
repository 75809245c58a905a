"""A log blames, and advises, only the code that it shows."""

import pytest

from tvm_nbdebug.hints import add_hints
from tvm_nbdebug.trace.log import read_log

USER = 'Traceback (most recent call last):\n  File "serve.py", line 3, in <module>\n    start()\n'
LOWERING = """\
  File "/venv/site-packages/vllm/worker/runner.py", line 8, in warm_up
    kernel()
  File "/venv/site-packages/tilelang/engine/lower.py", line 70, in lower
    mod = tilelang.transform.LowerTileOp()(mod)
  File "/venv/site-packages/tilelang/3rdparty/tvm/python/tvm/ir/transform.py", line 238, in __call__
    return _ffi_transform_api.RunPass(self, mod)
InternalError: Check failed: (block) is false
"""


def explain(text):
    return add_hints(read_log(text)[0])


def test_a_package_that_called_tvm_is_named_with_its_pass_and_gets_no_advice_on_passes():
    report = explain(USER + LOWERING)
    assert (report.failed_pass, report.layer) == ("tl.LowerTileOp", "tir")
    assert report.notices == ["It was `tilelang` that called TVM, for `vllm`."]
    assert "PassContext" not in report.hints[0].explanation


def test_only_a_log_with_a_frame_of_the_users_blames_their_program():
    error = "ScheduleError: An error occurred in the schedule primitive 'split'.\nError message: The loop is bound."
    assert [explain(text).hints[0].fault for text in (USER + error, error)] == ["user", "unknown"]


def test_ipythons_frames_are_in_no_layer_of_tvm():
    timed = '  File "/venv/site-packages/IPython/core/magics/execution.py", line 9, in time\n    exec(code)\n'
    assert explain(USER + timed + LOWERING).frames[1].layer == "other"


@pytest.mark.parametrize("names", ["Foo, Bar. Does anyone, by chance, know?", "['Foo', 'Bar'] so, help", "Foo, Bar, any ideas"])  # fmt: skip
def test_prose_after_a_list_of_operators_is_no_operator(names):
    report = explain(
        f"tvm.error.OpNotImplemented: The following operators are not supported for frontend ONNX: {names}"
    )
    assert report.hints[0].title.endswith("no converter for `Foo`, `Bar`")
