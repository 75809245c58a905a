"""Experiments on symbolic and unknown sizes. Each yields the changes that helped."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.perform import inputs_of, loaded
from tvm_nbdebug.dialects.plain import dtype_of, shape_of
from tvm_nbdebug.search.experiments.preparing import through, with_template
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.wording import code, listed
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.job import Change, Job

#: Where no input of the user's tells a size. With 1, an axis would vanish, and its failure with it.
_STAND_IN = 2
_MOST_PAIRS = 6
#: Relay's word for any size, and so no name.
_ANY = "?"


def named(inquiry: Inquiry) -> Iterator[Change]:
    if (template := dialects.current().with_named_sizes) and not inquiry.flaw:
        finding = "The model works once each tensor that has only a rank is given symbolic sizes by a `match_cast`."
        change = through(inquiry, template, "Name the unknown sizes", "A tensor has a rank and no shape", finding)
        yield from inquiry.sweep([replace(change, fault="unknown")], "sizes")


def unified(inquiry: Inquiry) -> Iterator[Change]:
    """Two symbols as one, unless the user's inputs show them to differ."""
    real = _real_sizes(inquiry)
    pairs = [(a, b) for a, b in combinations(_symbols(inquiry), 2) if _ANY not in (a, b) and real.get(a) == real.get(b)]
    for kept, other in [] if inquiry.is_slow else pairs[:_MOST_PAIRS]:
        title = f"TVM cannot tell that the sizes {kept} and {other} are equal"
        finding = f"The model works once the symbolic sizes `{kept}` and `{other}` are one."
        change = _resizing(inquiry, {other: kept}, f"`{other}` as `{kept}`", title, finding)
        caveat = f"The model then takes only inputs in which `{other}` equals `{kept}`."
        yield from filter(inquiry.helps, [replace(change, caveat=caveat)])


def pinned(inquiry: Inquiry) -> Iterator[Change]:
    """All symbols at once, and then each alone, so that as few as possible are lost."""
    symbols, real = _symbols(inquiry), _real_sizes(inquiry)

    is_alone = len(inquiry.suspects) == 1
    effect = "ends in time" if inquiry.is_slow else "works"

    def pinning(*names: str) -> Change:
        sizes = {name: real.get(name, _STAND_IN) for name in names}
        subject = code(inquiry.suspects[0].label) if is_alone else "the model"
        words, verb = (
            listed([f"`{n}` = {size}" for n, size in sizes.items()]),
            "is slow" if inquiry.is_slow else "fails",
        )
        title = f"{inquiry.suspects[0].label if is_alone else 'It'} {verb} only with symbolic sizes"
        change = _resizing(
            inquiry,
            sizes,
            f"Fixed sizes: {words}",
            title,
            f"With {words} in place of symbols, {subject} {effect}.",
        )
        source = "as yours are" if real.keys() >= set(names) else "a placeholder: replace it with your real size"
        return replace(change, caveat=f"The model then takes only inputs with {words}, {source}.")

    if symbols and inquiry.helps(all_at_once := pinning(*symbols)):
        yield from filter(
            inquiry.helps, map(pinning, symbols[:_MOST_PAIRS] if symbols[1:] and not inquiry.is_slow else ())
        )
        yield all_at_once


def _symbols(inquiry: Inquiry) -> list[str]:
    sizes = (size for node in _inputs(inquiry) for size in node.shape or () if isinstance(size, str))
    return [size for size in dict.fromkeys(sizes) if size.isidentifier() or size == _ANY]


def _inputs(inquiry: Inquiry) -> list[Node]:
    model, dialect = inquiry.original_model, dialects.current()
    entry = dialect.inputs(model.module) if model.module is not None and dialect.is_model(model.module) else []
    return [model.graph.find(node.expr) or node for node in entry]


def _real_shapes(inquiry: Inquiry) -> dict[Node, tuple[int, ...]]:
    """Those of the run's inputs; else those of the user's arrays, where all that fit an input have one shape."""
    flowing, shapes = inquiry.original_model.flowing or {}, dict[Node, Any]()
    arrays = [
        value for value in inquiry.scene.variables.values() if type(value).__name__ in ("ndarray", "NDArray", "Tensor")
    ]
    for node in _inputs(inquiry):
        fitting = {flowing[node].shape} if node in flowing else {shape_of(a) for a in arrays if _fits(node, a)}
        shapes |= {node: fitting.pop()} if len(fitting) == 1 else {}
    return shapes


def _fits(node: Node, array: object) -> bool:
    shape, declared = shape_of(array), node.shape or ()
    is_alike = shape is not None and len(shape) == len(declared) and dtype_of(array) == node.dtype
    pairs = zip(shape or (), declared, strict=False)
    return is_alike and all(isinstance(real, int) and (isinstance(own, str) or own == real) for real, own in pairs)


def _real_sizes(inquiry: Inquiry) -> dict[str, int]:
    pairs = (
        pair for node, shape in _real_shapes(inquiry).items() for pair in zip(node.shape or (), shape, strict=False)
    )
    return {name: int(size) for name, size in pairs if isinstance(name, str)}


def _resizing(inquiry: Inquiry, sizes: Mapping[str, int | str], label: str, title: str, finding: str) -> Change:
    template = _template(_inputs(inquiry), sizes, _real_shapes(inquiry)) or "{}"
    return replace(through(inquiry, template, label, title, finding), apply=partial(_resized, sizes), fault="unknown")


def _resized(sizes: Mapping[str, int | str], job: Job) -> Job:
    """A piece has inputs of its own."""
    inputs = dialects.current().inputs((job := loaded(job)).module)
    given = inputs_of(job) if job.run else {}
    if not (template := _template(inputs, sizes, {n: given[n.name].shape for n in inputs if n.name in given})):
        raise InapplicableError("it has no such size")
    return with_template(template, job)


def _template(inputs: list[Node], sizes: Mapping[str, int | str], real: Mapping[Node, tuple[int, ...]]) -> str | None:
    shapes = {
        node.name: tuple(
            real[node] if _ANY in node.shape and node in real else (sizes.get(str(n), n) for n in node.shape)
        )
        for node in inputs
        if node.shape and sizes.keys() & set(node.shape)
    }
    return f"tvm_nbdebug.fix_shapes({{}}, {literal(shapes)})" if shapes else None
