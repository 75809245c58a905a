"""Reports built by hand for the views' tests."""

import dataclasses
import difflib

from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.report import Cause, Error, Fix, Frame, GraphNode, Hint, Operator, Pass, Reduced, Report, Tensor

PACKAGES = "/home/ada/env/lib/python3.11/site-packages"
MARKUP = "<img src=x onerror=window.pwned=1><script>window.pwned=1</script>\x1b[31m$x$ ``` </div>"


def python_frame(function, path, line, layer, statement, **details):
    text = f'    """Step {line}."""\n    if shape is None:\n        return 0  # nothing to do\n    {statement}\n    for axis in range(4):\n        sizes.append("tile")\n    return sizes'
    source = highlight(text, "python", first_line=line - 3, marked=[line])
    return Frame("python", function, f"{PACKAGES}/{path}", line, layer, source=source, **details)


def native_frame(function, layer, **details):
    signature = f"tvm::relay::{function}(tvm::IRModule, tvm::runtime::Array<tvm::Target, void> const&)"
    return Frame("native", function, layer=layer, signature=signature, library="/opt/tvm/libtvm.so", **details)


def cell_frame(line, text):
    source = highlight(text, "python", first_line=line, marked=[line])
    return Frame("python", "<module>", "/tmp/ipykernel_1/2.py", line, "user", source=source, cell=3, cell_id="c3")


def relay_ir(calls, marked):
    body = [
        f'  %{i + 1} = nn.conv2d(%{i}, %w{i}, padding=[1, 1, 1, 1], channels=32, data_layout="NHWC") /* ty=Tensor[(1, 8, 8, 32), float32] */;'
        for i in range(calls)
    ]
    return highlight(
        "\n".join(["def @main(%0: Tensor[(1, 8, 8, 16), float32]) {", *body, "}"]), "relay", marked=[marked]
    )


def diff(before, after):
    return "\n".join(difflib.unified_diff(before.split("\n"), after.split("\n"), "before", "after", lineterm=""))


