"""A source model with its own framework's values for one set of inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tvm_nbdebug.dialects.model import Model, Node, Type, Values

#: A constant of up to this many elements may be axes or sizes, which choose a path through the importer.
_SETTING = 16


@dataclass
class Sample:
    """`values` holds the inputs and every tensor that the nodes make."""

    model: Model
    values: dict[str, Any]

    @classmethod
    def of(cls, model: Model, feed: Values) -> "Sample":
        names = [name for node in model.nodes for name in node.outputs if name in model.used]
        return cls(model, {**feed, **model.run(feed, [*names, *model.outputs])})

    @property
    def feed(self) -> dict[str, Any]:
        return {name: self.values[name] for name in self.model.inputs}

    def value(self, name: str) -> Any:
        """None for what is not a plain tensor."""
        return self.values[name] if name in self.values else self.model.constant(name)

    def type(self, name: str) -> Type | None:
        array = self.value(name)
        return None if array is None else Type(array.dtype.name, array.shape)

    def results(self, node: Node) -> list[str]:
        return [name for name in node.outputs if name in self.values]

    def piece(self, nodes: Iterable[Node]) -> "Sample":
        """These nodes on their real inputs, with those that make their inputs which are not tensors."""
        outputs = [name for node in self.model.in_order(nodes) for name in self.results(node)]
        inputs = [name for node in nodes for name in node.inputs]
        chosen = self.model.in_order([*nodes, *self.model.upstream(inputs, self.values)])
        return Sample(self.model.cut(chosen, outputs, self.values), self.values)

    def part(self, nodes: Sequence[Node], outputs: Sequence[str]) -> "Sample":
        """These nodes as they stand in the model, with its symbolic sizes."""
        return Sample(self.model.cut(nodes, outputs, self.values, pinned=False), self.values)

    def beginning(self, count: int) -> "Sample":
        """The first nodes, giving all that later ones need."""
        nodes, later = self.model.nodes[:count], self.model.nodes[count:]
        needed = {*self.model.outputs, *(name for node in later for name in node.inputs)} & self.model.varying
        outputs = [name for node in nodes for name in self.results(node) if name in needed]
        return self.part(nodes, outputs or list(self.model.inputs)[:1])

    def signature(self, node: Node) -> tuple[object, ...]:
        """Equal for nodes that TVM has no reason to treat differently."""
        if self.model.is_static(node):  # whatever is wrong with one, folding repairs it
            return node.kind, *node.attributes
        inputs = map(self._kind, node.inputs)
        shapes = [self.values[name].shape if name in self.values else None for name in node.outputs]
        return node.kind, *node.attributes.items(), *inputs, *shapes, *map(node.inputs.index, node.inputs)

    def _kind(self, name: str) -> object:
        array, varies = self.value(name), name in self.model.varying
        if array is None:
            return name
        is_setting = not varies and array.size <= _SETTING and array.dtype.kind != "f"
        return array.dtype.name, array.shape, varies, array.tobytes() if is_setting else None
