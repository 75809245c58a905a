"""From edits to one fix that changes only what it says."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.fixes.call_sites import ContextEdit, merged
from tvm_nbdebug.fixes.operators import Either, Making, lifted, made_with, making_of
from tvm_nbdebug.fixes.repeats import for_failing_call, runs_repeatedly, varying_names
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Fix
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import names_in
from tvm_nbdebug.usercode.source import Edit

Edits: TypeAlias = "Edit | ContextEdit | Either | Iterable[Edits] | None"


def fix(scene: Scene, *edits: Edits, caveat: str | None = None, alters_results: bool = False) -> Fix | None:
    """One fix with all of these edits, which may be in lists. None if one is None, or if it could lose anything."""
    offered = offer(scene, *edits, caveat=caveat, alters_results=alters_results)
    return offered if isinstance(offered, Fix) else None


def offer(scene: Scene, *edits: Edits, caveat: str | None = None, alters_results: bool = False) -> Offer:
    """A fix with all of these edits, or where one could lose something, the edit alone with the reason.

    It edits the user's lines where running them again is safe. Otherwise it changes the live module, and its diff
    still shows the edit to make at those lines.
    """
    given = list(_flat(edits))
    if not given or None in given:
        return None
    contexts = merged([edit for edit in given if isinstance(edit, ContextEdit)], scene.program.namespace)
    ways = [edit for edit in given if isinstance(edit, Either)]
    ways += _ways(scene, [*(edit for edit in given if isinstance(edit, Edit)), *contexts])
    preferred = [edit for way in ways for edit in way.written or way.live or ()]
    live = [edit for way in ways for edit in way.live or way.written or ()]
    if not all(way.written or way.live for way in ways):
        return None
    first = scene.program.offer(preferred, preferred, caveat, alters_results)
    if isinstance(first, Fix) or live == preferred:
        return first
    second = scene.program.offer(live, preferred, caveat, alters_results)
    return second if isinstance(second, Fix) else first or second


def _flat(edits: Iterable[Edits]) -> Iterator[Edit | ContextEdit | Either | None]:
    for edit in edits:
        yield from _flat(edit) if isinstance(edit, Iterable) else [edit]


def _ways(scene: Scene, edits: list[Edit]) -> Iterator[Either]:
    for node in dict.fromkeys(filter(None, [scene.culprit, scene.origin])):
        making = making_of(scene, node)
        if making and (own := [edit for edit in edits if making.holds(edit) and not edit.suits_all]):
            edits = [edit for edit in edits if edit not in own]
            yield _operator_ways(scene, making, own)
    for edit in edits:
        exact = for_failing_call(scene, edit)
        yield Either([exact] if exact else None, None)


def _operator_ways(scene: Scene, making: Making, edits: Sequence[Edit]) -> Either:
    source, made = making.source, made_with(scene, making)
    alike = made if all(map(_is_respelling, edits)) else [node for node in made if _are_alike(node, making.node)]
    is_exact = len(alike) == len(made)
    if scene.module is None and runs_repeatedly(scene.program, source, making.expression):
        # The model is unfinished, so the calls that are still to come are not known.
        replaced = (source.node_at(edit.start, edit.end) for edit in edits if edit.end > edit.start)
        is_exact &= not any(part and names_in(part) & varying_names(source, part) for part in replaced)
    return Either(edits if is_exact else None, lifted(scene, making, edits, alike))


def _is_respelling(edit: Edit) -> bool:
    """A word that is wrong for one call is wrong for all."""
    node = edit.source.node_at(edit.start, edit.end)
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _are_alike(node: Node, failing: Node) -> bool:
    """Below an operator that is ill-typed, only the weights have types."""
    pairs = list(zip(node.inputs, failing.inputs, strict=False))
    known = [(own.type_text, other.type_text) for own, other in pairs if own.type_text]
    return node is failing or (node.attributes == failing.attributes and bool(known) and all(a == b for a, b in known))
