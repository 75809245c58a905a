"""Writes a case's model as the Python that a person would write. A subclass knows one kind of IR."""

import builtins
import keyword
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.search.reduce.case import Case, UnwritableError, twin_operand
from tvm_nbdebug.search.reduce.spelling import literal, spell

_TAKEN = {"tvm", "relay", "relax", "np", "mod", "bb", "R", "T", "I", "Module", *dir(builtins)}


@dataclass
class Model:
    """`module` is None when the failure came while it was being made. `weights` are the build's `params`."""

    graph: Graph
    module: Any
    weights: Mapping[str, Any]

    @property
    def function_names(self) -> list[str]:
        return [] if self.module is None else sorted(str(var.name_hint) for var in self.module.get_global_vars())

    def array(self, node: Node) -> Any:
        """The value of a constant, or of an input that the build binds; else None."""
        if node.kind == "constant":
            return node.value
        weight: Any = self.weights.get(node.name or "") if node.kind == "input" else None
        return weight.numpy() if hasattr(weight, "numpy") else weight


class Writer:
    """Collects the declarations of inputs and constants, and a statement for each call."""

    #: "relay" or "relax".
    package: str

    def __init__(self, model: Model, case: Case, taken: Iterable[str]) -> None:
        self.model, self.case = model, case
        self.declarations: list[str] = []
        self.statements: list[tuple[str, str]] = []
        self.inputs: list[str] = []
        self.names: dict[object, str] = {}
        self._taken = _TAKEN | set(taken)
        self._suffixes: dict[str, count[int]] = {}
        self._bypassed, self._constants, self._values = set(case.bypassed), set(case.constants), set(case.values)
        self._used: set[Node] = set()
        self.operators = 0

    def write(self) -> tuple[list[str], int]:
        """Lines that define `mod`, and how many operators they hold."""
        calls = self.write_calls(self.case.calls)
        if not calls:
            raise UnwritableError
        return self.module([self.names[call] for call in calls if call not in self._used]), self.operators

    def write_calls(self, calls: Iterable[Node]) -> list[Node]:
        kept = [call for call in calls if call not in self._bypassed]
        for node in kept:
            text = self.call(node)
            self.names[node] = self.new_name("y" if node.label == "if" else node.label.rpartition(".")[2])
            self.statements.append((self.names[node], text))
        return kept

    def call(self, node: Node) -> str:
        if node.kind != "operator":
            raise UnwritableError
        self.operators += 1
        spelling = spell(node, self.package)
        pairs = zip(node.inputs, node.roles, strict=True)
        return spelling.text([self.operand(source, role, as_list=spelling.takes_lists) for source, role in pairs])

    def operand(self, node: Node, role: str = "x", *, as_list: bool = False) -> str:
        """The text for a value. What is not written already becomes an input, named after its `role`."""
        while node in self._bypassed:
            node = twin_operand(node) or node
        self._used.add(node)
        role = "x" if role.startswith("input") else role
        if node in self.names:
            return self.names[node]
        if node.label == "tuple":
            fields = f"[{', '.join(self.operand(field, role) for field in node.inputs)}]"
            return fields if as_list else f"{self.package}.Tuple({fields})"
        if node.label == "tuplegetitem" and (node.inputs[0] in self.names or node.inputs[0].label == "tuple"):
            return f"{self.package}.TupleGetItem({self.operand(node.inputs[0])}, {node.expr.index})"
        if text := self.structure(node):
            return text
        if node not in self._constants:
            self.inputs.append(self.variable(node, role))
        else:
            self.names[node] = self.declare(node.name or role, self._constant(node))
        return self.names[node]

    def variable(self, node: Node, role: str) -> str:
        given = node.name if node.kind == "input" else None
        name = self.names[node] = self.new_name(given or role)
        self.declarations.append(f"{name} = {self.new_variable(literal(given or name), node.type)}")
        return name

    def declare(self, hint: str, text: str) -> str:
        name = self.new_name(hint)
        self.declarations.append(f"{name} = {text}")
        return name

    def new_name(self, hint: str) -> str:
        """An unused Python name like this one. A model's own names may hold anything."""
        name = stem = re.sub(r"^(?=\d|$)", "x", re.sub(r"\W+", "_", hint, flags=re.ASCII).strip("_"))[:40]
        while name in self._taken or keyword.iskeyword(name):
            name = f"{stem}_{next(self._suffixes.setdefault(stem, count(2)))}"
        self._taken.add(name)
        return name

    def symbol(self, key: object, name: str, text: str) -> str:
        """A symbolic size, declared once."""
        if key not in self.names:
            self.names[key] = self.declare(name, text)
        return self.names[key]

    def _constant(self, node: Node) -> str:
        array = self.model.array(node)
        dtype = literal(str(array.dtype))
        if array.ndim == 0:
            return f"{self.package}.const({literal(array.item() if node in self._values else 1)}, {dtype})"
        is_kept = node in self._values and array.size
        data = f"np.array({literal(array.tolist())}" if is_kept else f"np.ones({shape_text(array.shape)}"
        # Unless it is told the type, `const` narrows 64 bits to 32.
        return f"{self.package}.const({data}, {dtype}){f', {dtype}' * (array.itemsize == 8)})"

    def structure(self, node: Node) -> str | None:
        """The text for an operand that is no tensor, such as a shape or a function."""
        raise NotImplementedError

    def new_variable(self, name: str, typed: Any) -> str:
        raise NotImplementedError

    def module(self, outputs: list[str]) -> list[str]:
        raise NotImplementedError
