import os
import re
import subprocess
import sys

import pytest

from tests.kernel import started_kernel
from tests.trial.helpers import MALI, RELAX, SEGFAULT, cell, ends_soon, failed, has_children, interrupt_at

SLEEPERS = """
    import os, subprocess, time
    print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, "started")
    time.sleep(600)
"""


def isolated(*parts, options=""):
    return cell(*parts, options=f"--isolate {options}")


def test_outputs_arrive_in_order_and_variables_stay_behind(kernel):
    kernel.check("a = [1]")
    result = kernel.check(
        isolated("import asyncio; await asyncio.sleep(0)\na.append(2); b = 1\nprint('first'); display('second')\na")
    )
    kinds = [m["msg_type"] for m in result.outputs if m["msg_type"] not in ("status", "execute_input")]
    assert list(dict.fromkeys(kinds)) == ["stream", "display_data", "execute_result"]
    assert result.value == "[1, 2]"
    assert kernel.check("a, 'b' in globals()").value == "([1], False)"
    assert kernel.check(isolated("a;")).value is None


@pytest.mark.parametrize(("code", "name"), [("1 / 0", "ZeroDivisionError"), ("x = )", "SyntaxError")])
def test_another_error_shows_as_in_ipython(kernel, code, name):
    result = kernel.run(isolated(code))
    assert (result.status, result.report, result.error["ename"]) == ("error", None, name)
    shown = result.traceback
    assert re.search("line 2|-> 2", shown)
    assert "tvm_nbdebug" not in shown


def test_a_crash_gives_a_report_after_the_output(kernel):
    kernel.check(f"def crash():\n    {SEGFAULT}")
    result = kernel.run(isolated("print('before')\ncrash()"))
    report = result.report
    assert (result.status, result.stream("stdout")) == ("error", "before\n")
    assert (report.origin, report.error.type) == ("crash", "SIGSEGV")
    own, earlier, library = report.frames[:3]
    assert (own.line, earlier.function, library.function) == (3, "crash", "string_at")
    assert own.cell == earlier.cell + 1
    assert "crash()" in own.source.text
    assert not has_children(kernel)


def test_an_exit_is_reported_even_with_status_0(kernel):
    assert failed(kernel, "import os; os._exit(0)", options="--isolate").error.message == "exit status 0"


@pytest.mark.parametrize("how", ["TimeoutError", "KeyboardInterrupt"])
def test_stopping_ends_every_process_of_the_cell(kernel, how):
    if how == "TimeoutError":
        result = kernel.run(isolated(SLEEPERS, options="--timeout=2"))
    else:
        result = kernel.run(isolated(SLEEPERS), on_output=interrupt_at(kernel, "started"))
    assert (result.error["ename"], len(result.error["traceback"])) == (how, 1)
    assert all(ends_soon(int(pid)) for pid in result.stream("stdout").split()[:2])
    assert not has_children(kernel)


def test_an_interrupt_ends_a_shell_line(kernel, tmp_path):
    script = tmp_path / "server.sh"
    script.write_text("trap '' HUP INT; echo $$ started; exec sleep 600")
    result = kernel.run(isolated(f"!sh {script}"), on_output=interrupt_at(kernel, "started"))
    assert ends_soon(int(result.stream("stdout").split()[0]))


