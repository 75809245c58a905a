"""Writes a selection's model as the Python that a person would write. A subclass knows one kind of IR."""

import builtins
import keyword
import re
from collections.abc import Iterable
from itertools import count
from typing import Any

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import UnwritableError, literal
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.dialects.writing.selection import Model, Selection, twin_operand
from tvm_nbdebug.dialects.writing.spelling import spell

_TAKEN = {
    "tvm",
    "relay",
    "relax",
    "np",
    "mod",
    "bb",
    "R",
    "T",
    "I",
    "Module",
    "built",
    "outputs",
    "arrays",
    *dir(builtins),
}
#: An array with more elements than this is never written out.
MOST_VALUES = 4096
#: Stands for a symbolic size whose real one is not known.
SYMBOLIC_SIZE = 2


def array_text(array: Any) -> str:
    """With the fewest digits that give each float back."""
    values = array.astype(str).astype(float) if array.dtype.kind == "f" else array
    return f"np.array({literal(values.tolist())}, {literal(str(array.dtype))})"


class Writer:
    """Collects the declarations of inputs and constants, and a statement for each call."""

    #: "relay" or "relax".
    package: str

    def __init__(self, model: Model, selection: Selection, taken: Iterable[str]) -> None:
        self.model, self.selection = model, selection
        self.declarations: list[str] = []
        self.statements: list[tuple[str, str]] = []
        self.inputs: list[str] = []
        self.names: dict[object, str] = {}
        self._taken = _TAKEN | set(taken)
        self._seeds = count()
        self._suffixes: dict[str, count[int]] = {}
        self._bypassed, self._constants, self._values = (
            set(selection.bypassed),
            set(selection.constants),
            set(selection.values),
        )
        self._used: set[Node] = set()
        self.operators = 0
        #: For a model that runs: code for the value of each input, by its name as a literal.
        self.feeds: dict[str, str] = {}
        #: The values that are too large to write out, which the code reads from a list of this name.
        self.arrays: list[Any] = []

    def write(self) -> tuple[list[str], int]:
        """Lines that define `mod`, and how many operators they hold."""
        calls = self.write_calls(self.selection.calls)
        if not calls:
            raise UnwritableError
        outputs = self.selection.outputs or [call for call in calls if call not in self._used]
        return self.module([self.names[call] for call in outputs]), self.operators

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
            if self.model.flowing is not None:
                self.feeds[self._input_name(node)] = self._feed(node)
        else:
            self.names[node] = self.declare(node.name or role, self._constant(node))
        return self.names[node]

    def variable(self, node: Node, role: str) -> str:
        name = self.names[node] = self.new_name((node.kind == "input" and node.name) or role)
        self.declarations.append(f"{name} = {self.new_variable(self._input_name(node), node.type)}")
        return name

    def _input_name(self, node: Node) -> str:
        return literal((node.kind == "input" and node.name) or self.names[node])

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
        # Unless it is told the type, `const` narrows 64 bits to 32.
        return f"{self.package}.const({self._data(node, array)}{f', {dtype}' * (array.itemsize == 8)})"

    def _feed(self, node: Node) -> str:
        import numpy as np

        array = (self.model.flowing or {}).get(node, self.model.array(node))
        if array is not None:
            return self._data(node, array)
        if node.shape is None or not node.dtype:
            raise UnwritableError
        sizes = [size if isinstance(size, int) else SYMBOLIC_SIZE for size in node.shape]
        return self._data(None, np.broadcast_to(np.ones((), node.dtype), sizes))

    def _data(self, node: Node | None, array: Any) -> str:
        """Its values if they are kept. Else ones, but in a model that runs, where those would hide wrong numbers."""
        dtype, shape = literal(str(array.dtype)), shape_text(array.shape)
        if node in self._values and array.size > MOST_VALUES:
            self.arrays.append(array)
            return f"arrays[{len(self.arrays) - 1}]"
        if node in self._values and array.size:
            return array_text(array)
        if self.model.flowing is not None and "float" in dtype:
            return f"np.random.default_rng({next(self._seeds)}).uniform(-1, 1, {shape}).astype({dtype})"
        return f"np.ones({shape}, {dtype})"

    def structure(self, node: Node) -> str | None:
        """The text for an operand that is no tensor, such as a shape or a function."""
        raise NotImplementedError

    def new_variable(self, name: str, typed: Any) -> str:
        raise NotImplementedError

    def module(self, outputs: list[str]) -> list[str]:
        raise NotImplementedError
