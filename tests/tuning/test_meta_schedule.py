"""MetaSchedule on current TVM, with a few real trials."""

import pytest

from tests.tuning.notes import FOREIGN, explain, note

pytestmark = [pytest.mark.relax, pytest.mark.whole]

SETUP = """
import tvm
from tvm import relax, te
from tvm.s_tir import meta_schedule as ms

def doubling(size):
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((size,), "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit_te(lambda a: te.compute(a.shape, lambda i: a[i] * 2), x, primfunc_name_hint="double"))
    return builder.get()

def build(mod, target, params):
    return tvm.tirx.build(mod, target=target)

def no_toolchain(mod, target, params):
    raise ValueError("no toolchain")

model, target = doubling(64), tvm.target.Target({"kind": "llvm", "num-cores": 1})
kernel = model["double"].with_attr("global_symbol", "main").without_attr("tirx.is_scheduled")
space = ms.space_generator.ScheduleFn(lambda sch: sch.unroll(sch.get_loops("compute")[0]), sch_rules=[], postprocs=[], mutator_probs={})
quick = dict(space=space, strategy="replay-trace", cost_model="random", num_tuning_cores=1)
"""
TUNE = "database = ms.tune_tir(kernel, {}, {!r}, 1, builder=ms.builder.LocalBuilder({}), **quick)"


@pytest.fixture(autouse=True)
def _without_intrinsics(kernel):
    """A tuner first parses all of TVM's tensor intrinsics, which takes a minute. These schedules use none."""
    name = "tvm.s_tir.tensor_intrin"
    kernel.check(f"import sys, types\nempty = types.ModuleType('')\nsys.modules.setdefault({name!r}, empty)")
    yield
    kernel.check(f"sys.modules[{name!r}] is empty and sys.modules.pop({name!r})")


def unused(kernel, size):
    report = note(
        kernel, f"with target, database:\n    tuned = relax.transform.MetaScheduleApplyDatabase()(doubling({size}))"
    )
    return report and report.hints[0].table[1:]


def test_timeouts_the_none_that_follows_and_their_fix(kernel, tmp_path):
    kernel.check(SETUP)
    report = note(kernel, TUNE.format("target", str(tmp_path), "f_build=build, timeout_sec=0.01"))
    (hint,) = report.hints
    assert hint.table == explain(tmp_path).hints[0].table == [["task", "build timed out"], ["main", "1"]]
    assert unused(kernel, 64) == [["double", "its one trial failed"]]

    query = "sch = ms.tir_integration.compile_tir(database, kernel, target)"
    later = kernel.run(f"%%tvmdebug\n{query}\nlib = tvm.compile(sch.mod, target)").report
    assert (later.error.type, later.hints[0].id) == ("AttributeError", "empty-database")
    assert "All 1 of its trials failed" in later.hints[0].explanation
    assert kernel.run("%%tvmdebug\nsch = None\nsch.mod").report is None

    assert note(kernel, hint.fix.code) is None
    kernel.check(f"{query}\nassert sch")
    assert (unused(kernel, 64), unused(kernel, 32)) == (None, [["double", "no record"]])


def test_the_error_of_a_worker_is_reported_whole(kernel, tmp_path):
    kernel.check(SETUP)
    for report in (note(kernel, TUNE.format("target", str(tmp_path), "f_build=no_toolchain")), explain(tmp_path)):
        assert (report.error.type, report.error.message) == ("ValueError", "no toolchain")
        assert report.frames[-1].function == "no_toolchain"


def test_another_architecture_measured_here(kernel, tmp_path):
    kernel.check(SETUP)
    foreign = {"kind": "llvm", "num-cores": 1, "mtriple": f"{FOREIGN}-linux-gnu"}
    live = note(kernel, TUNE.format(foreign, str(tmp_path), "f_build=build"))
    for report in (live, explain(tmp_path)):
        assert report.hints[0].explanation.startswith(f"The target is `{FOREIGN}`, but")
    assert "of no use on the other device" in live.hints[0].fix.caveat
    assert note(kernel, live.hints[0].fix.code) is None


def test_missing_packages_are_listed_together(kernel):
    kernel.check(
        f"{SETUP}\nimport sys\nhidden = {{name: sys.modules.pop(name, None) for name in ('cloudpickle', 'pandas')}}"
    )
    report = kernel.run("%%tvmdebug\nsys.modules.update(dict.fromkeys(hidden))\nms.builder.LocalBuilder()").report
    kernel.check(
        "for name, module in hidden.items():\n    sys.modules.update({name: module}) if module else sys.modules.pop(name)"
    )
    assert "`%pip install cloudpickle pandas xgboost`" in report.hints[0].explanation
