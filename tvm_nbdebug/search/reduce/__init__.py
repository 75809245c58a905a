"""Shrinks a failure to a short script.

`subject` says what there is to cut, `cutting` finds the smallest job, and `script` writes it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.literal import UnwritableError
from tvm_nbdebug.report import Reduced
from tvm_nbdebug.search.attempt import failure_afresh
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.models import reduce_model
from tvm_nbdebug.search.reduce.cutting import Cut, Cutter
from tvm_nbdebug.search.reduce.script import names_taken, script_of
from tvm_nbdebug.search.reduce.subject import Subject
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS

SECONDS = 600
#: In characters. The script is saved in the notebook.
LONGEST_SCRIPT = 100_000
NO_MODULE = (
    "there is no module to reduce: this failure did not arise in an operator's construction, or in a pass, a build or "
    "a run of an IRModule"
)
_UNFINISHED = "The reduction was stopped early, so a smaller script may exist, and this one was not run on its own."


def reduce(case: Case, budget: Budget) -> None:
    """Set the report's `reduced`. Each better script is handed over at once."""
    report, refusal = case.report, NO_MODULE
    if case.scene.module is not None and not case.job:
        raise TrialError("the call that failed was not watched: run its cell again under %%tvmdebug")
    if case.job and (case.job.module is None or report.layer == "frontend") and reduce_model(case, budget):
        return
    budget.say("Looking for the failure")
    for subject in filter(None, _subjects(case)):

        def improved(cut: Cut, subject: Subject = subject) -> None:
            with suppress(UnwritableError):
                if subject.failure != DIFFERS:
                    report.reduced = _reduced(subject, cut, script_of(cut, case.scene))
                    report.notices = [*(notice for notice in report.notices if notice != _UNFINISHED), _UNFINISHED]
                    budget.keep(report)
            budget.say(f"Down to {cut.operators:,} of {subject.size:,} operators")

        def fails(cut: Cut, seconds: float, subject: Subject = subject) -> bool:
            return subject.outcome(cut.job, budget, seconds).failure == subject.failure

        cutter = Cutter(subject.model, subject.job, fails, improved, names_taken(subject.job, case.scene))
        refusal = "the model does not fail the same way when it is written as a script"
        if cutter.start(subject.culprit, subject.origin):
            cutter.shrink(thoroughly=True)
            assert cutter.best
            if not (refusal := add_reproducer(case, subject, cutter.best, budget)):
                return
    raise TrialError(refusal)


def add_reproducer(case: Case, subject: Subject, cut: Cut, budget: Budget) -> str:
    """Give the report the cut's script, if that fails in the same way on its own. Otherwise say why it has none."""
    report, script = case.report, None
    try:
        script = script_of(cut, case.scene, subject.expected(cut.job, budget))
        refusal = f"the smallest script has {cut.operators:,} operators, and is too long" * (
            len(script) > LONGEST_SCRIPT
        )
    except UnwritableError:
        refusal = "the failure needs what a script cannot hold, such as a large array's values or an object of yours"
    budget.say("Checking the script in a fresh process")
    if script and not refusal and failure_afresh(script, budget) != subject.failure:
        refusal = (
            "the reduced script does not fail the same way in a fresh process: the failure depends on something else "
            "in this kernel, such as a registered function, a module of yours or a file"
        )
    report.reduced = _reduced(subject, cut, script) if script and not refusal else None
    report.notices = [notice for notice in report.notices if notice != _UNFINISHED]
    budget.keep(report)
    return refusal


def _subjects(case: Case) -> Iterator[Subject | None]:
    """The module that the failing call was given needs no earlier pass, but hides the one that broke it."""
    job, given = case.job, case.scene.module
    if not job or job.module is None:
        yield Subject.unfinished(case)
        return
    last = () if job.build else job.steps[-1:]
    is_whole = isinstance(given, dialects.current().tvm.IRModule) and not job.run and job.steps != last
    if is_whole and not dialects.current().flaw_in(given):
        yield Subject.of(case, replace(job, module=given, steps=last))
    yield Subject.of(case, job)


def _reduced(subject: Subject, cut: Cut, script: str) -> Reduced:
    return Reduced(cut.operators, script, original_operators=max(subject.size, cut.operators))
