"""Experiments on the operators that a failure needs. Each yields the changes that helped.

A change is a template, as `replace_operators` takes it, so that the code which is tried is the code which is shown.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.attributes import alternatives, is_misspelt, undocumented_word
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.perform import evaluate
from tvm_nbdebug.dialects.plain import plain
from tvm_nbdebug.fixes.operators import replace_operators
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.wording import listed
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.arrays import is_finite
from tvm_nbdebug.trial.job import Change, Job

_WIDER = {"bool": "int64", "float16": "float32", "bfloat16": "float32", "uint32": "int64", "uint64": "int64"}
_WIDER |= {"int8": "int32", "uint8": "int32", "int16": "int32", "uint16": "int32"}
_MOST_ATTRIBUTE_TRIALS = 12
_AXES = {"axis", "axes"}
_SCALARS = ("intimm", "floatimm", "primvalue")
_COMMUTATIVE = {"add", "multiply", "maximum", "minimum", "equal", "not_equal"}
_COMMUTATIVE |= {f"{kind}_{name}" for kind in ("logical", "bitwise") for name in ("and", "or", "xor")}

Chosen = Callable[[Node], bool]


def respelt(inquiry: Inquiry) -> Iterator[Change]:
    """An attribute whose value TVM does not list, as the nearest that it does."""
    for node in inquiry.suspects:
        for name, given in node.attributes.items():
            if meant := is_misspelt(node, name):
                finding = f"`{node.label}` has no `{name}` called `{given}`. The nearest is `{meant}`, and that works."
                chosen = partial(_has_attribute, name, given)
                change = _rewriting(inquiry, node, _call(node, **{name: meant}), f"`{name}={literal(meant)}`", chosen)
                change = replace(change, title=f"{node.label} has no {name} “{given}”", finding=finding, fault="user")
                write = partial(_respell, inquiry, given, meant, change.write)
                yield from filter(inquiry.helps, [replace(change, write=write)])


def unfused(inquiry: Inquiry) -> Iterator[Change]:
    """A barrier also stops a rewrite, so fusion as such is switched off first."""
    barrier, calls = dialects.current().stop_fusion, inquiry.calls
    pairs = [
        (node, user) for node in inquiry.suspects for user in calls if node in user.inputs and node.shape is not None
    ]
    limit = {"relay.FuseOps.max_depth": 1}
    control = Change("No fusion", partial(Job.with_context, change=lambda c: replace(c, config={**c.config, **limit})))
    if not barrier or not pairs or not inquiry.job.build or not inquiry.helps(control):
        return
    for node, user in dict(pairs).items():
        title = f"{node.label} {_verb(inquiry)} only when it is fused with the {user.label} after it"
        finding = f"The same operators work when the fusion is stopped between `{node.label}` and `{user.label}`."
        change = _rewriting(inquiry, node, barrier.format(_call(node)), f"Stop the fusion after `{node.label}`")
        yield from filter(inquiry.helps, [replace(change, title=title, finding=finding)])


def in_a_wider_dtype(inquiry: Inquiry) -> Iterator[Change]:
    """Operands of different dtypes are first brought to the widest one."""
    cast = dialects.current().cast
    for node in inquiry.suspects:
        dtypes = list(
            dict.fromkeys(source.dtype for source in node.inputs if source.dtype and source.shape is not None)
        )
        if node.type is None and len(dtypes) == 2:
            yield from filter(inquiry.helps, [_unified(inquiry, node, dtypes)])
        narrow = next((dtype for dtype in dtypes if dtype in _WIDER), None)
        if not narrow or not node.dtype:
            continue
        wide = _WIDER[narrow]
        places = [index for index, source in enumerate(node.inputs) if _WIDER.get(source.dtype or "") == wide]
        call = _call(node, {index: cast.format(f"{{{index}}}", dtype=wide) for index in places})
        # Such an operator counts in its operand's dtype, and a bool cannot hold a count.
        counts = narrow == "bool" and node.attributes.get("dtype", "bool") in (None, "", "None", "void")
        template = call if counts else cast.format(call, dtype=node.dtype)
        change = replace(
            _rewriting(inquiry, node, template, f"`{node.label}` in {wide}", partial(_has_dtypes, node)),
            title=f"{node.label} {_verb(inquiry)} on {narrow}, but not on {wide}",
            finding=f"`{node.label}` of {narrow} works when its input is cast to {wide} first.",
            keeps_results=not counts,
            keeps_operators=False,
            caveat=f"The result of `{node.label}` is {wide}, not bool." if counts else None,
        )
        yield from filter(inquiry.helps, [change])


def in_floats(inquiry: Inquiry) -> Iterator[Change]:
    """For an operator on whole numbers alone. Its result stays a float if it is not whole, and the model takes that."""
    cast = dialects.current().cast
    for node in inquiry.suspects:
        if (
            not node.inputs
            or "int" not in (node.dtype or "")
            or {source.dtype for source in node.inputs} != {node.dtype}
        ):
            continue
        call = _call(node, {index: cast.format(f"{{{index}}}", dtype="float64") for index in range(len(node.inputs))})
        chosen, exact = partial(_has_dtypes, node), f"`{node.label}` is computed in float64"
        exact += ", which holds whole numbers exactly only up to 2**53" * str(node.dtype).endswith("64")
        title, finding = (
            f"{node.label} {_verb(inquiry)} on whole numbers",
            f"`{node.label}` works on floats, and not on {node.dtype}.",
        )
        as_floats, cast_back = (
            replace(
                _rewriting(
                    inquiry, node, cast.format(call, dtype=dtype), f"`{node.label}` in floats, giving {dtype}", chosen
                ),
                title=title,
                finding=finding,
                keeps_operators=False,
            )
            for dtype in ("float32", node.dtype)
        )
        outcome = inquiry.outcome_with(as_floats)
        if outcome.passed and not all(map(is_finite, outcome.value or ())):
            continue  # its operands are at fault, as a divisor of zero is
        if outcome.passed and not all((array % 1 == 0).all() for array in outcome.value or ()):
            yield replace(as_floats, keeps_results=False, caveat=f"{exact}. Its result is float32, not {node.dtype}.")
        if inquiry.helps(cast_back):
            yield replace(cast_back, caveat=f"{exact}. Its result is cut back to {node.dtype}, and loses any fraction.")


def within_its_dtype(inquiry: Inquiry) -> Iterator[Change]:
    """Each number that the operator's dtype cannot hold, such as a bound of infinity, as the nearest that it can."""
    for node in inquiry.suspects:
        dtype, scalar = node.inputs[0].dtype if node.inputs else None, dialects.current().scalar
        if not dtype or not re.fullmatch(r"u?int(8|16|32|64)|float(16|32)", dtype):
            continue
        limits: Any = np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
        low, high = np.array([limits.min, limits.max], dtype).tolist()
        numbers: dict[Any, Any] = {name: value for name, value in node.attributes.items() if type(value) is float}
        numbers |= {i: plain(s.expr.value) for i, s in enumerate(node.inputs) if s.label in _SCALARS}
        beyond = {
            key: min(max(n, low), high)
            for key, n in numbers.items()
            if type(n) in (int, float) and not low <= n <= high
        }
        operands = {key: (scalar or "").format(literal(edge)) for key, edge in beyond.items() if isinstance(key, int)}
        call = _call(node, operands, **{key: float(edge) for key, edge in beyond.items() if isinstance(key, str)})
        if beyond:
            words = listed([f"{edge} in place of {numbers[key]}" for key, edge in beyond.items()])
            change = replace(
                _rewriting(inquiry, node, call, f"`{node.label}` with {words}", partial(_has_numbers, node)),
                title=f"{node.label} is given a number that {dtype} cannot hold",
                finding=f"`{node.label}` works with {words}, the limit of {dtype}'s range.",
                keeps_operators=False,
            )
            yield from filter(inquiry.helps, [change])


