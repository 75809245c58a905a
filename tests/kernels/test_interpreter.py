"""Hand-written kernels: each fault beside the twin that does not have it, and results against NumPy's."""

import numpy as np
import pytest

from tests.kernels.scripts import IMPORTS, IS_RELAX, both_tvms, defined, source, spelt

pytestmark = both_tvms

BLOCKS = 'for b in T.thread_binding(4, "blockIdx.x"):\n    for t in T.thread_binding(8, "threadIdx.x"):\n        '
SHARED = 'S = T.alloc_buffer((8,), scope="shared")\n'
ATOMIC = 'T.evaluate(T.call_extern("float32", "atomicAdd", T.address_of(B[{}]), A[b, t]))'
GRID = {"A": (4, 8), "B": (4, 8)}


def on_threads(*lines):
    return BLOCKS + "\n        ".join(lines)


def interpreter(body, buffers=GRID, **options):
    from tvm_nbdebug.dialects.tir.interpreter import Interpreter

    return Interpreter(defined(source(body, **buffers))["f"], **options)


def faults(result):
    from tvm_nbdebug.dialects.tir.faults import described

    return [described(fault, "f").detail.replace("`", "") for fault in result.faults]


# The body, an edit that mends it, and the start of what is said.
FAULTY = {
    "valid flat address": ("for i, j in T.grid(3, 8):\n    B[i, j] = A[i, j + 1]", ("j + 1", "j"), "It reads A[0, 8] when i = 0, j = 7, but A has the shape (4, 8)."),
    "negative": ("for i, j in T.grid(4, 8):\n    B[i, j] = T.if_then_else(j >= 0, A[i, j - 1], 0.0)", (">=", ">"), "It reads A[0, -1]"),
    "select in a vector": ("for j in T.vectorized(8):\n    B[0, j] = T.Select(j < 7, A[0, j + 1], 0.0)", ("T.vectorized", "range"), "It reads A[0, 8]"),
    "thread": (on_threads("B[b + t // 7, t] = 1.0"), ("// 7", "// 8"), "It writes B[4, 7] when blockIdx.x = 3, threadIdx.x = 7"),
    "vector": ("for i in range(4):\n    B[i, T.ramp(5, 1, 4)] = T.broadcast(A[i, 0], 4)", ("5", "4"), "It writes B[0, 8]"),
    "window": ('for i in range(4):\n    with T.block("w"):\n        v = T.axis.spatial(4, i)\n        W = T.match_buffer(A[v, 0:4], (4,), offset_factor=1)\n        B[v, 0] = W[4]', ("W[4]", "W[3]"), "It reads W[4]"),
    "blocks": (on_threads("B[0, t] = A[b, t]"), ("B[0", "B[b"), "blockIdx.x = 3"),
    "sum of threads": (on_threads("B[b, 0] = B[b, 0] + A[b, t]"), ("B[b, 0] = B[b, 0] + A[b, t]", ATOMIC.format("b, 0")), "blockIdx.x = 0, threadIdx.x = 7 writes B[0, 0], and blockIdx.x = 0, threadIdx.x = 0 writes it too"),
    "neighbour": (on_threads("B[b, t] = A[b, t]", "pass", "A[b, t] = B[b, 7 - t]").replace("pass", "T.evaluate(0)"), ("T.evaluate(0)", 'T.tvm_storage_sync("shared")'), "blockIdx.x = 0, threadIdx.x = 7 writes"),
    "barrier between blocks": (on_threads("B[b, t] = 1.0", 'T.tvm_storage_sync("shared")', "A[b, t] = B[3 - b, t]"), ("3 - b", "b"), "blockIdx.x = 3 writes B[3, 0], and blockIdx.x = 0 reads it"),
    "one statement": (SHARED + on_threads("S[t] = A[b, t]", "S[t] = S[7 - t] * 2.0", "B[b, t] = S[t]"), ("7 - t", "t"), "blockIdx.x = 0, threadIdx.x = 7 writes S[7]"),
    "set beside atomics": (on_threads("if t == 0:", "    B[b, 0] = 0.0", "T.evaluate(0)", ATOMIC.format("b, 0")), ("T.evaluate(0)", 'T.tvm_storage_sync("shared")'), "blockIdx.x = 0, threadIdx.x = 0 writes B[0, 0]"),
    "parallel sum": ("for i in T.parallel(4):\n    for j in range(8):\n        B[0, j] = B[0, j] + A[i, j]", ("T.parallel", "range"), "i = 3 writes B[0, 0], and i = 0 writes it too"),
    "parallel scan": ("for j in T.parallel(1, 8):\n    B[0, j] = B[0, j - 1] + A[0, j]", ("T.parallel", "range"), "j = 1 writes B[0, 1], and j = 2 reads it"),
    "no start": ("C = T.alloc_buffer((1,))\nfor i in T.parallel(4):\n    B[i, 0] = 0.0\n    for j in range(8):\n        C[0] = C[0] + A[i, j]\n    B[i, 1] = C[0]", ("B[i, 0] =", "C[0] ="), "It reads C[0] when i = 0, j = 0, before anything has written that element."),
    "half filled": (SHARED + on_threads("if t < 7:", "    S[t] = A[b, t]", "B[b, t] = S[7 - t]"), ("< 7", "< 8"), "It reads S[7]"),
    "another's local": ('L = T.alloc_buffer((8,), scope="local")\n' + on_threads("L[t] = A[b, t]", "B[b, t] = L[7 - t]"), ('"local"', '"shared"'), "It reads L[7]"),
    "too early": ("C = T.alloc_buffer((9,))\nC[0] = 0.0\nfor j in range(8):\n    B[0, j] = C[j + 1]\n    C[j + 1] = A[0, j]", ("= C[j + 1]", "= C[j]"), "It reads C[1] when j = 0"),
}  # fmt: skip


