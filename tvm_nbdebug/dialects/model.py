"""A source model, whatever its framework: its nodes, their values there, pieces of it, and repairs to it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

#: NumPy arrays, by the name of the value.
Values = Mapping[str, Any]

#: By the module that defines a framework's model class.
_DIALECTS = {"onnx": "onnx", "torch.export": "torch"}


class ModelError(ValueError):
    """The model's own framework refuses it, or a repair does not apply. The message is for the user."""


class Type(NamedTuple):
    """A symbolic size is a string. `shape` is None where the rank is unknown."""

    dtype: str
    shape: tuple[int | str, ...] | None

    def admits(self, array: Any) -> bool:
        if self.shape is None or self.dtype != array.dtype.name:
            return bool(self.dtype == array.dtype.name)
        sizes = zip(self.shape, array.shape, strict=False)
        return len(self.shape) == array.ndim and all(isinstance(size, str) or size == real for size, real in sizes)


@dataclass(frozen=True, eq=False)
class Node:
    """One operator. `name` is unique, and `inputs` and `outputs` name values."""

    name: str
    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, str] = field(default_factory=dict)
    #: The path of the torch module that it is in, and the file, line and function that made it.
    scope: str = ""
    place: tuple[str, int, str] | None = None
    is_random: bool = False
    #: It reads only the shape of its input.
    measures: bool = False
    #: Its integer outputs are positions of chosen elements, among which equal ones are as good as each other.
    chooses: bool = False

    @property
    def title(self) -> str:
        return f"{self.scope}: {self.name}" if self.scope else self.name


@dataclass(frozen=True)
class Repairs:
    """The arguments of `tvm_nbdebug.repair`. Each tuple holds names of nodes, or of operators for all their nodes."""

    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    fold: bool = False
    expand: tuple[str, ...] = ()
    opset: int | None = None
    spell_out: tuple[str, ...] = ()
    trim: tuple[str, ...] = ()
    unify: tuple[str, ...] = ()
    widen: tuple[str, ...] = ()
    outside: tuple[str, ...] = ()

    @property
    def given(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name))}

    @property
    def selections(self) -> dict[str, tuple[str, ...]]:
        return {name: value for name, value in self.given.items() if isinstance(value, tuple)}

    def __or__(self, other: "Repairs") -> "Repairs":
        joined = {name: tuple(dict.fromkeys(getattr(self, name) + more)) for name, more in other.selections.items()}
        changes: dict[str, Any] = other.given | joined
        return replace(self, **changes)


class Model(ABC):
    """It never changes `native`, the framework's own object."""

    #: "ONNX" or "PyTorch", and what computed the latest values, with its version.
    framework: str
    reference: str
    #: A sentence on the repairs that need a package which is not installed.
    unavailable_repairs: str | None = None
    #: Producers first.
    nodes: list[Node]
    inputs: dict[str, Type]
    outputs: list[str]

    def __init__(self, native: Any) -> None:
        self.native = native

    @abstractmethod
    def run(self, feed: Values, names: Iterable[str] | None = None, *, second: bool = False) -> dict[str, Any]:
        """Those of the values (by default the outputs) that are tensors. `second` asks another implementation."""

    @abstractmethod
    def constant(self, name: str) -> Any:
        """A weight, or None."""

    @abstractmethod
    def cut(self, nodes: Sequence[Node], outputs: Sequence[str], values: Values, *, pinned: bool = True) -> "Model":
        """A model of these nodes. What they read becomes a constant unless it is `varying`, and then an input.

        `values` come before the model's own weights. Unless `pinned`, its own inputs keep their symbolic sizes.
        """

    @abstractmethod
    def repaired(self, repairs: Repairs) -> "Model":
        """A copy with these repairs."""

    @abstractmethod
    def remedies(self, node: Node) -> Iterator[Repairs]:
        """The repairs to try on a node, best first, short of running it outside TVM."""

    @abstractmethod
    def script(self, spell: Any) -> str:
        """Lines that make this model as `model`. `spell(name, array)` gives the code for an array."""

    @abstractmethod
    def save(self, path: str) -> None: ...

    @abstractmethod
    def simplest(self) -> tuple["Model", Values]:
        """A model in this framework that every TVM can build, and its inputs."""

    @abstractmethod
    def expected(self, name: str) -> Type | None:
        """The type that the framework gives a value, without running anything."""

    def named(self, name: str) -> Node:
        return next(node for node in self.nodes if node.name == name)

    @property
    def fingerprint(self) -> object:
        """Equal for models that differ in no more than the names of their nodes."""
        return tuple((node.kind, node.inputs, node.outputs, *node.attributes.items()) for node in self.nodes)

    def examples(self) -> dict[str, Any]:
        """Inputs that came with the model."""
        return {}

    @cached_property
    def producers(self) -> dict[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs}

    @cached_property
    def used(self) -> set[str]:
        return {*self.outputs, *(name for node in self.nodes for name in node.inputs)}

    @cached_property
    def varying(self) -> set[str]:
        """The values that depend on the numbers in the inputs. All others are static: their shapes fix them."""
        names = set(self.inputs)
        for node in self.nodes:
            if node.is_random or (not node.measures and not names.isdisjoint(node.inputs)):
                names.update(node.outputs)
        return names

    def is_static(self, node: Node) -> bool:
        return self.varying.isdisjoint(node.outputs)

    def upstream(self, names: Iterable[str], known: Collection[str] = ()) -> list[Node]:
        """The nodes that compute these values from the `known` ones, in the model's order."""
        found, pending = set(), list(names)
        while pending:
            name = pending.pop()
            if name not in known and (node := self.producers.get(name)) and node not in found:
                found.add(node)
                pending += node.inputs
        return self.in_order(found)

    def random_source(self, names: Iterable[str]) -> Node | None:
        return next((node for node in self.upstream(names) if node.is_random), None)

    def in_order(self, nodes: Iterable[Node]) -> list[Node]:
        return sorted(set(nodes), key=self.positions.__getitem__)

    @cached_property
    def positions(self) -> dict[Node, int]:
        return {node: position for position, node in enumerate(self.nodes)}


def is_model(native: object) -> bool:
    return _dialect(native) is not None


def open_model(native: object) -> Model:
    if not (dialect := _dialect(native)):
        raise TypeError(f"expected an onnx.ModelProto or a torch.export.ExportedProgram, not {type(native).__name__}")
    model: Model = import_module(f"tvm_nbdebug.dialects.{dialect}.model").open_model(native)
    return model


def _dialect(native: object) -> str | None:
    if type(native).__name__ not in ("ModelProto", "ExportedProgram"):
        return None
    return next((name for package, name in _DIALECTS.items() if type(native).__module__.startswith(package)), None)
