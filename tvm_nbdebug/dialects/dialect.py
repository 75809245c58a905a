"""What differs between the generations of TVM. `relay/dialect.py` and `relax/dialect.py` each fill it in."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tvm_nbdebug import dialects
from tvm_nbdebug.trial.job import Build, Context

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.graph import Graph, Node
    from tvm_nbdebug.dialects.module_graph import ModuleGraph
    from tvm_nbdebug.dialects.program import Selection
    from tvm_nbdebug.dialects.replacement import Replacement
    from tvm_nbdebug.dialects.writing.writer import Writer


class Dialect:
    """Importing one imports nothing of TVM, so that watching loads no part that the program does not."""

    #: "relay" or "relax", as code names it.
    package: str
    #: The namespace of operators, and the function that makes a tensor from a NumPy array.
    operators: str
    tensor: str
    #: As templates for an operand: a cast to `{dtype}`, and a barrier to fusion where there is one.
    cast: str
    stop_fusion: str | None = None
    #: The passes that tidy a module and are known to keep its results.
    tidying_passes: tuple[str, ...]
    #: As templates for a module: one that a pass can take, and one with sizes for tensors that have only a rank.
    typed = "{}"
    with_named_sizes: str | None = None
    #: As a template for a number: an operand that is no tensor, where there are such.
    scalar: str | None = None
    #: By source framework, its importer's full name.
    importers: Mapping[str, str]
    #: The builds that optimise least, to be tried in turn.
    plain_builds: tuple[Build, ...]

    @property
    def tvm(self) -> Any:
        return sys.modules["tvm"]

    # Reading

    def graph(self, look_up: Callable[[Any], Any] | None = None) -> "Graph":
        """An empty one. `look_up` is a Relax BlockBuilder's `lookup_binding`."""
        raise NotImplementedError

    def read(self, module: Any) -> "Graph":
        """The typed graph of a module."""
        graph = self.graph()
        graph.read_module(module)
        graph.infer_types()
        return graph

    def is_model(self, module: Any) -> bool:
        """Whether it has operators, as opposed to being TIR or a schedule."""
        functions = module.functions.values() if isinstance(module, self.tvm.IRModule) else [module]
        return any(type(function).__module__.startswith(("tvm.relay", "tvm.relax")) for function in functions)

    def entry(self, module: Any, name: str | None = None) -> tuple[str, Any]:
        """The name and the function that runs the model."""
        raise NotImplementedError

    def inputs(self, module: Any, entry: str | None = None) -> "list[Node]":
        """That function's parameters."""
        return list(map(self.graph().read, self.entry(module, entry)[1].params))

    def input_names(self, module: Any) -> list[str]:
        return [node.name or "" for node in self.inputs(module)]

    def flaw_in(self, module: Any) -> str | None:
        """Why a module is not well-formed and well-typed. None if it is."""
        raise NotImplementedError

    def equal(self, one: Any, other: Any) -> bool:
        return bool((sys.modules.get("tvm_ffi") or self.tvm.ir).structural_equal(one, other))

    def fingerprint(self, module: Any) -> int:
        """The same for modules that are `equal`."""
        return int((sys.modules.get("tvm_ffi") or self.tvm.ir).structural_hash(module))

    def changes_nothing(self, transform: Callable[[Any], Any], module: Any) -> bool:
        return self.equal(transform(self.copy(module)), module)

    def attribute_notes(self, attrs: Any) -> dict[str, str]:
        """TVM's description of each of an operator's attributes."""
        if dialects.has_relay():  # not every kind has a Python class there
            fields = self.tvm.get_global_func("ir.AttrsListFieldInfo")(attrs)
            return {str(field.name): str(field.description) for field in fields}
        described = getattr(type(attrs), "__tvm_ffi_type_info__", None)
        return {field.name: field.doc or "" for field in described.fields} if described else {}

    def passes_without_arguments(self) -> list[str]:
        """The names of those of TVM's graph passes that can be made so."""

        def is_one(make: Any) -> bool:
            with suppress(Exception), warnings.catch_warnings():  # it needs one, or has been renamed
                warnings.simplefilter("error")
                return isinstance(make(), self.tvm.transform.Pass)
            return False

        home = getattr(self.tvm, self.package).transform
        return [name for name, make in sorted(vars(home).items()) if name[0].isupper() and is_one(make)]

    # Rewriting and writing

    def copy(self, module: Any) -> Any:
        """A module that shares this one's functions, and stays as it is when a pass changes this one in place."""
        raise NotImplementedError

    def replace_operator(self, module: Any, label: str, replacement: "Replacement", at: Iterable[int] | None) -> Any:
        raise NotImplementedError

    def writer(self, model: "ModuleGraph", selection: "Selection", taken: Iterable[str]) -> "Writer":
        raise NotImplementedError

    def fix_shapes(self, module: Any, shapes: Mapping[str, Sequence[Any]]) -> Any:
        raise NotImplementedError

    def convert_layout(self, label: str, data: str, kernel: str) -> str:
        """A template for a module."""
        raise NotImplementedError

    # Building and running

    def context(self) -> Context:
        """What is in force now."""
        current = self.tvm.transform.PassContext.current()
        passes = (tuple(map(str, names)) for names in (current.required_pass, current.disabled_pass))
        config = {str(key): value for key, value in current.config.items()}
        target = self.tvm.target.Target.current(allow_none=True)
        return Context(int(current.opt_level), next(passes), next(passes), config, target, tuple(self._records()))

    @contextmanager
    def entered(self, context: Context) -> Iterator[None]:
        passes = list(context.required_pass), list(context.disabled_pass)
        with ExitStack() as stack:
            for manager in (*context.records, *[context.target] * (context.target is not None)):
                stack.enter_context(manager)
            settings = context.opt_level, *passes, list(context.instruments), dict(context.config)
            stack.enter_context(self.tvm.transform.PassContext(*settings))
            yield

    def other_pipelines(self, build: Build) -> dict[str, str]:
        """Code for each of TVM's default pipelines, for the option `relax_pipeline`, by what it does."""
        return {}

    def build(self, module: Any, build: Build) -> Any:
        """Inside its context."""
        function = self.tvm
        for name in build.function.removeprefix("tvm.").split("."):
            function = getattr(function, name)
        given = {"target": build.target, "params": dict(build.params) or None, **build.options}
        return function(module, **{name: value for name, value in given.items() if value is not None})

    def run(self, built: Any, build: Build, entry: str, inputs: Mapping[str | int, Any]) -> Any:
        """On NumPy's or TVM's arrays, in the order of the entry's parameters."""
        raise NotImplementedError

    def to_tensor(self, value: Any, build: Build) -> Any:
        """An array as a tensor on the build's device. Any other value stays as it is."""
        device = self.tvm.device(self.device_kind(build))
        if hasattr(value, "copyto"):
            return value if value.device == device else value.copyto(device)
        return resolve_name(self.tensor)(value, device) if hasattr(value, "__array__") else value

    def run_text(self, build: Build, entry: str, inputs: Mapping[str, str]) -> list[str]:
        """Lines that run `built` on these expressions, and set `outputs` to a list of NumPy arrays."""
        raise NotImplementedError

    def device_kind(self, build: Build) -> str:
        """Such as "cpu" or "cuda"."""
        target = build.context.target if build.target is None else build.target
        target = target[0] if type(target).__name__ in ("list", "Array") else target
        kind = str(self.tvm.target.Target("llvm" if target is None else target).kind.name)
        return "cpu" if kind in ("llvm", "c") else kind

    def _records(self) -> Iterator[Any]:
        """The tuning records that are in force, outermost first."""
        for name in ("tvm.meta_schedule", "tvm.s_tir.meta_schedule"):
            if (kind := getattr(sys.modules.get(name), "Database", None)) and (database := kind.current()) is not None:
                yield database
