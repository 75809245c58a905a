"""Experiments on a source model: its repairs, and how those of single nodes join into the whole model's."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce
from operator import or_
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.model import Repairs, SourceModel
from tvm_nbdebug.dialects.source_program import SourceProgram, repairing
from tvm_nbdebug.probe.converters import admit_stopgaps
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.blockers import Blockers, is_missing
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.trial.job import Change
from tvm_nbdebug.trial.reference import ModelError, Part

_DEEPEST_BODY, _NEIGHBOURS, _MOST_NAMES = 4, 3, 3
_LARGE = 500


def of_the_node(inquiry: Inquiry, depth: int = 0) -> Iterator[Change]:
    """For a node that fails alone: first what cured others that failed in the same way."""
    if not inquiry.is_alone:
        return
    model, part = _model(inquiry.piece), inquiry.culprits[0]
    kin = (other for other in inquiry.earlier if other.is_alone and cause_of(other) == cause_of(inquiry))
    known = [
        repairing(_renamed(k.cure.repairs, k.culprits[0], part)) for k in kin if k.cure and not k.cure.repairs.outside
    ]
    own = [change for change in inquiry.piece.changes(model.named(part.name)) if not (depth and change.repairs.outside)]
    is_lacked = is_missing(inquiry) and part.kind.removeprefix("aten.") in inquiry.baseline.detail
    types = map(_model(inquiry.program).declared, part.inputs)
    is_fixed = not _model(inquiry.program).symbolic_inputs or all(kind and kind.is_static for kind in types)
    # A table needs fixed sizes, which the piece may have only because it was pinned.
    for change, changed in _distinct(inquiry, [c for c in (*known, *own) if is_fixed or not c.repairs.tabulate]):
        if is_lacked and any(other.kind == part.kind for other in changed.parts):
            continue
        if inquiry.helps(change):
            yield change
        elif change.repairs.expand and depth < _DEEPEST_BODY and (more := _of_the_body(inquiry, changed, depth)):
            yield from filter(inquiry.helps, [repairing(change.repairs | _lasting(more, changed, part))])
    if not depth:
        yield from _at_fixed_sizes(inquiry)


def of_what_is_lost_between_nodes(inquiry: Inquiry) -> Iterator[Change]:
    """For a model whose nodes each work alone. Most often a size or a constant is lost."""
    if inquiry.is_alone:
        return
    yield from filter(inquiry.helps, (change for change, _ in _distinct(inquiry, list(inquiry.program.changes(None)))))
    is_large = inquiry.program.size > _LARGE
    if is_large:  # each repair of one node would cost a long build, and such a model seldom loses only one size
        yield from _outside_where_shapes_are_lost(inquiry)
        yield from _at_fixed_sizes(inquiry)
    if not inquiry.culprits:
        inquiry.narrow()
    # The fault may be that of a node just before, which gave a wrong dtype or lost a size.
    before = reversed(_model(inquiry.program).upstream(inquiry.culprits[0].outputs))
    suspects = [part for part in before if not part.measures and part.kind != "Constant"][:_NEIGHBOURS]
    near = [change for part in suspects for change in inquiry.program.changes(part) if change.repairs.selections]
    near.sort(key=lambda change: bool(change.repairs.outside))
    yield from filter(inquiry.helps, (change for change, _ in _distinct(inquiry, near)))
    if not is_large:
        yield from _outside_where_shapes_are_lost(inquiry)
        yield from _at_fixed_sizes(inquiry)


def _outside_where_shapes_are_lost(inquiry: Inquiry) -> Iterator[Change]:
    """One stopgap for all the nodes of an ONNX model at which Relax loses a shape. Folding leaves fewer of them."""
    model, source = _model(inquiry.program), inquiry.job.source
    if model.framework != "ONNX" or dialects.has_relay() or not source:
        return
    from tvm_nbdebug.dialects.onnx.lost_shapes import nodes_that_lose_shapes

    admit_stopgaps(model.framework)
    inquiry.budget.say("Finding the nodes at which TVM loses a shape")
    folding = Repairs(fold=not model.unavailable_repairs)
    made = (source.repairs or Repairs()) | folding
    if names := trial(lambda: nodes_that_lose_shapes(model.repaired(made).native), inquiry.budget).value:
        change = repairing(folding | Repairs(outside=names))
        yield from filter(
            inquiry.helps, [replace(change, label=f"{count(len(names), 'node')} outside TVM, to keep shapes")]
        )


def _at_fixed_sizes(inquiry: Inquiry) -> Iterator[Change]:
    """The last resort for what fails with symbolic sizes."""
    if not (pin := _program(inquiry.original).pin) or not (own := _program(inquiry.piece).pin):
        return
    model = _model(inquiry.piece)
    for more in (Repairs(), *(model.remedies(model.named(inquiry.culprits[0].name)) if inquiry.is_alone else ())):
        # The piece may have other inputs than the model, or the same at another size.
        for change, _ in _distinct(inquiry, [repairing(own | more)]):
            if inquiry.helps(change):
                yield repairing(pin | more)


def cause_of(inquiry: Inquiry) -> tuple[object, ...]:
    """Equal for blockers that have one cause."""
    return *(part.kind for part in inquiry.culprits[:1]), inquiry.baseline.kind, inquiry.stage, inquiry.goal


def joined(inquiries: Sequence[Inquiry]) -> Repairs:
    """All their repairs as one. Many nodes go by their operator, if that takes in no other."""
    cured = [(inquiry.cure.repairs, inquiry.culprits) for inquiry in inquiries if inquiry.cure and inquiry.cure.repairs]
    each = (_renamed(own, parts[0], twin) for own, parts in cured for twin in parts[1:])
    repairs = reduce(or_, [*(own for own, _ in cured), *each], Repairs())
    kinds = {part.name: part.kind for part in inquiries[0].program.parts}
    everywhere = Counter(kinds.values())
    for repair, names in repairs.selections.items():
        chosen = Counter(map(kinds.get, names))
        whole = {kind for kind, count in chosen.items() if kind and _MOST_NAMES < count == everywhere[kind]}
        short: Any = tuple(dict.fromkeys(kinds[name] if kinds.get(name) in whole else name for name in names))
        repairs = replace(repairs, **{repair: short})
    return repairs


def _distinct(inquiry: Inquiry, changes: Sequence[Change]) -> Iterator[tuple[Change, SourceModel]]:
    """Those that apply and make another model than any before, each with that model."""
    model, source = _model(inquiry.piece), inquiry.job.source
    made = (source and source.repairs) or Repairs()
    tried = {model.fingerprint} if not made else set()
    for change in (change for change in changes if made | change.repairs != made):
        if change.repairs.outside:
            admit_stopgaps(model.framework)
        with suppress(ModelError):
            changed = model.repaired(made | change.repairs)
            is_new = changed.fingerprint not in tried or not inquiry.is_alone
            if is_new and _suits_the_whole(inquiry, change.repairs):
                tried.add(changed.fingerprint)
                yield change, changed


def _of_the_body(inquiry: Inquiry, body: SourceModel, depth: int) -> Repairs | None:
    """The repairs that the nodes of an expanded one need in their turn."""
    blockers = list[Inquiry]()
    with suppress(ModelError):
        feed = dict(zip(body.inputs, inquiry.piece.feed.values(), strict=True))  # decomposing may rename them
        for blocker in Blockers(inquiry.case, inquiry.budget, SourceProgram(inquiry.job, body, feed)).others():
            blocker.original, blocker.cure = inquiry.original, next(of_the_node(blocker, depth + 1), None)
            if not blocker.cure:
                return None
            blockers.append(blocker)
    return joined(blockers) if blockers else None


def _suits_the_whole(inquiry: Inquiry, repairs: Repairs) -> bool:
    """A model has one opset, so all its nodes must convert. And a node's sizes may be fixed only in the piece."""
    model, selection = _model(inquiry.original), inquiry.piece.selection
    types = (model.declared(name) for part in inquiry.culprits[:1] for name in part.inputs)
    was_pinned = selection and selection.pinned and not all(kind and kind.is_static for kind in types)
    return _applies(model, repairs.opset, repairs.expand if was_pinned and not repairs.shapes else ())


