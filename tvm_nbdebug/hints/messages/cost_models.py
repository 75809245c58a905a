"""The models that tuners use to rank candidates."""

from tvm_nbdebug.hints.messages.clues import error_type, failing_frame, message
from tvm_nbdebug.hints.messages.phrases import quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("feature-length", "tuning-cost-model")
def feature_length(evidence: Evidence) -> Advice | None:
    """AutoTVM's XGBoost model got feature vectors of different lengths from one task."""
    match = evidence.search(r"could not broadcast input array from shape \((\d+),?\) into shape \((\d+),?\)")
    if not (match and evidence.frame(r"xgboost_cost_model")):
        return None
    return Advice(
        f"The cost model's features differ in length: {match[1]} and {match[2]}",
        "The default `itervar` features depend on the loop structure, which varies between this template's configs. "
        'Use `XGBTuner(task, feature_type="knob")`, or a tuner without a model such as `GATuner`.',
        fault="tvm",
    )


@rule("xgboost", "tuning-cost-model")
def xgboost(evidence: Evidence) -> Advice | None:
    """The tuner's cost model needs XGBoost, which is missing or of a version that this TVM does not support."""
    if evidence.search(r"XGBoost is required|No module named '?xgboost"):
        remedy = "Run `pip install xgboost` in this environment, or use a tuner or cost model that is random."
        return Advice("The cost model needs XGBoost", remedy, fault="environment")
    if evidence.search(r"Use 'rank-binary' instead of 'rank'|label must be either 0 or 1"):
        remedy = 'XGBoost 2 changed its ranking loss. Pass `loss_type="rank-binary"` or `"reg"` to `XGBTuner`.'
        return Advice("This XGBoost does not take AutoTVM's `rank` loss", remedy, fault="environment")
    if feature_length(evidence):
        return None
    in_model = evidence.frame(r"xgboost_cost_model|xgb_model") and failing_frame(evidence, r"xgb|/feature\.py")
    if not (in_model or evidence.search(r"from 'xgboost[\w.]*'|XGBoostError|module 'xgboost")):
        return None
    return Advice(
        "The XGBoost cost model failed",
        f"It said: {quoted(message(evidence) or error_type(evidence))} XGBoost has changed its callback interface "
        "more than once, so install a release of about the same age as this TVM (`xgboost<1.6` up to TVM 0.9). "
        "A random or genetic tuner needs no model.",
        fault="environment",
        confidence="medium",
    )
