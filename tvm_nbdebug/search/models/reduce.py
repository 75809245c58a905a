"""A script that makes a few nodes of the source model, with none of the user's weights, and fails as they did."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.model import ModelError, Node
from tvm_nbdebug.dialects.perform import run_as_main
from tvm_nbdebug.dialects.writing.calls import build_text, contexts_text
from tvm_nbdebug.report import Reduced
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.models.bench import Bench
from tvm_nbdebug.search.models.blockers import Blocker
from tvm_nbdebug.search.models.inputs import find_sample, model_of
from tvm_nbdebug.search.models.mending import Mender
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.search.reduce.script import as_function
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.shrink import ddmin

#: No more numbers of the user's than this are written out, and only if made-up ones hide the fault.
_MOST_VALUES = 16
_MOST_NODES = 64
_EXPECTED = {
    "ONNX": [
        "import onnxruntime",
        "session = onnxruntime.InferenceSession(model.SerializeToString())",
        "expected = session.run(None, {value.name: array for value, array in zip(graph.input, inputs)})",
    ],
    "PyTorch": ["expected = Model()(*map(torch.tensor, inputs))"],
}


def reduce(case: Case, budget: Budget) -> bool:
    assert case.job and case.job.source  # noqa: PT018
    budget.say("Looking for the failure in the source model")
    try:
        sample, _ = find_sample(model_of(case.job.source), case.job, case.scene.variables)
    except ModelError:
        logging.getLogger(__name__).debug("the source model does not run", exc_info=True)
        return False
    bench = Bench(case.job, budget)
    bench.warm_up(sample.model)
    blocker = Mender(bench, sample, {}, lambda: None).blocker_with(case.failure)
    return bool(blocker and add_reproducer(case, bench, blocker, len(sample.model.nodes)))


def add_reproducer(case: Case, bench: Bench, blocker: Blocker, total: int) -> bool:
    bench.budget.say("Writing a reproducer")
    piece = blocker.piece if blocker.is_alone else _shrunk(bench, blocker)
    for keeps_small in (False, True) if len(piece.model.nodes) <= _MOST_NODES else ():
        try:
            script = _script(bench, piece, blocker, keeps_small)
        except ModelError as refusal:
            case.report.notices.append(f"There is no reproducer: {refusal}.")
            break
        outcome = trial(lambda script=script: bool(run_as_main(script, "<reduced>.py")), bench.budget)
        is_wrong = blocker.outcome.kind == "differs" and outcome.detail.startswith("AssertionError")
        if is_wrong or outcome.failure == blocker.outcome.failure:
            case.report.reduced = Reduced(len(piece.model.nodes), script, original_operators=total)
            break
    bench.budget.keep(case.report)
    return case.report.reduced is not None


def _shrunk(bench: Bench, blocker: Blocker) -> Sample:
    """The fewest nodes before the failing one that it needs in order to fail."""
    whole, last = blocker.piece, blocker.piece.model.nodes[-1]
    outputs = [name for name in last.outputs if name in whole.values]

    def part(before: tuple[Node, ...]) -> Sample:
        return whole.part([*before, last], outputs)

    def fails(before: tuple[Node, ...]) -> bool:
        try:
            piece = part(before)
        except ModelError:
            return False
        outcome = bench.judge_node(piece, last) if blocker.stage == "run" else bench.run(piece, stage=blocker.stage)
        return outcome.failure == blocker.outcome.failure

    needed = tuple(whole.model.upstream(last.inputs))
    return part(ddmin(needed, fails)) if outputs and fails(needed) else whole


def _script(bench: Bench, piece: Sample, blocker: Blocker, keeps_small: bool) -> str:
    def spell(_: str, array: Any) -> str:
        return _array_text(array, keeps_small)

    job = bench.job(piece.model, piece, blocker.stage)
    assert job.source
    home, _, importer = job.source.function.rpartition(".")
    options = "".join(f", {name}={literal(v)}" for name, v in job.source.options.items() if isinstance(v, bool | int))
    inputs = f"inputs = [{', '.join(spell(name, array) for name, array in piece.feed.items())}]"
    lines = [f"from {home} import {importer}", "random = np.random.default_rng(0)"]
    lines += [inputs] * (bool(job.run) or piece.model.framework != "ONNX")
    lines += [
        piece.model.script(spell),
        f"{'mod, params' if dialects.has_relay() else 'mod'} = {importer}(model{options})",
    ]
    if job.build:
        lines += [f"with {context}:" for context in [", ".join(contexts_text(job.build.context))] if context]
        lines.append(f"{'    ' * lines[-1].startswith('with ')}built = {build_text(replace(job.build, params={}))}")
    if job.build and job.run:
        feeds = {literal(name): f"inputs[{index}]" for index, name in enumerate(piece.model.inputs)}
        lines += dialects.current().run_text(job.build, "main", feeds)
    if blocker.outcome.kind == "differs":
        lines += [*_EXPECTED[piece.model.framework], "for ours, theirs in zip(outputs, expected):"]
        lines.append("    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)")
    text = "\n".join(lines)
    return as_function(text if "random." in text.replace("np.random.", "") else text.replace(f"{lines[1]}\n", ""))


def _array_text(array: Any, keeps_small: bool) -> str:
    """Small integers are axes and sizes, and a lone float is a setting. All else may be a weight."""
    dtype, is_float = array.dtype.name, array.dtype.kind == "f"
    is_setting = array.size <= 1 or array.dtype == np.int64
    if array.size <= _MOST_VALUES and (is_setting or keeps_small):
        values = np.array2string(array, separator=", ", max_line_width=10**6, floatmode="unique").replace("\n", "")
        values = " ".join(values.split()).replace("nan", "np.nan").replace("inf", "np.inf")
        return f'np.array({values}, "{dtype}")' if array.size else f'np.zeros({array.shape}, "{dtype}")'
    if is_float:
        return f'random.uniform({-1 if array.min() < 0 else 0.1}, 1, {array.shape}).astype("{dtype}")'
    return f'random.integers({int(array.min())}, {int(array.max()) + 1}, {array.shape}).astype("{dtype}")'
