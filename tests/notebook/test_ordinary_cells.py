"""Under the magic a cell is still an ordinary cell. None of this needs TVM."""

import pytest

from tests.kernel import started_kernel


def test_variables_and_the_last_value(kernel):
    assert kernel.check("%%tvmdebug\nanswer = 6\nanswer * 7").value == "42"
    assert kernel.check("answer").value == "6"
    assert kernel.check("%%tvmdebug\nanswer;").value is None


def test_await_and_other_magics(kernel):
    assert kernel.check("%%tvmdebug\nimport asyncio\nawait asyncio.sleep(0, 'done')").value == "'done'"
    assert "Wall time" in kernel.check("%%tvmdebug\n%%time\nx = 1").stream("stdout")
    assert "hello" in kernel.check("%%tvmdebug\n!echo hello").stream("stdout")


def test_another_exception_is_untouched_and_keeps_the_editors_line_numbers(kernel):
    result = kernel.run("%%tvmdebug\nx = 1\nx / 0")
    assert (result.status, result.report, result.error["ename"]) == ("error", None, "ZeroDivisionError")
    assert "----> 3" in result.traceback


def test_a_syntax_error_is_untouched(kernel):
    assert kernel.run("%%tvmdebug\nx = (").error["ename"] in ("SyntaxError", "_IncompleteInputError")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%tvmdebug --pases\nran = True", "unknown option --pases"),
        ("%tvmdebug", "%tvmdebug on, off"),
        ("%tvmdebug on --isolate", "single cells"),
        ("%tvmdebug export out.html", "no report yet"),
        ("%tvmdebug verify 0123abcd", "run its cell again"),
    ],
)
def test_misuse_gets_a_clear_error(kernel, cell, message):
    result = kernel.run(cell)
    assert result.status == "error"
    assert message in result.stream("stderr")
    kernel.check("assert 'ran' not in globals()")


def test_run_cell_magic(kernel):
    kernel.check("get_ipython().run_cell_magic('tvmdebug', '', 'made = 5')\nassert made == 5")
    assert kernel.run("get_ipython().run_cell_magic('tvmdebug', '', '1 / 0')").status == "error"


def test_help(kernel):
    assert "--isolate" in kernel.check("print(get_ipython().find_cell_magic('tvmdebug').__doc__)").stream("stdout")


def test_loading_imports_no_tvm_and_unloading_leaves_nothing(tmp_path):
    state = "ip = get_ipython(); (len(ip.input_transformers_cleanup), {k: len(v) for k, v in ip.events.callbacks.items()}, ip.find_cell_magic('tvmexplain'))"
    with started_kernel(tmp_path, load=False) as kernel:
        before = kernel.check(state).value
        kernel.check("%load_ext tvm_nbdebug\nimport sys\nassert not {'tvm', 'ipywidgets'} & sys.modules.keys()")
        kernel.check("%tvmdebug on")
        kernel.check("%unload_ext tvm_nbdebug")
        assert kernel.check(state).value == before
        assert "not found" in kernel.run("%%tvmdebug\n1").stream("stderr")
