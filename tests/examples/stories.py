"""For each tutorial, the reports that its text describes, by the execution count of their cell."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Expected:
    layer: str | None
    hints: list[str]
    #: What the report's text must say.
    words: list[str]
    holds: Callable = lambda report: True


def has_no_fix(report):
    return not any(hint.fix for hint in report.hints)


def goes_through_cpp_and_back(report):
    languages = "".join(frame.language[0] for frame in report.frames)
    return "pn" in languages and "np" in languages and "tile_co" in report.frames[report.failing_frame].source.text


def shows_the_merge(report):
    label = 'Composite="dsp.dense_relu"'
    return label in report.ir.text and any(run.name == "MergeComposite" and label in run.diff for run in report.passes)


def marks_both_operators(report):
    marks = {node.mark: node.label for node in report.operator.graph if node.mark}
    return marks == {"failing": "add", "origin": "nn.conv2d"} and has_no_fix(report)


MALI_HINTS = ["fallback-does-not-fit", "fallback-other-layout"]

STORIES = {
    "01-mali-tile-sizes": {
        2: Expected("topi-schedule", MALI_HINTS, ["ValueError", "LowerTensorExpr", "nn.conv2d", "TVM defect"], goes_through_cpp_and_back),
        3: Expected("topi-schedule", MALI_HINTS, [], lambda report: {hint.fix.status for hint in report.hints} == {"matches"}),
    },
    "02-merge-composite": {
        2: Expected("te-compiler", ["composite-left-over"], ["primitive functions", "LowerTensorExpr", "PartitionGraph", "Nothing is offloaded"], shows_the_merge),
    },
    "03-ffi-arguments": {
        2: Expected("ffi", ["wrong-argument"], ["argument 1", "`repeats` is `3.0`"]),
        4: Expected("ffi", ["wrong-argument"], ["`rhs`", "ndarray"]),
    },
    "04-onnx-input-shape": {
        2: Expected("type-inference", ["convolution-shapes"], ["source maps", "`stem` takes 3 channels, but gets 24", "`photo`"]),
        4: Expected("runtime", ["graph-input"], ["transpose(0, 3, 1, 2)"]),
    },
    "05-relay-type-errors": {
        3: Expected("type-inference", ["operands-do-not-broadcast"], ["error diagnostics", "Made at Cell [2]", "18 comes from `nn.conv2d`"], marks_both_operators),
        4: Expected("type-inference", ["operands-do-not-broadcast"], ["error diagnostics", "Operator multiply", "`gain`"]),
        5: Expected(None, ["untuned-workloads"], []),
    },
    "06-relax-and-tir": {
        2: Expected("type-inference", ["odd-dtype"], ["matmul “score”", "`score.weight` is float16"]),
        4: Expected("tir", ["reduction-loop"], ["data parallel block iter", "`feature` is a reduction loop", "`result`"]),
    },
    "07-pasted-log": {
        2: Expected("runtime", ["copy-size"], ["classify.py:10", "38400", "twice", "NDArray::CopyFromTo"], has_no_fix),
    },
    "08-crash-to-bug-report": {
        2: Expected("graph-pass", ["integer-division"], ["SIGFPE", "FoldConstant"]),
        3: Expected("graph-pass", ["integer-division"], ["Reduced from 150 to 1 operator", "integers(0, "]),
    },
    "09-your-own-hint": {
        2: Expected("user", [], ["E4107", "PackWeights"]),
        4: Expected("codegen", ["dsp-lanes"], ["10 outputs into 8 lanes", "Add 6 rows"]),
    },
    "10-failed-tuning": {
        3: Expected("tuning", ["failed-trials"], ["All 2 tuning trials failed: build timed out", "dense_nopack.x86", "timeout=120"]),
        5: Expected(None, ["records-unused"], ["1 workload used none", "(4, 32) (8, 32)", "no record"]),
    },
    "11-repair-a-model": {
        2: Expected("frontend", ["unconverted-nodes"], ["CenterCropPad “crop”"]),
        3: Expected("frontend", ["finding", "unconverted-nodes"], ["2 nodes block", "gives wrong numbers", "a precomputed gather", "from 4 to 1 operator"], lambda report: report.hints[0].fix.status == "matches"),
        7: Expected("frontend", ["unconverted-nodes"], ["RotaryEmbedding “rotate”"]),
        8: Expected("frontend", ["finding", "unconverted-nodes"], ["2 nodes block", "needs Python", "At another size too"], lambda report: report.hints[0].fix.status == "matches"),
    },
    "12-investigate": {
        2: Expected("topi-schedule", [], ["ValueError"]),
        3: Expected("topi-schedule", ["finding"], ["fused with the subtract", "No fusion", "TVM defect"], lambda report: report.hints[0].fix.status == "matches"),
        4: Expected(None, ["untuned-workloads"], []),
    },
    "13-wrong-numbers": {
        2: Expected("user", [], ["AssertionError"], lambda report: report.comparison.verdict == "unchecked"),
        3: Expected("graph-pass", ["finding"], ["cheap_silu changes the result", "first at `nn.silu`"]),
    },
    "14-kernels": {
        3: Expected("user", ["finding"], ["Race on Counts", "random arrays"]),
        5: Expected(None, ["finding"], ["No memory fault", "depend on `Levels`"], lambda report: report.comparison.faults == []),
        7: Expected("user", ["finding"], ["`Shades[16]` when `pixel = 241`", "your arrays"], lambda report: report.comparison.faults[0].line == 5),
    },
    "15-slow-model": {
        2: Expected(None, ["unscheduled-kernels"], ["no schedule"]),
        3: Expected(None, ["finding", "tune-hot-kernels"], ["neither has a schedule", "tvm_nbdebug.schedule(mod"], lambda report: report.hints[0].fix.speedup > 1),
    },
}  # fmt: skip