def failure():
    """A report with every field filled in."""
    frames = [
        cell_frame(9, "exe = relay.vm.compile(mod, target=target)"),
        python_frame("compile", "tvm/relay/backend/vm.py", 67, "driver", "compiler.lower(mod, target)"),
        python_frame(
            "__call__", "tvm/_ffi/_ctypes/packed_func.py", 245, "ffi", "raise_last_ffi_error()", plumbing=True
        ),
        native_frame("TVMFuncCall", "ffi", plumbing=True),
        native_frame("LowerTE", "te-compiler", file="/build/tvm/src/relay/backend/te_compiler.cc", line=1234),
        native_frame("ExprMutator::VisitExpr", "other", plumbing=True),
        native_frame("PackedFuncObj::Call", "ffi", plumbing=True),
        native_frame("ScheduleBuilder::Create", "te-compiler"),
        python_frame("cfun", "tvm/_ffi/_ctypes/packed_func.py", 82, "ffi", "rv = local_pyfunc(*pyargs)", plumbing=True),
        python_frame("schedule_conv2d", "tvm/topi/mali/conv2d.py", 96, "topi-schedule", "traverse(outs)"),
        python_frame(
            "_schedule_pack",
            "tvm/topi/mali/conv2d.py",
            149,
            "topi-schedule",
            '_, TC, VC = cfg["tile_co"].size',
            locals={"max_unroll": "16"},
        ),
    ]
    graph = [
        GraphNode("input", name="x", type="(1, 8, 8, 16) float32"),
        GraphNode("nn.max_pool2d", type="(1, 4, 4, 16) float32", inputs=[0], mark="origin"),
        GraphNode("weight", name="w", type="(3, 3, 16, 16) float32"),
        GraphNode("nn.conv2d", name="stem/conv", type="(1, 4, 4, 16) float32", inputs=[1, 2], mark="failing"),
        GraphNode("add", type="(1, 4, 4, 16) float32", inputs=[3, 1]),
    ]
    operator = Operator(
        "nn.conv2d",
        inputs=[
            Tensor("data", shape=["n", 4, 4, 16], dtype="float32", layout="NHWC"),
            Tensor("kernel", name="w", shape=[3, 3, 16, 16]),
        ],
        attributes={"padding": "[1, 1]", "channels": "16"},
        model_name="stem/conv",
        made_at=cell_frame(6, "y = relay.nn.conv2d(pooled, w, padding=(1, 1))"),
        graph=graph,
    )
    hints = [
        Hint(
            "fallback-knob", "fallback-config", "The fallback config does not fit `tile_co`",
            "No tuning record matches this workload. The schedule declares three factors for `tile_co`; the fallback sets two.",
            "high", Fix("with WideTiles():\n    exe = build(mod)", "matches", outcome="Within 2e-05 of LLVM."),
            fault="tvm", table=[["knob", "declared", "fallback"], ["tile_co", "3", "[-1, 8]"]], frame=10,
        ),
        Hint(
            "convert-layout", "layout", "Convert the model to NCHW", "Its schedule has a fallback that fits.",
            "medium", Fix("mod = to_nchw(mod)", "failed", caveat="Adds two transposes.", outcome="KeyError: 'NCHW'"), fault="user",
        ),
    ]  # fmt: skip
    passes = [
        Pass("sequential", ms=1500, failed=True),
        Pass("InferType", depth=1, ms=2.5, changed=False),
        Pass(
            "SimplifyExpr",
            depth=1,
            ms=40,
            changed=True,
            diff=diff("def @main() {\n  add(%x, 0f)\n}", "def @main() {\n  copy(%x)\n}"),
        ),
        Pass("FuseOps", depth=1, ms=12, changed=True),
        Pass("LowerTE", depth=1, ms=1400, failed=True),
    ]
    return Report(
        Error("ValueError", "not enough values to unpack (expected 3, got 2)", raised_at="/build/tvm/src/te/schedule.cc:88"), "topi-schedule", frames,
        [Cause(Error("KeyError", "'no record'"), [python_frame("query", "tvm/autotvm/task/dispatcher.py", 76, "tuning", "best[key]")])],
        "LowerTE", operator, hints, Reduced(1, "import tvm\n\nbuild(one_conv())\n", original_operators=176), "0a1b2c3d",
        origin="live", replayable=True, failing_frame=10, target="opencl -device=mali", passes=passes, ir=relay_ir(4, 3),
        output="[12:00:00] warning: no tuning log\n",
        traceback=f'Traceback (most recent call last):\n  File "{PACKAGES}/tvm/topi/mali/conv2d.py", line 149\nValueError: not enough values to unpack',
        environment={"tvm": "0.19.0", "python": "3.11.7", "USE_LLVM": "ON"},
        notices=["The size cap left out 1 diff."], occurrences=2,
    )  # fmt: skip


def at_run_time():
    return dataclasses.replace(failure(), layer="runtime", operator=None, ir=None, target=None, passes=[], reduced=None)


def note():
    """A successful cell that has something to say."""
    hint = Hint(
        "untuned", "fallback-config", "2 workloads ran untuned", "They use `fallback` tiles.", "high", Fix("tune()")
    )
    return Report(None, hints=[hint], origin="live", environment={"tvm": "0.19.0"})


def recorded_passes():
    """A successful cell under `--passes`."""
    return Report(None, origin="live", passes=[dataclasses.replace(run, failed=False) for run in failure().passes])


def large(frames=60, passes=600, ir_lines=300):
    """By default, the size of a ResNet-50 failure."""
    report = failure()
    middle = report.frames[1:-1]
    report.frames = [report.frames[0], *(middle[i % len(middle)] for i in range(frames - 2)), report.frames[-1]]
    report.failing_frame = report.hints[0].frame = frames - 1
    report.passes = [
        report.passes[0],
        *(Pass(f"Step{i}", depth=1, ms=i % 7) for i in range(passes - 2)),
        report.passes[-1],
    ]
    report.ir = relay_ir(ir_lines, ir_lines // 2)
    report.traceback = "\n".join(f'  File "{PACKAGES}/tvm/relay/backend/vm.py", line {i}, in lower' for i in range(100))
    return report


def with_markup():
    """`failure`, with markup and control codes in every field that holds free text."""
    fixed = {"language", "status", "confidence", "fault", "mark", "origin"}

    def spoil(value):
        if isinstance(value, dict):
            return {key: item if key in fixed else spoil(item) for key, item in value.items()}
        if isinstance(value, list):
            return [spoil(item) for item in value]
        return value + MARKUP if isinstance(value, str) else value

    report = Report.from_json(spoil(failure().to_json()))
    for mapping in (report.environment, report.operator.attributes, report.frames[-1].locals):
        mapping[MARKUP] = MARKUP
    return report
