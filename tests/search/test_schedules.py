import pytest

from tests.trial.helpers import cell, failed

MATMUL = """
    import tvm
    from tvm import te

    A, B = te.placeholder((16, 16), name="A"), te.placeholder((16, 16), name="B")
    r = te.reduce_axis((0, 16), name="r")
    C = te.compute((16, 16), lambda i, j: te.sum(A[i, r] * B[r, j], axis=r), name="C")
"""
TIR = """
    sch = tvm.s_tir.Schedule(te.create_prim_func([A, B, C]))
    block = sch.get_sblock("C")
    i, j, k = sch.get_loops(block)
    outer, inner = sch.split(i, [4, 4])
    sch.unroll(inner)
"""


@pytest.mark.relax
def test_the_first_primitive_that_changes_the_result_is_named(kernel):
    kernel.check(cell(MATMUL, TIR, "lib = tvm.compile(sch.mod, 'llvm')"))
    assert kernel.check("%tvmdebug compare").report.comparison.verdict == "agrees"
    narrowed = 'cache = sch.cache_read(block, 0, "global")\nsch.unsafe_set_dtype(cache, 0, "int8")\nsch.parallel(outer)'
    kernel.check(cell(MATMUL, TIR, narrowed, "lib = tvm.compile(sch.mod, 'llvm')"))
    assert (
        kernel.check("%tvmdebug compare").report.hints[0].title == "The primitive unsafe_set_dtype changes the result"
    )


@pytest.mark.relax
def test_a_failing_trace_keeps_the_primitives_that_matter(kernel):
    failed(kernel, MATMUL, TIR, "sch.parallel(k)")
    reduced = kernel.check("%tvmdebug reduce").report.reduced
    assert (reduced.operators, reduced.original_operators) == (3, 5)
    assert ("sch.parallel(" in reduced.code, "sch.split(" in reduced.code) == (True, False)


@pytest.mark.relay
def test_a_te_schedule_is_compared_with_the_default_one(kernel):
    schedule = """
        s = te.create_schedule(C.op)
        s[C].set_store_predicate(C.op.axis[0].var < 8)
        f = tvm.build(s, [A, B, C], "llvm")
    """
    kernel.check(cell(MATMUL, schedule))
    assert kernel.check("%tvmdebug compare").report.hints[0].title == "The schedule changes the result"
