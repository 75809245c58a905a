"""An exported PyTorch program behind the common interface."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from sympy import preorder_traversal

from tvm_nbdebug.dialects.model import Repairs, SourceModel, Spell
from tvm_nbdebug.dialects.torch import nodes, repairs, script
from tvm_nbdebug.dialects.torch.draft import PARAMETER, Draft, is_unaligned, weights_of
from tvm_nbdebug.dialects.torch.keeping import may_be_lost, symbolic_sizes
from tvm_nbdebug.trial.arrays import to_numpy
from tvm_nbdebug.trial.reference import ModelError, Part, Type, Values
from tvm_nbdebug.trial.shadow import is_in_trial


class TorchModel(SourceModel):
    framework = runtime = "PyTorch"
    engines, wraps_indices = (f"PyTorch {torch.__version__}",), False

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
        computed = f"Model()(*map({script.tensor_function(self)}, inputs))"
        has_bfloat = any(kind and kind.dtype == "bfloat16" for kind in map(self.declared, self.outputs))
        self.expected_text = (f"expected = {f'[t.float() for t in {computed}]' if has_bfloat else computed}",)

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

    @property
    def state(self) -> list[str]:
        signature, read = self.native.graph_signature, {n for part in self.upstream(self.outputs) for n in part.inputs}
        buffers = [path for name, path in signature.inputs_to_buffers.items() if name in read]
        updated = [path for path in signature.buffers_to_mutate.values() if path in buffers]
        return [*updated, *signature.user_inputs_to_mutate.values()]

    def _fixed(self, name: str) -> Any:
        """A weight that NumPy cannot hold, or an argument that is no tensor and so was fixed by the export."""
        return self._weights.get(name, self._fx[name].meta.get("val"))

    def cut(self, parts: Sequence[Part], outputs: Sequence[str], values: Values, *, pinned: bool) -> SourceModel:
        draft, copies = Draft(self.native, empty=True), dict[str, Any]()
        made = {name for node in parts for name in node.outputs}
        needed = [name for name in [*(name for node in parts for name in node.inputs), *outputs] if name not in made]
        anchors = None if pinned else self._anchors(needed, values)
        for name in dict.fromkeys([*(anchors or ()), *needed]):
            if isinstance(values.get(name), int):
                copies[name] = values[name]
            elif name in self.varying:
                example = nodes.to_torch(values[name].copy()) if anchors is None else self._fx[name].meta["val"]
                copies[name] = draft.add_input(name, example, is_constant=False)
            else:
                value = nodes.to_torch(values[name]).clone() if name in values else self._fixed(name)
                is_tensor = name in values or name in self._weights
                copies[name] = draft.add_input(name, value.detach(), is_constant=True) if is_tensor else value
                if isinstance(value, torch.nn.Parameter):
                    copies[name].meta[PARAMETER] = True

        def copy(node: Any) -> Any:
            if node.name not in copies:
                copies[node.name] = draft.copy(node, copy)
            return copies[node.name]

        for node in parts:
            for name in node.outputs:
                copy(self._fx[name])
        draft.graph.output(tuple(copies[name] for name in outputs))
        try:
            if anchors is None:
                draft.pin({})
            return TorchModel(draft.finish())
        except Exception as error:
            raise ModelError(f"PyTorch cannot export this node alone: {error}") from error

    def _anchors(self, names: Sequence[str], values: Values) -> list[str] | None:
        """The model's inputs that a piece needs too, to define the symbols in these values' sizes. None if none can."""

        def sizes(name: str) -> list[Any]:
            return symbolic_sizes(self._fx[name].meta["val"]) if self.declared(name) else []

        own = {size for name in names for size in sizes(name)}
        derived = own - {size for name in self.inputs if name in names for size in sizes(name)}
        undefined = {symbol for size in derived for symbol in size.free_symbols} - own
        anchors = [name for name in self.inputs if name in values and undefined.intersection(sizes(name))]
        # TVM reads only sums and products in the shape of an input.
        is_plain = all(
            term.is_Atom or term.is_Add or term.is_Mul for size in derived for term in preorder_traversal(size)
        )
        return anchors if is_plain and undefined <= {size for name in anchors for size in sizes(name)} else None

    def allows(self, feed: Values) -> bool:
        sizes = [
            (size.node.expr, real)
            for name in self.symbolic_inputs
            for size, real in zip(getattr(self._fx[name].meta["val"], "shape", ()), feed[name].shape, strict=False)
            if isinstance(size, torch.SymInt)
        ]
        ranges = self.native.range_constraints
        return all(size.is_Symbol and size in ranges and real in ranges[size] for size, real in sizes)

    @cached_property
    def varying(self) -> set[str]:
        """A symbolic size varies too, so what is made from one is no constant."""
        names = set(self.inputs)
        for part in self.parts:
            if part.is_random or not names.isdisjoint(part.inputs):
                names.update(part.outputs)
        return names

    @property
    def unaligned(self) -> list[str]:
        return [name for name, weight in self._weights.items() if is_unaligned(weight)]

    def _repaired(self, wanted: Repairs) -> SourceModel:
        return TorchModel(repairs.apply(self.native, wanted))

    def remedies(self, part: Part) -> Iterator[Repairs]:
        name = (part.name,)
        align, keep = Repairs(align=bool(self.unaligned)), Repairs(keep_types=self._may_lose_types)
        singly = Repairs(), Repairs(fold=True), Repairs(unify=name), Repairs(widen=name), keep, Repairs(expand=name)
        together = Repairs(unify=name, widen=name) | keep, Repairs(fold=True, tabulate=name)
        return filter(None, (align | more for more in (*singly, *together)))

    def general_remedies(self) -> Iterator[Repairs]:
        keep, fold = Repairs(keep_types=self._may_lose_types), Repairs(fold=True)
        return filter(None, (Repairs(align=bool(self.unaligned)), keep, fold, keep and keep | fold))

    @property
    def _may_lose_types(self) -> bool:
        return any(may_be_lost(node.meta.get("val")) for node in self._fx.values())

    @property
    def fingerprint(self) -> object:
        return bool(self.unaligned), *((node.kind, *node.attributes.values()) for node in self.parts)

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
