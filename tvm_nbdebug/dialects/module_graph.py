"""A Relay or Relax module as a graph, with its weights and the arrays that flow through it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.trial.arrays import to_numpy
from tvm_nbdebug.trial.reference import Part, Values

_LOOKING_UP = re.compile(r"take|gather|gather_elements")
_CHOOSING = re.compile(r"argmax|argmin|topk|argsort")


@dataclass
class ModuleGraph:
    """`module` is None when the failure came while it was being made. `weights` are the build's `params`."""

    graph: Graph
    module: Any
    weights: Mapping[str, Any] = field(default_factory=dict)
    #: For a job that runs: the arrays that are known to flow through inputs and operators. Otherwise None.
    flowing: dict[Node, Any] | None = None
    #: Calls as the searches see them, and for each name of a value, its node and its place in that node's tuple.
    _parts: dict[Node, Part] = field(default_factory=dict)
    _calls: dict[Part, Node] = field(default_factory=dict)
    _names: dict[Node, list[str]] = field(default_factory=dict)
    _values: dict[str, tuple[Node, int | None]] = field(default_factory=dict)
    #: By a value's name, the nodes that give just that tensor.
    _tensors: dict[str, list[Node]] = field(default_factory=dict)

    @classmethod
    def of(cls, module: Any, weights: Mapping[str, Any], graph: Graph | None = None) -> "ModuleGraph":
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
        return None if weight is None else to_numpy(weight)

    def weights_of(self, calls: Iterable[Node]) -> list[Node]:
        """The weights that these calls read, also inside the functions that they hold."""
        readers = [reader for call in calls for reader in (call, *nodes_inside(call))]
        near = (node for reader in readers for source in reader.inputs for node in (source, *_fields(source)))
        return [node for node in dict.fromkeys(near) if node.kind == "constant" or _is_bound(node, self.weights)]

    def with_values(self, values: Values) -> "ModuleGraph":
        """The same, with these arrays flowing through it too."""
        known = {node: array for name, array in values.items() for node in self._tensors.get(name, ())}
        return replace(self, flowing=(self.flowing or {}) | known)

    def part_of(self, call: Node) -> Part:
        if call not in self._parts:
            attributes, operands = call.attributes, (name for source in call.inputs for name in self.names_of(source))
            axis = attributes.get("axis") if _LOOKING_UP.fullmatch(call.label) else None
            part = self._parts[call] = Part(
                f"%{len(self._parts)}",
                call.label,
                tuple(operands),
                tuple(self._results_of(call)),
                {name: str(value) for name, value in attributes.items()},
                measures=call.label in ("shape_of", "ndarray_size"),
                chooses=bool(_CHOOSING.fullmatch(call.label)) and not attributes.get("select_last_index"),
                lookup_axis=axis if isinstance(axis, int) and attributes.get("mode") != "wrap" else None,
                depth=1 + sum(node.kind == "operator" for node in nodes_inside(call)),
            )
            self._calls[part] = call
        return self._parts[call]

    def node_of(self, part: Part) -> Node:
        return self._calls[part]

    def names_of(self, node: Node) -> list[str]:
        """A name for each tensor that the node gives. An input goes by its own."""
        if node not in self._names:
            names = self._names[node] = self._new_names(node)
            if len(names) == 1 and not hasattr(node.type, "fields"):
                self._tensors.setdefault(names[0], []).append(node)
        return self._names[node]

    def node_named(self, name: str) -> Node:
        return self._values[name][0]

    def place_of(self, name: str) -> tuple[Node, int | None]:
        """The node that gives a value, and its place in that node's tuple."""
        return self._values[name]

    def type_named(self, name: str) -> Any:
        node, place = self._values[name]
        return node.type if place is None else node.type.fields[place]

    def _results_of(self, call: Node) -> list[str]:
        """Of a tuple, only the fields that are read: Relay builds a `dropout` only if its mask is not."""
        names = self.names_of(call)
        readers = self.graph.consumers(call) if names[1:] else []
        is_picked = readers and all(reader.label == "tuplegetitem" for reader in readers)
        return [names[index] for index in sorted({reader.expr.index for reader in readers})] if is_picked else names

    def _new_names(self, node: Node) -> list[str]:
        if node.label == "tuple":
            return [name for source in node.inputs for name in self.names_of(source)]
        if node.label == "tuplegetitem":
            source, index = node.inputs[0], node.expr.index
            return self.names_of(source.inputs[index]) if source.label == "tuple" else self.names_of(source)[index:][:1]
        if node.kind == "other" and not is_call(node):  # a shape or a function, which is written where it is used
            return []
        is_named = node.kind == "input" and node.name not in self._values
        stem = (is_named and node.name) or f"%{len(self._values)}"
        places = range(len(node.type.fields)) if hasattr(node.type, "fields") else [None]
        names = {stem if place is None else f"{stem}.{place}": (node, place) for place in places}
        self._values |= names
        return list(names)


def _fields(node: Node) -> list[Node]:
    return node.inputs if node.label == "tuple" else []


def _is_bound(node: Node, weights: Mapping[str, Any]) -> bool:
    return node.kind == "input" and node.name in weights


def nodes_inside(call: Node) -> list[Node]:
    """The nodes of the function that a call holds."""
    return [node for source in call.inputs if source.label == "function" for node in source.ancestors()]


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
