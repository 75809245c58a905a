"""Processes that die of a signal."""

from tvm_nbdebug.hints import Advice, Evidence, need, rule
from tvm_nbdebug.hints.clues import user_statement
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.trace.layers import is_tvm_frame

_SIGNALS = {
    "SIGSEGV": r"SIGSEGV|SIGBUS|Segmentation fault|Segfault|Bus error|access violation",
    "SIGFPE": r"SIGFPE|Floating[ -]point exception",
    "SIGILL": r"SIGILL|Illegal instruction",
    "SIGABRT": r"SIGABRT|Aborted|free\(\): invalid|double free|munmap_chunk|corrupted (?:size|double)",
}


@rule("index-out-of-bounds", "segfault")
def index_out_of_bounds(evidence: Evidence) -> Advice | None:
    """The process crashed in a model whose `take` does not check its indices."""
    need(_signal(evidence) == "SIGSEGV" and evidence.search(r"Fast mode segfaults when there are out-of-bounds"))
    return Advice(
        "An index is probably out of range",
        'The model has a `take` or an embedding in `mode="fast"`, which reads wherever an index points. Check the '
        'indices against the table\'s size, such as token ids against the vocabulary, or use `mode="clip"`.',
        confidence="medium",
    )


@rule("illegal-instruction", "segfault")
def illegal_instruction(evidence: Evidence) -> Advice | None:
    """The code uses an instruction that this CPU does not have."""
    need(_signal(evidence) == "SIGILL")
    return Advice(
        "The code was compiled for another CPU",
        "The target's `mcpu` or `mattr` enables instructions that this machine lacks. Compile for the CPU that runs "
        "the model, or for plain `llvm`. If it happens on import, TVM itself was built for a newer CPU.",
        confidence="medium",
    )


@rule("integer-division", "segfault")
def integer_division(evidence: Evidence) -> Advice | None:
    """The process died of an integer division by zero."""
    need(_signal(evidence) == "SIGFPE")
    return Advice(
        "An integer was divided by zero",
        "Despite its name, this signal comes from integer arithmetic. Look for a stride, step, group count or size of "
        "0, or an integer divisor that holds a 0, which constant folding evaluates during the build.",
        confidence="medium",
    )


@rule("native-crash", "segfault", last_resort=True)
def native_crash(evidence: Evidence) -> Advice | None:
    """The process died in native code. The hint says what it was doing, and the usual causes of a crash there."""
    signal = need(_signal(evidence))
    # An uncaught C++ error aborts too, but then the error is the cause.
    if signal == "SIGABRT" and evidence.search(r"Check failed|terminate called|TVMError"):
        return None
    during, causes = _activity(evidence)
    return Advice(f"The process died of `{signal}` {during}", causes, fault="unknown", confidence="medium")


def _signal(evidence: Evidence) -> str | None:
    return next((name for name, words in _SIGNALS.items() if evidence.search(words)), None)


def _activity(evidence: Evidence) -> tuple[str, str]:
    """What the process was doing, and what usually crashes it there."""
    report = evidence.report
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
