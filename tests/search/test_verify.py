import textwrap

import pytest

from tests.trial.helpers import MALI, RELAX, REPORT, SEGFAULT, cell, failed, has_children, interrupt_at

RELAY_MODEL = """
    import numpy as np
    import tvm
    from tvm import relay

    def model(is_wrong):
        weight = relay.const(np.arange(32, dtype="float32").reshape(4, 8))
        y = relay.nn.dense(relay.var("x", shape=(1, 8)), weight)
        return tvm.IRModule.from_expr(relay.negative(y) if is_wrong else y)

    mod = model(False)
"""
RELAX_MODEL = """
    def model(is_wrong):
        x = relax.Var("x", R.Tensor((tvm.tirx.Var("n", "int64"), 8), "float32"))
        y = relax.op.matmul(x, relax.const(np.arange(32, dtype="float32").reshape(8, 4)))
        return module_of([x], relax.op.negative(y) if is_wrong else y)

    mod = model(False)
"""
NO_TVM_NEEDED = "raise ImportError(\"cannot import name 'relay' from 'tvm'\")"


def give_fixes(kernel, *codes):
    """Replace the latest report's hints, so that these tests do not depend on what the rules suggest."""
    codes = [textwrap.dedent(code) for code in codes]
    kernel.check(
        "from tvm_nbdebug.report import Fix, Hint\n"
        f"{REPORT}.hints = [Hint(str(i), 'test', 'title', 'why', 'high', Fix(c)) for i, c in enumerate({codes!r})]"
    )


def verified(kernel, *codes, options=""):
    give_fixes(kernel, *codes)
    return [hint.fix for hint in kernel.check(f"%tvmdebug verify {options}").report.hints]


def test_fixes_are_judged_in_a_copy_and_failed_ones_sink(kernel):
    failed(kernel, "a = []", NO_TVM_NEEDED)
    fixes = verified(kernel, "{}['key']", SEGFAULT, NO_TVM_NEEDED, "a.append(1); print('noise')", "assert not a")
    assert [fix.status for fix in fixes] == ["runs", "runs", "failed", "failed", "failed"]
    assert "KeyError: 'key'" in fixes[2].outcome
    assert "SIGSEGV" in fixes[3].outcome
    assert fixes[4].outcome == "It fails as before."
    assert kernel.check("a").value == "[]"
    assert not has_children(kernel)


def test_a_fix_that_takes_too_long_is_not_judged(kernel):
    failed(kernel, NO_TVM_NEEDED)
    (fix,) = verified(kernel, "import time; time.sleep(600)", options="--timeout 0.5")
    assert (fix.status, "stopped after 0.5 s" in fix.outcome) == ("suggested", True)


def test_an_interrupt_keeps_what_is_done(kernel):
    failed(kernel, NO_TVM_NEEDED)
    give_fixes(kernel, "pass", "import time; time.sleep(600)")
    result = kernel.run("%tvmdebug verify", on_output=interrupt_at(kernel, "fix 2 of 2"))
    assert result.error["traceback"] == ["KeyboardInterrupt"]
    assert [hint.fix.status for hint in result.report.hints] == ["runs", "suggested"]
    assert not has_children(kernel)


def test_refusals_say_why(kernel):
    assert "no report yet" in kernel.check("%tvmdebug verify").stream("stderr")  # and Run All goes on
    assert "run its cell again" in kernel.run("%tvmdebug verify 0123abcd").stream("stderr")
    failed(kernel, NO_TVM_NEEDED)
    give_fixes(kernel)
    assert "no fix to verify" in kernel.run("%tvmdebug verify").stream("stderr")


def test_the_widget_has_working_buttons(kernel):
    kernel.run(cell(NO_TVM_NEEDED))
    give_fixes(kernel, "pass")
    kernel.run("%tvmdebug verify", interactive=True)
    click = f"""
        import gc, ipywidgets
        {REPORT}.hints[0].fix.status = "suggested"
        buttons = {{b.description: b for b in gc.get_objects() if type(b) is ipywidgets.Button and b.comm}}
        buttons["Verify"].click()
        sorted(buttons), {REPORT}.hints[0].fix.status
    """
    assert kernel.check(click).value == "(['Bug report', 'Verify'], 'runs')"


@pytest.mark.parametrize(
    ("parts", "build"),
    [
        pytest.param([RELAY_MODEL], "relay.build", marks=pytest.mark.relay),
        pytest.param([RELAY_MODEL], "relay.vm.compile", marks=pytest.mark.relay),
        pytest.param([RELAX, RELAX_MODEL], "tvm.compile", marks=pytest.mark.relax),
    ],
)
def test_matches_needs_the_same_output_as_the_original_on_llvm(kernel, parts, build):
    failed(kernel, *parts, f"{build}(mod, target='no-such-kind')")
    same, unrelated, wrong = verified(
        kernel, f"{build}(mod, target='llvm')", "mod = None", f"{build}(model(True), target='llvm')"
    )
    assert (same.status, unrelated.status, wrong.status) == ("matches", "runs", "failed")
    assert "matches the original model, as computed by a reference" in same.outcome
    assert "differs from" in wrong.outcome


@pytest.mark.relay
def test_a_build_is_not_compared_with_itself(kernel):
    bad = "tvm.IRModule.from_expr(relay.var('a', shape=(2,)) + relay.var('b', shape=(3,)))"
    failed(kernel, RELAY_MODEL, f"relay.build({bad}, 'llvm')")
    fix, still_bad = verified(kernel, "relay.build(mod, 'llvm')", "relay.build(mod, 'cuda')")
    assert fix.status == "runs"
    assert "A hint for that error: " in still_bad.outcome


@pytest.mark.relay
def test_a_fix_for_a_gpu_that_is_not_here_matches_and_a_bad_one_fails_as_before(kernel):
    failed(kernel, MALI)
    assert [hint.fix.status for hint in kernel.check("%tvmdebug verify").report.hints[:2]] == ["matches"] * 2
    assert verified(kernel, MALI.splitlines()[-1])[0].outcome == "It fails as before."


@pytest.mark.relax
def test_a_fix_may_hold_tvmscript(kernel):
    failed(kernel, "from tvm import relay")
    code = """
        from tvm.script import tirx as T

        @T.prim_func
        def zero(a: T.Buffer((1,), "int32")):
            a[0] = 0
    """
    assert verified(kernel, code)[0].status == "runs"
