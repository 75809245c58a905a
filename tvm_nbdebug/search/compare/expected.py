"""What to say when TVM agrees with its reference, and the user expected something else."""

from typing import Any

from tvm_nbdebug.report import Report
from tvm_nbdebug.search.compare.operators import worst
from tvm_nbdebug.search.finding import conclude
from tvm_nbdebug.trial.job import Expectation


def explain_expected(report: Report, actual: list[Any], expectation: Expectation) -> None:
    """The report has its comparison with that reference already."""
    import numpy as np

    from tvm_nbdebug.trial.arrays import difference

    assert report.comparison
    tolerance, reference = (expectation.rtol, expectation.atol), report.comparison.reference
    pairs = [(actual[index], values) for index, values in expectation.outputs.items() if index < len(actual)]
    ours, theirs = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    is_checked = report.comparison.verdict == "agrees"
    agrees, largest, words = difference(ours, theirs)
    if agrees and (not any(tolerance) or all(np.allclose(*pair, *tolerance, equal_nan=True) for pair in pairs)):
        conclude(report, "The numbers are right", f"They are your expected values ({words}).", "unknown")
    elif agrees:
        explanation = (
            f"The largest difference from your expected values is {largest:.2g}, which adding in another order can "
            f"make in {ours[0].dtype}. Your tolerance (`rtol={tolerance[0]:g}, atol={tolerance[1]:g}`) allows less."
        )
        conclude(report, "The difference is only rounding", explanation, "user")
    else:
        explanation = (
            f"TVM agrees with {reference}, and your expected values do not"
            if is_checked
            else "Your expected values differ"
        )
        explanation += f" ({words}). Look at your own pre- and post-processing, and at how you compute those values."
        conclude(report, "The difference is outside TVM", explanation, "user", "medium" if is_checked else "low")
        report.comparison.worst = next(filter(None, (worst(*pair, None) for pair in pairs)), [])
    report.layer = "user" if report.error else None
