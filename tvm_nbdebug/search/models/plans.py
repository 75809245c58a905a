"""From the repairs that were found on single nodes to those of the whole model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from tvm_nbdebug.dialects.model import Model, Node, Repairs
from tvm_nbdebug.search.models.blockers import Blocker

_MOST_NAMES = 3


def plan(blockers: list[Blocker], model: Model) -> Repairs:
    """All their repairs as one. Many nodes go by their operator, if that takes in no other."""
    each = (renamed(b.repairs, b.node, node) for b in blockers if b.repairs for node in b.nodes)
    repairs = reduce(or_, each, Repairs())
    kinds, everywhere = {node.name: node.kind for node in model.nodes}, Counter(node.kind for node in model.nodes)
    for repair, names in repairs.selections.items():
        chosen = Counter(map(kinds.get, names))
        whole = {kind for kind, count in chosen.items() if kind and _MOST_NAMES < count == everywhere[kind]}
        short: Any = tuple(dict.fromkeys(kinds[name] if kinds.get(name) in whole else name for name in names))
        repairs = replace(repairs, **{repair: short})
    return repairs


def applied(model: Model, repairs: Repairs) -> Model | None:
    try:
        return model.repaired(repairs)
    except Exception:  # it does not apply, and the libraries that do repairs each say so in their own way
        return None


def _mapped(repairs: Repairs, change: Callable[[str], str]) -> Repairs:
    changed: Any = {repair: tuple(dict.fromkeys(map(change, names))) for repair, names in repairs.selections.items()}
    return replace(repairs, **changed)


def renamed(repairs: Repairs, node: Node, twin: Node) -> Repairs:
    """The nodes of a body are named after the one that it replaces."""
    return _mapped(repairs, lambda name: twin.name + name.removeprefix(node.name) if _is_within(name, node) else name)


def lasting(repairs: Repairs, body: Model, node: Node) -> Repairs:
    """A name that a library made up would be another in the whole model, so its operator stands for it."""
    kinds = {inner.name: inner.kind for inner in body.nodes}
    return _mapped(repairs, lambda name: name if _is_within(name, node) else kinds.get(name, name))


def _is_within(name: str, node: Node) -> bool:
    return name == node.name or name.startswith((f"{node.name}/", f"{node.name}__"))