@pytest.mark.parametrize(("body", "mend", "said"), FAULTY.values(), ids=FAULTY)
def test_a_fault_is_found_and_its_twin_is_clean(body, mend, said):
    found = faults(interpreter(body).check())
    assert [detail[: len(said)] for detail in found] == [said]
    twin = interpreter(body.replace(*mend)).check()
    assert (twin.faults, twin.unchecked) == ([], [])
    assert all(output is not None for output in twin.outputs.values())


RIGHT = {
    "scan": ("for i, j in T.grid(4, 8):\n    B[i, j] = T.if_then_else(j > 0, B[i, j - 1], 0.0) + A[i, j]", lambda a: a.cumsum(1)),
    "carried scalar": ("C = T.alloc_buffer((1,))\nC[0] = 0.0\nfor i, j in T.grid(4, 8):\n    C[0] = C[0] + A[i, j]\n    B[i, j] = C[0]", lambda a: a.cumsum().reshape(4, 8)),
    "carried by a row": ("C = T.alloc_buffer((1,))\nfor i, j in T.grid(4, 8):\n    if j == 0:\n        C[0] = 0.0\n    C[0] = C[0] + A[i, j]\n    B[i, j] = C[0]", lambda a: a.cumsum(1)),
    "triangle": ("for i, j in T.grid(4, 8):\n    B[i, j] = 0.0\n    for k in range(j + 1):\n        B[i, j] += A[i, k]", lambda a: a.cumsum(1)),
    "started last": ("for i, j, k in T.grid(4, 8, 3):\n    if k == 2:\n        B[i, j] = 0.0\n    B[i, j] = B[i, j] + A[i, j]", lambda a: a),
    "while": ('N = T.alloc_buffer((1,), "int32")\nfor i, j in T.grid(4, 8):\n    N[0] = 0\n    B[i, j] = 0.0\n    while N[0] <= j:\n        B[i, j] += A[i, N[0]]\n        N[0] += 1', lambda a: a.cumsum(1)),
    "barrier that TVM adds": (SHARED + on_threads("S[t] = A[b, t]", "B[b, t] = S[7 - t]"), lambda a: a[:, ::-1]),
    "all write the same": (SHARED + on_threads("S[0] = A[b, 0]", "B[b, t] = S[0]"), lambda a: a[:, [0] * 8]),
    "shuffle": (on_threads("B[b, t] = T.tvm_warp_shuffle(T.uint32(255), A[b, t], 7 - t, 8, 32)"), lambda a: a[:, ::-1]),
    "truncating": ('for i, j in T.grid(4, 8):\n    B[i, j] = T.Cast("float32", T.truncdiv(j - 5, 2) * 10 + (j - 5) % 3)', lambda _: np.tile(np.trunc((np.arange(8) - 5) / 2) * 10 + (np.arange(8) - 5) % 3, (4, 1))),
}  # fmt: skip
if IS_RELAX:
    RIGHT["break"] = ("for i, j in T.grid(4, 8):\n    B[i, j] = 0.0\n    for k in range(20):\n        if k > j:\n            break\n        if k == 1:\n            continue\n        B[i, j] += A[i, k]", lambda a: (a * (np.arange(8) != 1)).cumsum(1))  # fmt: skip