@cache
def _applies(model: SourceModel, opset: int | None, expand: tuple[str, ...]) -> bool:
    with suppress(ModelError):
        return bool(model.repaired(Repairs(opset=opset, expand=expand)))
    return False


def _program(program: object) -> SourceProgram:
    assert isinstance(program, SourceProgram)
    return program


def _model(program: object) -> SourceModel:
    return _program(program).model


def _mapped(repairs: Repairs, change: Callable[[str], str]) -> Repairs:
    changed: Any = {repair: tuple(dict.fromkeys(map(change, names))) for repair, names in repairs.selections.items()}
    return replace(repairs, **changed)


def _renamed(repairs: Repairs, part: Part, twin: Part) -> Repairs:
    """The nodes of a body are named after the one that it replaces."""
    return _mapped(repairs, lambda name: twin.name + name.removeprefix(part.name) if _is_within(name, part) else name)


def _lasting(repairs: Repairs, body: SourceModel, part: Part) -> Repairs:
    """A name that a library made up would be another in the whole model, so its operator stands for it."""
    kinds = {inner.name: inner.kind for inner in body.parts}
    return _mapped(repairs, lambda name: name if _is_within(name, part) else kinds.get(name, name))


def _is_within(name: str, part: Part) -> bool:
    return name == part.name or name.startswith((f"{part.name}/", f"{part.name}__"))
