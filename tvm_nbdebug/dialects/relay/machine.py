"""Relay's graph executor and virtual machine, timed through their debugging twins."""

import json
import re
from functools import cached_property
from typing import Any

import tvm
from tvm.contrib.graph_executor import GraphModule, get_device
from tvm.runtime.profiler_vm import VirtualMachineProfiler, enabled
from tvm.runtime.vm import VirtualMachine

from tvm_nbdebug.dialects.machine import Machine
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.timing import KernelCall


class GraphMachine(Machine):
    def __init__(self, built: Any, job: Job) -> None:
        super().__init__(built, job)
        self._executor = self._fed(GraphModule(built[built.libmod_name](self.device)))
        self._outputs = [self._executor.get_output(index) for index in range(self._executor.get_num_outputs())]

    def calls(self) -> list[KernelCall]:
        if self._stepper is None:
            return []
        graph, execute, calls = json.loads(self.built.get_graph_json()), self._stepper.module["execute_node"], []
        shapes, starts = graph["attrs"]["shape"][1], graph["node_row_ptr"]
        for index, node in enumerate(graph["nodes"]):
            started = self.clock()
            execute(index)
            self.wait()
            seconds = self.clock() - started
            if node["op"] == "tvm_op" and (name := node["attrs"]["func_name"]) != "__nop":
                tensors = [starts[source] + output for source, output, *_ in node["inputs"]]
                tensors += range(starts[index], starts[index + 1])
                calls.append(KernelCall(name, seconds, tuple(tuple(shapes[tensor]) for tensor in tensors)))
        return calls

    @cached_property
    def _stepper(self) -> Any:
        if not (create := tvm.get_global_func("tvm.graph_executor_debug.create", allow_missing=True)):
            return None
        library = self.built.get_lib()
        executor = GraphModule(create(self.built.get_graph_json(), library, *get_device(library, self.device)[2]))
        executor.set_input(**self.built.get_params())
        return self._fed(executor)

    def _start(self) -> Any:
        self._executor.run()
        return self._outputs

    def _fed(self, executor: Any) -> Any:
        assert self.job.run
        for key, value in self.inputs.items():
            if isinstance(key, int) or executor.get_input_index(key) >= 0:  # a pass may have dropped an unused one
                executor.set_input(key, value.numpy())  # which converts its dtype, as it did the user's
        return executor


class RelayMachine(Machine):
    def __init__(self, built: Any, job: Job) -> None:
        super().__init__(built, job)
        self._machine = VirtualMachine(built, self.device)
        self._machine.set_input(self.entry, *self.inputs.values())

    def calls(self) -> list[KernelCall]:
        if not enabled():
            return []
        report = VirtualMachineProfiler(self.built, self.device).profile(*self.inputs.values(), func_name=self.entry)
        return [
            KernelCall(name, call["Duration (us)"]["microseconds"] / 1e6, _shapes(call["Argument Shapes"]["string"]))
            for call in json.loads(report.json())["calls"]
            if not (name := call["Name"]["string"]).startswith("VM::")
        ]

    def _start(self) -> Any:
        return self._machine.invoke(self.entry)


def _shapes(text: str) -> tuple[tuple[int, ...], ...]:
    """Of text such as "float32[1, 8], int32[]"."""
    return tuple(tuple(map(int, re.findall(r"\d+", sizes))) for sizes in re.findall(r"\[(.*?)\]", text))
