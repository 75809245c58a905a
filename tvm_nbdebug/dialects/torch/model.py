"""An exported PyTorch program behind the common interface."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from tvm_nbdebug.dialects.model import Model, ModelError, Node, Repairs, Type, Values
from tvm_nbdebug.dialects.torch import nodes, repairs, script
from tvm_nbdebug.dialects.torch.draft import Draft, weights_of


class TorchModel(Model):
    framework, reference = "PyTorch", f"PyTorch {torch.__version__}"

    def __init__(self, native: Any) -> None:
        # A node that writes in place changes the values of others, so it could not be tried alone.
        mutates = any(getattr(getattr(n.target, "_schema", None), "is_mutable", False) for n in native.graph.nodes)
        super().__init__(native.run_decompositions({}) if mutates else native)
        self._fx = {node.name: node for node in self.native.graph.nodes}
        self._weights = weights_of(self.native)
        self.nodes = [nodes.read(node) for node in self._fx.values() if nodes.is_operator(node)]
        signature = self.native.graph_signature
        self.inputs = {n: self.expected(n) or Type("other", None) for n in signature.user_inputs if n in self._fx}
        self.outputs = [name for name in signature.user_outputs if name in self._fx]

    def expected(self, name: str) -> Type | None:
        return nodes.type_of(self._fx[name].meta.get("val")) if name in self._fx else None

    def constant(self, name: str) -> Any:
        return self._weights[name].detach().numpy() if name in self._weights and self.expected(name) else None

    def examples(self) -> dict[str, Any]:
        tensors = nodes.tensors_in(self.native.example_inputs)
        return {name: t.detach().numpy() for name, t in zip(self.inputs, tensors, strict=False) if nodes.type_of(t)}

    def run(self, feed: Values, names: Iterable[str] | None = None, *, second: bool = False) -> dict[str, Any]:
        if second:
            raise ModelError("PyTorch has no other implementation")
        wanted = self.outputs if names is None else list(names)
        values = self._weights | {name: torch.tensor(feed[name]) for name in self.inputs}
        for node in self.upstream(wanted):
            for part in map(self._fx.__getitem__, node.outputs):
                function, sources = nodes.as_function(part, self.native.graph_module)
                try:
                    with torch.no_grad():
                        values[part.name] = function(*(values.get(s.name, s.meta.get("val")) for s in sources))
                except Exception as error:
                    raise ModelError(str(error).strip().partition("\n")[0][:300]) from error
        tensors = {name: values[name] for name in wanted if nodes.type_of(values[name])}
        return {name: t.detach().to_dense().contiguous().numpy() for name, t in tensors.items()}

    def cut(self, chosen: Sequence[Node], outputs: Sequence[str], values: Values, *, pinned: bool = True) -> Model:
        draft, copies = Draft(self.native, empty=True), dict[str, Any]()
        made = {name for node in chosen for name in node.outputs}
        for name in dict.fromkeys([*(name for node in chosen for name in node.inputs), *outputs]):
            if name in self.varying and name not in made:
                example = torch.tensor(values[name]) if pinned else self._fx[name].meta["val"]
                copies[name] = draft.add_input(name, example, is_constant=False)
            elif name not in made:
                constant = torch.tensor(values[name]) if name in values else self._weights.get(name)
                # An argument that is no tensor was fixed by the export.
                fixed = self._fx[name].meta.get("val")
                copies[name] = fixed if constant is None else draft.add_input(name, constant.detach(), is_constant=True)

        def copy(node: Any) -> Any:
            if node.name not in copies:
                copies[node.name] = draft.graph.node_copy(node, copy)
            return copies[node.name]

        for node in chosen:
            for name in node.outputs:
                copy(self._fx[name])
        draft.graph.output(tuple(copies[name] for name in outputs))
        try:
            if pinned:
                draft.pin({})
            return TorchModel(draft.finish())
        except Exception as error:
            raise ModelError(f"PyTorch cannot export this node alone: {error}") from error

    def repaired(self, wanted: Repairs) -> Model:
        return TorchModel(repairs.apply(self.native, wanted))

    def remedies(self, node: Node) -> Iterator[Repairs]:
        name = (node.name,)
        yield from (Repairs(fold=True), Repairs(unify=name), Repairs(widen=name), Repairs(expand=name))

    @property
    def fingerprint(self) -> object:
        return tuple((node.kind, *node.attributes.values()) for node in self.nodes)

    def simplest(self) -> tuple[Model, Values]:
        x = torch.ones(1, 1)
        model = TorchModel(torch.export.export(torch.nn.Linear(1, 1), (x,)))
        return model, dict.fromkeys(model.inputs, x.numpy())

    def script(self, spell: Any) -> str:
        return script.write(self, spell)

    def save(self, path: str) -> None:
        torch.export.save(self.native, path)


def open_model(native: Any) -> Model:
    return TorchModel(native)
