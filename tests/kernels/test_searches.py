"""Kernels in a notebook: their calls are watched, and they get each search."""

import pytest

from tests.kernel import started_kernel
from tests.kernels.scripts import IMPORTS, IS_RELAX, both_tvms, source, spelt
from tests.search.test_fresh_process import FORCE

BUILD = 'kernel = tvm.build(f, target="llvm")\n'
ARRAYS = 'x = np.arange(32, dtype="float32").reshape(4, 8) / 7\na, b = tvm.nd.array(x), tvm.nd.array(x * 0)\n'
COPY = source("for i, j in T.grid(4, 8):\n    B[i, j] = A[i, j]", A=(4, 8), B=(4, 8))
ADD = COPY.replace("B[i, j] =", "B[i, j] +=")
SCHEDULE = """
from tvm import te
X, k = te.placeholder((16, 24, 8), name="X"), te.reduce_axis((0, 24))
sch = tvm.tir.Schedule(te.create_prim_func([X, te.compute((16, 8), lambda i, j: te.sum(X[i, k, j], k), name="Y")]))
i, j, k = sch.get_loops("Y")
"""


def on_both(test):
    return both_tvms[0](both_tvms[1](test))


def watched(kernel, *parts, options=""):
    return kernel.run(f"%%tvmdebug{options}\n" + "\n".join(map(spelt, parts)))


def compared(kernel, *parts):
    assert watched(kernel, *parts).status == "ok"
    return kernel.check("%tvmdebug compare").report


def faults(report):
    return [(fault.kind, fault.buffer, fault.line) for fault in report.comparison.faults]


@on_both
@pytest.mark.parametrize("call", ["kernel(a, b)", "kernel[NAME](a, b)", "for _ in range(3): kernel(a, b)"])
def test_a_call_is_checked_on_its_own_arrays(kernel, call):
    gather = source("for i in range(4):\n    B[i] = A[I[i]]", A=(4,), I=((4,), "int32"), B=(4,))
    arrays = 'a, b = tvm.nd.array(np.ones(4, "float32")), tvm.nd.array(np.ones(4, "float32"))'
    call = call.replace("(a, b)", "(a, tvm.nd.array(np.int32([0, 1, 2, last])), b)")
    call = call.replace("NAME", repr("f" if IS_RELAX else "default_function"))
    right = compared(kernel, gather, BUILD, arrays, "last = 3", call)
    assert (right.comparison.verdict, faults(right), "your arrays" in right.comparison.summary) == ("agrees", [], True)
    wrong = compared(kernel, "last = 4", call)
    assert (faults(wrong), wrong.hints[0].fault, wrong.failed) == ([("out-of-bounds", "A", 7)], "user", True)


@on_both
def test_a_kernel_for_a_gpu_is_noted_and_checked_with_none(kernel):
    body = 'for b in T.thread_binding(4, "blockIdx.x"):\n    for t in T.thread_binding(8, "threadIdx.x"):\n        B[0, t] = A[b, t]'
    racing, build = source(body, A=(4, 8), B=(4, 8)), BUILD.replace("llvm", "opencl")
    assert watched(kernel, racing, build).report.hints[0].title == "`f` has a race on `B`, at line 8"
    assert faults(kernel.check("%tvmdebug compare").report) == [("race", "B", 8)]
    right = compared(kernel, racing.replace("B[0", "B[b"), build)
    assert (right.comparison.verdict, faults(right)) == ("agrees", [])


@on_both
def test_an_array_from_empty_holds_nothing_until_it_is_mentioned(kernel):
    start = ADD, BUILD, ARRAYS, 'b = tvm.nd.empty((4, 8), "float32")'
    assert faults(compared(kernel, *start, "kernel(a, b)")) == [("uninitialised", "B", 7)]
    assert faults(compared(kernel, *start, "b.copyfrom(x)", "kernel(a, b)")) == []


@on_both
def test_a_kernel_that_works_in_place_is_judged_on_what_it_was_given(kernel):
    once = compared(kernel, ADD, BUILD, ARRAYS, "kernel(a, b)", "b.copyfrom(-x)")
    assert (once.comparison.verdict, once.notices) == ("agrees", [])
    repeated = compared(kernel, "for _ in range(3): kernel(a, b)")
    assert (repeated.comparison.verdict, "a new call" in repeated.notices[0]) == ("agrees", True)


