"""A model, and which parts of it to write."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Graph, Node


@dataclass
class Model:
    """`module` is None when the failure came while it was being made. `weights` are the build's `params`."""

    graph: Graph
    module: Any
    weights: Mapping[str, Any] = field(default_factory=dict)
    #: For a job that runs: the arrays that are known to flow through inputs and operators. Otherwise None.
    flowing: dict[Node, Any] | None = None

    @classmethod
    def of(cls, module: Any, weights: Mapping[str, Any], graph: Graph | None = None) -> "Model":
        """Reads an IRModule or a function, unless `graph` has it already."""
        dialect = dialects.current()
        module = module if isinstance(module, dialect.tvm.IRModule) else dialect.tvm.IRModule({"main": module})
        graph = graph or dialect.graph()
        graph.read_module(module)
        graph.link_functions(module)
        graph.infer_types()
        return cls(graph, module, weights)

    @property
    def function_names(self) -> list[str]:
        return [] if self.module is None else sorted(str(var.name_hint) for var in self.module.get_global_vars())

    @property
    def calls(self) -> list[Node]:
        """Those of its outermost functions, producers first."""
        inner = {source for node in self.graph.nodes for source in node.inputs}
        functions = [node for node in self.graph.nodes if node.label == "function" and node not in inner]
        return [call for f in functions for call in calls_in(f)] or [n for n in self.graph.nodes if is_call(n)]

    def array(self, node: Node) -> Any:
        """The value of a constant, or of an input that the build binds; else None."""
        if node.kind == "constant":
            return node.value
        weight: Any = self.weights.get(node.name or "") if node.kind == "input" else None
        return weight.numpy() if hasattr(weight, "numpy") else weight


@dataclass(frozen=True)
class Selection:
    """A smaller one has fewer items in one of its tuples, or more in `bypassed`."""

    #: Calls, producers first. An operand that is not among them becomes an input of the same type.
    calls: tuple[Node, ...] = ()
    #: Calls that give way to an operand of their own type, so that their neighbours stay connected.
    bypassed: tuple[Node, ...] = ()
    #: The weights that stay constants, and the weights and inputs that keep their values. The others get stand-ins.
    constants: tuple[Node, ...] = ()
    values: tuple[Node, ...] = ()
    #: In place of all those: the names of functions to write as TVM prints them.
    functions: tuple[str, ...] = ()
    #: The calls to return. By default, those that no other uses.
    outputs: tuple[Node, ...] = ()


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
