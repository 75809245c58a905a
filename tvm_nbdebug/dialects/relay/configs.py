"""AutoTVM's workloads in a build, and a short search of the configs for one."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import tvm
from tvm import autotvm

from tvm_nbdebug.trial.timing import clock_for, race


def chosen_workloads(recording: Any) -> Iterator[tuple[tuple[Any, ...], bool]]:
    """Each as it was first asked for, which is before any change of layout, and whether it got a fallback config."""
    lowered = (autotvm.task.get_workload(list(one.outputs)) for group in recording.lowered for one in group)
    guessed = [workload for workload, config in recording.fallbacks.items() if config.is_fallback and config.space_map]
    for workload in filter(None, dict.fromkeys(lowered)):
        first = next((other for other in guessed if _identity(other) == _identity(workload)), None)
        yield first or workload, bool(first)


def best_record(workload: tuple[Any, ...], target: Any, seconds: float) -> str | None:
    """A line of a tuning log, if a config beats the fallback. It starts there, and turns one knob at a time."""
    deadline, task = time.monotonic() + seconds, autotvm.task.create(workload[0], workload[1:], target)
    space = task.config_space
    clock = clock_for(tvm.runtime.num_threads() if target.kind.name == "llvm" else None)
    with target:
        schedule, tensors = task.func(*task.args)
        fallback = autotvm.DispatchContext.current.query(target, task.workload)
    best = None
    fastest = _runner(schedule, tensors, target)
    point = [_nearest(choices, fallback._entity_map.get(knob))[0] for knob, choices in space.space_map.items()]
    for axis, choices in enumerate(space.space_map.values()):
        for choice in _nearest(choices, choices[point[axis]])[1:5]:
            if time.monotonic() > deadline:
                break
            moved = [*point[:axis], choice, *point[axis + 1 :]]
            if run := _built(task, index := space.knob2point(moved)):
                ours, theirs = race([run, fastest], clock, 0.1)
                if ours.beats(theirs):
                    point, best, fastest = moved, (space.get(index), ours.least), run
    if best is None:
        return None
    result = autotvm.MeasureResult((round(best[1], 6),), 0, 0, 0)
    return str(autotvm.record.encode(autotvm.MeasureInput(target, task, best[0]), result))


def _built(task: Any, index: int) -> Callable[[], None] | None:
    with suppress(Exception):  # the template, the compiler or the device refuses this config
        with task.target:
            schedule, tensors = task.instantiate(task.config_space.get(index))
        run = _runner(schedule, tensors, task.target)
        run()
        return run
    return None


def _runner(schedule: Any, tensors: Any, target: Any) -> Callable[[], None]:
    function, device = tvm.build(schedule, tensors, target), tvm.device(target.kind.name)
    arrays = [tvm.nd.array(np.ones([*map(int, tensor.shape)], tensor.dtype), device) for tensor in tensors]

    def run() -> None:
        function(*arrays)
        device.sync()

    return run


def _nearest(choices: Any, entity: Any) -> list[int]:
    """The indices of a knob's choices, from the one most like this."""

    def distance(index: int) -> float:
        if not hasattr(entity, "size"):
            return repr(choices[index]) != repr(entity)
        pairs = zip(choices[index].size[1:], entity.size[1:], strict=False)
        return sum(abs(math.log(int(one) / int(other))) for one, other in pairs)

    return sorted(range(len(choices)), key=distance)


def _identity(workload: tuple[Any, ...]) -> tuple[Any, ...]:
    """What a change of layout leaves alone."""
    tensors = [item[1] for item in workload if isinstance(item, tuple) and item[:1] == ("TENSOR",)]
    sizes = (math.prod(size for size in shape if isinstance(size, int)) for shape in tensors)
    numbers = (item for item in workload if isinstance(item, tuple) and item[:1] != ("TENSOR",))
    return workload[0], *sizes, *numbers