def with_operands_swapped(inquiry: Inquiry) -> Iterator[Change]:
    for node in (node for node in inquiry.suspects if node.label in _COMMUTATIVE and node.type is not None):
        change = replace(
            _rewriting(inquiry, node, _call(node, {0: "{1}", 1: "{0}"}), f"`{node.label}` with its operands swapped"),
            title=f"{node.label} {_verb(inquiry)} only with its operands in this order",
            finding=f"The order of the operands of `{node.label}` should not matter, and the other order works.",
        )
        yield from filter(inquiry.helps, [change])


def with_axes_from_the_front(inquiry: Inquiry) -> Iterator[Change]:
    """Not where an axis counts in the result's higher rank, as that of `expand_dims` does."""
    for node in inquiry.suspects:
        shape = node.inputs[0].shape if node.inputs else None
        if shape and node.shape is not None and len(node.shape) <= len(shape):
            call = _with_axes(node, {}, partial(_from_the_front, len(shape)))
            if call != _with_axes(node, {}, int):
                change = replace(
                    _rewriting(inquiry, node, call, f"`{node.label}` with its axes counted from the front"),
                    title=f"{node.label} {_verb(inquiry)} only with a negative axis",
                    finding=f"`{node.label}` works when the same axes are counted from the front.",
                )
                yield from filter(inquiry.helps, [change])


