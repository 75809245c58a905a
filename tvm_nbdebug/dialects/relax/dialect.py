"""Relax, as TVM 0.19 and newer have it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from tvm_nbdebug.dialects.dialect import Dialect
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.trial.job import Build

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.graph import Graph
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
    cast = 'relax.op.astype({}, "{dtype}")'
    tidying_passes = (
        "DecomposeOpsForInference",
        "FoldConstant",
        "CanonicalizeBindings",
        "DeadCodeElimination",
        "InlinePrivateFunctions",
    )
    with_named_sizes = "tvm_nbdebug.name_sizes({})"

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
            return "TVM's own check refuses it" if self.tvm.relax.analysis.well_formed(module) is False else None
        except Exception as error:
            return str(error).strip().partition("\n")[0]

    def copy(self, module: Any) -> Any:
        return module.clone() if isinstance(module, self.tvm.IRModule) else module

    def replace_operator(self, module: Any, label: str, replacement: "Replacement", at: Iterable[int] | None) -> Any:
        from tvm_nbdebug.dialects.relax.rewrite import replace_operator

        return replace_operator(module, label, replacement, at)

    def writer(self, model: "ModuleGraph", selection: "Selection", taken: Iterable[str]) -> "Writer":
        from tvm_nbdebug.dialects.relax.writer import RelaxWriter

        return RelaxWriter(model, selection, taken)

    def fix_shapes(self, module: Any, shapes: Mapping[str, Sequence[Any]]) -> Any:
        from tvm_nbdebug.dialects.relax.rewrite import fix_shapes

        return fix_shapes(module, shapes)

    def other_pipelines(self, build: Build) -> dict[str, str]:
        if not hasattr(self.tvm.relax, "get_default_pipeline") or build.target is None:
            return {}
        own = (
            f"relax.get_default_pipeline(tvm.target.Target({literal(self.tvm.target.Target(build.target).kind.name)}))"
        )
        plain = {"the plain pipeline, which fuses nothing": 'relax.get_pipeline("default_build")'}
        is_cpu = self.device_kind(build) == "cpu"  # a GPU's is its default, and schedules for its very target
        return (plain if "relax_pipeline" in build.options else {}) | (
            {"the target's own pipeline": own} if is_cpu else {}
        )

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
    def plain_builds(self) -> tuple[Build, ...]:  # type: ignore[override]
        return (Build("tvm.compile" if hasattr(self.tvm, "compile") else "relax.build", "llvm"),)

    @property
    def scalar(self) -> str:  # type: ignore[override]
        return "relax.prim_value({})" if hasattr(self.tvm.relax, "prim_value") else "relax.PrimValue({})"

    @property
    def tensor(self) -> str:  # type: ignore[override]
        return "tvm.runtime.tensor" if hasattr(self.tvm.runtime, "tensor") else "tvm.nd.array"


DIALECT = Relax()
