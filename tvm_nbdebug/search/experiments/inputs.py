"""Experiments on the inputs of a run. Each yields the changes that helped."""

import difflib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.perform import inputs_of
from tvm_nbdebug.dialects.plain import element_count, shape_text
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.search.wording import code, listed
from tvm_nbdebug.trial.arrays import to_numpy
from tvm_nbdebug.trial.job import Change, Job
from tvm_nbdebug.usercode.user_call import call_at


def as_declared(inquiry: Inquiry) -> Iterator[Change]:
    """Each input by the name, in the dtype and in the shape that the model declares."""
    run, model = inquiry.job.run, inquiry.model
    if not run or inquiry.differs:
        return
    declared = {node.name: node for node in model.graph.inputs() if node.name and node.name not in model.weights}
    for given in [key for key in run.inputs if isinstance(key, str) and key not in declared and not inquiry.cutter]:
        unset = [name for name in declared if name not in run.inputs]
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
    for node, array in (model.flowing or {}).items():
        if node.kind != "input" or node.shape is None:
            continue
        if node.dtype != str(array.dtype) and not ("float" in str(array.dtype) and "float" not in (node.dtype or "")):
            yield from filter(
                inquiry.helps,
                [_converting(inquiry, node, f'.astype("{node.dtype}")', str(array.dtype), str(node.dtype))],
            )
        # Only axes of size 1 may come or go: any other reshape could be a transposition.
        sizes = [[size for size in shape if size != 1] for shape in (node.shape, array.shape)]
        if node.shape != array.shape and element_count(node.shape) == array.size and sizes[0] == sizes[1]:
            wanted = shape_text(node.shape)
            yield from filter(
                inquiry.helps, [_converting(inquiry, node, f".reshape({wanted})", shape_text(array.shape), wanted)]
            )


def with_other_values(inquiry: Inquiry) -> Iterator[Change]:
    """Whole numbers are indices and sizes. What they should be instead is for the user to say."""
    model = inquiry.model
    for node, array in (model.flowing or {}).items():
        if node.kind == "input" and array.dtype.kind in "iu" and array.size and not inquiry.differs:
            operator, outside = _stray_index(inquiry) or (None, f"Yours go from {array.min()} to {array.max()}.")
            change = Change(
                f"Zeros for `{node.name}`",
                partial(_changed, node.name or "", lambda values: values * 0),
                f"It fails only for these values of {node.name}",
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


def _converting(inquiry: Inquiry, node: Node, method: str, given: str, wanted: str) -> Change:
    def write() -> Any:
        run = inquiry.original.job.run
        call = call_at(inquiry.scene.program, run.site if run else None)
        position = list(inputs_of(inquiry.original.job)).index(node.name or "")
        key = "value" if call and call.name == "set_input" and call.node.args else node.name or ""
        argument = call and (call.argument(key) or call.argument(position))
        if not call or not argument:
            return None
        value, text = inputs_of(inquiry.original.job)[node.name or ""], call.source.operand(argument)
        converted = (
            f"{dialects.current().tensor}({text}.numpy(){method})" if hasattr(value, "numpy") else f"{text}{method}"
        )
        return call.source.replace(argument, converted)

    return Change(
        f"`{node.name}` as {wanted}",
        partial(_changed, node.name or "", lambda values: eval(f"values{method}")),
        f"The input {node.name} is {given}, and the model takes {wanted}",
        f"The model declares `{node.name}` as {wanted}, and runs when it is given that.",
        "user",
        write=write,
    )


def _renamed(given: str, meant: str | None, job: Job) -> Job:
    """Without a name that was meant, the input is left out."""
    assert job.run
    inputs = {meant if key == given else key: value for key, value in job.run.inputs.items() if meant or key != given}
    return replace(job, run=replace(job.run, inputs=inputs))


def _changed(name: str, change: Callable[[Any], Any], job: Job) -> Job:
    assert job.run
    inputs = inputs_of(job)
    return replace(job, run=replace(job.run, inputs=inputs | {name: change(to_numpy(inputs[name]))}))
