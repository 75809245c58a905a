"""Finds a failure's cause and a fix by experiment: cut the job down, vary one thing at a time, conclude, and fix.

An experiment is a function that tries changes on an `Inquiry`, and yields those that helped.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce

from tvm_nbdebug.dialects.perform import loaded
from tvm_nbdebug.fixes.fixing import fix
from tvm_nbdebug.report import Fix, Hint, Report
from tvm_nbdebug.search.attempt import as_experiment, attempt, judged
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.compare import compare
from tvm_nbdebug.search.investigate import builds, conclusion, inputs, operators, passes
from tvm_nbdebug.search.investigate.inquiry import Inquiry
from tvm_nbdebug.search.models import compare_model, investigate_model
from tvm_nbdebug.search.reduce import add_reproducer
from tvm_nbdebug.search.reduce.subject import Subject, model_of, named
from tvm_nbdebug.search.schedules import compare_schedule
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import Failure
from tvm_nbdebug.trial.job import Change, Job

SECONDS = 60
#: A source model is built whole at least twice, and PyTorch's importer is slow.
MODEL_SECONDS = 150
#: The least invasive first. Those that keep the results come before those that do not.
EXPERIMENTS: tuple[Callable[[Inquiry], Iterator[Change]], ...] = (
    inputs.as_declared,
    operators.respelt,
    passes.broken_by_a_step,
    passes.with_the_target,
    builds.without_tuning_records,
    operators.unfused,
    passes.without_a_step,
    operators.in_a_wider_dtype,
    builds.in_another_layout,
    passes.without_a_pass,
    builds.prepared,
    builds.on_another_executor,
    operators.at_a_higher_rank,
    passes.without_a_loop_pass,
    operators.in_floats,
    inputs.with_other_values,
    builds.with_fixed_sizes,
    operators.with_other_attributes,
    builds.for_another_target,
)
#: A fix may uncover another failure, and that one's fix another.
_MOST_CHANGES = 6
_MOST_WHOLE_BUILDS = 3


def investigate(case: Case, budget: Budget, *, repairs: bool = True) -> None:
    """Set the report's first hint to the conclusion, with the best fix. `repairs` are those of a source model."""
    report, on_module = case.report, partial(_investigate_module, case, budget)
    report.experiments = []
    if report.comparison and compare_model(case, budget):
        if repairs and report.layer == "frontend":
            investigate_model(case, budget, on_module)
    elif report.comparison or not investigate_model(case, budget, on_module):
        on_module()


def _investigate_module(case: Case, budget: Budget) -> None:
    report = case.report
    if report.comparison and case.job and case.job.schedule:
        compare_schedule(case, budget)
        return
    subject = compare(case, budget) if report.comparison else None
    if report.comparison and not subject:
        return
    subject = subject or (case.job and case.job.module is not None and Subject.of(case, case.job)) or None
    inquiry = Inquiry(case, budget, subject, subject) if subject else None
    if not inquiry or not inquiry.cut_down():
        conclusion.without_a_job(case, _proven_hint(case, budget), was_tried=bool(inquiry))
        budget.keep(report)
        return
    conclusion.ruled_out(inquiry, is_finished=False)
    if not _cure(inquiry, []):
        conclusion.settle_for_the_best(inquiry, _proven_hint(case, budget))
    budget.keep(report)
    if inquiry.cut:
        add_reproducer(case, inquiry.subject, inquiry.cut, budget)


def _cure(inquiry: Inquiry, earlier: list[Change]) -> bool:
    """Whether a change, together with the earlier ones, was found to work on the whole model."""
    case, whole_builds = inquiry.case, 0
    for change in (change for experiment in EXPERIMENTS for change in experiment(inquiry)):
        changes = [*earlier, change]
        inquiry.helpful.append(change)
        proposed = _fix(case, changes)
        conclusion.state(inquiry, [*earlier, inquiry.helpful[0]] if not proposed else changes, proposed)
        if not earlier and (hint := _proven_hint(case, inquiry.budget, as_good_as=change)):
            conclusion.confirm(inquiry, change, hint)
            return True
        if not change.write:
            continue
        inquiry.budget.say("Trying that on the whole model")
        works, uncovered = _on_the_whole_model(inquiry, changes, proposed)
        if works:
            conclusion.state(inquiry, changes, proposed, is_proven=True)
            return True
        if uncovered and len(changes) < _MOST_CHANGES and (following := _next_inquiry(inquiry, change, *uncovered)):
            if following.cut_down() and _cure(following, changes):
                return True
            conclusion.state(inquiry, changes, proposed)
            inquiry.is_partly_cured = True
            return False
        if (whole_builds := whole_builds + 1) == _MOST_WHOLE_BUILDS:
            break
    return False


def _fix(case: Case, changes: list[Change]) -> Fix | None:
    caveat = " ".join(dict.fromkeys(filter(None, (change.caveat for change in changes)))) or None
    edits = [(change.write and change.write()) or None for change in changes]
    return fix(case.scene, edits, caveat=caveat, alters_results=not all(change.keeps_results for change in changes))


def _on_the_whole_model(
    inquiry: Inquiry, changes: list[Change], proposed: Fix | None
) -> tuple[bool, tuple[Failure, Report | None] | None]:
    """Whether it works, and else the failure that it stops at. Where no fix can be written or run, the job is tried."""
    case, budget, subject = inquiry.case, inquiry.budget, inquiry.original
    if proposed:
        ending = conclusion.try_fix(case, budget, conclusion.whole_model_label(changes), proposed)
        stopped = ending.report if ending.report and ending.report.error and not ending.report.comparison else None
        if proposed.status != "suggested":
            return proposed.status != "failed", (Failure.of(stopped), stopped) if stopped else None
    together = Change("", lambda job: _applied(job, changes))
    outcome = attempt(subject.job, budget, together)
    outcome = judged(outcome, subject.expected(subject.job, budget), subject.tolerance)
    inquiry.note(as_experiment(conclusion.whole_model_label(changes), outcome, subject.failure))
    has_stopped = outcome.kind in ("failed", "crashed")
    return outcome.passed, (outcome.failure, None) if has_stopped and outcome.failure else None


def _next_inquiry(inquiry: Inquiry, change: Change, failure: Failure, report: Report | None) -> Inquiry | None:
    """Into the failure that a change has uncovered, which may be the same one at another operator."""
    try:
        job = _applied(inquiry.subject.job, [change])
    except ValueError:
        return None
    model = model_of(job)
    subject = Subject(job, model, failure, named(report.operator if report else None, model.graph))
    return Inquiry(inquiry.case, inquiry.budget, subject, inquiry.original)


def _applied(job: Job, changes: list[Change]) -> Job:
    return reduce(lambda job, change: change.apply(job), changes, loaded(job))


def _proven_hint(case: Case, budget: Budget, as_good_as: Change | None = None) -> Hint | None:
    """A rule's hint whose fix works. Where an experiment has one too, only a confident rule's that alters no more."""
    for hint in [hint for hint in case.report.hints if hint.fix and hint.id != "finding"]:
        assert hint.fix
        is_rival = as_good_as and as_good_as.write
        if (
            is_rival
            and as_good_as
            and (hint.confidence != "high" or (hint.fix.alters_results and as_good_as.keeps_results))
        ):
            continue
        if hint.fix.status == "suggested" and not hint.fix.outcome:
            budget.say("Trying the fix that a hint suggests")
            conclusion.try_fix(case, budget, f"The fix for “{hint.title}”", hint.fix)
        if hint.fix.status in ("runs", "matches"):
            return hint
    return None