@pytest.mark.parametrize(("body", "expected"), RIGHT.values(), ids=RIGHT)
def test_the_results_are_those_of_one_iteration_after_the_other(body, expected):
    made = interpreter(body)
    result = made.check(arguments := made.seeded())
    assert not result.faults
    np.testing.assert_allclose(result.outputs[1], expected(arguments[0]), atol=1e-6)


def test_shared_memory_needs_a_barrier_where_the_build_adds_none():
    body = SHARED + on_threads("S[t] = A[b, t]", "B[b, t] = S[7 - t]")
    assert [fault.kind for fault in interpreter(body, inserts_barriers=False).check().faults] == ["race"]


def test_arrays_of_ones_do_not_hide_a_race():
    ones = [np.ones((4, 8), "float32")] * 2
    assert [fault.kind for fault in interpreter(on_threads("B[0, t] = A[b, t]")).check(ones).faults] == ["race"]


def test_an_index_that_is_data_is_judged_only_on_real_data():
    made = interpreter("for i in T.parallel(4):\n    B[I[i]] = A[i]", {"A": (4,), "I": ((4,), "int32"), "B": (4,)})
    seeded = made.check()
    assert (seeded.faults, seeded.unchecked) == ([], ["the accesses that depend on `I`"])
    values = np.arange(4, dtype="float32")
    found = [[f.kind for f in made.check([values, np.int32(at), values]).faults] for at in ([3, 2, 1, 0], [0, 1, 2, 4], [0, 1, 1, 3])]  # fmt: skip
    assert found == [[], ["out-of-bounds"], ["race"]]


def test_an_output_that_holds_nothing_must_be_set_first():
    made = interpreter("for i, j in T.grid(4, 8):\n    B[i, 0] += A[i, j]")
    result = made.check(made.seeded())
    assert (result.faults, result.in_place) == ([], {1})
    assert [fault.kind for fault in made.check(made.seeded(), empty={1}).faults] == ["uninitialised"]


def test_a_call_that_is_not_run_is_named_and_causes_no_alarm():
    body = 'C = T.alloc_buffer((8,), "int32")\nT.evaluate(T.call_extern("int32", "fill", C.data))\nfor j in range(8):\n    B[0, C[j] - 1] = A[4, j]'
    result = interpreter(body).check()
    assert (result.unchecked, result.outputs) == (["what `fill` does"], {1: None})
    assert [fault.buffer for fault in result.faults] == ["A"]


@pytest.mark.parametrize(
    "value", ['T.Cast("int8", A[i, 0] * {})', "T.truncdiv(T.int8(7), T.Cast('int8', i + 1000 - {}))"]
)
def test_a_result_that_targets_disagree_on_is_not_known(value):
    body = f'for i in range(4):\n    B[i, 0] = T.Cast("float32", {value})'
    fine, undefined = (interpreter(body.format(number)).check() for number in (99, 1000))
    assert (fine.outputs[1] is None, undefined.outputs[1], len(undefined.unchecked)) == (False, None, 1)


def test_symbolic_sizes_come_from_the_arrays():
    from tvm_nbdebug.dialects.tir.interpreter import Interpreter

    code = """
        @T.prim_func
        def f(a: T.handle):
            n = T.int32()
            A = T.match_buffer(a, (n,))
            for i, j in T.grid((n + 3) // 4, 4):
                A[i * 4 + j] = 1.0
    """
    made = Interpreter(defined(IMPORTS + spelt(code))["f"])
    assert not made.check([np.zeros(8, "float32")]).faults
    assert faults(made.check([np.zeros(7, "float32")]))[0].startswith("It writes A[7]")
    assert (len(made.check().faults), made.check().sizes) == (1, {"n": 37})


SIZED = """
    @T.prim_func
    def f(a: T.handle, b: T.handle, place: T.int32):
        n = T.int32()
        m = T.int32()
        A = T.match_buffer(a, (n,))
        B = T.match_buffer(b, ({length},))
        for i in {loop}:
            B[{target}] = A[{source}]
"""


