"""Results that earlier cells or earlier turns of a loop have gathered are neither lost nor made twice."""

import pytest

pytestmark = pytest.mark.relay

SETUP = """
import collections, io, queue, numpy as np, tvm
from tvm import relay
from tvm.contrib.graph_executor import GraphModule

lib = relay.build(tvm.IRModule.from_expr(relay.nn.relu(relay.var("x", shape=(1,)))), "llvm")
m = GraphModule(lib["default"](tvm.cpu()))

def stream():
    yield from (np.float32([n]) for n in range(4))

def infer(name, value):
    m.set_input(name, value)
    m.run()
    return int(m.get_output(0).numpy()[0])

arrays, results = list(stream()), []
"""
RUN = 'm.set_input("input", batch)\n    m.run()\n    results.append(int(m.get_output(0).numpy()[0]))'
# It fails at the third turn.
LATE = 'results.append(infer("x" if batch[0] < 2 else "input", batch))'


def hint_for(kernel, *cells):
    for cell in (SETUP, *cells[:-1]):
        kernel.check(cell)
    return kernel.run(f"%%tvmdebug\n{cells[-1]}").report.hints[0]


@pytest.mark.parametrize("body", [RUN, LATE], ids=["first-turn", "third-turn"])
@pytest.mark.parametrize(
    ("earlier", "header"),
    [
        ("batches = stream()", "for batch in batches:"),
        ("pairs = zip(arrays, 'abcd')", "for batch, label in pairs:"),
        ("batches = map(np.abs, arrays)", "for index, batch in enumerate(batches):"),
        ("batches, labels = stream(), list('abcd')", "for label, batch in zip(labels, batches):"),
        ("loaders = {'test': stream()}", "for batch in loaders['test']:"),
        ("rows = np.stack(arrays)", "for batch in rows:"),
        ("named = dict(zip('abcd', arrays))", "for key, batch in named.items():"),
        ("pass", "batches = stream()\nresults = []\nfor batch in batches:"),
        ("batches = stream()", "results = []\nfor batch in batches:"),
    ],
)
def test_a_loop_that_failed_makes_each_turn_once(kernel, earlier, header, body):
    fix = hint_for(kernel, earlier, f"{header}\n    {body}").fix
    assert "itertools" not in fix.diff
    kernel.check(f"{fix.code}\nassert results == [0, 1, 2, 3], results")


@pytest.mark.parametrize(
    ("earlier", "cell", "used"),
    [
        ("batches = stream()", 'results = [infer("input", batch) for batch in batches]', "batches"),
        ("batches = stream()", 'infer("input", next(batches))', "batches"),
        ("todo = collections.deque(arrays)", 'while todo:\n    infer("input", todo.popleft())', "todo"),
        ("def step(queue):\n    infer('input', queue.pop())", "step(arrays)", "arrays"),
        ("batches = stream()", f"for batch in batches:\n    batch = batch + 1\n    {RUN}", "batches"),
        ("count = 0", f"for batch in arrays:\n    count += 1\n    {RUN}", "count"),
        ("jobs = queue.Queue()\njobs.put(arrays[0])", 'infer("input", jobs.get())', "jobs"),
        ("def step(log):\n    log.append(1)\n    infer('input', arrays[0])", "step(results)", "results"),
        ("file = io.StringIO('1\\n2')", 'infer("input", np.float32([file.readline()]))', "file"),
    ],
)
def test_what_is_used_up_for_good_leaves_the_edit_to_the_user(kernel, earlier, cell, used):
    hint = hint_for(kernel, earlier, cell)
    assert hint.fix is None
    assert f"because it would need `{used}` as it was" in hint.edit.outcome
    assert '"x"' in "".join(hint.edit.cell_edits[0].new)


@pytest.mark.parametrize(
    ("earlier", "cell"),
    [
        ("def step(b):\n    out = infer('input', b)\n    results.append(out)\nresults += [0, 1, 2]", "step(arrays[3])"),
        ("def steps():\n    for batch in arrays:\n        results.append(infer('input', batch))", "steps()"),
        ("pass", "batches = iter(arrays)\nresults = [infer('input', batch) for batch in batches]"),
        ("pass", "while len(results) < 4:\n    results.append(infer('input', arrays[len(results)]))"),
    ],
    ids=["added-after-the-failure", "nothing-added-yet", "made-in-the-cell", "while"],
)
def test_a_statement_that_failed_before_it_gathered_anything_runs_again(kernel, earlier, cell):
    kernel.check(f"{hint_for(kernel, earlier, cell).fix.code}\nassert results == [0, 1, 2, 3], results")


def test_an_earlier_loop_is_not_repeated_for_the_executor_that_it_used(kernel):
    earlier = f'm = GraphModule(lib["default"](tvm.cpu()))\nresults = []\nfor batch in batches:\n    {RUN}'.replace(
        '"input"', '"x"'
    )
    fix = hint_for(kernel, "batches = stream()", earlier, 'for _ in "aa":\n    m.set_input("input", arrays[1])').fix
    assert "results" not in fix.code
    kernel.check(f"{fix.code}\nassert results == [0, 1, 2, 3]")


MODEL = "image = relay.var('image', shape=())\ny = relay.nn.conv2d(image, relay.var('w', shape=(4, 3, 3, 3)))"
WRAP = "mod = tvm.IRModule.from_expr(y)"


def test_an_edit_in_an_earlier_cell_is_carried_through_what_constructs_the_module(kernel):
    fix = hint_for(kernel, f"{MODEL}\nresults.append(1)", WRAP, "typed = relay.transform.InferType()(mod)").fix
    kernel.check(f"{fix.code}\nassert typed and results == [1]")


@pytest.mark.parametrize(
    ("between", "reason"),
    [
        (f"{WRAP}\nimage = arrays[0]", "overwrite what line 2 of"),
        ("mod, weights = tvm.IRModule.from_expr(y), {'w': None}\nweights['w'] = arrays[0]", "does more than construct"),
        ("np.random.seed(0)\nmod, noise = tvm.IRModule.from_expr(y), np.random.rand(3)", "draws random numbers"),
        ("def make():\n    results.append(1)\n    return tvm.IRModule.from_expr(y)\nmod = make()", "`results`"),
        ("np.save('w.npy', 1)\nmod, w = tvm.IRModule.from_expr(y), np.load('w.npy')", "reads a file"),
    ],
)
def test_an_earlier_cell_that_does_more_than_construct_is_not_repeated(kernel, between, reason):
    hint = hint_for(kernel, MODEL, between, "typed = relay.transform.InferType()(mod)")
    assert hint.fix is None
    assert reason in hint.edit.outcome
