"""Processes that die of a signal."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, row, rule, table
from tvm_nbdebug.hints.clues import user_statement
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.trace.layers import is_tvm_frame

_SIGNALS = {
    "SIGSEGV": r"SIGSEGV|SIGBUS|Segmentation fault|Segfault|Bus error|access violation",
    "SIGFPE": r"SIGFPE|Floating[ -]point exception",
    "SIGILL": r"SIGILL|Illegal instruction",
    "SIGABRT": r"SIGABRT|Aborted|free\(\): invalid|double free|munmap_chunk|corrupted (?:size|double)",
}


#: Libraries that TVM calls, whose crashes have causes of their own.
_LIBRARIES = r"(?i)nccl|rccl|nvshmem|cudnn|cublas|libcuda|nvinfer|dnnl|libmkl|openblas|libOpenCL|libvulkan|amdhip"

table(
    "segfault",
    row(
        "index-out-of-bounds",
        "An index is probably out of range",
        'The model has a `take` or an embedding in `mode="fast"`, which reads wherever an index points. Check the '
        'indices against the table\'s size, such as token ids against the vocabulary, or use `mode="clip"`.',
        r"Fast mode segfaults when there are out-of-bounds",
        when=lambda evidence: evidence.search(_SIGNALS["SIGSEGV"]) and not _library(evidence),
        confidence="medium",
    ),
    row(
        "illegal-instruction",
        "The code was compiled for another CPU",
        "The target's `mcpu` or `mattr` enables instructions that this machine lacks. Compile for the CPU that runs "
        "the model, or for plain `llvm`. If it happens on import, TVM itself was built for a newer CPU.",
        _SIGNALS["SIGILL"],
        when=lambda evidence: evidence.report.target != "llvm",
        confidence="medium",
    ),
    row(
        "integer-division",
        "An integer was divided by zero",
        "Despite its name, this signal comes from integer arithmetic. Look for a stride, step, group count or size of "
        "0, or an integer divisor that holds a 0, which constant folding evaluates during the build.",
        _SIGNALS["SIGFPE"],
        confidence="medium",
    ),
    row(
        "stack-overflow",
        "The native stack overflowed",
        "TVM's passes recurse once for each operator, so a deep model needs a large stack. Raise `ulimit -s`, or build "
        "in a thread started after `threading.stack_size(200 << 20)`, which works on Windows too.",
        r"exception: stack overflow",
        fault="tvm",
        confidence="medium",
    ),
)


@rule("native-crash", "segfault", last_resort=True)
def native_crash(evidence: Evidence) -> Advice | None:
    """The process died in native code. The hint says what it was doing, and the usual causes of a crash there."""
    signal = need(next((name for name, words in _SIGNALS.items() if evidence.search(words)), None))
    # An uncaught C++ error aborts too, but then the error is the cause.
    need(signal != "SIGABRT" or not evidence.search(r"Check failed|terminate called|TVMError"))
    during, causes = _activity(evidence)
    return Advice(f"The process died of `{signal}` {during}", causes, fault="unknown", confidence="medium")


def _library(evidence: Evidence) -> str | None:
    """The one that the failing frame is in, or was calling."""
    frames = evidence.report.frames[evidence.report.failing_frame or 0 :]
    found = re.search(_LIBRARIES, " ".join(f"{f.function} {f.library}" for f in frames if f.language == "native"))
    return found[0] if found else None


def _activity(evidence: Evidence) -> tuple[str, str]:
    """What the process was doing, and what usually crashes it there."""
    report = evidence.report
    if library := _library(evidence):
        return f"inside {code(library)}", "Check that it is the version that TVM was built with, and suits the driver."
    if evidence.frame(r"/tvm/(?:\w+/)*__init__\.py:<module>"):
        return "while importing TVM", (
            "The usual cause is a second LLVM or TVM in the process, as PyTorch and TensorFlow bring, or a library "
            "older than the Python package. Import `tvm` first and alone; if that works, rebuild it with "
            "`HIDE_PRIVATE_SYMBOLS` and a static LLVM."
        )
    if not report.failed_pass and "mtriple" in user_statement(evidence):
        return "while compiling for another architecture", (
            "TVM 0.19 crashes without a message when its LLVM has no backend for the `mtriple`. Check the triple's "
            "spelling, and that `llvm-config --targets-built` lists it."
        )
    if report.failed_pass or report.layer in ("graph-pass", "type-inference", "te-compiler", "tir", "codegen"):
        return f"in {code(report.failed_pass)}" if report.failed_pass else "while compiling", (
            "A pass or visitor written in Python must return its result: one that returns None crashes TVM. A very "
            "deep graph overflows the stack (`ulimit -s`). Anything else is TVM's defect, and worth a reduced report."
        )
    if report.layer == "runtime":
        return "while running compiled code", (
            "Kernels do not check bounds. Check index inputs, the sizes and devices of the tensors, and that the "
            "runtime is the version that compiled the model."
        )
    if any(map(is_tvm_frame, report.frames)):
        return "inside TVM", (
            "Look for a `None` where TVM needs an object: a pass written in Python must return its result. Then check "
            "for two copies of TVM or LLVM in the process."
        )
    return "in native code", "No frame is known to be TVM's, so the cause may be another library in this process."


@rule("ffi-serialization", "segfault")
def ffi_serialization(evidence: Evidence) -> Advice | None:
    """TVM 0.27 crashes on serializing IR with tvm-ffi 0.1.15 or 0.1.16, and MetaSchedule serializes each candidate."""
    need(evidence.search(_SIGNALS["SIGSEGV"]))
    need(evidence.frame(r"meta_schedule/|:(?:save_json|to_json_graph_str|__getstate__)$"))
    version = evidence.report.environment.get("tvm_ffi")
    need(version.startswith(("0.1.15", "0.1.16")) if version else evidence.frame(r"s_tir/|tvm_ffi/"))
    return Advice(
        f"`apache-tvm-ffi` {version or '0.1.15 or 0.1.16'} crashes when TVM serializes IR",
        'Run `%pip install "apache-tvm-ffi>=0.1.14,<0.1.15"`, and restart the kernel.',
        fault="environment",
        confidence="high" if version else "medium",
    )