@pytest.mark.parametrize(
    ("parts", "kinds", "unchecked"),
    [
        ({"length": 1, "loop": "T.parallel(n // 128)", "target": 0, "source": "i"}, ["race"], ""),
        ({"length": "m", "loop": "range(m)", "target": "i", "source": "4 * i + 3"}, [], "keep it inside `A`"),
        ({"length": "m", "loop": "range(m)", "target": "i", "source": "n"}, ["out-of-bounds"], ""),
        ({"length": 4, "loop": "range(n)", "target": "place", "source": "i"}, [], "depend on `place`"),
    ],
)
def test_made_up_sizes_reach_past_a_tile_and_blame_nothing_that_other_sizes_cure(parts, kinds, unchecked):
    from tvm_nbdebug.dialects.tir.interpreter import Interpreter

    code = SIZED.format(**parts)
    made = Interpreter(defined(IMPORTS + spelt(code))["f"])
    result = made.check()
    assert [fault.kind for fault in result.faults] == kinds
    assert unchecked in " ".join(result.unchecked)
    assert kinds or not made.check(made.seeded()).faults  # so a real call on those arguments is safe


def test_past_the_limit_the_ends_of_each_loop_are_checked():
    body = "C = T.alloc_buffer((900, 900))\nfor i, j in T.grid(900, 900):\n    C[i, j] = A[i, j]\nfor i, j in T.grid(900, 900):\n    B[i, j] = C[(i + 450) % 900, j] + A[i, j + i // 899]"
    result = interpreter(body, {"A": (900, 900), "B": (900, 900)}).check(most=100_000)
    assert faults(result)[0].startswith("It reads A[899, 900]")
    assert (len(result.faults), result.accesses <= 100_000) == (1, True)
    assert "too long to run whole" in result.unchecked[0]


def test_a_loop_that_never_ends_is_given_up():
    result = interpreter("while B[0, 0] < 2.0:\n    B[0, 1] = 1.0").check(most=10_000)
    assert (result.outputs, result.unchecked[0].startswith("all but its first")) == ({1: None}, True)


@pytest.mark.parametrize(
    ("body", "buffer", "line"),
    [
        ("for i in range(4):\n    B[i, 0] = A[i, 0]\n    B[i, 1] += (A[i, 0] +\n        A[i + 1, 0])\n    B[i, 2] = A[i, 1]", "A", 8),
        ("for i in range(4):\n    B[i, 0] = 0.0\nfor i in range(5):\n    B[i, 0] = 0.0", "B", 8),
        (on_threads("B[b, t] = 0.0", 'T.tvm_storage_sync("shared")', ATOMIC.format("b, t + 1")), "B", 9),
    ],
)  # fmt: skip
def test_a_fault_has_its_line_in_the_latest_definition_that_fits(body, buffer, line):
    from tvm_nbdebug.dialects.tir.faults import described
    from tvm_nbdebug.live.kernels import memory_fault
    from tvm_nbdebug.usercode.code import UserCode
    from tvm_nbdebug.usercode.source import Source

    codes = [source(body, **GRID), source(body, **GRID), source("B[0, 1] = A[1, 0]", **GRID)]
    program = UserCode([Source(f"cell {number}", code, number) for number, code in enumerate(codes)])
    fault = memory_fault(described(interpreter(body).check().faults[0], "f"), program)
    assert (fault.buffer, fault.line, fault.frames[0].cell) == (buffer, line, 1)


@pytest.mark.parametrize(("shape", "index"), [("(32,)", "i"), ("(m,)", "i + 2")])
def test_a_fault_at_only_some_made_up_sizes_is_left_open(shape, index):
    from tvm_nbdebug.dialects.tir.interpreter import Interpreter

    code = f"""
        @T.prim_func
        def f(a: T.handle, b: T.handle):
            n = T.int32()
            m = T.int32()
            A = T.match_buffer(a, {shape})
            B = T.match_buffer(b, (n,))
            for i in range(n):
                B[i] = A[{index}]
    """
    result = Interpreter(defined(IMPORTS + spelt(code))["f"]).check()
    assert not result.faults
    assert result.unchecked[0].startswith("whether your sizes keep it inside `A`")