def at_a_higher_rank(inquiry: Inquiry) -> Iterator[Change]:
    """A leading axis of size 1: for each operand of an elementwise operator, or the first of one with axes."""
    for node in filter(_is_fixed, inquiry.suspects):
        shapes = [source.shape for source in node.inputs]
        is_elementwise = not node.attributes and all(shape in (node.shape, ()) for shape in shapes)
        raised = shapes if is_elementwise else shapes[:1] * bool(node.attributes.keys() & _AXES)
        if raised and None not in raised and (rank := min(len(shape or ()) for shape in raised)) < 2:
            operands = {i: f"{{ops}}.expand_dims({{{i}}}, 0)" for i in range(len(raised))}
            call = _with_axes(node, operands, lambda axis: axis + (axis >= 0))
            template = f"{{ops}}.reshape({call}, {literal(node.shape)})"
            change = replace(
                _rewriting(inquiry, node, template, f"`{node.label}` with one more axis"),
                title=f"{node.label} {_verb(inquiry)} only at rank {rank}",
                finding="It works with a leading axis of size 1.",
            )
            yield from filter(inquiry.helps, [change])


def _from_the_front(rank: int, axis: int) -> int:
    return axis + rank * (axis < 0)


def _with_axes(node: Node, operands: dict[int, str], moved: Callable[[int], int]) -> str:
    """The call with each axis moved, in an attribute or in an operand that is a tuple of numbers."""
    given = {name: value for name, value in node.attributes.items() if name in _AXES and isinstance(value, int | tuple)}
    attributes = {name: moved(v) if isinstance(v, int) else list(map(moved, v)) for name, v in given.items()}
    for index, (role, source) in enumerate(zip(node.roles, node.inputs, strict=True)):
        is_axes = role in _AXES or (node.label, index) == ("strided_slice", 1)  # Relax does not name that one
        if is_axes and source.label == "tuple" and all(field.label in _SCALARS for field in source.inputs):
            axes = (moved(plain(field.expr.value)) for field in source.inputs)
            operands = operands | {
                index: f"relax.Tuple([{', '.join(map((dialects.current().scalar or '').format, axes))}])"
            }
    return _call(node, operands, **attributes)


def with_other_attributes(inquiry: Inquiry) -> Iterator[Change]:
    """All are tried before one is offered, so that the finding names each condition that the failure needs."""
    for node in [] if inquiry.differs else inquiry.suspects[:1]:
        helpful: dict[str, Change] = {}
        for name, value in list(alternatives(node))[:_MOST_ATTRIBUTE_TRIALS]:
            new, old = f"{name}={literal(value)}", f"{name}={literal(node.attributes[name])}"
            change = _rewriting(inquiry, node, _call(node, **{name: value}), f"`{node.label}` with `{new}`")
            caveat = f"`{node.label}` then has `{new}` in place of `{old}`, which may change its results."
            # Another size or stride makes another model. It tells something, and is no fix.
            is_choice = isinstance(value, str | bool) or node.type is None
            write = partial(_set_attribute, inquiry, node, name, value, change.write) if is_choice else None
            if old not in helpful and inquiry.helps(change):
                helpful[old] = replace(change, keeps_results=False, caveat=caveat, write=write)
        axes = [words for words, change in _longer_axes(inquiry, node) if inquiry.helps(change)]
        conditions = [*(f"`{old}`" for old in helpful), *(f"an axis of size 1 ({axis})" for axis in axes)]
        title = f"{node.label} fails only with {listed([*list(helpful)[:1], *['an axis of size 1'] * bool(axes)])}"
        finding = f"It fails with {listed(conditions)}, and works if {'any one' if conditions[1:] else 'that'} changes."
        if unknown := undocumented_word(node):
            finding += f" TVM's documentation does not list {literal(node.attributes[unknown])} for `{unknown}`."
        for change in helpful.values() or ([Change("", lambda job: job, operator=node)] if axes else []):
            yield replace(change, title=title, finding=finding, fault="user" if unknown else "unknown")