@on_both
def test_an_assertion_that_the_kernels_own_logic_fails_is_the_users(kernel):
    report = watched(
        kernel, COPY, BUILD, ARRAYS, "kernel(a, b)", "np.testing.assert_allclose(b.numpy(), x[::-1])"
    ).report
    assert report.comparison.verdict == "unchecked"
    finding = kernel.check("%tvmdebug investigate").report.hints[0]
    assert (finding.title, finding.fault) == ("The kernel does not compute your expected values", "user")


@on_both
def test_a_crash_is_traced_to_its_index(kernel):
    scatter = source("for i in range(2):\n    B[I[i]] = 1.0", I=((2,), "int64"), B=(4,))
    call = 'kernel(tvm.nd.array(np.int64([0, 2**31 - 1])), tvm.nd.array(np.ones(4, "float32")))'
    assert watched(kernel, scatter, BUILD, call, options=" --isolate").report.origin == "crash"
    assert faults(kernel.check("%tvmdebug investigate").report) == [("out-of-bounds", "B", 7)]


@on_both
def test_a_fault_that_a_gpu_tells_of_later_is_traced_to_the_call_in_a_fresh_process(tmp_path):
    gather = source("for i in range(2):\n    B[i] = A[I[i]]", A=(4,), I=((2,), "int32"), B=(4,))
    call = 'a = tvm.nd.array(np.ones(4, "float32"))\nkernel(a, tvm.nd.array(np.int32([0, 4])), a.copyto(tvm.cpu()))'
    with started_kernel(tmp_path) as kernel:
        kernel.check(FORCE)
        report = watched(kernel, gather, BUILD, call, "tvm.get_global_func('CUDA: an illegal memory access')").report
        assert report.error
        assert faults(kernel.check("%tvmdebug investigate").report) == [("out-of-bounds", "A", 7)]


@on_both
def test_a_sum_in_another_order_is_no_defect(kernel):
    halves = SCHEDULE.replace("24", "2048").replace('name="X"', '"float16", name="X"').replace("16, ", "2, ")
    report = compared(
        kernel, IMPORTS, halves, "sch.rfactor(sch.split(k, [None, 64])[1], 0)", "tvm.build(sch.mod, target='llvm')"
    )
    assert report.comparison.verdict == "agrees"


@on_both
def test_a_fault_that_a_primitive_brings_is_laid_at_that_primitive(kernel):
    lines = ["outer, inner = sch.split(i, [None, 5], disable_predication=True)", 'sch.bind(outer, "blockIdx.x")']
    report = compared(kernel, IMPORTS, SCHEDULE, *lines, "tvm.build(sch.mod, target='opencl')")
    finding = report.hints[0]
    assert (finding.title, finding.fault, finding.fix) == ("The primitive split changes the result", "user", None)
    assert {fault.kind for fault in report.comparison.faults} == {"out-of-bounds"}


@pytest.mark.relay
def test_a_primitive_that_tvm_lowers_wrongly_is_left_out(kernel):
    tiles = """
        (j_outer, j_inner), (k_outer, k_inner) = sch.split(j, [None, 4]), sch.split(k, [None, 6])
        sch.reorder(i, k_outer, j_outer, k_inner, j_inner)
        sch.reverse_compute_at(sch.cache_write("Y", 0, "global"), j_outer)
        kernel = tvm.build(sch.mod, target="llvm")
        x, y = np.random.rand(16, 24, 8).astype("float32"), tvm.nd.empty((16, 8), "float32")
        kernel(tvm.nd.array(x), y)
        np.testing.assert_allclose(y.numpy(), x.sum(1), rtol=1e-4)
    """
    watched(kernel, IMPORTS, SCHEDULE, tiles)
    report = kernel.check("%tvmdebug investigate").report
    finding = report.hints[0]
    assert (finding.title, finding.fault) == ("The primitive reverse_compute_at changes the result", "tvm")
    assert ("PlanAndUpdateBufferAllocationLocation" in finding.explanation, finding.fix.status) == (True, "matches")
    assert "arrays" not in report.reduced.code
    kernel.check(finding.fix.code)


