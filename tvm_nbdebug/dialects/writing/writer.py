"""Writes a selection's model as the Python that a person would write. A subclass knows one kind of IR."""

import builtins
import keyword
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import UnwritableError, literal
from tvm_nbdebug.dialects.module_graph import ModuleGraph, twin_operand
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.dialects.program import Selection
from tvm_nbdebug.dialects.writing.arrays import ArrayWriter, is_setting
from tvm_nbdebug.dialects.writing.spelling import Constructor, spell
from tvm_nbdebug.trial.arrays import widened
from tvm_nbdebug.trial.inputs import SYMBOLIC_SIZE

_TAKEN = {
    "tvm",
    "relay",
    "relax",
    "np",
    "ml_dtypes",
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
_WIDER = {"float16": "float32", "bfloat16": "float32", "float32": "float64"}


class Writer:
    """Collects the declarations of inputs and constants, and a statement for each call. Its selection holds nodes."""

    #: "relay" or "relax".
    package: str

    def __init__(self, model: ModuleGraph, selection: Selection, taken: Iterable[str]) -> None:
        self.model, self.selection = model, selection
        self.declarations: list[str] = []
        self.statements: list[tuple[str, str]] = []
        self.inputs: list[str] = []
        self.names: dict[object, str] = {}
        self._taken = _TAKEN | set(taken)
        self._input_names = {node.name for node in model.graph.inputs()}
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
        #: The node that each input stands for, by its name.
        self.fed: dict[str, Node] = {}
        self.arrays = ArrayWriter()
        #: Each size as a number, where a real array tells a symbolic one.
        self.sizes: dict[Any, int] = {
            size: real
            for node, array in (model.flowing or {}).items()
            for size, real in zip(node.shape or (), array.shape, strict=False)
            if size != "?"
        }

    def write(self) -> tuple[list[str], int]:
        """Lines that define `mod`, and how many operators they hold."""
        calls = self.write_calls(self.selection.parts)
        if not calls:
            raise UnwritableError
        outputs = self.selection.outputs or [(call, None) for call in calls if call not in self._used]
        return self.module([self._result(*output) for output in outputs]), self.operators

    def _result(self, call: Node, place: int | None) -> str:
        """A name for a call's result, or for one field of it."""
        if place is None:
            return self.operand(call)
        self.statements.append(
            (name := self.new_name("field"), f"{self.package}.TupleGetItem({self.names[call]}, {place})")
        )
        return name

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
        if self.selection.wide and isinstance(spelling, Constructor):
            wider = {k: _WIDER[v] for k, v in spelling.attributes.items() if "dtype" in k and v in _WIDER}
            spelling = replace(spelling, attributes=spelling.attributes | wider)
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
            self.fed[self._input_name(node)] = node
            if self.model.flowing is not None:
                self.feeds[literal(self._input_name(node))] = self._feed(node)
        else:
            self.names[node] = self.declare(node.name or role, self._constant(node))
        return self.names[node]

    def variable(self, node: Node, role: str) -> str:
        name = self.new_name((node.kind == "input" and node.name) or role)
        while node.kind != "input" and name in self._input_names:
            name = self.new_name(role)
        self.names[node] = name
        given, array = literal(self._input_name(node)), self._array(node) if self.selection.pinned else None
        if array is None or not node.dtype:
            self.declarations.append(f"{name} = {self.new_variable(given, node.type)}")
        else:
            self.declarations.append(
                f"{name} = {self.tensor_variable(given, shape_text(array.shape), array.dtype.name)}"
            )
        return name

    def _input_name(self, node: Node) -> str:
        return (node.kind == "input" and node.name) or self.names[node]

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
        array = self._array(node)
        dtype = literal(array.dtype.name)
        if array.ndim == 0:
            return f"{self.package}.const({literal(array.item() if node in self._values else 1)}, {dtype})"
        # Unless it is told the type, `const` narrows 64 bits to 32.
        return f"{self.package}.const({self._data(node, array)}{f', {dtype}' * (array.itemsize == 8)})"

    def _feed(self, node: Node) -> str:
        if (array := self._array(node)) is not None:
            return self._data(node, array)
        if node.shape is None or not node.dtype:
            raise UnwritableError
        return self.arrays.made_up(
            [size if isinstance(size, int) else self.sizes.get(size, SYMBOLIC_SIZE) for size in node.shape], node.dtype
        )

    def _array(self, node: Node) -> Any:
        array = (self.model.flowing or {}).get(node)
        array = self.model.array(node) if array is None else array
        return widened(array) if self.selection.wide else array

    def _data(self, node: Node, array: Any) -> str:
        """Ones would hide wrong numbers in a model that runs."""
        if node in self._values:
            return self.arrays.kept(array, is_setting(array, is_constant=node in self._constants))
        return self.arrays.stand_in(array, is_seeded=self.model.flowing is not None)

    def tensor_variable(self, name: str, shape: str, dtype: str) -> str:
        raise NotImplementedError

    def structure(self, node: Node) -> str | None:
        """The text for an operand that is no tensor, such as a shape or a function."""
        raise NotImplementedError

    def new_variable(self, name: str, typed: Any) -> str:
        raise NotImplementedError

    def module(self, outputs: list[str]) -> list[str]:
        raise NotImplementedError
