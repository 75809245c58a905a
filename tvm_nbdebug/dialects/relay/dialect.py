"""Relay, which TVM 0.19 and older have."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from tvm_nbdebug.dialects.dialect import Dialect
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.trial.job import Build, Context

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.graph import Graph
    from tvm_nbdebug.dialects.module_graph import ModuleGraph
    from tvm_nbdebug.dialects.program import Selection
    from tvm_nbdebug.dialects.replacement import Replacement
    from tvm_nbdebug.dialects.writing.writer import Writer

_TYPED = "relay.transform.InferType()({})"
_UNOPTIMISED = {"disabled_pass": ("SimplifyExpr",), "config": {"relay.FuseOps.max_depth": 1}}


class Relay(Dialect):
    package = operators = "relay"
    tensor = "tvm.nd.array"
    importers = MappingProxyType({"ONNX": "tvm.relay.frontend.from_onnx"})
    cast = 'relay.cast({}, "{dtype}")'
    stop_fusion = "relay.annotation.stop_fusion({})"
    tidying_passes = ("DynamicToStatic", "DefuseOps", "FoldConstant", "Inline", "SimplifyInference")
    typed = _TYPED
    # The virtual machine also takes control flow and dynamic shapes, but needs an `opt_level` of 1.
    plain_builds = (
        Build("relay.build", "llvm", context=Context(0, **_UNOPTIMISED)),  # type: ignore[arg-type]
        Build("relay.vm.compile", "llvm", context=Context(1, **_UNOPTIMISED)),  # type: ignore[arg-type]
    )

    def graph(self, look_up: Callable[[Any], Any] | None = None) -> "Graph":
        from tvm_nbdebug.dialects.relay.graph import RelayGraph

        return RelayGraph()

    def entry(self, module: Any, name: str | None = None) -> tuple[str, Any]:
        return name or "main", module[name or "main"] if isinstance(module, self.tvm.IRModule) else module

    def flaw_in(self, module: Any) -> str | None:
        from tvm_nbdebug.dialects.relay.graph import flaw_in

        return flaw_in(self.copy(module))

    def copy(self, module: Any) -> Any:
        if not isinstance(module, self.tvm.IRModule):
            return module
        if hasattr(module, "with_attrs"):
            return module.with_attrs({})  # changing a shared module copies it first
        return self.tvm.IRModule(dict(module.functions.items()), dict(module.type_definitions.items()))

    def replace_operator(self, module: Any, label: str, replacement: "Replacement", at: Iterable[int] | None) -> Any:
        from tvm_nbdebug.dialects.relay.rewrite import replace_operator

        return replace_operator(module, label, replacement, at)

    def writer(self, model: "ModuleGraph", selection: "Selection", taken: Iterable[str]) -> "Writer":
        from tvm_nbdebug.dialects.relay.writer import RelayWriter

        return RelayWriter(model, selection, taken)

    def changes_nothing(self, transform: Callable[[Any], Any], module: Any) -> bool:
        infer = self.tvm.relay.transform.InferType()
        return super().changes_nothing(lambda typed: infer(transform(typed)), infer(module))

    def fix_shapes(self, module: Any, shapes: Mapping[str, Sequence[Any]]) -> Any:
        from tvm_nbdebug.dialects.relay.rewrite import fix_shapes

        return fix_shapes(module, shapes)

    def convert_layout(self, label: str, data: str, kernel: str) -> str:
        return f"relay.transform.ConvertLayout({literal({label: [data, 'default']})})({_TYPED})"

    def build(self, module: Any, build: Build) -> Any:
        if build.function != "relay.create_executor":
            return super().build(module, build)
        module = module if isinstance(module, self.tvm.IRModule) else self.tvm.IRModule.from_expr(module)
        return self.tvm.relay.create_executor(mod=module, target=build.target, **build.options).evaluate()

    def run(self, built: Any, build: Build, entry: str, inputs: Mapping[str | int, Any]) -> Any:
        from tvm.contrib.graph_executor import GraphModule
        from tvm.runtime.vm import VirtualMachine

        device = self.tvm.device(self.device_kind(build))
        # TVM converts the dtype of a NumPy array, and not that of its own.
        inputs = {k: self.to_tensor(v, build) if hasattr(v, "copyto") else v for k, v in inputs.items()}
        if build.function == "relay.create_executor":
            return built(*inputs.values())
        if build.function == "relay.vm.compile":
            return VirtualMachine(built, device).invoke(entry, *inputs.values())
        executor = GraphModule(built[built.libmod_name](device))
        for name, value in inputs.items():
            if isinstance(name, int) or executor.get_input_index(name) >= 0:  # a pass may have dropped an unused one
                executor.set_input(name, value)
        executor.run()
        return [executor.get_output(index) for index in range(executor.get_num_outputs())]

    def run_text(self, build: Build, entry: str, inputs: Mapping[str, str]) -> list[str]:
        device, values = f"tvm.{self.device_kind(build)}()", ", ".join(inputs.values())
        if build.function == "relay.build":
            return [
                f'executor = graph_executor.GraphModule(built["default"]({device}))',
                *(f"executor.set_input({name}, {value})" for name, value in inputs.items()),
                "executor.run()",
                "outputs = [executor.get_output(i).numpy() for i in range(executor.get_num_outputs())]",
            ]
        is_vm = build.function == "relay.vm.compile"
        return [
            f"result = tvm.runtime.vm.VirtualMachine(built, {device}).run({values})"
            if is_vm
            else f"result = built({values})",
            'outputs = [item.numpy() for item in ([result] if hasattr(result, "numpy") else result)]',
        ]

    def _records(self) -> Iterator[Any]:
        yield from super()._records()
        for name in ("tvm.autotvm.task.dispatcher", "tvm.auto_scheduler.dispatcher"):
            found, context = list[Any](), name in sys.modules and sys.modules[name].DispatchContext.current
            while context and context._old_ctx:  # the outermost is TVM's own fallback
                found, context = [context, *found], context._old_ctx
            yield from found


DIALECT = Relay()
