"""A source model, whatever its framework: its nodes, pieces of it, and repairs to it."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.trace.exception import first_line, is_raised_by_us
from tvm_nbdebug.trial.reference import ModelError, Part, Reference, Values

#: By the module that defines a framework's model class.
_DIALECTS = {"onnx": "onnx", "torch.export": "torch"}
#: Gives the code for an array, by its name.
Spell = Callable[[str, Any], str]
_LOST_STATE = (
    "The model updates `{}` in place, and TVM's importer drops that update, so a later call gives other results "
    "than in PyTorch. Have the model take it as an input, and return its new value."
)


@dataclass(frozen=True)
class Repairs:
    """The arguments of `tvm_nbdebug.repair`. Each tuple holds names of nodes, or of operators for all their nodes."""

    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    fold: bool = False
    keep_types: bool = False
    align: bool = False
    expand: tuple[str, ...] = ()
    opset: int | None = None
    spell_out: tuple[str, ...] = ()
    trim: tuple[str, ...] = ()
    unify: tuple[str, ...] = ()
    widen: tuple[str, ...] = ()
    tabulate: tuple[str, ...] = ()
    outside: tuple[str, ...] = ()

    @property
    def given(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name))}

    @property
    def selections(self) -> dict[str, tuple[str, ...]]:
        return {name: value for name, value in self.given.items() if isinstance(value, tuple)}

    @property
    def arguments(self) -> list[str]:
        """As a call to `repair` takes them."""
        given = self.given | {name: list(names) for name, names in self.selections.items()}
        return [f"{name}={literal(value)}" for name, value in given.items()]

    def __bool__(self) -> bool:
        return bool(self.given)

    def __or__(self, other: "Repairs") -> "Repairs":
        joined = {name: tuple(dict.fromkeys(getattr(self, name) + more)) for name, more in other.selections.items()}
        changes: dict[str, Any] = other.given | joined
        return replace(self, **changes)


class SourceModel(Reference):
    """It never changes `native`, the framework's own object."""

    is_independent = True
    #: "ONNX" or "PyTorch", and the library that runs it.
    framework: str
    runtime: str
    #: Lines that set `expected` to the outputs of a script's `model` on its `inputs`.
    expected_text: tuple[str, ...]
    #: A sentence on the repairs that need a package which is not installed.
    unavailable_repairs: str | None = None

    def __init__(self, native: Any) -> None:
        self.native = native

    @abstractmethod
    def cut(self, parts: Sequence[Part], outputs: Sequence[str], values: Values, *, pinned: bool) -> "SourceModel":
        """A model of these nodes. What they read becomes a constant unless it is `varying`, and then an input.

        `values` come before the model's own weights. Unless `pinned`, its inputs keep their symbolic sizes if they can.
        """

    @abstractmethod
    def remedies(self, part: Part) -> Iterator[Repairs]:
        """The repairs to try on a node, best first, short of running it outside TVM."""

    @property
    def state(self) -> list[str]:
        """The buffers and inputs that it updates in place for later calls, which TVM's importer does not."""
        return []

    def doubt(self, parts: Iterable[Part]) -> str | None:
        return _LOST_STATE.format(self.state[0]) if self.state else None

    def allows(self, feed: Values) -> bool:
        """Whether these sizes meet the conditions that the model states besides its inputs' types."""
        return True

    def can_stay_symbolic(self, part: Part) -> bool:
        """Whether a node alone, with its operands' declared symbolic sizes, means what it does here."""
        return True

    def general_remedies(self) -> Iterator[Repairs]:
        """The repairs to try on a model whose nodes each work alone, best first, short of pinning its shapes."""
        yield Repairs(fold=True)

    @property
    def unaligned(self) -> Sequence[str]:
        """The weights that TVM cannot take from where they lie in memory."""
        return ()

    @property
    def symbolic_inputs(self) -> list[str]:
        return [name for name, kind in self.inputs.items() if not kind.is_static]

    @abstractmethod
    def script(self, spell: Spell) -> str:
        """Lines that make this model as `model`."""

    @abstractmethod
    def save(self, path: str) -> None: ...

    @abstractmethod
    def simplest(self) -> tuple["SourceModel", Values]:
        """A model in this framework that every TVM can build, and its inputs."""

    @abstractmethod
    def _repaired(self, repairs: Repairs) -> "SourceModel": ...

    def repaired(self, repairs: Repairs) -> "SourceModel":
        """A copy with these repairs. Raises `ModelError` if they do not apply."""
        try:
            return self._repaired(repairs) if repairs else self
        except ModelError:
            raise
        except Exception as error:  # the libraries that do repairs each refuse in their own way
            if is_raised_by_us(error) and not isinstance(error, ImportError):
                logging.getLogger(__name__).debug("a repair failed", exc_info=True)
            raise ModelError(f"{', '.join(repairs.arguments)} does not apply: {first_line(error)}") from error

    def is_setting(self, name: str) -> bool:
        """Whether the operator that reads a constant takes it for a size, an axis or a scale, and not for data."""
        return False

    def named(self, name: str) -> Part:
        return next(part for part in self.parts if part.name == name)

    @property
    def fingerprint(self) -> object:
        """Equal for models that differ in no more than the names of their nodes."""
        return tuple((part.kind, part.inputs, part.outputs, *part.attributes.items()) for part in self.parts)

    def examples(self) -> dict[str, Any]:
        """Inputs that came with the model."""
        return {}


def is_model(native: object) -> bool:
    return _dialect(native) is not None


def count_nodes(native: Any) -> int:
    """0 for what is no source model."""
    dialect = _dialect(native)
    return len(native.graph.node if dialect == "onnx" else native.graph.nodes) if dialect else 0


def open_model(native: object) -> SourceModel:
    if not (dialect := _dialect(native)):
        raise TypeError(f"expected an onnx.ModelProto or a torch.export.ExportedProgram, not {type(native).__name__}")
    model: SourceModel = import_module(f"tvm_nbdebug.dialects.{dialect}.model").open_model(native)
    return model


def _dialect(native: object) -> str | None:
    if type(native).__name__ not in ("ModelProto", "ExportedProgram"):
        return None
    return next((name for package, name in _DIALECTS.items() if type(native).__module__.startswith(package)), None)
