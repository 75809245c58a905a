"""TVM 0.20 and newer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

from tvm_nbdebug.dialects.dialect import Dialect
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.trial.job import Build

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.graph import Graph, Node
    from tvm_nbdebug.dialects.module_graph import ModuleGraph
    from tvm_nbdebug.dialects.program import Selection
    from tvm_nbdebug.dialects.replacement import Replacement
    from tvm_nbdebug.dialects.writing.writer import Writer


class Relax(Dialect):
    package = "relax"
    operators = "relax.op"
    importers = MappingProxyType(
        {"ONNX": "tvm.relax.frontend.onnx.from_onnx", "PyTorch": "tvm.relax.frontend.torch.from_exported_program"}
    )
    calls_python = True
    cast = 'relax.op.astype({}, "{dtype}")'
    preparing_passes: ClassVar[Mapping[str, str]] = {  # type: ignore[misc]
        "relax.transform.DecomposeOpsForInference()({})": "operators that are made of simpler ones",
        "relax.transform.FoldConstant()({})": "arithmetic on constants",
        "relax.transform.CanonicalizeBindings()({})": "variables that only rename others",
        "relax.transform.DeadCodeElimination()({})": "values that nothing uses",
    }
    plain_builds = (Build("tvm.compile", "llvm"),)

    def graph(self, look_up: Callable[[Any], Any] | None = None) -> "Graph":
        from tvm_nbdebug.dialects.relax.graph import RelaxGraph

        return RelaxGraph(look_up)

    def entry(self, module: Any, name: str | None = None) -> tuple[str, Any]:
        found = {str(var.name_hint): f for var, f in module.functions.items() if isinstance(f, self.tvm.relax.Function)}
        name = name if name in found else "main" if "main" in found else min(found)
        return str(name), found[name]

    def flaw_in(self, module: Any) -> str | None:
        try:
            # Newer ones raise, and older ones answer.
            return "it is not well-formed" if self.tvm.relax.analysis.well_formed(module) is False else None
        except Exception as error:
            return str(error).strip().partition("\n")[0]

    def attribute_notes(self, attrs: Any) -> dict[str, str]:
        described = getattr(type(attrs), "__tvm_ffi_type_info__", None)
        return {field.name: field.doc or "" for field in described.fields} if described else {}

    def copy(self, module: Any) -> Any:
        return module.clone() if isinstance(module, self.tvm.IRModule) else module

    def replace_operator(self, module: Any, label: str, replacement: "Replacement", at: Iterable[int] | None) -> Any:
        from tvm_nbdebug.dialects.relax.rewrite import replace_operator

        return replace_operator(module, label, replacement, at)

    def writer(self, model: "ModuleGraph", selection: "Selection", taken: Iterable[str]) -> "Writer":
        from tvm_nbdebug.dialects.relax.writer import RelaxWriter

        return RelaxWriter(model, selection, taken)

    def with_fixed_sizes(self, inputs: "list[Node]", known: "Mapping[Node, Sequence[int]]") -> str | None:
        sizes = (pair for node in inputs for pair in zip(node.shape or (), known.get(node) or repeat(1), strict=False))
        symbols = {name: int(size) for name, size in sizes if isinstance(name, str) and name.isidentifier()}
        return f"relax.transform.BindSymbolicVars({literal(symbols)})({{}})" if symbols else None

    def convert_layout(self, label: str, data: str, kernel: str) -> str:
        return f"relax.transform.ConvertLayout({literal({f'relax.{label}': [data, kernel]})})({{}})"

    def run(self, built: Any, build: Build, entry: str, inputs: Mapping[str | int, Any]) -> Any:
        machine = self.tvm.relax.VirtualMachine(built, self.tvm.device(self.device_kind(build)))
        return machine[entry](*(self.to_tensor(value, build) for value in inputs.values()))

    def run_text(self, build: Build, entry: str, inputs: Mapping[str, str]) -> list[str]:
        values = ", ".join(f"{self.tensor}({value}, device)" for value in inputs.values())
        return [
            f"device = tvm.{self.device_kind(build)}()",
            f'result = relax.VirtualMachine(built, device)["main"]({values})',
            'outputs = [item.numpy() for item in ([result] if hasattr(result, "numpy") else result)]',
        ]

    @property
    def tensor(self) -> str:  # type: ignore[override]
        return "tvm.runtime.tensor" if hasattr(self.tvm.runtime, "tensor") else "tvm.nd.array"


DIALECT = Relax()
