"""Watching changes nothing, in a real kernel on both TVMs."""

import pytest

from tests.cells import MALI, on_both_tvms
from tests.kernel import started_kernel

# Everything that a patch could leave behind: module and class attributes, functions' code, and the process's own state.
SNAPSHOT = """
import os, signal, sys, types

def snapshot():
    state = {}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("tvm", "tvm_ffi"):
            owners = [module, *(value for value in vars(module).values() if isinstance(value, type))]
            for owner in owners:
                for key, value in list(vars(owner).items()):
                    if isinstance(value, types.FunctionType):
                        state[name, owner.__name__, key] = value.__code__, value.__kwdefaults__, tuple(vars(value))
                    elif callable(value) or key in ("_make", "_op_make", "_ffi_api"):
                        state[name, owner.__name__, key] = id(value)
    if library := getattr(sys.modules.get("tvm._ffi.base"), "_LIB", None):
        state["drop"] = id(library.TVMDropLastPythonError)
    state["instruments"] = len(tvm.transform.PassContext.current().instruments)
    state["process"] = list(sys.meta_path), os.fstat(2).st_ino, signal.getsignal(signal.SIGINT)
    state["shell"] = "showtraceback" in vars(get_ipython())
    return state

def changes(before):
    after = snapshot()
    return [key for key in before if after.get(key) != before[key]]
"""
INTERRUPTER = """
@tvm.transform.module_pass(opt_level=0)
def press_ctrl_c(mod, ctx):
    os.kill(os.getpid(), signal.SIGINT)
    return mod

@tvm.transform.module_pass(opt_level=0)
def too_late(mod, ctx):
    print("the next pass ran")
    return mod
"""
COUNTER = """
events = []

@tvm.instrument.pass_instrument
class Counter:
    def enter_pass_ctx(self): events.append("enter")
    def exit_pass_ctx(self): events.append("exit")
    def run_before_pass(self, mod, info): events.append(str(info.name))

timing = tvm.instrument.PassTimingInstrument()
context = tvm.transform.PassContext(opt_level=3, disabled_pass=["FoldScaleAxis"], instruments=[Counter(), timing], config={"relax.backend.use_cuda_graph": False})

def instrumented():
    events.clear()
    with context as entered:
        assert entered is context and tvm.transform.PassContext.current().opt_level == 3
        build(model())
        return list(events), len(timing.render().splitlines()), len(context.instruments)
"""


@on_both_tvms
def test_the_build_is_the_same(kernel, model):
    kernel.check(model + "plain = source(build(model()))")
    kernel.check("%%tvmdebug --passes\nwatched = source(build(model()))")
    kernel.check("assert watched == plain and len(plain) > 1000")


@on_both_tvms
def test_the_exception_and_its_traceback_are_the_same(kernel, model):
    kernel.check(model)
    describe = "import sys, traceback\n(type(sys.last_value), str(sys.last_value), [f.name for f in traceback.extract_tb(sys.last_traceback)])"
    kernel.run("build(model('nearest'))")
    plain = kernel.check(describe).value
    assert kernel.run("%%tvmdebug\nbuild(model('nearest'))").report
    assert kernel.check(describe).value == plain


@on_both_tvms
def test_the_users_instruments_see_what_they_always_saw(kernel, model):
    kernel.check(model + COUNTER + "plain = instrumented()")
    result = kernel.check("%%tvmdebug --passes\nwatched = instrumented()")
    kernel.check("assert watched == plain and plain[1] > 5 and events.count('enter') == events.count('exit') == 1")
    assert len(result.report.passes) > 5


@on_both_tvms
def test_instruments_can_be_replaced_inside_their_context(kernel, model):
    kernel.check(model + COUNTER)
    kernel.check(
        "%%tvmdebug\nwith context:\n    context.override_instruments([])\n    build(model())\nassert events == ['enter', 'exit']"
    )


@on_both_tvms
@pytest.mark.parametrize(
    ("cell", "ending"),
    [
        ("build(model())", None),
        ("build(model('nearest'))", "ValueError"),
        ("tvm.transform.Sequential([press_ctrl_c, too_late])(model())", "KeyboardInterrupt"),
    ],
)
def test_every_patch_is_undone(kernel, model, cell, ending):
    kernel.check(model + SNAPSHOT + INTERRUPTER)
    kernel.run(cell.replace("press_ctrl_c, ", ""))  # so that whatever TVM loads lazily is loaded
    kernel.check("before = snapshot()")
    result = kernel.run(f"%%tvmdebug\nassert changes(before)\n{cell}")
    assert (result.error and result.error["ename"]) == ending
    assert "the next pass ran" not in result.stream("stdout")
    assert kernel.check("changes(before)").value == "[]"


@on_both_tvms
def test_a_failure_that_the_cell_caught_does_not_colour_a_later_one(kernel, model):
    kernel.check(model)
    cell = "%%tvmdebug\ntry:\n    build(model('nearest'))\nexcept ValueError:\n    pass\ntvm.target.Target('qzx')"
    report = kernel.run(cell).report
    assert (report.layer, report.failed_pass, report.passes, report.operator) == ("target", None, [], None)