def test_the_copy_ends_with_its_kernel(tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.client.execute(isolated(SLEEPERS.replace("    ", "")))
        text = ""
        while "started" not in text:
            text += kernel.client.get_iopub_msg(timeout=60)["content"].get("text", "")
    assert all(ends_soon(int(pid)) for pid in text.split()[:2])


def test_terminal_ipython_survives_a_crash(tmp_path):
    cells = ["%load_ext tvm_nbdebug", isolated(SEGFAULT), isolated("6 * 7")]
    command = [sys.executable, "-m", "IPython", "-c", f"for cell in {cells!r}: get_ipython().run_cell(cell, True)"]
    done = subprocess.run(command, env=os.environ | {"IPYTHONDIR": str(tmp_path)}, capture_output=True, text=True)
    assert "SIGSEGV: Segmentation fault" in done.stdout
    assert "42" in done.stdout.splitlines()[-2]


@pytest.mark.parametrize("header", ["--isolate --timeout=soon", "--isolate --timeout=0", "--timeout=5"])
def test_a_bad_time_limit_is_refused(kernel, header):
    result = kernel.run(cell("print('ran')", options=header))
    assert (result.status, result.stream("stdout")) == ("error", "")
    assert "--timeout" in result.stream("stderr")


@pytest.mark.relay
def test_an_ordinary_failure_gets_its_live_report_and_a_whole_fix(kernel):
    report = failed(kernel, MALI, options="--isolate")
    assert (report.origin, report.operator.name, report.replayable) == ("live", "nn.conv2d", True)
    kernel.check(report.hints[0].fix.code)


@pytest.mark.relay
@pytest.mark.parametrize(
    ("body", "target", "kind", "failed_pass"),
    [
        ("relay.strided_slice(x, [0], [4], [0])", "llvm", "SIGFPE", "InferType"),
        ("x", "llvm -mcpu=i386", "Exit", None),
        ("functools.reduce(lambda y, _: relay.exp(y), range(40_000), x)", "llvm", "SIGSEGV", "RemoveUnusedFunctions"),
    ],
)
def test_relay_crashes(tmp_path, body, target, kind, failed_pass):
    # In a kernel of its own: `exit` runs destructors, which can abort on what other tests have loaded.
    with started_kernel(tmp_path) as kernel:
        kernel.check("import functools, tvm; from tvm import relay; x = relay.var('x', shape=(4,))")
        build = f"mod = tvm.IRModule.from_expr(relay.exp({body}))\nrelay.build(mod, {target!r})"
        report = failed(kernel, build, options="--isolate")
    assert (report.error.type, report.failed_pass, report.target) == (kind, failed_pass, target)
    assert [(frame.function, frame.layer) for frame in report.frames[:2]] == [("<module>", "user"), ("build", "driver")]
    assert report.operator is None
    assert report.environment["tvm"].startswith("0.19")
    assert ("LLVM ERROR" in report.output) == (kind == "Exit")


@pytest.mark.relay
def test_a_crash_names_the_operator_that_was_being_lowered(kernel):
    code = f"""
        import tvm
        from tvm import relay

        @tvm.tir.transform.prim_func_pass(opt_level=0)
        def crash_on_dense(function, module, context):
            if "dense" in str(function.attrs["global_symbol"]):
                {SEGFAULT}
            return function

        y = relay.nn.dense(relay.nn.softmax(relay.var("x", shape=(1, 8))), relay.var("w", shape=(4, 8)))
        with tvm.transform.PassContext(config={{"tir.add_lower_pass": [(1, crash_on_dense)]}}):
            relay.build(tvm.IRModule.from_expr(relay.nn.relu(y)), "llvm")
    """
    report = failed(kernel, code, options="--isolate")
    assert (report.failed_pass, report.operator.name) == ("crash_on_dense", "nn.dense")
    assert [tensor.shape for tensor in report.operator.inputs] == [[1, 8], [4, 8]]


@pytest.mark.relax
def test_a_copy_can_run_parallel_kernels_after_the_kernel_has(kernel):
    kernel.check(
        cell(
            """
            import numpy as np, tvm
            from tvm import te

            a = te.placeholder((64,), name="a")
            schedule = tvm.s_tir.Schedule(te.create_prim_func([a, te.compute((64,), lambda i: a[i] + 1, name="b")]))
            schedule.parallel(schedule.get_loops("b")[0])
            add_one = tvm.compile(schedule.mod, "llvm")
            data = tvm.runtime.tensor(np.zeros(64, "float32"))
            add_one(data, data)
            """
        )
    )
    assert kernel.check(isolated("add_one(data, data); int(data.numpy()[0])", options="--timeout=60")).value == "2"


@pytest.mark.relax
@pytest.mark.parametrize("imported", ["before", "in the cell"])
def test_a_crash_at_run_time_keeps_both_dumps(tmp_path, imported):
    code = """
        table, ids = relax.Var("table", R.Tensor((4, 512), "float32")), relax.Var("ids", R.Tensor((1,), "int32"))
        mod = module_of([table, ids], relax.op.take(table, ids, axis=0, mode="fast"))
        vm = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
        vm["main"](tvm.runtime.tensor(np.ones((4, 512), "float32")), tvm.runtime.tensor(np.array([4_000_000], "int32")))
    """
    with started_kernel(tmp_path) as kernel:
        kernel.check("import tvm" if imported == "before" else "pass")
        report = failed(kernel, RELAX, code, options="--isolate")
    assert (report.error.type, report.layer, report.failed_pass) == ("SIGSEGV", "runtime", None)
    assert 'vm["main"]' in report.frames[0].source.text
    assert "Segfault encountered" in report.output
    assert not any(frame.function.startswith("_Py") or frame.layer == "user" for frame in report.frames[1:])
