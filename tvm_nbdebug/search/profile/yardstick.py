"""The source framework's time for the same model, inputs and threads."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

from tvm_nbdebug.dialects.model import SourceModel
from tvm_nbdebug.trial.reference import Values
from tvm_nbdebug.trial.timing import clock_for, race


class Yardstick(NamedTuple):
    name: str
    seconds: float
    #: By a node's name, where the framework tells.
    nodes: dict[str, float]


def measure(model: SourceModel, feed: Values, threads: int) -> Yardstick | None:
    """The work of a trial. None if the framework cannot run the model."""
    with suppress(Exception):  # each refuses in its own way
        nodes: dict[str, float] = {}
        if model.framework == "ONNX":
            timing = import_module("tvm_nbdebug.dialects.onnx.timing")
            run, nodes = timing.runner(model.native, feed, threads), timing.node_seconds(model.native, feed, threads)
        else:
            run = _torch_runner(model.native, feed, threads)
        run()
        return Yardstick(model.runtime, race([run], clock_for(threads))[0].least, nodes)
    return None


def _torch_runner(program: Any, feed: Values, threads: int) -> Callable[[], object]:
    torch = import_module("torch")
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    module, tensors = program.module(), [torch.as_tensor(array.copy()) for array in feed.values()]
    arguments, keywords = torch.utils._pytree.tree_unflatten(tensors, program.call_spec.in_spec)
    return lambda: module(*arguments, **keywords)
