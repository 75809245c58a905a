"""An exported PyTorch program behind the common interface."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from tvm_nbdebug.dialects.model import Repairs, SourceModel, Spell
from tvm_nbdebug.dialects.torch import nodes, repairs, script
from tvm_nbdebug.dialects.torch.draft import Draft, weights_of
from tvm_nbdebug.trial.arrays import to_numpy
from tvm_nbdebug.trial.reference import ModelError, Part, Type, Values
from tvm_nbdebug.trial.shadow import is_in_trial


class TorchModel(SourceModel):
    framework = runtime = "PyTorch"
    engines, wraps_indices = (f"PyTorch {torch.__version__}",), False
    expected_text = ("expected = Model()(*map(torch.tensor, inputs))",)

    def __init__(self, native: Any) -> None:
        native = _on_the_cpu(native)
        # A node that writes in place changes the values of others, so it could not be tried alone.
        mutates = any(getattr(getattr(n.target, "_schema", None), "is_mutable", False) for n in native.graph.nodes)
        super().__init__(native.run_decompositions({}) if mutates else native)
        self._fx = {node.name: node for node in self.native.graph.nodes}
        self._weights = weights_of(self.native)
        self.parts = [nodes.read(node) for node in self._fx.values() if nodes.is_operator(node)]
        signature = self.native.graph_signature
        self.inputs = {n: self.declared(n) or Type("other", None) for n in signature.user_inputs if n in self._fx}
        self.outputs = [name for name in signature.user_outputs if name in self._fx]

    def declared(self, name: str) -> Type | None:
        return nodes.type_of(self._fx[name].meta.get("val")) if name in self._fx else None

    def constant(self, name: str) -> Any:
        return to_numpy(self._weights[name]) if name in self._weights and self.declared(name) else None

    def examples(self) -> dict[str, Any]:
        tensors = nodes.tensors_in(self.native.example_inputs)
        return {name: to_numpy(t) for name, t in zip(self.inputs, tensors, strict=False) if nodes.type_of(t)}

    def evaluate(self, part: Part, operands: Values, engine: str) -> Values:
        torch.set_num_threads(1)  # its thread pool does not survive a fork
        values = {name: nodes.to_torch(self._fixed(name) if v is None else v) for name, v in operands.items()}
        for node in map(self._fx.__getitem__, part.outputs):
            function, sources = nodes.as_function(node, self.native.graph_module)
            try:
                with torch.no_grad():
                    values[node.name] = function(*(values[source.name] for source in sources))
            except Exception as error:
                raise ModelError(str(error).strip().partition("\n")[0][:300]) from error
        return {name: to_numpy(values[name]) if nodes.type_of(values[name]) else values[name] for name in part.outputs}

    def _fixed(self, name: str) -> Any:
        """A weight that NumPy cannot hold, or an argument that is no tensor and so was fixed by the export."""
        return self._weights.get(name, self._fx[name].meta.get("val"))

    def cut(self, parts: Sequence[Part], outputs: Sequence[str], values: Values, *, pinned: bool) -> SourceModel:
        draft, copies = Draft(self.native, empty=True), dict[str, Any]()
        made = {name for node in parts for name in node.outputs}
        for name in dict.fromkeys([*(name for node in parts for name in node.inputs), *outputs]):
            if name in self.varying and name not in made:
                example = nodes.to_torch(values[name].copy()) if pinned else self._fx[name].meta["val"]
                copies[name] = draft.add_input(name, example, is_constant=False)
            elif name not in made:
                value = nodes.to_torch(values[name].copy()) if name in values else self._fixed(name)
                is_tensor = name in values or name in self._weights
                copies[name] = draft.add_input(name, value.detach(), is_constant=True) if is_tensor else value

        def copy(node: Any) -> Any:
            if node.name not in copies:
                copies[node.name] = draft.graph.node_copy(node, copy)
            return copies[node.name]

        for node in parts:
            for name in node.outputs:
                copy(self._fx[name])
        draft.graph.output(tuple(copies[name] for name in outputs))
        try:
            if pinned:
                draft.pin({})
            return TorchModel(draft.finish())
        except Exception as error:
            raise ModelError(f"PyTorch cannot export this node alone: {error}") from error

    def _repaired(self, wanted: Repairs) -> SourceModel:
        return TorchModel(repairs.apply(self.native, wanted))

    def remedies(self, part: Part) -> Iterator[Repairs]:
        name = (part.name,)
        yield from (Repairs(fold=True), Repairs(unify=name), Repairs(widen=name), Repairs(expand=name))

    @property
    def fingerprint(self) -> object:
        return tuple((node.kind, *node.attributes.values()) for node in self.parts)

    def simplest(self) -> tuple[SourceModel, Values]:
        x = torch.ones(1, 1)
        model = TorchModel(torch.export.export(torch.nn.Linear(1, 1), (x,)))
        return model, dict.fromkeys(model.inputs, x.numpy())

    def script(self, spell: Spell) -> str:
        return script.write(self, spell)

    def save(self, path: str) -> None:
        torch.export.save(self.native, path)


def _on_the_cpu(native: Any) -> Any:
    """Its references and pieces are computed there. Moving changes it in place, so only a trial's own copy is moved."""
    values = nodes.tensors_in([node.meta.get("val") for node in native.graph.nodes])
    if not is_in_trial() or all(value.device.type in ("cpu", "meta") for value in values):
        return native
    from torch.export.passes import move_to_device_pass

    return move_to_device_pass(native, "cpu")


def open_model(native: Any) -> SourceModel:
    return TorchModel(native)
