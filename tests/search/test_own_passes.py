"""The user's own passes are blamed, and left out, however they are made and called."""

import pytest

from tests.search.prelude import compared, prepare
from tests.trial.helpers import cell, failed

pytestmark = [pytest.mark.relay, pytest.mark.relax]

MODEL = """
    data = rng.normal(size=(2, 8)).astype("float32")
    mod = module(lambda x: op.exp(op.tanh(x)), x=data)
    wrong = replacing("tanh", op.sigmoid)
"""
BLAMED = "Your pass speed_up changes the result"


@pytest.fixture(autouse=True)
def _helpers(kernel):
    prepare(kernel)
    kernel.check(MODEL)


def finding(kernel, *lines):
    kernel.check(cell(*lines))
    return compared(kernel)[0].hints[0]


@pytest.mark.parametrize("aside", ["typed(fast)", "typed(mod)", "wrong(module(op.tanh, x=data))"])
def test_a_pass_is_remembered_though_another_is_called_before_the_build(kernel, aside):
    assert finding(kernel, "fast = wrong(mod)", aside, "out = run(fast, x=data)").title == BLAMED


def test_a_pass_whose_name_is_in_no_cell_is_not_tvms(kernel):
    kernel.check('made = tvm.transform.module_pass(lambda m, _: wrong(m), opt_level=0, name="Fa" + "st")')
    assert finding(kernel, "out = run(made(mod), x=data)").fault == "user"


def test_only_the_guilty_pass_of_a_loop_is_left_out(kernel):
    kernel.check("@tvm.transform.module_pass(opt_level=0)\ndef other(m, _):\n    return tvm.IRModule(m.functions)")
    lines = ["fast = mod", "for step in [typed, wrong, other]:\n    fast = step(fast)", "out = run(fast, x=data)"]
    fix = finding(kernel, *lines).fix
    assert (fix.status, 'if step.info.name == "speed_up" else step(fast)' in fix.code) == ("matches", True)


def test_a_pass_that_undoes_itself_does_not_need_a_second_run(kernel):
    kernel.check("""
        pair = module(lambda x: op.subtract(op.exp(x), x), x=data)
        swap = replacing("subtract", lambda a, b: op.subtract(b, a))
    """)
    assert finding(kernel, "out = run(swap(pair), x=data)").title == BLAMED


def test_a_narrowing_pass_with_a_mistake_is_not_excused_as_too_narrow(kernel):
    kernel.check("""
        cast = getattr(op, "astype", None) or op.cast
        half = replacing("tanh", lambda x: cast(op.sigmoid(cast(x, "float16")), "float32"))
    """)
    assert finding(kernel, "out = run(half(mod), x=data)").title == BLAMED


def test_a_run_that_fed_the_asserted_one_is_judged_too(kernel):
    kernel.check("head = module(op.negative, x=data)")
    failed(
        kernel,
        "out = run(head, x=run(wrong(mod), x=data))",
        "np.testing.assert_allclose(out, -np.exp(np.tanh(data)), rtol=1e-4)",
    )
    assert compared(kernel)[0].hints[0].title == BLAMED


def test_a_fix_is_judged_by_the_model_that_failed_and_not_by_the_last_one_built(kernel):
    lines = [
        "fast = wrong(mod)",
        "out = run(fast, x=data)",
        "np.testing.assert_allclose(out, np.exp(np.tanh(data)), rtol=1e-4)",
    ]
    failed(kernel, *lines, "other = run(module(op.negative, x=data), x=data)")
    assert compared(kernel)[0].hints[0].fix.status == "matches"
