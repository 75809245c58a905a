"""An exported program as a graph that can be edited, and made into a program again without tracing it."""

from collections.abc import Callable, Iterable, Mapping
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

_ALIGNMENT = 64
#: In a node's `meta`: this constant of a piece is a parameter of the whole.
PARAMETER = "tvm_nbdebug.parameter"


def weights_of(program: Any) -> dict[str, Any]:
    """By the names of their placeholders."""
    stored = {**program.state_dict, **program.constants}
    return {spec.arg.name: stored[spec.target] for spec in program.graph_signature.input_specs if spec.target in stored}


def is_unaligned(weight: Any) -> bool:
    """TVM shares only memory that is contiguous and aligned. It copies the rest through NumPy, which lacks bfloat16."""
    is_bfloat = isinstance(weight, torch.Tensor) and weight.dtype == torch.bfloat16 and weight.layout == torch.strided
    return bool(is_bfloat and (weight.data_ptr() % _ALIGNMENT or not weight.is_contiguous()))


def substitute(node: Any, result: Any) -> None:
    """Erase a node, whose readers get `result`: another node, a number, or one of those for each of its results."""
    for user in list(node.users):
        if isinstance(result, list | tuple):
            substitute(user, result[user.args[1]])
        else:
            user.args, user.kwargs = fx.node.map_arg((user.args, user.kwargs), lambda n: result if n is node else n)
    node.graph.erase_node(node)


class Draft:
    """It starts as a copy of the program's graph, or empty. The weights are shared, never copied."""

    def __init__(self, program: Any, *, empty: bool = False) -> None:
        self.program, self.graph, self._is_piece = program, fx.Graph(), empty
        self._specs = {spec.arg.name: spec for spec in program.graph_signature.input_specs if not empty}
        self._constants = {} if empty else dict(program.constants)
        self._state = {} if empty else dict(program.state_dict)
        self._mode = torch._guards.detect_fake_mode([node.meta.get("val") for node in program.graph.nodes])
        self.weights = {} if empty else weights_of(program)
        self._ranges = program.range_constraints
        self._examples = None if empty else program.example_inputs
        if not empty:
            copies: dict[Any, Any] = {}
            for node in program.graph.nodes:
                copies[node] = self.copy(node, copies.__getitem__)

    def copy(self, node: Any, copy_of: Callable[[Any], Any]) -> Any:
        """Add a copy of a node under the same name. FX would change one that Python has too, such as `input`."""
        copied = self.graph.node_copy(node, copy_of)
        copied.name = node.name
        return copied

    def add_input(self, name: str, example: Any, *, is_constant: bool) -> Any:
        """Constants come first, as PyTorch requires."""
        inputs = [
            n for n in self.graph.find_nodes(op="placeholder") if self._specs[n.name].kind == InputKind.USER_INPUT
        ]
        with self.graph.inserting_before(inputs[0] if inputs and is_constant else self._first_operator()):
            node = self.graph.placeholder(name)
        node.target = node.name = node.name if is_constant else name
        # A constant becomes an attribute of a module, where a name such as `to` is taken.
        kind, target = (
            (InputKind.CONSTANT_TENSOR, f"constant_{node.name}") if is_constant else (InputKind.USER_INPUT, None)
        )
        self._specs[node.name], node.meta["val"] = InputSpec(kind, TensorArgument(node.name), target), example
        if is_constant:
            self._constants[target] = self.weights[node.name] = example
            node.meta["val"] = self._mode.from_tensor(example, static_shapes=True)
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
        self._mode, self._ranges, self._examples = mode, {}, None
        for node in [n for n in self.graph.nodes if n.op == "call_function" and isinstance(n.meta.get("val"), int)]:
            substitute(node, node.meta["val"])  # the size is now a plain number

    def align(self) -> None:
        """Put copies in place of the unaligned weights. Those that were one tensor stay one."""
        copies: dict[object, Any] = {}
        for stored in (self._state, self._constants):
            for name, weight in stored.items():
                if is_unaligned(weight):
                    key = weight.data_ptr(), weight.shape, weight.stride()
                    if key not in copies:
                        copies[key] = weight.detach().clone(memory_format=torch.contiguous_format)
                    is_parameter = isinstance(weight, torch.nn.Parameter)
                    stored[name] = (
                        torch.nn.Parameter(copies[key], weight.requires_grad) if is_parameter else copies[key]
                    )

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
            self._state,
            self._ranges,
            calls,
            self._examples,
            self._constants,
            verifiers=[torch._export.verifier.TrainingIRVerifier],
        )

    def _first_operator(self) -> Any:
        return next((node for node in self.graph.nodes if node.op != "placeholder"), self.graph._root)