@pytest.mark.relay
def test_tvm_may_be_imported_first_inside_the_cell(tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.check("import sys\nassert 'tvm' not in sys.modules\nfinders = list(sys.meta_path)")
        assert kernel.run(f"%%tvmdebug\n{MALI}").report.failed_pass == "LowerTensorExpr"
        kernel.check("assert not [f for f in sys.meta_path if 'nbdebug' in type(f).__module__]")
        kernel.check("assert 'exec_module' not in vars(relay.__loader__)")


@on_both_tvms
def test_a_watch_inside_a_watch_changes_nothing_and_both_report(kernel, model):
    kernel.check(model + SNAPSHOT + "import tvm_nbdebug\nplain = source(build(model()))")
    kernel.check("before = snapshot()")
    kernel.check("%%tvmdebug\nwith tvm_nbdebug.watch():\n    assert source(build(model())) == plain")
    outer = kernel.run("%%tvmdebug\nwith tvm_nbdebug.watch(quiet=True) as inner:\n    build(model('nearest'))").report
    assert kernel.check("inner.report.failed_pass").value == repr(outer.failed_pass) != "None"
    assert kernel.check("changes(before)").value == "[]"


@on_both_tvms
def test_threads_may_overlap_in_contexts_of_their_own(kernel, model):
    threads = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
import tvm_nbdebug

def work(number, meet=Barrier(2)):
    with tvm_nbdebug.watch() if number else __import__("contextlib").nullcontext():
        number and meet.wait()
        with tvm.transform.PassContext(instruments=[tvm.instrument.PassTimingInstrument()]):
            number or meet.wait()
            meet.wait()
            number and meet.wait()
        number or meet.wait()

with ThreadPoolExecutor(2) as pool:
    list(pool.map(work, [0, 1]))
"""
    kernel.check(f"%%tvmdebug\n{model}{threads}")


@pytest.mark.parametrize(
    "make",
    [
        pytest.param("relay.nn.relu(relay.var('x', shape=(1,)) + relay.const(data))", marks=pytest.mark.relay),
        pytest.param("relax.op.exp(relax.op.abs(relax.const(data)))", marks=pytest.mark.relax),
    ],
)
def test_models_that_a_loop_drops_are_not_kept(kernel, make):
    kernel.check(f"import numpy as np, tvm\nfrom tvm import {make[:5]}\ndata = np.ones(10_000_000, 'float32')")
    resident = "int(open('/proc/self/statm').read().split()[1]) * 4096 / 1e6"
    loop = f"%%tvmdebug\nstart = {resident}\nfor _ in range(20):\n    y = {make}\n{resident} - start"
    assert float(kernel.check(loop).value) < 200  # of the 800 MB that were made


@on_both_tvms
def test_a_child_that_opens_stderr_anew_loses_no_line(kernel, model):
    code = "import os, subprocess, time\nos.write(2, b'one\\n')\nos.system('echo two > /dev/stderr')\n"
    code += "subprocess.run('echo three > /dev/stderr', shell=True)\nos.write(2, b'four\\n')\ntime.sleep(1)"
    assert sorted(kernel.check(f"%%tvmdebug\n{model}{code}").stream("stderr").split()) == [
        "four",
        "one",
        "three",
        "two",
    ]


@pytest.mark.relay
def test_ctrl_c_in_an_importer_is_an_interrupt(kernel):
    code = """
        %%tvmdebug
        import os, signal, onnx.parser
        from unittest import mock
        from tvm import relay

        def swallowing(*_):  # as TVM's callbacks do
            try:
                os.kill(os.getpid(), signal.SIGINT)
            except KeyboardInterrupt:
                raise AttributeError("lost") from None

        model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 13]> g (float[2] x) => (float[2] y) { y = Relu(x) }')
        with mock.patch("tvm.relay.frontend.onnx.GraphProto._convert_operator", swallowing):
            relay.frontend.from_onnx(model)
    """
    result = kernel.run(code)
    assert (result.error["ename"], result.report) == ("KeyboardInterrupt", None)


@pytest.mark.relay
def test_a_pass_that_changes_only_constants_or_attributes_counts_as_a_change(kernel):
    code = """
        %%tvmdebug --passes
        import numpy as np, tvm, tvm_nbdebug
        from tvm import relay

        @tvm.transform.module_pass(opt_level=0)
        def zero(mod, _):
            return tvm_nbdebug.replace_operator(mod, "add", lambda a, b: a + relay.const(np.zeros(4, "float32")))

        mark = tvm.transform.module_pass(lambda mod, _: mod.with_attr("mark", 1), opt_level=0, name="mark")
        same = tvm.transform.module_pass(lambda mod, _: mod, opt_level=0, name="same")
        same(mark(zero(tvm.IRModule.from_expr(relay.var("x", shape=(4,)) + relay.const(np.ones(4, "float32"))))));
    """
    zero, mark, same = kernel.check(code).report.passes
    assert (zero.changed, mark.changed, same.changed) == (True, True, False)
    assert "from 0 to 0" in zero.diff


@on_both_tvms
def test_patches_that_stay_between_cells_go_when_watching_is_switched_off(kernel, model):
    kernel.check(model + SNAPSHOT + "build(model())\nbefore = snapshot()")
    kernel.check("%tvmdebug on")
    assert all(kernel.run("build(model('nearest'))").report.passes for _ in range(2))
    kernel.check("%tvmdebug off")
    assert kernel.check("changes(before)").value == "[]"