def _longer_axes(inquiry: Inquiry, node: Node) -> Iterator[tuple[str, Change]]:
    """Each axis of size 1 of the first operand, doubled. The batch axis goes last: it seldom matters."""
    shape = node.inputs[0].shape if node.inputs and _is_fixed(node) else None
    for axis in [index for index, size in reversed(list(enumerate(shape or ()))) if size == 1][:3]:
        call = _call(node, {0: f"{{ops}}.repeat({{0}}, 2, {axis})"})
        change = _rewriting(inquiry, node, call, f"Axis {axis} of `{node.roles[0]}` with size 2")
        yield f"axis {axis} of `{node.roles[0]}`", change


def _unified(inquiry: Inquiry, node: Node, dtypes: list[str]) -> Change:
    """To the first operand's dtype, if that is a float: the data decides what the rest of the model expects."""
    kept = next((dtype for dtype in dtypes if "float" in dtype), dtypes[0])
    (other,) = set(dtypes) - {kept}
    casts = {
        i: dialects.current().cast.format(f"{{{i}}}", dtype=kept) for i, s in enumerate(node.inputs) if s.dtype == other
    }
    return replace(
        _rewriting(inquiry, node, _call(node, casts), f"Cast the {other} operand to {kept}"),
        title=f"{node.label} is given both {kept} and {other}",
        finding=f"`{node.label}` works once its {other} operand is cast to {kept}.",
        fault="user",
        caveat=f"The {other} values are converted to {kept}.",
    )


def _call(node: Node, operands: dict[int, str] | None = None, /, **attributes: Any) -> str:
    given = [(operands or {}).get(index, f"{{{index}}}") for index in range(len(node.inputs))]
    keywords = (f"{name}={literal(value)}".replace("{", "{{").replace("}", "}}") for name, value in attributes.items())
    return f"original({', '.join([*given, *keywords])})"


def _rewriting(inquiry: Inquiry, node: Node, template: str, label: str, chosen: Chosen | None = None) -> Change:
    """Of the calls to this operator that are `chosen`: by default, those with its very types and attributes."""
    chosen, graph = chosen or partial(_is_twin, node), inquiry.original_model.graph

    def write() -> Any:
        nodes = list(filter(chosen, graph.operators(node.label)))
        return nodes and replace_operators(inquiry.scene, nodes, template, graph, inquiry.first_site)

    return Change(label, partial(_rewritten, node, template, chosen), fault="tvm", operator=node, write=write)


def _rewritten(node: Node, template: str, chosen: Chosen, job: Job) -> Job:
    """Raises if type inference refuses the new call."""
    dialect = dialects.current()
    at = [index for index, other in enumerate(dialect.read(job.module).operators(node.label)) if chosen(other)]
    names = [f"x{index}" for index in range(len(node.inputs))]
    body = template.format(*names, ops=dialect.operators)
    replacement = evaluate("", f"lambda {', '.join([*names, 'original'])}: {body}")
    module = dialect.replace_operator(job.module, node.label, replacement, at) if at else None
    if module is None or dialect.flaw_in(module):
        raise InapplicableError("the operator does not take this")
    return replace(job, module=module)


def _verb(inquiry: Inquiry) -> str:
    return "goes wrong" if inquiry.differs else "is slow" if inquiry.is_slow else "fails"


def _set_attribute(inquiry: Inquiry, node: Node, name: str, value: Any, otherwise: Any) -> Any:
    """At the user's own call, where that has a parameter of this name."""
    call = inquiry.scene.made_by(node) if node is inquiry.scene.culprit else None
    is_parameter = call and call.function and name in inspect.signature(call.function).parameters
    return call.set(name, literal(value)) if call and is_parameter else otherwise()


def _respell(inquiry: Inquiry, given: str, meant: str, otherwise: Any) -> Any:
    return inquiry.scene.respell(given, meant) or otherwise()


def _is_twin(node: Node, other: Node) -> bool:
    return other.attributes == node.attributes and [s.type_text for s in other.inputs] == [
        s.type_text for s in node.inputs
    ]


def _has_numbers(node: Node, other: Node) -> bool:
    own, others = ([str(s.expr) for s in call.inputs if s.label in _SCALARS] for call in (node, other))
    return _is_twin(node, other) and own == others


def _has_dtypes(node: Node, other: Node) -> bool:
    return [source.dtype for source in (other, *other.inputs)] == [source.dtype for source in (node, *node.inputs)]


def _has_attribute(name: str, value: Any, node: Node) -> bool:
    return bool(node.attributes.get(name) == value)


def _is_fixed(node: Node) -> bool:
    return node.shape is not None and all(isinstance(size, int) for size in node.shape)
