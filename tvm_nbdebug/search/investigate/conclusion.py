"""Says what the trials showed, and corrects the report by it."""

from tvm_nbdebug.report import Experiment, Fault, Fix, Hint, Result
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.finding import conclude, listed, name_operator, notify, overrule
from tvm_nbdebug.search.investigate.inquiry import Inquiry
from tvm_nbdebug.search.verify import fails_as_before, verify_fix
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.ending import Ending
from tvm_nbdebug.trial.job import Change

_MOST_LISTED = 8


def state(inquiry: Inquiry, changes: list[Change], fix: Fix | None, *, is_proven: bool = False) -> None:
    """The first change tells the cause of the report's own failure. The others are for what lay behind that."""
    case, (first, *later) = inquiry.case, changes
    words = [
        _first_difference(inquiry),
        first.finding,
        *(f"Behind it lies another failure. {c.finding}" for c in later),
    ]
    words += ["That works on the whole model too, but no cell can make the change without losing something."] * (
        is_proven and not fix
    )
    fault = _fault(inquiry, first)
    conclude(
        case.report,
        first.title,
        " ".join(filter(None, words)),
        fault,
        "high" if is_proven or not first.write else "medium",
    ).fix = fix
    if not later:
        _correct_header(inquiry, first)
    if is_proven:
        overrule(case.report)
    inquiry.budget.keep(case.report)


def confirm(inquiry: Inquiry, change: Change, hint: Hint) -> None:
    """A rule's fix works, so its hint and what the trials add to it are the conclusion."""
    _adopt(inquiry.case, hint, f"By experiment: {change.finding[0].lower()}{change.finding[1:]}")
    if not inquiry.case.report.operator:
        _correct_header(inquiry, change)


def settle_for_the_best(inquiry: Inquiry, hint: Hint | None) -> None:
    """No change of ours works on the whole model."""
    if hint:
        _adopt(inquiry.case, hint, "")
    elif not inquiry.helpful:
        ruled_out(inquiry, is_finished=True)
    elif not inquiry.is_partly_cured:
        state(inquiry, inquiry.helpful[:1], None)


def ruled_out(inquiry: Inquiry, *, is_finished: bool) -> None:
    report, suspects = inquiry.case.report, inquiry.suspects
    is_small = inquiry.cut and inquiry.cut.selection.calls and inquiry.cut.operators <= len(suspects)
    names = listed([f"`{node.label}`" for node in reversed(suspects)])
    tried = [change.label[0].lower() + change.label[1:] for change in inquiry.ruled_out[:_MOST_LISTED]]
    words = [
        _first_difference(inquiry),
        f"The failure needs only {names}." * bool(is_small and suspects),
        f"The module is at fault before any pass runs: {inquiry.flaw.rstrip('.')}." if inquiry.flaw else "",
        f"It stays the same with each of these: {'; '.join(tried)}." if tried else "",
        "No change that was tried cures it." if is_finished else "The search ended before it had found a cure.",
    ]
    title = "The model itself is ill-formed" if inquiry.flaw else "No experiment cured the failure"
    conclude(report, title, " ".join(filter(None, words)), "user" if inquiry.flaw else "unknown", "low")
    if is_small and suspects and not report.operator:
        name_operator(inquiry.case, inquiry.subject.model.graph, suspects[0])
    inquiry.budget.keep(report)


def without_a_job(case: Case, hint: Hint | None, *, was_tried: bool) -> None:
    if hint:
        _adopt(case, hint, "")
        return
    reason = (
        "The same module, passes and build do not fail when they are run again on their own, so the failure depends "
        "on something else, such as an instrument, a file or a board."
        if was_tried
        else "The failure arose outside any watched pass, build or run of a module, so there was nothing to vary."
    )
    report = case.report
    if report.hints and report.hints[0].confidence == "high":  # which is still the best that is known
        notify(report, f"No experiment could be made. {reason}")
    else:
        conclude(report, "No experiment could be made", reason, "unknown", "low")


def whole_model_label(changes: list[Change]) -> str:
    return f"The whole model with {'these ' + str(len(changes)) + ' changes' if changes[1:] else 'that change'}"


def try_fix(case: Case, budget: Budget, label: str, fix: Fix) -> Ending:
    """Verify a fix, and give that a row in the table, unless too little of it could be run to tell."""
    ending, detail = verify_fix(case, fix, budget), None
    results: dict[str, Result] = {"matches": "agrees", "runs": "works"}
    result = "timed-out" if ending.timed_out else results.get(fix.status)
    if fix.status == "failed":
        result = "fails" if fails_as_before(ending, case.report) else "other-error" if ending.raised else "differs"
        detail = (fix.outcome or "").partition(" Left to do")[0]
    if result:
        case.report.experiments.append(Experiment(label, result, detail=detail))
        budget.keep(case.report)
    return ending


def _adopt(case: Case, hint: Hint, addition: str) -> None:
    report = case.report
    report.hints = [other for other in report.hints if other.fix is not hint.fix]
    finding = conclude(report, hint.title, f"{hint.explanation} {addition}".strip(), hint.fault)
    finding.fix, finding.table, finding.frame = hint.fix, hint.table, hint.frame
    overrule(report)


def _first_difference(inquiry: Inquiry) -> str:
    """Where Compare could not tell the operator, it is the last of those that the wrong numbers need."""
    comparison = inquiry.case.report.comparison
    if comparison and inquiry.cut and inquiry.suspects:
        place = f"First difference at `{inquiry.suspects[0].label}`. The outputs differ in"
        comparison.summary = comparison.summary.replace("The outputs differ:", place)
        nodes = [node for node in inquiry.original.model.calls if node.shape is not None]
        for node, gap in zip(nodes, comparison.operators, strict=False):
            if node is inquiry.suspects[0] and gap.verdict == "agrees":
                pairs = [(float(e.actual), float(e.expected)) for e in comparison.worst if "." in e.expected]
                gap.verdict, gap.error = "differs", max((abs(a - b) / (abs(b) or 1) for a, b in pairs), default=None)
                gap.detail = "only in the real build, where it shows in the outputs"
    return comparison.summary if comparison else ""


def _fault(inquiry: Inquiry, change: Change) -> Fault:
    """TVM is not blamed for a module that was ill-formed or ill-typed when it was given."""
    return "user" if inquiry.flaw else change.fault


def _correct_header(inquiry: Inquiry, change: Change) -> None:
    report, suspects = inquiry.case.report, inquiry.suspects
    is_cut = bool(inquiry.cut and inquiry.cut.selection.calls)
    is_disproved = is_cut and (not report.operator or all(node.label != report.operator.name for node in suspects))
    if node := change.operator or (suspects[0] if is_disproved and suspects else None):
        name_operator(inquiry.case, inquiry.subject.model.graph, node)
    report.layer, report.failed_pass = change.layer or report.layer, change.blamed_pass or report.failed_pass
