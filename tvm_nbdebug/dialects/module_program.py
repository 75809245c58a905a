"""A Relay or Relax module as a `Program`. A piece of one is written as the Python that makes it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.dialects.literal import UnwritableError
from tvm_nbdebug.dialects.module_graph import ModuleGraph, nodes_inside, twin_operand
from tvm_nbdebug.dialects.module_reference import ModuleReference, own_code_in
from tvm_nbdebug.dialects.perform import evaluate, inputs_of, loaded
from tvm_nbdebug.dialects.program import Program, Selection
from tvm_nbdebug.dialects.whole_reference import WholeReference
from tvm_nbdebug.dialects.writing.arrays import is_setting
from tvm_nbdebug.dialects.writing.printed import write_printed
from tvm_nbdebug.trial.arrays import arrays_in, cast, is_numeric
from tvm_nbdebug.trial.job import Build, Job, Run, Written
from tvm_nbdebug.trial.reference import Part, Reference, Type, Values


class ModuleProgram(Program):
    """`graph` is the module's, if it has been read. `taken` are names that a piece's code must leave alone."""

    def __init__(self, job: Job, graph: Graph | None = None, taken: frozenset[str] = frozenset()) -> None:
        self.job, self._graph, self.taken = job, graph, taken

    @cached_property
    def model(self) -> ModuleGraph:
        """With no module, the failure came while one was being made, and the graph has what there was."""
        job = loaded(self.job)
        if job.module is None:
            return ModuleGraph(self._graph or Graph(), None)
        model = ModuleGraph.of(job.module, job.build.params if job.build else {}, self._graph)
        if job.run and dialects.current().is_model(job.module):
            given = inputs_of(replace(job, module=model.module))
            arrays = {n: next(arrays_in(given[n.name]), None) for n in model.graph.inputs() if n.name in given}
            model.flowing = {node: array for node, array in arrays.items() if is_numeric(array)}
        return model

    @cached_property
    def parts(self) -> list[Part]:
        return list(map(self.model.part_of, self.model.calls))

    @cached_property
    def size(self) -> int:
        """A function of TIR counts as one."""
        nodes = self.model.graph.nodes
        return sum(node.kind == "operator" or node.label == "if" for node in nodes) or len(self.model.function_names)

    @cached_property
    def feed(self) -> Values:
        """Relay converts a NumPy array to the dtype that its input declares."""
        flowing = self.model.flowing or {}
        given = (node for node in self._entry.inputs[:-1] if node in flowing)
        return {self.model.names_of(n)[0]: cast(flowing[n], n.dtype) if n.dtype else flowing[n] for n in given}

    @cached_property
    def _entry(self) -> Node:
        function = dialects.current().entry(self.model.module, self.job.run.entry if self.job.run else None)[1]
        return self.model.graph.read(function)

    def references(self, outputs: int) -> Iterator[Reference]:
        job, plain = self.job, dialects.current().plain_builds[-1]
        assert job.build and job.run  # noqa: PT018
        yield ModuleReference(self.model, self._entry)
        is_default = not (job.steps or job.build.options or job.build.context.records or plain.context.disabled_pass)
        is_same = is_default and target_text(job.build.target or "llvm") == "llvm"
        doubt = own_code_in(self.model) or ("The only reference is the very same build." if is_same else None)
        whole = Job(module=self.model.module, build=replace(plain, params=job.build.params), run=job.run)
        words = "an unoptimised build for the CPU", ModuleReference.blind_spot, doubt
        yield WholeReference(whole, self.feed, outputs, words, self.size)

    def piece(self, selection: Selection, job: Job | None = None, values: Values | None = None) -> Program:
        job, model = job or self.job, self.model if values is None else self.model.with_values(values)
        if selection.functions:
            if job.run:
                raise UnwritableError
            lines, size = write_printed(model.module, selection.functions)
            job = replace(job, source=None, module=Written("\n".join(lines)))
        else:
            calls, outputs = map(model.node_of, selection.parts), map(model.place_of, selection.outputs)
            nodes = replace(selection, parts=tuple(calls), outputs=tuple(outputs))
            nodes = nodes if values is None else replace(nodes, values=(*nodes.values, *(model.flowing or {})))
            writer = dialects.current().writer(model, nodes, self.taken)
            lines, size = writer.write()
            written = Written("\n".join(lines), tuple(writer.arrays.needed), writer.feeds)
            job = replace(job, source=None, module=written)
            job = job.with_build(params={}) if job.build else job
            if job.run:
                pairs = ", ".join(f"{name}: {text}" for name, text in writer.feeds.items())
                job = replace(job, run=Run("main", evaluate("", f"{{{pairs}}}", arrays=written.arrays)))
        piece = ModuleProgram(job)
        piece.selection, piece.size = selection, size
        return piece

    def changed(self, job: Job) -> Program:
        return ModuleProgram(job, taken=self.taken)

    def learn(self, values: Values) -> None:
        self.model = self.model.with_values(values)

    def selections(self, parts: Sequence[Part]) -> Iterator[Selection]:
        model = self.model
        weights = model.weights_of(map(model.node_of, parts))
        arrays = (model.flowing or {}) | {node: model.array(node) for node in weights}
        tests: tuple[Callable[[Node], bool], ...] = (
            lambda node: is_setting(arrays[node], is_constant=node in weights),
            lambda _: True,
        )
        for keeps in tests:
            yield Selection(tuple(parts), constants=tuple(weights), values=tuple(filter(keeps, arrays)))

    def last_resorts(self) -> Iterator[Selection]:
        yield Selection(functions=tuple(self.model.function_names))

    def bypassable(self, selection: Selection) -> Iterator[Any]:
        calls = list(map(self.model.node_of, selection.parts))
        return filter(twin_operand, [*calls, *(node for call in calls for node in nodes_inside(call))])


def input_types(module: Any, build: Build, entry: str | None = None) -> dict[Any, Type] | None:
    """The types that a run takes, by name, or by position if names repeat. None if one's rank is not known."""
    dialect = dialects.current()
    free = [node for node in dialect.inputs(module, entry) if node.name not in build.params]
    if any(node.shape is None for node in free):  # Relay infers the types of weights
        graph = dialect.read(module)
        free = [graph.find(node.expr) or node for node in free]
    if not all(node.shape is not None and node.dtype for node in free):
        return None
    names = [node.name for node in free]
    keys = names if len(set(names)) == len(free) else range(len(free))
    return {key: Type(node.dtype or "", node.shape) for key, node in zip(keys, free, strict=True)}


def reads_sizes(module: Any) -> bool:
    """Whether it takes a shape from a tensor's values, or asserts something of them. Seeded ones may then stop it."""
    graph = dialects.current().graph()
    graph.read_module(module)
    return any(re.match(r"tensor_to_shape|dynamic_|dyn\.|assert_op", node.label) for node in graph.operators())
