"""A model as plain nodes, the same for Relay and Relax."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from tvm_nbdebug.dialects.plain import Shape, dtype_of, field_names, plain, shape_of, shape_text

_VIEWS = {"reshape", "transpose", "permute_dims", "expand_dims", "squeeze", "layout_transform", "cast", "astype"}


@dataclass(eq=False)
class Node:
    """An operator call, an input, a constant, or other structure such as a tuple."""

    kind: Literal["operator", "input", "constant", "other"]
    #: For an operator, TVM's name for it without "relax.".
    label: str
    expr: Any = None
    inputs: list["Node"] = field(default_factory=list)
    #: What the user called it: a variable, a weight or an ONNX node.
    name: str | None = None
    #: TVM's type for its value; None if inference has not got this far, or has failed here.
    type: Any = None

    @cached_property
    def shape(self) -> Shape | None:
        return shape_of(self.type)

    @cached_property
    def dtype(self) -> str | None:
        return dtype_of(self.type)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """An operator's attributes as Python values."""
        attrs = getattr(self.expr, "attrs", None) if self.kind == "operator" else None
        if attrs is None:
            return {}
        return {name: plain(getattr(attrs, name)) for name in field_names(attrs)}

    @cached_property
    def roles(self) -> list[str]:
        """The operator's name for each input: "data", "weight"."""
        declared = [str(argument.name) for argument in getattr(getattr(self.expr, "op", None), "arguments", ())]
        return [declared[i] if i < len(declared) else f"input {i}" for i in range(len(self.inputs))]

    @cached_property
    def value(self) -> Any:
        """A constant's NumPy array."""
        from tvm_nbdebug.trial.arrays import to_numpy

        return to_numpy(self.expr.data if hasattr(self.expr, "data") else self.expr.value)

    @property
    def type_text(self) -> str | None:
        """Such as "(1, 3, 8, 8) float32"."""
        return " ".join(filter(None, [None if self.shape is None else shape_text(self.shape), self.dtype])) or None

    @property
    def operands(self) -> list[tuple[str, "Node"]]:
        """Each input with its role. The fields of a tuple, as `concatenate` takes, count one by one."""
        pairs = []
        for role, source in zip(self.roles, self.inputs, strict=True):
            fields = [(f"{role}[{index}]", field) for index, field in enumerate(source.inputs)]
            pairs += fields if source.label == "tuple" else [(role, source)]
        return pairs

    @property
    def leaf(self) -> "Node | None":
        """The input or constant that this is, or that it is only a reshaped, transposed or cast view of."""
        node = self
        while node.kind == "operator" and node.label in _VIEWS:
            node = node.inputs[0]
        return node if node.kind in ("input", "constant") else None

    @property
    def dtype_source(self) -> "Node":
        """Where this node's dtype began."""
        node = self
        while sources := [source for source in node.inputs if source.dtype == node.dtype]:
            node = sources[0]
        return node

    def source_of(self, has_property: Callable[["Node"], bool]) -> "Node":
        """Where a property of this node began, following the data back. An operator with a weight sets its own."""
        node = self
        while node.inputs and not re.search("conv|dense|matmul", node.label) and has_property(node.inputs[0]):
            node = node.inputs[0]
        return node

    def ancestors(self) -> Iterator["Node"]:
        """The nodes that this one depends on, nearest first."""
        queue, seen = [self], {self}
        for node in queue:
            fresh = [source for source in dict.fromkeys(node.inputs) if source not in seen]
            seen.update(fresh)
            queue += fresh
            yield from fresh


class Graph:
    """Nodes in an order in which producers come first. A subclass reads one kind of IR."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        #: The first operator whose inputs have types and whose own type cannot be inferred.
        self.ill_typed: Node | None = None
        #: TVM's words for what is wrong with it, where the error does not hold them.
        self.complaint = ""
        self._by_expr: dict[int, Node] = {}
        #: An expression's hash is its address, which identifies it only while it lives.
        self._kept_alive: list[Any] = []
        #: The value of each variable that has been bound.
        self._bound: dict[int, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Addresses mean nothing in another process."""
        read = [(expr, self._by_expr[hash(expr)]) for expr in self._kept_alive if hash(expr) in self._by_expr]
        return vars(self) | {"_by_expr": read, "_kept_alive": None, "_bound": {}, "_look_up": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        read = state["_by_expr"]
        vars(self).update(state, _by_expr={hash(e): node for e, node in read}, _kept_alive=[e for e, _ in read])

    def operators(self, *labels: str) -> list[Node]:
        return [node for node in self.nodes if node.kind == "operator" and (not labels or node.label in labels)]

    def inputs(self) -> list[Node]:
        return [node for node in self.nodes if node.kind == "input"]

    def consumers(self, producer: Node) -> list[Node]:
        return [node for node in self.nodes if producer in node.inputs]

    def copy(self) -> "Graph":
        """A graph that can read more expressions without adding them to this one."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.nodes, twin._by_expr = self.nodes.copy(), self._by_expr.copy()
        return twin

    def find(self, expr: Any) -> Node | None:
        """The node for this very expression."""
        return self._by_expr.get(hash(expr))

    def read_module(self, module: Any) -> None:
        """Add the model in an IRModule or a function."""
        raise NotImplementedError

    def link_functions(self, module: Any) -> None:
        """Make a global function the last input of a call to it, in an IR where one may also be written in place."""

    def infer_types(self) -> None:
        """Give types to the nodes that lack them, and set `ill_typed`."""
        raise NotImplementedError

    def read(self, expr: Any) -> Node:
        """The node for an expression, added with all that it depends on."""
        pending = [expr]
        while pending:  # not recursive: a model may be thousands of operators deep
            current = pending[-1]
            if hash(current) in self._by_expr:
                pending.pop()
                continue
            operands = self._operands(current)
            if unread := [operand for operand in operands if hash(operand) not in self._by_expr]:
                pending += reversed(unread)
                continue
            node = self._node(current, [self._by_expr[hash(operand)] for operand in operands])
            self._by_expr[hash(current)] = node
            self._kept_alive.append(current)
            if node.expr is current:  # otherwise it is a variable that names an earlier node
                self.nodes.append(node)
        return self._by_expr[hash(expr)]

    def fingerprints(self) -> dict[Node, int]:
        """A hash of what each node computes, which stays the same when a pass copies the expression."""
        prints: dict[Node, int] = {}
        for node in self.nodes:
            prints[node] = hash((node.label, node.kind == "input" and node.name, *(prints[n] for n in node.inputs)))
        return prints

    def _operands(self, expr: Any) -> list[Any]:
        raise NotImplementedError

    def _node(self, expr: Any, inputs: list[Node]) -> Node:
        raise NotImplementedError
