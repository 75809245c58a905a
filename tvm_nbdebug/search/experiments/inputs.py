"""Experiments on the inputs of a run. Each yields the changes that helped."""

import ast
import difflib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.perform import inputs_of
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.fixes.arrays import conversion, convert, obstacle
from tvm_nbdebug.search.attempt import attempt
from tvm_nbdebug.search.inquiry import Inquiry, fits
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.search.wording import code, listed
from tvm_nbdebug.trial.arrays import dtype_named, to_numpy
from tvm_nbdebug.trial.job import Change, Job
from tvm_nbdebug.trial.reference import Type
from tvm_nbdebug.usercode.user_call import UserCall, call_at


def as_declared(inquiry: Inquiry) -> Iterator[Change]:
    """Each input by the name, in the dtype and in the shape that the model declares."""
    run, model = inquiry.job.run, inquiry.model
    if not run or inquiry.differs:
        return
    declared = {node.name: node for node in model.graph.inputs() if node.name and node.name not in model.weights}
    for given in [key for key in run.inputs if isinstance(key, str) and key not in declared and not inquiry.cutter]:
        unset = [name for name in declared if name not in run.inputs and not inquiry.scene.is_set_later(name)]
        if not unset:
            title, finding = (
                f"The model has no input “{given}”",
                f"It takes only {listed(list(map(code, declared)))}, and runs without {code(given)}.",
            )
            yield from filter(
                inquiry.helps,
                [Change(f"Without {code(given)}", partial(_renamed, given, None), title, finding, "user")],
            )
        for meant in difflib.get_close_matches(given, unset, 1, 0.6 if len(declared) > 1 else 0):
            change = Change(
                f"Input `{meant}`",
                partial(_renamed, given, meant),
                f"The model has no input “{given}”",
                f"The model has no input `{given}`. The nearest is `{meant}`, and with that it runs.",
                "user",
                write=partial(inquiry.scene.respell, given, meant),
            )
            yield from filter(inquiry.helps, [change])
    for node, array in inquiry.misfits.items():
        if node.shape is not None:
            yield from filter(inquiry.helps, [_converting(inquiry, node, array)])


def in_another_order(inquiry: Inquiry) -> Iterator[Change]:
    """Two inputs that do not fit their own places, and fit each other's."""
    flowing = {n: array for n, array in (inquiry.original_model.flowing or {}).items() if n.kind == "input"}

    for one, other in combinations([node for node, array in flowing.items() if not fits(node, array)], 2):
        if fits(one, flowing[other]) and fits(other, flowing[one]):
            change = Change(
                f"Swap `{one.name}` and `{other.name}`",
                partial(_swapped, one.name or "", other.name or ""),
                f"The inputs {one.name} and {other.name} are swapped",
                f"`{one.name}` and `{other.name}` each got an array that fits the other. Swapped, they work.",
                "user",
                write=partial(_swap_arguments, inquiry, one, other),
            )
            whole = attempt(inquiry.program.job, inquiry.budget, change.label, inquiry.goal, change=change)
            yield from [change] * whole.passed  # a piece may have only one of them


def with_other_values(inquiry: Inquiry) -> Iterator[Change]:
    """Whole numbers are indices and sizes. What they should be instead is for the user to say."""
    model = inquiry.model
    for node, array in (model.flowing or {}).items():
        if node.kind == "input" and array.dtype.kind in "iu" and array.size and not inquiry.differs:
            operator, outside = _stray_index(inquiry) or (None, f"Yours go from {array.min()} to {array.max()}.")
            change = Change(
                f"Zeros for `{node.name}`",
                partial(_changed, node.name or "", lambda values: values * 0),
                f"The failure depends on the values in {node.name}",
                f"The model runs when `{node.name}` holds zeros. {outside}",
                "user",
                "runtime",
                operator,
            )
            yield from filter(inquiry.helps, [change])


def _stray_index(inquiry: Inquiry) -> tuple[Node, str] | None:
    judge = Judge(inquiry.program, inquiry.budget)
    if not (measured := judge.measure()) or not (stray := measured.stray_index):
        return None
    node = inquiry.model.node_of(judge.reference.parts[stray.position])
    return node, f"With yours, `{node.label}` looks up {stray.value} in a table of {stray.table_size:,}."


def _converting(inquiry: Inquiry, node: Node, array: Any) -> Change:
    """Where no conversion keeps the values, ones of the declared type show the cause, and there is no fix."""
    shape = None if Type("", node.shape).fits(array.shape) else node.shape
    steps = conversion(array, shape, node.dtype)
    sizes = [size if isinstance(size, int) else 2 for size in shape] if shape is not None else array.shape

    def converted(values: Any) -> Any:
        return eval(f"values{steps}") if steps else np.ones(sizes, dtype_named(node.dtype or str(array.dtype)))

    def write() -> Any:
        call, argument = _argument_for(inquiry, node)
        value = inputs_of(inquiry.original.job)[node.name or ""]
        return convert(call, argument, value, steps) if call and argument and steps else None

    given, wanted = (
        " ".join([shape_text(typed.shape or ())] * (shape is not None) + [str(typed.dtype)]) for typed in (array, node)
    )
    remedy = f"`{steps}` converts yours." if steps else obstacle(array, shape, node.dtype)
    return Change(
        f"`{node.name}` as {wanted}",
        partial(_changed, node.name or "", converted),
        f"The input {node.name} is {given}, and the model takes {wanted}",
        f"The model declares `{node.name}` as {wanted}, and runs when it is given that. {remedy}",
        "user",
        write=write if steps else None,
    )


def _argument_for(inquiry: Inquiry, node: Node) -> tuple[UserCall | None, ast.expr | None]:
    """The user's call that ran the model, and what it gives for this input."""
    run = inquiry.original.job.run
    if not (call := call_at(inquiry.scene.program, run.site if run else None)):
        return None, None
    position = list(inputs_of(inquiry.original.job)).index(node.name or "")
    key = "value" if call.name == "set_input" and call.node.args else node.name or ""
    return call, call.argument(key) or call.argument(position)


def _swap_arguments(inquiry: Inquiry, one: Node, other: Node) -> Any:
    (call, first), (_, second) = _argument_for(inquiry, one), _argument_for(inquiry, other)
    if not call or not first or not second or first is second:
        return None
    return [call.source.replace(old, call.source.text_of(new)) for old, new in ((first, second), (second, first))]


def _swapped(one: str, other: str, job: Job) -> Job:
    assert job.run
    inputs = inputs_of(job)
    return replace(job, run=replace(job.run, inputs=inputs | {one: inputs[other], other: inputs[one]}))


def _renamed(given: str, meant: str | None, job: Job) -> Job:
    """Without a name that was meant, the input is left out."""
    assert job.run
    inputs = {meant if key == given else key: value for key, value in job.run.inputs.items() if meant or key != given}
    return replace(job, run=replace(job.run, inputs=inputs))


def _changed(name: str, change: Callable[[Any], Any], job: Job) -> Job:
    assert job.run
    inputs = inputs_of(job)
    return replace(job, run=replace(job.run, inputs=inputs | {name: change(to_numpy(inputs[name]))}))
