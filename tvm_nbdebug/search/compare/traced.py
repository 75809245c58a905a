"""PyTorch itself as the reference, for a model that was traced and not exported. Only its outputs can be had."""

import sys
from functools import partial
from typing import Any

from tvm_nbdebug.dialects.perform import inputs_of, loaded
from tvm_nbdebug.report import Comparison
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.compare.operators import is_rounding, worst
from tvm_nbdebug.search.finding import conclude
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Job


def against_the_trace(case: Case, actual: list[Any], budget: Budget) -> bool:
    """For a run that no pass has spoilt. True if PyTorch could be asked, and the report now says what it gave."""
    from tvm_nbdebug.trial.arrays import difference

    job, torch, report = case.job, sys.modules.get("torch"), case.report
    if not job or not job.source or not torch or not isinstance(job.source.model, torch.nn.Module):
        return False
    expected = trial(partial(_run, torch, job), budget).value
    if not expected or len(expected) != len(actual):
        return False
    name, words = f"PyTorch {torch.__version__}", difference(actual, expected, case.tolerance).words
    wrong = [pair for pair in zip(actual, expected, strict=True) if not is_rounding(*pair, case.tolerance)]
    if not wrong:
        report.comparison = Comparison("agrees", name, summary=f"The run agrees with the reference ({words}).")
        conclude(report, "The numbers are right", f"They are those of {name}.", "unknown")
        return True
    report.layer, report.comparison = "frontend", Comparison("differs", name, summary=f"The outputs differ: {words}.")
    report.comparison.worst = worst(*wrong[0], case.tolerance)
    explanation = (
        f"The imported module differs from {name} even unoptimised ({words}). Check that the model was in `eval()` "
        "mode. Imported through `torch.export`, it can be compared node by node."
    )
    conclude(report, "The imported model gives other numbers than PyTorch", explanation, "unknown", "medium")
    return True


def _run(torch: Any, job: Job) -> list[Any]:
    from tvm_nbdebug.trial.arrays import arrays_in

    assert job.source
    torch.set_num_threads(1)  # its thread pool does not survive a fork
    with torch.no_grad():
        result = job.source.model(*map(torch.tensor, arrays_in(list(inputs_of(loaded(job)).values()))))
    return list(arrays_in(result))
