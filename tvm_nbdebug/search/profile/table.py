"""Where the time goes, and what the build shows of why."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.module_program import ModuleProgram
from tvm_nbdebug.dialects.processor import for_this_processor, target_of, vector_bits
from tvm_nbdebug.dialects.products import is_product, operations
from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.live import source_node
from tvm_nbdebug.render.timings import percent
from tvm_nbdebug.report import Frame, KernelTime
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.profile import operators
from tvm_nbdebug.search.profile.builds import Measured, Workload, seconds_by_kernel
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.reference import Part
from tvm_nbdebug.trial.timing import KernelCall

UNSCHEDULED, FALLBACK = "no schedule", "fallback config"
_WEIGHTS, _LAYOUT = "redone on the same weights in every run", "only changes a layout"
#: The hot kernels are the fewest that take this share of the time.
_HOT = 0.9
#: A smaller share of the time is not worth a sentence.
_NOTABLE = 0.1
_KERNELS_WITH_LINES = 50


@dataclass
class KernelTable:
    """Of a job that has its module."""

    case: Case
    job: Job
    measured: Measured

    def kernels(self, reference: Mapping[str, float]) -> list[KernelTime]:
        """The slowest first. `reference` has the source framework's seconds for its nodes."""
        rows = []
        for index, (name, seconds) in enumerate(seconds_by_kernel(self.measured.calls).items()):
            calls = [(call, nodes) for call, nodes in self._calls if call.name == name]
            nodes, loops = [node for _, group in calls for node in group], self.measured.loops.get(name)
            row = KernelTime(name, list(dict.fromkeys(map(self._title, nodes))), seconds, len(calls))
            counts = (operations(node, math.prod(call.shapes[-1])) for call, group in calls for node in group)
            row.operations = sum(filter(None, counts)) or None
            parts = {self._parts[node].name for node in nodes if node in self._parts}
            row.reference_seconds = sum(reference[part] for part in parts) if parts and parts <= {*reference} else None
            row.reasons = list(self._reasons(calls[0][0], nodes))
            row.made_at = self._line(nodes[0]) if nodes and index < _KERNELS_WITH_LINES else None
            row.ir = highlight(loops.text, "python") if loops and loops.text else None
            rows.append(row)
        return rows

    def why(self, kernels: list[KernelTime]) -> Iterator[str]:
        """Sentences on the build as a whole."""
        assert self.job.build
        measured, target = self.measured, target_of(self.job.build)
        total = sum(kernel.seconds for kernel in kernels)
        for reason, sentence in {
            UNSCHEDULED: "Kernels with no schedule take {} of the time. TVM neither tiles nor vectorises their loops.",
            FALLBACK: "Kernels on fallback configs take {} of the time. AutoTVM guessed their tile sizes.",
            _WEIGHTS: "{} of the time goes to work on weights alone, which could be done once.",
            _LAYOUT: "{} of the time goes to changes of layout.",
        }.items():
            if (share := sum(k.seconds for k in kernels if reason in k.reasons) / (total or 1)) >= _NOTABLE:
                yield sentence.format(percent(share))
        if self.job.build.context.records and measured.workloads and all(w.is_fallback for w in measured.workloads):
            yield "Your tuning records match none of its workloads."
        with suppress(InapplicableError):  # its settings have no text
            if (own := for_this_processor(target)) and vector_bits(own) > vector_bits(target):
                yield f"The target uses {vector_bits(target)}-bit vectors, but this CPU has {vector_bits(own)} bits."
        groups = [nodes for _, nodes in self._calls if nodes]
        if len(groups) > 1 and not any(nodes[1:] for nodes in groups) and self._could_fuse:
            yield "No operators are fused, so each writes its result to memory."
        if measured.threads == 1 and (cores := _cores()) > 2:
            yield f"TVM uses one thread, of this machine's {cores}. `TVM_NUM_THREADS` sets that."
        if kernels and (outside := 1 - total / measured.seconds) >= 2 * _NOTABLE:
            yield f"{percent(outside)} of a run is spent outside kernels: on calls, checks of shapes, and memory."

    @cached_property
    def _program(self) -> ModuleProgram | None:
        return self.case.module_program(self.job) if dialects.current().is_model(self.job.module) else None

    @cached_property
    def _calls(self) -> list[tuple[KernelCall, list[Node]]]:
        calls = self.measured.calls
        groups = operators.nodes_by_call(self._program.model.graph, calls) if self._program else [[] for _ in calls]
        return list(zip(calls, groups, strict=True))

    @cached_property
    def _parts(self) -> dict[Node, Part]:
        has_source = self._program and self.case.has_source_model
        return operators.source_parts(self.job, self._program.model.graph) if self._program and has_source else {}

    @property
    def _could_fuse(self) -> bool:
        """An operator is followed by an elementwise one."""
        nodes = {node for _, group in self._calls for node in group}
        light = (node for node in nodes if not is_product(node.label))
        return any(source in nodes and source.shape == node.shape for node in light for source in node.inputs)

    def _title(self, node: Node) -> str:
        part = self._parts.get(node)
        return f"{part.kind} {part.title}" if part else " ".join(filter(None, [node.label, node.name]))

    def _line(self, node: Node) -> Frame | None:
        assert self._program
        if part := self._parts.get(node):
            return source_node.made_at(part, self.case.scene.program)
        return self.case.made_at(self._program, self._program.model.part_of(node))

    def _reasons(self, call: KernelCall, nodes: list[Node]) -> Iterator[str]:
        loops, is_heavy = self.measured.loops.get(call.name), any(is_product(n.label) for n in nodes)
        if nodes and all(map(self._is_of_weights, nodes)):
            yield _WEIGHTS
        elif re.fullmatch(r"(.*?fused_)?(layout_transform|transpose)[_\d]*", call.name):
            yield _LAYOUT
        if any(workload.is_fallback for workload in workloads_of(call, self.measured.workloads)):
            yield FALLBACK
        if loops and self.measured.threads:
            if not loops.is_scheduled and not (self.job.schedule and self.job.schedule.primitives):
                yield UNSCHEDULED
            elif is_heavy and not loops.has_vectors:
                yield "no vectorised loop"
            if self.measured.threads > 1 and not loops.has_threads:
                yield f"one thread of {self.measured.threads}"

    def _is_of_weights(self, node: Node) -> bool:
        assert self._program
        return all(other.kind != "input" or other in self._weights for other in node.ancestors()) and bool(node.inputs)

    @cached_property
    def _weights(self) -> set[Node]:
        """The inputs that Relax marks as weights, or that the build was given."""
        assert self._program and self.job.build and self.job.run  # noqa: PT018
        graph, function = self._program.model.graph, dialects.current().entry(self.job.module, self.job.run.entry)[1]
        is_marked = function.attrs and "num_input" in function.attrs
        weights = list(function.params)[int(function.attrs["num_input"]) :] if is_marked else []
        marked = [graph.read(weight).name for weight in weights]
        return {node for node in graph.inputs() if node.name in (*marked, *self.job.build.params)}


