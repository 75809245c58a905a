"""Each file in logs/ is written after one of TVM's printers, or of a tool that wraps them."""

from pathlib import Path

import pytest

from tvm_nbdebug.trace.log import read_log

LOGS = Path(__file__).parent / "logs"

# name: class, start of the message, layer, and the last part of each frame's name, outermost first
EXPECTED = {
    "android-tombstone": ("InternalError", "Check failed: (err_code", "runtime", "AllocDataSpace abort"),
    "callback-chained": ("TVMError", "Check failed: found_attach", "tir", "<module> build LowerInternal <unknown> lower TVMFuncCall InferBound"),
    "diagnostics": ("DiagnosticError", "The Relay type checker", "type-inference", ""),
    "dmlc-printed-twice": ("TVMError", "Check failed: match", "tir", "<module> lower check_call TVMFuncCall InferBound ~LogMessageFatal"),
    "gdb": (None, "Segmentation fault", "graph-pass", "TVMFuncCall VisitExpr_"),
    "ipython-5": ("TVMError", "Check failed: bf", "codegen", "<module> build __call__"),
    "ipython-9": ("InternalError", "Parameter expression", "graph-pass", "<module> compile __call__ operator() Match"),
    "llvm-abort": (None, "LLVM ERROR: Cannot select", "codegen", "<module> build __call__"),
    "macos-bt": ("TVMError", "Check failed: ret == 0", "runtime", "<module> __call__ 0x0 TVMFuncCall ~LogMessageFatal"),
    "measure-instantiation": ("InstantiationError", "Skipped because", "tuning", ""),
    "measure-result": ("TVMError", "Check failed: code", "rpc", "TVMFuncCall CallFunc"),
    "pytest-long": ("TVMError", "relay.concatenate", "type-inference", "test_dense build __call__ raise_last_ffi_error Solve ConcatenateRel"),
    "rich": ("OpNotImplemented", "The following operators", "frontend", "main from_onnx"),
    "rpc-callback-old": ("TVMError", "Check failed: f != nullptr", "runtime", "<module> load_module check_call TVMFuncCall HandleUntilReturnEvent cfun load ImportModuleBlob StackTrace"),
    "rpc-nested": ("RPCError", "Check failed: (e == CL_SUCCESS)", "runtime", "<module> run __call__ TVMFuncCall operator() HandleReturn … Run operator()"),
    "schedule-error": ("ScheduleError", "An error occurred in the schedule", "tir", "<module> vectorize TVMFuncCall Vectorize"),
    "segfault": (None, "Segmentation fault", "graph-pass", "_PyEval_EvalFrameDefault operator() VisitExpr_ 0x00007f0000009000"),
    "uncaught-ffi": ("InternalError", "Check failed: (func.has_value())", "runtime", "main InitFuncPool"),
}  # fmt: skip


def read(name):
    (report,) = read_log((LOGS / f"{name}.txt").read_text(encoding="utf-8"))
    return report


@pytest.mark.parametrize("name", sorted(path.stem for path in LOGS.iterdir()))
def test_format(name):
    type_name, message, layer, functions = EXPECTED[name]
    report = read(name)
    assert (report.error.type, report.layer, report.notices) == (type_name, layer, [])
    assert report.error.message.startswith(message)
    assert [frame.function.replace("::", ".").split(".")[-1] for frame in report.frames] == functions.split()


def test_the_throw_site_is_no_frame_but_locates_the_innermost_one():
    report = read("callback-chained")
    assert report.error.raised_at == "/src/tvm/src/te/schedule/bound.cc:175"
    assert (report.frames[-1].file, report.frames[-1].line) == ("/src/tvm/src/te/schedule/bound.cc", 175)


def test_a_wrapper_with_words_of_its_own_is_a_cause():
    assert [cause.error.message for cause in read("rpc-nested").causes] == ["Error caught from RPC call:"]
    assert [cause.error.message for cause in read("measure-result").causes] == ["MeasureResult(error_no=4):"]


def test_other_threads_stay_out_of_the_crashed_stack():
    (waiting,) = (cause for cause in read("llvm-abort").causes if cause.frames)
    assert [frame.function for frame in waiting.frames] == ["wait"]


def test_ipython_frames_keep_their_cell_and_source():
    frame = read("ipython-9").frames[0]
    assert (frame.cell, frame.line, frame.source.first_line, frame.source.marked) == (7, 2, 1, [2])
    assert frame.source.text.endswith("ex = tvm.compile(mod, target)")
    assert frame.source.tokens


def test_details_come_from_the_text():
    assert (read("ipython-9").failed_pass, read("ipython-9").target) == ("FuseTIR", "cuda")
    assert read("rich").operator.name == "GRU"
    assert read("callback-chained").ir.language == "relay"
    ir = read("schedule-error").ir
    assert [ir.text.split("\n")[line - 1].strip() for line in ir.marked] == ["for k in range(8):"]


@pytest.mark.parametrize(
    ("line", "function", "library"),
    [
        ("[bt] (0) /l/libtvm.so(tvm::te::Stage::fuse(int)+0x1c) [0x7f01]", "tvm::te::Stage::fuse", "/l/libtvm.so"),
        ("[bt] (0) /l/libtvm.so(+0x1c) [0x7f01]", "<unknown>", "/l/libtvm.so"),
        ("[bt] (0) python3() [0x4f01]", "<unknown>", "python3"),
        ("[bt] (0) 0x80c1 <tvm::te::Stage::fuse(int)+0x31> at /l/libtvm.so", "tvm::te::Stage::fuse", "/l/libtvm.so"),
        ("[bt] (0) 1   libtvm.dylib   0x0000000110 _ZN3tvm2te5Stage4fuseEi + 40", "tvm::te::Stage::fuse", "libtvm.dylib"),
        ("[bt] (0) 1   libtvm.dylib", "<unknown>", "libtvm.dylib"),
        ("frame #0: 0x0000000110 libtvm.dylib`tvm::te::Stage::fuse(int) + 40", "tvm::te::Stage::fuse", "libtvm.dylib"),
    ],
)  # fmt: skip
def test_native_spellings(line, function, library):
    (report,) = read_log(f"TVMError: Traceback (most recent call last):\n  {line}\nTVMError: no")
    assert [(frame.function, frame.library) for frame in report.frames] == [(function, library)]