@pytest.mark.relay
def test_the_pass_that_lowers_a_function_wrongly_is_named(kernel):
    rounding_up = source("for i in range(3):\n    B[i] = T.ceildiv(A[i], 6)", A=((3,), "int32"), B=((3,), "int32"))
    call = "x = np.int32([5, 6, -13])\nb = tvm.nd.array(x)\nkernel(tvm.nd.array(x), b)"
    watched(kernel, rounding_up, BUILD, call, "np.testing.assert_array_equal(b.numpy(), -(-x // 6))")
    report = kernel.check("%tvmdebug investigate").report
    assert (report.failed_pass, report.hints[0].fault, report.hints[0].fix.status) == (
        "tir.LowerIntrin",
        "tvm",
        "matches",
    )
    kernel.check(report.hints[0].fix.code)


@pytest.mark.relay
def test_a_fix_that_binds_threads_is_run_without_a_gpu(kernel):
    watched(kernel, IMPORTS, SCHEDULE, "built = tvm.build(sch.mod, target='opencl')")
    fix = kernel.check("%tvmdebug verify").report.hints[0].fix
    assert (fix.status, "run in NumPy" in fix.outcome) == ("matches", True)


MODEL = """
from tvm import relax
builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4, 8), "float32"))
with builder.function("main", [x]):
    hidden = builder.emit(relax.op.exp(x))
    builder.emit_func_output(relax.call_tir(builder.add_func(f, "f"), [hidden], relax.TensorType((4, 8), "float32")))
y = relax.VirtualMachine(tvm.compile(builder.get(), "llvm"), tvm.cpu())["main"](a)
"""


@pytest.mark.relax
def test_a_kernel_inside_a_model_is_checked_and_its_output_starts_empty(kernel):
    assert faults(compared(kernel, ADD, ARRAYS, MODEL)) == [("uninitialised", "B", 7)]
    right = compared(kernel, COPY, ARRAYS, MODEL)
    assert (right.comparison.verdict, faults(right), "your arrays" in right.comparison.summary) == ("agrees", [], True)


@pytest.mark.relax
def test_a_model_for_a_gpu_gives_its_outputs_on_the_cpu():
    import numpy as np
    import tvm
    from tvm import relax

    from tvm_nbdebug.dialects.perform import perform
    from tvm_nbdebug.trial.job import Build, Job, Run

    weight, builder = np.random.default_rng(0).random((16, 8), "float32"), relax.BlockBuilder()
    x = relax.Var("x", relax.TensorType((tvm.te.var("n", "int64"), 16), "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(relax.op.sum(relax.op.matmul(x, relax.const(weight)), 1))
    build = Build("tvm.compile", tvm.target.Target("opencl", host="llvm"))
    (output,) = perform(Job(module=builder.get(), build=build, run=Run("main", {"x": weight.T.copy()})))
    np.testing.assert_allclose(output, (weight.T @ weight).sum(1), rtol=1e-5)


@on_both
def test_a_target_needs_emulation_only_where_this_machine_lacks_its_device():
    import tvm

    from tvm_nbdebug.dialects.devices import needs_emulation
    from tvm_nbdebug.trial.job import Build

    own = {"kind": "llvm", "mcpu": str(tvm.target.codegen.llvm_get_system_cpu())}
    others = [{"kind": "llvm", "mtriple": "riscv64-linux-gnu"}, {"kind": "llvm", "mattr": ["+xop"]}, "metal"]
    assert [needs_emulation(Build("tvm.build", target)) for target in [None, own, *others]] == [False] * 2 + [True] * 3


@on_both
def test_a_calls_own_arrays_are_not_taken_for_a_fault_of_the_kernel(kernel):
    reverse = COPY.replace("= A[i, j]", "= A[3 - i, j]")
    assert "one array twice" in compared(kernel, reverse, BUILD, ARRAYS, "kernel(a, a)").hints[0].title
    short = compared(kernel, COPY.replace("grid(4, 8)", "grid(4, 7)"), BUILD, "b.copyfrom(x * np.nan)\nkernel(a, b)")
    assert (short.comparison.verdict, "4 of the 32" in short.hints[0].explanation) == ("unchecked", True)
    stepping = source("B[0] = A[I[0]]\nI[0] += 1", A=(4,), I=((1,), "int32"), B=(1,))
    arrays = "a, at, b = map(tvm.nd.array, [x[:, 0].copy(), np.int32([0]), np.float32([0])])"
    assert not faults(compared(kernel, stepping, BUILD, arrays, "for _ in range(4):\n    kernel(a, at, b)"))