def hot(kernels: list[KernelTime]) -> list[KernelTime]:
    total, taken = sum(kernel.seconds for kernel in kernels), 0.0
    for count, kernel in enumerate(kernels, 1):
        if (taken := taken + kernel.seconds) >= _HOT * total:
            return kernels[:count]
    return kernels


def title(kernels: list[KernelTime]) -> str:
    """Such as "2 kernels take 99% of the time, and neither has a schedule"."""
    if not (few := hot(kernels)):
        return "This TVM cannot time the kernels of this build"
    share = percent(sum(kernel.seconds for kernel in few) / (sum(kernel.seconds for kernel in kernels) or 1))
    words = f"{len(few)} kernels take {share} of the time" if few[1:] else f"1 kernel takes {share} of the time"
    if all(UNSCHEDULED in kernel.reasons for kernel in few):
        return f"{words}, and {'none has a' if few[2:] else 'neither has a' if few[1:] else 'has no'} schedule"
    if all(FALLBACK in kernel.reasons for kernel in few):
        return words + (", on fallback configs" if few[1:] else ", on a fallback config")
    return words


def workloads_of(call: KernelCall, workloads: list[Workload]) -> list[Workload]:
    """Those whose operator is in its name, and whose tensors of fixed size have the sizes of its arguments."""
    sizes = [math.prod(shape) for shape in call.shapes[:-1]]

    def fits(arguments: tuple[object, ...]) -> bool:
        tensors = [item[1] for item in arguments if isinstance(item, tuple) and item[:1] == ("TENSOR",)][:2]
        fixed = [math.prod(shape) for shape in tensors if all(isinstance(size, int) for size in shape)]
        operator = re.search(r"conv\dd|dense|matmul", str(arguments[0]))
        return bool(operator and operator[0] in call.name and fixed) and all(size in sizes for size in fixed)

    return [workload for workload in workloads if fits(workload.arguments)]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
