"""Reports built by hand for the views' tests."""

import dataclasses
import difflib

from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.report import (
    Cause,
    Comparison,
    Element,
    Error,
    Experiment,
    Fix,
    Frame,
    GraphNode,
    Hint,
    KernelTime,
    MemoryFault,
    Operator,
    OperatorGap,
    Pass,
    Profile,
    Reduced,
    Report,
    Tensor,
)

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


FIX_DIFF = """\
@@ -4,3 +4,3 @@ Cell [3]
 notes = "a private remark"
-with tvm.transform.PassContext(opt_level=3):
+with tvm.transform.PassContext(opt_level=3, disabled_pass=["SimplifyExpr"]):
     lib = relay.build(mod, target)
"""


def gaps(number):
    """Rounding that grows, and then a jump two thirds of the way along."""
    wrong = number * 2 // 3
    return [
        OperatorGap(
            ["nn.dense", "add", "nn.relu"][i % 3],
            "differs" if i == wrong else "agrees",
            model_name=f"layer{i}",
            error=0.1234 if i == wrong else (i % 7) * (1 + i // 20) * 3.1e-8,
            made_at=cell_frame(6, f"y = block(y, {i})") if i == wrong else None,
        )
        for i in range(number)
    ]


def profiled(name="matmul"):
    """A slow model, after Profile."""
    tir = highlight(
        "@T.prim_func\ndef matmul(A, B, C):\n    for i, j, k in T.grid(64, 1536, 384):\n        pass", "python"
    )
    kernels = [
        KernelTime(name, [f"MatMul /{name}"], 0.0845, 2, operations=1.5e8, reference_seconds=0.00105, reasons=["no schedule"], ir=tir),
        KernelTime("tvmgen_default_fused_add", list("abcde"), 0.0725, 1, made_at=cell_frame(5, "y = relay.add(x, c)")),
        *(KernelTime(f"relu{index}", [], 2.5e-5, 1) for index in range(22)),
    ]  # fmt: skip
    fix = Fix("lib = build(faster(mod))", "matches", diff=FIX_DIFF, speedup=28.25)
    return Report(
        None, frames=[cell_frame(12, "answer = infer()")], id="1a2b3c4d", origin="live", replayable=True, target="llvm",
        hints=[Hint("finding", "experiment", "2 kernels take 99% of the time", "No operators are fused.", "high", fix)],
        experiments=[Experiment("Fusion", "works", detail="160 ms, no faster", seconds=1.0)],
        profile=Profile(0.158, "ONNX Runtime", 0.00216, kernels, threads=1),
    )  # fmt: skip


def wrong_numbers(operators=12):
    """A cell that worked, after Compare and Investigate."""
    cell = 'with tvm.transform.PassContext(opt_level=3, disabled_pass=["SimplifyExpr"]):\n    lib = relay.build(mod, target)\nupload(lib, "far below")'
    fix = Fix(cell, "matches", outcome="It matches the unoptimised model on your inputs.", diff=FIX_DIFF, rebinds=["lib", "mod"])  # fmt: skip
    explanation = "`add` agrees with the reference in the module that enters SimplifyExpr, and not in the one that leaves it."  # fmt: skip
    finding = Hint(
        "finding", "pass", "The model is right until SimplifyExpr runs", explanation, "high", fix, fault="tvm"
    )
    comparison = Comparison(
        "differs", "ONNX Runtime 1.23", summary="First difference at `add`: 2 of 2 values, largest 0.25.",
        operators=gaps(operators), worst=[Element([0, 1], "2.0", "1.75"), Element([0, 0], "1.0", "nan")],
    )  # fmt: skip
    experiments = [
        Experiment("`opt_level=0`", "agrees", seconds=1.0),
        Experiment('`disabled_pass=["FuseOps"]`', "differs", detail="by 0.25", seconds=1.1),
        Experiment('`disabled_pass=["SimplifyExpr"]`', "agrees", seconds=1.0),
    ]
    operator = Operator("add", inputs=[Tensor("lhs", shape=[2], dtype="float32")], made_at=cell_frame(5, "y = relay.add(x, c)"))  # fmt: skip
    return Report(
        None, "graph-pass", failed_pass="SimplifyExpr", operator=operator, hints=[finding], id="1a2b3c4d",
        reduced=Reduced(2, "import tvm\n"), origin="live", replayable=True, target="llvm",
        environment={"tvm": "0.19.0"}, experiments=experiments, comparison=comparison,
    )  # fmt: skip


def investigated():
    """An error after a long search, with a stopgap and a long table."""
    report = failure()
    fix = Fix("run_in_parts()", caveat="`Erf` runs in ONNX Runtime.", diff="@@ -8,0 +9 @@ Cell [3]\n+import parts\n \n+mod = parts.split(mod)", alters_results=True, stopgap=True)  # fmt: skip
    table = [["node", "operator"], *([f"encoder/layer{i}/erf", "Erf"] for i in range(300))]
    report.hints[0].fix.status = "suggested"
    report.hints.insert(0, Hint("finding", "import", "300 nodes do not import", "Each was tried alone.", "high", fix, table=table))  # fmt: skip
    outcomes = ["fails", "other-error", "timed-out", "invalid", "works"]
    report.experiments = [Experiment(f"without `Pass{i}`", outcomes[i % 5], seconds=0.5) for i in range(30)]
    return report


def failed_assertion():
    comparison = Comparison("unchecked", "your expected values", worst=[Element([3], "0.5", "0.9")])
    error, frame = Error("AssertionError", "Not equal to tolerance rtol=1e-05"), cell_frame(4, "assert_allclose(a, b)")
    return Report(error, "user", [frame], id="2a3b4c5d", origin="live", replayable=True, target="llvm", comparison=comparison)  # fmt: skip


def explained_assertion():
    """The finding repeats the comparison's summary, and the reproducer is as large as the model."""
    report = dataclasses.replace(wrong_numbers(), error=failed_assertion().error, reduced=Reduced(2, "pass", original_operators=2))  # fmt: skip
    report.hints[0].explanation = f"{report.comparison.summary} {report.hints[0].explanation}"
    return report


def memory_faults():
    """Compare on a kernel that has two."""
    lines = ["@T.prim_func", "def blur(A, B):", "    B[i] = A[i + 1]", "    B[0] = B[0] + A[i]"]
    read, write = (
        Frame("python", "blur", None, line, "user", cell=2, source=highlight("\n".join(lines), "python"))
        for line in (3, 4)
    )
    outside = "It reads `A[8]` when `i = 7`, and `A` has the shape (8,)."
    race = "`threadIdx.x = 7` writes `B[0]`, and `threadIdx.x = 0` writes it too, with nothing to order them."
    faults = [
        MemoryFault("out-of-bounds", "A", 3, kernel="blur", detail=outside, index=[8], shape=[8], frames=[read]),
        MemoryFault("race", "B", 4, kernel="blur", detail=race, index=[0], shape=[8], frames=[write, read]),
    ]
    report = wrong_numbers(operators=0)
    report.comparison = Comparison("differs", "its logic, run in NumPy", faults=faults)
    return report


def agreement():
    checked = [gap for gap in gaps(9) if gap.verdict == "agrees"]
    comparison = Comparison("agrees", "PyTorch 2.9", summary="All 8 operators agree.", operators=checked)
    return Report(None, id="3a4b5c6d", origin="live", replayable=True, comparison=comparison)


def private():
    """A failure next to things that are nobody else's business."""
    report = wrong_numbers()
    source = highlight('HF_TOKEN = "hf_abc123"\nsalaries = load()\nbuild(mod, password="hunter2")\nsend_mail()', "python", first_line=7, marked=[9])  # fmt: skip
    report.frames = [Frame("python", "main", "/mnt/c/Users/Ada L/train.py", 9, "user", source=source, locals={"pin": "4711"})]  # fmt: skip
    report.error = Error(
        "OSError", "no /root/a.so, C:\\Users\\Ada L\\a.dll or /nfs/home/ada/b.so at https://ada:hunter2@host/"
    )
    report.reduced = Reduced(1, "os.environ['API_KEY'] = 'hf_abc123'\nshapes = {'token_type_ids': 'int64'}")
    report.traceback = '  File "/home/ada/train.py", line 9\n      7 TOKEN: str = "hf_abc123"'
    report.hints.append(Hint("older", "old", "An older hint", "Its fix has no diff.", "low", Fix("send_mail()")))
    return report


def at_run_time():
    return dataclasses.replace(failure(), layer="runtime", operator=None, ir=None, target=None, passes=[], reduced=None)


def note():
    """A successful cell that has something to say."""
    hint = Hint(
        "untuned", "fallback-config", "2 workloads ran untuned", "They use `fallback` tiles.", "high", Fix("tune()")
    )
    return Report(None, hints=[hint], id="4a5b6c7d", origin="live", environment={"tvm": "0.19.0"})


def recorded_passes():
    """A successful cell under `--passes`."""
    return Report(
        None, id="5a6b7c8d", origin="live", passes=[dataclasses.replace(run, failed=False) for run in failure().passes]
    )


def nested_passes():
    """The outer pass changed nothing but what the inner ones did."""
    report = recorded_passes()
    report.passes[0].changed, report.passes[0].diff = True, report.passes[2].diff
    return report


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


def with_markup(make=failure):
    """A report with markup and control codes in every field that holds free text."""
    fixed = {"language", "status", "confidence", "fault", "mark", "origin", "verdict", "kind"}
    kept = ["finding", "agrees", "differs"]

    def spoil(value):
        if isinstance(value, dict):
            return {key: item if key in fixed or item in kept else spoil(item) for key, item in value.items()}
        if isinstance(value, list):
            return [spoil(item) for item in value]
        return value + MARKUP if isinstance(value, str) else value

    report = Report.from_json(spoil(make().to_json()))
    for mapping in (report.environment, report.operator.attributes, *(f.locals for f in report.frames[-1:])):
        mapping[MARKUP] = MARKUP
    return report


def edit_alone():
    report = failure()
    hint = report.hints[0]
    hint.fix, hint.edit = None, Fix("", diff=FIX_DIFF, outcome="It would lose `x`.")
    return report


def agreement_with_a_fault():
    finding = Hint("finding", "experiment", "The input `x` was never set", "Set it.", "high")
    return dataclasses.replace(agreement(), layer="user", hints=[finding])


def swept():
    report = investigated()
    spent = [Experiment(f"Without `Pass{n}`", "other-error" if n % 4 else "fails", detail="why") for n in range(20)]
    report.experiments = [*spent[:2], Experiment("Cut down", "works"), *spent[2:], Experiment("The cure", "works")]
    return report
