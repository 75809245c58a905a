"""A program as operators that can each be computed on their own, which is what its results are held against."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from tvm_nbdebug.trial import InapplicableError

#: By name. Tensors are NumPy arrays.
Values = Mapping[str, Any]


class ModelError(InapplicableError, ValueError):
    """The model's own framework refuses it, or a repair does not apply. The message is for the user."""


class UnsupportedError(ModelError):
    """This implementation cannot compute the operator, which says nothing against the model."""


class StrayReadError(Exception):
    """An operator's results depend on memory outside its operands, so it has no right ones."""


class Type(NamedTuple):
    """A symbolic size is a string. `shape` is None where the rank is unknown."""

    dtype: str
    shape: tuple[int | str, ...] | None

    @property
    def is_static(self) -> bool:
        return self.shape is not None and all(isinstance(size, int) for size in self.shape)

    def admits(self, array: Any) -> bool:
        return bool(self.dtype == array.dtype.name) and self.fits(array.shape)

    def fits(self, shape: Sequence[int]) -> bool:
        sizes = zip(self.shape or (), shape, strict=False)
        is_same = all(isinstance(size, str) or size == real for size, real in sizes)
        return self.shape is None or (len(self.shape) == len(shape) and is_same)


@dataclass(frozen=True, eq=False)
class Part:
    """One operator, node or schedule primitive. `name` is unique, and `inputs` and `outputs` name values."""

    name: str
    kind: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    #: The path of the torch module that it is in, and the file, line and function that made it.
    scope: str = ""
    place: tuple[str, int, str] | None = None
    is_random: bool = False
    #: It reads only the shape of its input.
    measures: bool = False
    #: Its integer outputs are positions of chosen elements, among which equal ones are as good as each other.
    chooses: bool = False
    #: Its second input holds indices into this axis of its first.
    lookup_axis: int | None = None
    #: How many operators it stands for.
    depth: int = 1

    @property
    def title(self) -> str:
        return f"{self.scope}: {self.name}" if self.scope else self.name


Step = Callable[[Part, Values], Values]


