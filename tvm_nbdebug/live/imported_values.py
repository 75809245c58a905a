"""What an importer made of each of a source model's values, which leads from TVM's failure back to a node."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects import graph
from tvm_nbdebug.dialects.model import SourceModel, open_model
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.trial.reference import Part, Type

_ONNX, _TORCH = r"onnx\w*:from_onnx$", r"exported_program_translator:from_exported_program$"


@dataclass
class ImportedValues:
    """`values` are TVM's expressions, by the model's names. A torch `model` is the decomposed one that TVM read."""

    scene: Scene
    model: SourceModel
    values: Mapping[str, Any]
    is_finished: bool

    @classmethod
    def of(cls, scene: Scene, source: Any) -> "ImportedValues":
        if (live := scene.frame(_TORCH)) and "self" in live.locals:
            values: Mapping[str, Any] = {node.name: value for node, value in live.locals["self"].env.items()}
            return cls(scene, open_model(live.locals["exported_program"]), values, False)
        if live := scene.frame(_ONNX):
            return cls(scene, open_model(source), getattr(live.locals.get("self"), "_nodes", {}), False)
        program, values = ledger.conversion
        return cls(scene, open_model(source if program is None else program), values, True)

    def failing_node(self) -> Part | None:
        scene, model = self.scene, self.model
        if converting := scene.frame(r":(_construct_nodes|_translate_fx_graph)$"):
            node = converting.locals["node"]
            names = node.output if model.framework == "ONNX" else [node.name]
            return next(filter(None, map(model.producers.get, names)), None)
        if missing := scene.local("unsupported_ops", r"\.frontend\.") or scene.local(
            "missing_func_types", r"\.frontend\."
        ):
            return next((n for n in model.parts if {n.kind, n.kind.partition(".")[2]} & set(missing)), None)
        if not scene.culprit:
            return None
        by_name = (node for node in model.parts if scene.culprit and node.name == scene.culprit.name)
        return next(by_name, None) or (self._maker(scene.culprit) if self.is_finished else None)

    def _maker(self, culprit: graph.Node) -> Part | None:
        """The user's passes may have copied the operator since, so its twin is one of the same types."""
        assert self.scene.job
        imported, makers = dialects.current().read(self.scene.job.module), dict[graph.Node, Part]()
        for node in self.model.parts:
            pending = [imported.find(self.values[name]) for name in node.outputs if name in self.values]
            while pending:
                if (made := pending.pop()) and made not in makers:
                    makers[made] = node
                    pending += made.inputs

        def types(operator: graph.Node) -> list[str | None]:
            return [source.type_text for source in operator.inputs]

        twins = (other for other in imported.operators(culprit.label) if types(other) == types(culprit))
        twin = imported.find(culprit.expr) or next(twins, None)
        return makers.get(twin) if twin else None

    def departure(self, node: Part, type_of: Callable[[str], Type | None]) -> tuple[Part, str] | None:
        """The place where a wrong type that reaches the node began, and a description of it."""
        found, is_static = (
            None,
            all(isinstance(n, int) for kind in self.model.inputs.values() for n in kind.shape or "?"),
        )
        while True:
            made = (name for name in self._tensors_read(node) if name in self.model.producers)
            wrong = ((name, words) for name in made if (words := self._departs(name, type_of(name), is_static)))
            if not (first := next(wrong, None)):
                return found
            node = self.model.producers[first[0]]
            found = node, first[1]

    def _tensors_read(self, node: Part) -> list[str]:
        """A shape stands for the tensor that it is of."""
        sources = ((name, self.model.producers.get(name)) for name in node.inputs)
        return [source.inputs[0] if source and source.measures else name for name, source in sources]

    def _departs(self, name: str, right: Type | None, is_static: bool) -> str | None:
        value = self.values.get(name)
        ours = self.scene.graph.copy().read(value) if hasattr(value, "same_as") else None
        if not right or right.shape is None or not ours or not ours.dtype:
            return None
        if ours.dtype != right.dtype:
            return f"is {ours.dtype} in TVM, and {right.dtype} in {self.model.framework}"
        sizes = ours.shape or ()  # a scalar may be no tensor in TVM
        if len(sizes) != len(right.shape) or (is_static and tuple(sizes) != right.shape):
            shape = "no known shape" if ours.shape is None else f"the shape {shape_text(ours.shape)}"
            return f"has {shape} in TVM, and {shape_text(right.shape)} in {self.model.framework}"
        return None
