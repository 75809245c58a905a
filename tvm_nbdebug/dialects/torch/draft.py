"""An exported program as a graph that can be edited, and made into a program again without tracing it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import fx
from torch._subclasses import FakeTensorMode
from torch.export import ExportedProgram, ModuleCallEntry, ModuleCallSignature
from torch.export.graph_signature import (
    ExportGraphSignature,
    InputKind,
    InputSpec,
    OutputKind,
    OutputSpec,
    TensorArgument,
)
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.passes.fake_tensor_prop import FakeTensorProp
from torch.utils import _pytree as pytree


def weights_of(program: Any) -> dict[str, Any]:
    """By the names of their placeholders."""
    stored = {**program.state_dict, **program.constants}
    return {spec.arg.name: stored[spec.target] for spec in program.graph_signature.input_specs if spec.target in stored}


class Draft:
    """It starts as a copy of the program's graph, or empty. The weights are shared, never copied."""

    def __init__(self, program: Any, *, empty: bool = False) -> None:
        self.program, self.graph, self._is_piece = program, fx.Graph(), empty
        self._specs = {spec.arg.name: spec for spec in program.graph_signature.input_specs if not empty}
        self._constants = {} if empty else dict(program.constants)
        self.weights = {} if empty else weights_of(program)
        self._ranges = program.range_constraints
        self._examples = None if empty else program.example_inputs
        if not empty:
            copies: dict[Any, Any] = {}
            for node in program.graph.nodes:
                copies[node] = self.graph.node_copy(node, copies.__getitem__)

    def add_input(self, name: str, example: Any, *, is_constant: bool) -> Any:
        """Constants come first, as PyTorch requires."""
        inputs = [
            n for n in self.graph.find_nodes(op="placeholder") if self._specs[n.name].kind == InputKind.USER_INPUT
        ]
        with self.graph.inserting_before(inputs[0] if inputs and is_constant else self._first_operator()):
            node = self.graph.placeholder(name)
        node.target = node.name
        # A constant becomes an attribute of a module, where a name such as `to` is taken.
        kind, target = (
            (InputKind.CONSTANT_TENSOR, f"constant_{node.name}") if is_constant else (InputKind.USER_INPUT, None)
        )
        self._specs[node.name], node.meta["val"] = InputSpec(kind, TensorArgument(node.name), target), example
        if is_constant:
            self._constants[target] = self.weights[node.name] = example
            mode = torch._guards.detect_fake_mode([n.meta.get("val") for n in self.program.graph.nodes])
            node.meta["val"] = mode.from_tensor(example, static_shapes=True)
        return node

    def pin(self, shapes: Mapping[str, Iterable[int]]) -> None:
        """Work out every node's type again, from these shapes of the inputs."""
        mode, inputs = FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True), []
        for node in self.graph.find_nodes(op="placeholder"):
            value = node.meta.get("val")
            if isinstance(value, torch.Tensor):
                with mode:
                    value = torch.empty([int(size) for size in shapes.get(node.name, value.shape)], dtype=value.dtype)
            inputs.append(value)
        for node in self.graph.nodes:
            node.meta = {
                key: item for key, item in node.meta.items() if key not in ("tensor_meta", "unbacked_bindings")
            }
        FakeTensorProp(fx.GraphModule(self.program.graph_module, self.graph), mode).propagate_dont_convert_inputs(
            *inputs
        )
        self._ranges, self._examples = {}, None

    def finish(self) -> Any:
        inputs = [self._specs[node.name] for node in self.graph.find_nodes(op="placeholder")]
        results = self.graph.output_node().args[0]
        if self._is_piece:
            outputs = [OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(node.name), None) for node in results]
            count = sum(spec.kind == InputKind.USER_INPUT for spec in inputs)
            trees = pytree.tree_structure(((0,) * count, {})), pytree.tree_structure((0,) * len(results))
            calls = [ModuleCallEntry("", ModuleCallSignature([], [], *trees))]
        else:
            pairs = zip(self.program.graph_signature.output_specs, results, strict=True)
            outputs = [replace(s, arg=replace(s.arg, name=n.name)) if isinstance(n, fx.Node) else s for s, n in pairs]
            calls = self.program.module_call_graph
        return ExportedProgram(
            fx.GraphModule(self.program.graph_module, self.graph),
            self.graph,
            ExportGraphSignature(inputs, outputs),
            {} if self._is_piece else self.program.state_dict,
            self._ranges,
            calls,
            self._examples,
            self._constants,
            verifiers=[torch._export.verifier.TrainingIRVerifier],
        )

    def _first_operator(self) -> Any:
        return next((node for node in self.graph.nodes if node.op != "placeholder"), self.graph._root)