class Reference(ABC):
    """It holds only the values that later operators need, so its memory does not grow with a model's depth."""

    #: Producers first.
    parts: list[Part]
    inputs: dict[str, Type]
    outputs: list[str]
    #: What can compute an operator, as the report names it. Only the first is a standard to blame TVM by.
    engines: tuple[str, ...]
    #: Whether it shares no code with TVM. If it does, it may crash, and so is asked in a trial.
    is_independent = False
    #: Whether it does just what the user's own code says, with no operator or importer of TVM's in between.
    is_the_program = False
    #: A sentence on the faults that it cannot show, since it would share them.
    blind_spot = ""
    #: Whether a negative index counts from the end of its table.
    wraps_indices = True

    @abstractmethod
    def evaluate(self, part: Part, operands: Values, engine: str) -> Values:
        """The results of one part, in whatever floats its operands have. Raises `ModelError`."""

    @abstractmethod
    def constant(self, name: str) -> Any:
        """A weight, or None."""

    @abstractmethod
    def declared(self, name: str) -> Type | None:
        """The type that the program gives a value, without running anything."""

    def doubt(self, parts: Iterable[Part]) -> str | None:
        """Why agreeing on these parts would show nothing, if it would not."""
        return None

    @property
    def name(self) -> str:
        """Of the engines that have been used."""
        return " and ".join(engine for engine in self.engines if engine in self.computed_by.values()) or self.engines[0]

    def compute(self, part: Part, operands: Values, *, wide: bool = False, engines: Sequence[str] = ()) -> Values:
        """The results of one part, from the first engine that has it. Unless `wide`, they have the declared dtypes.

        TVM as its own reference works one size wider, so that at least it does not share the rounding.
        """
        key, problem = (part, wide, *engines), None
        has_short_floats = any(
            getattr(value, "itemsize", 4) < 4 for value in operands.values()
        )  # which an engine may lack
        widths = (True, False) if wide or not self.is_independent else (False, True)[: 1 + has_short_floats]
        routes = [(engine, width) for engine in engines or self.engines for width in widths]
        for engine, is_widened in sorted(routes, key=lambda route: route != self._routes.get(key)):
            given = {name: self._widened(name, v) for name, v in operands.items()} if is_widened else operands
            try:
                results = self.evaluate(part, given, engine)
                results = self._narrowed(results, operands, rounds=not wide) if is_widened else results
            except ModelError as error:
                if not is_widened and not isinstance(error, UnsupportedError):
                    raise
                problem = problem or error  # the first engine's words are the best
                continue
            self._routes[key] = engine, is_widened
            self.computed_by.setdefault(part, engine)
            return results
        raise UnsupportedError(str(problem))

    def sample(self, part: Part, operands: Values) -> Values:
        """The results on operands that have rounding noise."""
        return self.compute(part, operands)

    def walk(self, parts: Sequence[Part], values: Values, keep: Iterable[str], step: Step) -> dict[str, Any]:
        """The values to `keep`, after each part has gone through `step`. Weights need not be among `values`."""
        live, keep = dict(values), dict.fromkeys(keep)
        last_reader = {name: part for part in parts for name in (*part.outputs, *part.inputs)}
        for part in parts:
            live |= step(part, {name: live[name] if name in live else self.constant(name) for name in part.inputs})
            for name in (*part.inputs, *part.outputs):
                if last_reader[name] is part and name not in keep:
                    live.pop(name, None)
        found = {name: live[name] if name in live else self.constant(name) for name in keep}
        return {name: value for name, value in found.items() if value is not None}

    def run(self, feed: Values, names: Iterable[str] | None = None) -> dict[str, Any]:
        """These values, by default the outputs."""
        names = self.outputs if names is None else list(names)
        return self.walk(self.upstream(names), feed, names, self.compute)

    def _widened(self, name: str, value: Any) -> Any:
        """One size wider than it is declared, even if an earlier part has handed it on so."""
        from tvm_nbdebug.trial.arrays import is_float, widened

        declared = self.declared(name) if is_float(value) else None
        return value if declared and declared.dtype != value.dtype.name else widened(value)

    def _narrowed(self, results: Values, operands: Values, *, rounds: bool) -> Values:
        from tvm_nbdebug.trial.arrays import cast, is_float, is_numeric

        narrow, found = next((value.dtype for value in operands.values() if is_float(value)), None), dict(results)
        for name, value in results.items():
            declared = self.declared(name)
            if declared and is_numeric(value) and not declared.fits(value.shape):  # it has reinterpreted their bits
                raise UnsupportedError(f"{name} has another shape in a wider dtype")
            if rounds and is_float(value):
                with suppress(TypeError):  # a dtype that NumPy lacks
                    found[name] = cast(value, declared.dtype if declared else narrow or value.dtype)
        return found

    @cached_property
    def computed_by(self) -> dict[Part, str]:
        return {}

    @cached_property
    def _routes(self) -> dict[object, tuple[str, bool]]:
        """What worked for a part last time, since an engine may take long to refuse."""
        return {}

    @cached_property
    def producers(self) -> dict[str, Part]:
        return {name: part for part in self.parts for name in part.outputs}

    @cached_property
    def positions(self) -> dict[Part, int]:
        return {part: position for position, part in enumerate(self.parts)}

    @cached_property
    def used(self) -> set[str]:
        return {*self.outputs, *(name for part in self.parts for name in part.inputs)}

    @cached_property
    def varying(self) -> set[str]:
        """The values that depend on the numbers in the inputs. All others are static: their shapes fix them."""
        names = set(self.inputs)
        for part in self.parts:
            if part.is_random or (not part.measures and not names.isdisjoint(part.inputs)):
                names.update(part.outputs)
        return names

    def is_static(self, part: Part) -> bool:
        return self.varying.isdisjoint(part.outputs)

    def upstream(self, names: Iterable[str], known: Collection[str] = ()) -> list[Part]:
        """The parts that compute these values from the `known` ones, producers first."""
        found, pending = set(), list(names)
        while pending:
            name = pending.pop()
            if name not in known and (part := self.producers.get(name)) and part not in found:
                found.add(part)
                pending += part.inputs
        return self.in_order(found)

    def in_order(self, parts: Iterable[Part]) -> list[Part]:
        return sorted(set(parts), key=self.positions.__getitem__)
