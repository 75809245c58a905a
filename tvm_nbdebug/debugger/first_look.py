"""Puts the first report of an imported model's failure in the model's terms, before any experiment with TVM."""

from contextlib import suppress

from tvm_nbdebug.dialects.model import is_model
from tvm_nbdebug.live.imported_values import ImportedValues
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source_node import describe_node, made_at
from tvm_nbdebug.report import Hint, Report
from tvm_nbdebug.search.wording import code
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.child import start_child
from tvm_nbdebug.trial.job import Import, Job
from tvm_nbdebug.trial.messages import Send
from tvm_nbdebug.trial.reference import ModelError, Type

#: For running the model in its own framework. The report waits for it.
_SECONDS = 5


def name_in_model(report: Report, scene: Scene) -> None:
    source = scene.job and scene.job.source
    if not source or not is_model(source.model) or scene.expectation:
        return
    conversion = ImportedValues.of(scene, source.model)
    if not (node := conversion.failing_node()):
        return
    model, blamed = conversion.model, [hint for hint in report.hints if hint.fault == "user"]
    is_torch = model.framework == "PyTorch"
    if not report.operator or (is_torch and not conversion.is_finished):
        report.operator = describe_node(model, node, model.declared, scene.program)
    elif is_torch or not report.operator.model_name:
        report.operator.model_name = node.title
        report.operator.made_at = made_at(node, scene.program) or report.operator.made_at
    # PyTorch has checked an exported program already. An ONNX model is run only if the user is about to be blamed.
    is_in_doubt = not is_torch and blamed and not conversion.is_finished and not _overrides_dtypes(source)
    types = _real_types(source) if is_in_doubt else None
    if not is_torch and types is None:
        return
    departure = conversion.departure(node, model.declared if types is None else types.get)
    if conversion.is_finished and not departure:
        return
    for hint in blamed:
        hint.fault = "tvm"
    wrong = [hint for hint in blamed if departure or hint.family == "shape-type-mismatch"]
    report.hints = [hint for hint in report.hints if hint not in wrong]
    if departure or wrong:
        origin, words = departure or (node, "")
        title = (
            f"TVM's importer gets the type of {code(origin.kind)} wrong"
            if departure
            else "TVM's importer fails on a valid model"
        )
        cause = f" The result of {code(origin.title)} {words}, and {code(node.title)} trips over that." * bool(
            departure
        )
        explanation = f"The model is valid in {model.framework}.{cause}"
        report.hints.insert(0, Hint("importer-type", "experiment", title, explanation, "high", fault="tvm"))
    if departure:
        report.operator.graph = describe_node(model, node, model.declared, scene.program, departure[0]).graph


def _overrides_dtypes(source: Import) -> bool:
    return any(isinstance(source.options.get(name), dict) for name in ("dtype", "dtype_dict"))


def _real_types(source: Import) -> dict[str, Type | None] | None:
    """None if the model does not run in time."""
    from tvm_nbdebug.dialects.source_inputs import runnable

    def run(send: Send, _: object) -> None:
        with suppress(ModelError):
            program = runnable(Job(source), {})
            send({name: program.type_of(name) for name in program.values})

    with suppress(TrialError), start_child(run, _SECONDS) as child:
        return next(iter(child), None)
    return None
