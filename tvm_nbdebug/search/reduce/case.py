"""One candidate: which parts of the model, and of what was done to it, are still there."""

from dataclasses import dataclass

from tvm_nbdebug.dialects.graph import Node


class UnwritableError(Exception):
    """A case that no script can express, such as one that cuts the graph where the type is unknown."""


@dataclass(frozen=True)
class Case:
    """A smaller case has fewer items in one of its tuples, or more in `bypassed`."""

    #: Calls, producers first. An operand that is not among them becomes an input of the same type.
    calls: tuple[Node, ...] = ()
    #: Calls that give way to an operand of their own type, so that their neighbours stay connected.
    bypassed: tuple[Node, ...] = ()
    #: The weights that stay constants, and those of them that keep their values. The other constants hold ones.
    constants: tuple[Node, ...] = ()
    values: tuple[Node, ...] = ()
    #: In place of all those: the names of functions to write as TVM prints them.
    functions: tuple[str, ...] = ()
    #: As Python text: the passes to run, the build's keyword arguments, and the `with` items around either.
    passes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    contexts: tuple[str, ...] = ()


def is_call(node: Node) -> bool:
    """An operator, or a call of a function, or a branch."""
    return node.kind == "operator" or node.label in ("call", "if")


def calls_in(function: Node) -> list[Node]:
    """A function's own calls, without those of the functions inside it; producers first."""
    found, seen, pending = [], {function}, [(function, iter(function.inputs))]
    while pending:  # not recursive: a model may be thousands of operators deep
        node, sources = pending[-1]
        if source := next((s for s in sources if s not in seen and s.label != "function"), None):
            seen.add(source)
            pending.append((source, iter(source.inputs)))
        else:
            pending.pop()
            found += [node] * is_call(node)
    return found


def twin_operand(node: Node) -> Node | None:
    """An operand with the node's own type."""
    return next((s for s in node.inputs if node.shape is not None and s.type_text == node.type_text), None)
