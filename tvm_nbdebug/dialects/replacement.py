"""What replacing an operator means, in Relay and in Relax."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from tvm_nbdebug.dialects.graph import Graph

#: Takes a call's operands, and `original` if it has such a parameter, and gives the expression to stand in its place.
Replacement = Callable[..., Any]


def chosen_calls(graph: Graph, module: Any, label: str, at: Iterable[int] | None) -> set[int]:
    """The hashes of the calls that `at` numbers, which identify them while the module lives."""
    graph.read_module(module)
    calls = graph.operators(label.removeprefix("relax."))
    if not calls:
        labels = sorted({node.label for node in graph.operators()})
        raise ValueError(f"the module has no {label!r}; its operators are {', '.join(labels) or 'none'}")
    numbers = range(len(calls)) if at is None else list(at)
    if wrong := [number for number in numbers if number not in range(len(calls))]:
        raise ValueError(f"the module's calls to {label} are numbered 0 to {len(calls) - 1}, so there is no {wrong[0]}")
    return {hash(calls[number].expr) for number in numbers}


def replaced(replacement: Replacement, operands: Iterable[Any], original: Callable[..., Any]) -> Any:
    """`original(*operands, **attributes)` makes the call as it was, but for the attributes that it is given."""
    extra = {"original": original} if "original" in inspect.signature(replacement).parameters else {}
    result = replacement(*operands, **extra)
    if not type(result).__module__.startswith("tvm"):
        raise TypeError(f"the replacement must return an expression, not {type(result).__name__}")
    return result
