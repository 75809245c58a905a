"""Finds a first script that fails as the report says, and shrinks it. It runs in a copy of the kernel."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from tvm_nbdebug.dialects.graph import Graph, Node, new_graph
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Reduced, Report
from tvm_nbdebug.search.reduce.action import Action
from tvm_nbdebug.search.reduce.attempt import attempt
from tvm_nbdebug.search.reduce.case import Case, UnwritableError, calls_in, is_call
from tvm_nbdebug.search.reduce.printed import write_printed
from tvm_nbdebug.search.reduce.shrinker import Shrinker
from tvm_nbdebug.search.reduce.writer import Model, Writer
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.failure import Failure

NO_MODULE = (
    "there is no module to reduce: this failure did not arise in an operator's construction, or in a pass or a build "
    "of an IRModule"
)
#: How far from the report's operator to look before trying the whole model, which takes as long as the failed build.
_RADII = (0, 1, 3)
#: A constant with more elements than this is never written out.
MOST_VALUES = 4096
#: A smaller case should not be slower, so one that takes this many times as long as the first, plus a margin, hangs.
_PATIENCE, _MARGIN_SECONDS = 5, 20


def search(report: Report, scene: Scene, seconds: float, improved: Callable[[Reduced], None]) -> None:
    """Tell `improved` of each script that is better than the last."""
    model, action, failure = _read_model(scene), Action(scene), Failure.of(report)
    total = sum(node.kind == "operator" or node.label == "if" for node in model.graph.nodes) or len(
        model.function_names
    )
    verdicts: dict[str, bool] = {}

    def fails(case: Case) -> bool:
        try:
            lines, operators = write_printed(model, case) if case.functions else _writer(model, case, action).write()
        except UnwritableError:
            return False
        script = action.script(lines, case)
        if script not in verdicts:
            verdicts[script] = attempt(script, seconds) == failure
        if verdicts[script]:
            improved(Reduced(operators, script, original_operators=max(total, operators)))
        return verdicts[script]

    for case in _first_cases(model, action.whole, scene.culprit or _named(report, model)):
        started = time.monotonic()
        if fails(case):
            seconds = _PATIENCE * (time.monotonic() - started) + _MARGIN_SECONDS
            Shrinker(case, fails).shrink()
            return
    raise TrialError(
        "the model does not fail the same way when written as a script. The failure needs something that a script "
        "cannot hold, such as an importer, a package of your own, a Python value, or a large constant's values"
    )


def _read_model(scene: Scene) -> Model:
    module, tvm = scene.module, scene.tvm
    is_module = tvm and isinstance(module, (tvm.IRModule, tvm.ir.BaseFunc))
    if not is_module and not (scene.culprit and (scene.culprit.inputs or scene.culprit.expr is not None)):
        raise TrialError(NO_MODULE)
    if is_module and not scene.call:
        raise TrialError("the call that failed was not watched: run its cell again under %%tvmdebug")
    graph = scene.graph if scene.graph.nodes else new_graph()
    if is_module:
        module = module if isinstance(module, tvm.IRModule) else tvm.IRModule({"main": module})
        graph.read_module(module)
        if scene.has_relay:
            _link_global_functions(graph, module)
        graph.infer_types()
    weights = (scene.call.arguments.get("params") if scene.call else None) or {}
    return Model(graph, module if is_module else None, weights)


def _link_global_functions(graph: Graph, module: Any) -> None:
    """Make a global function the last input of a call to it, as a function that is written in place is."""
    for node in graph.nodes:  # which grows as the functions are read
        if node.label == "call" and type(node.expr.op).__name__ == "GlobalVar":
            node.inputs.append(graph.read(module[node.expr.op]))


def _writer(model: Model, case: Case, action: Action) -> Writer:
    if action.has_relay:
        from tvm_nbdebug.search.reduce.relay_writer import RelayWriter

        return RelayWriter(model, case, action.names)
    from tvm_nbdebug.search.reduce.relax_writer import RelaxWriter

    return RelaxWriter(model, case, action.names)


def _named(report: Report, model: Model) -> Node | None:
    """The operator of a crash, which its report knows only by name and shapes."""
    if not (operator := report.operator):
        return None
    peers, shapes = model.graph.operators(operator.name), [tuple(tensor.shape or ()) for tensor in operator.inputs]
    return next((node for node in peers if [source.shape for source in node.inputs] == shapes), next(iter(peers), None))


def _first_cases(model: Model, whole: Case, culprit: Node | None) -> Iterator[Case]:
    """Likely and cheap ones first; and each without the user's weights before it is tried with them."""
    functions = [node for node in model.graph.nodes if node.label == "function"]
    inner = {source for node in model.graph.nodes for source in node.inputs}
    calls = [call for function in functions if function not in inner for call in calls_in(function)]
    calls = calls or [node for node in model.graph.nodes if is_call(node)]
    selections = [_around(culprit, calls, radius) for radius in _RADII] if culprit else []
    arrays = {node: array for node in model.graph.nodes if (array := model.array(node)) is not None}
    settings = tuple(node for node, array in arrays.items() if _is_setting(array))
    small = tuple(node for node, array in arrays.items() if array.size <= MOST_VALUES)
    for selection in (*selections, calls):
        for values in (settings, small):
            yield replace(whole, calls=tuple(selection), constants=tuple(arrays), values=values)
    yield replace(whole, functions=tuple(model.function_names))


def _is_setting(array: Any) -> bool:
    """A scale, an axis or a shape, as opposed to a weight."""
    return bool(array.ndim == 0 or (array.size <= 8 and str(array.dtype) in ("int32", "int64")))


def _around(culprit: Node, calls: list[Node], radius: int) -> list[Node]:
    near = {culprit}
    for _ in range(radius):
        users = [call for call in calls if not near.isdisjoint(call.inputs)]
        near |= {*users, *(source for node in near for source in node.inputs)}
    return [call for call in calls if call in near] if culprit in calls else [culprit]
