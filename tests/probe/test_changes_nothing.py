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
