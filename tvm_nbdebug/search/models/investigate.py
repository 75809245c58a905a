"""Investigate, for a job with a source model: every blocker, and a fix that repairs the model."""

import ast
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

from tvm_nbdebug.dialects.model import ModelError, Repairs
from tvm_nbdebug.fixes.fixing import fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source_node import describe_node
from tvm_nbdebug.report import Fix, Report
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.finding import notify, overrule
from tvm_nbdebug.search.models import wording
from tvm_nbdebug.search.models.bench import Bench
from tvm_nbdebug.search.models.inputs import find_sample, given_shapes, model_of
from tvm_nbdebug.search.models.mending import Mender
from tvm_nbdebug.search.models.reduce import add_reproducer
from tvm_nbdebug.search.reference import runs_here
from tvm_nbdebug.search.verify import verify_fix
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Import, Job
from tvm_nbdebug.usercode.user_call import call_at

_LONGEST_LINE = 100


def investigate(case: Case, budget: Budget, on_module: Callable[[], None]) -> bool:
    assert case.job and case.job.source  # noqa: PT018
    report, source = case.report, case.job.source
    if not case.differs and case.job.module is not None and _has_another_cause(report, case.job):
        return False
    budget.say("Running the model in its own framework")
    try:
        sample, is_real = find_sample(model := model_of(source), case.job, case.scene.variables)
    except ModelError as refusal:
        report.notices.append(f"The source model could not be run, so its nodes were not tried: {refusal}")
        return False
    bench, before = Bench(case.job, budget), replace(report)
    bench.warm_up(model)
    report.experiments, bench.failure = bench.experiments, case.failure

    # The first report may have walked back to where a type first departs from the model's.
    earlier = next((hint for hint in report.hints if hint.id == "finding" and "importer" in hint.title), None)
    departure = re.search(r" The result of .* trips over that\.", earlier.explanation) if earlier else None
    first_look = f" {earlier.title}.{departure[0]}" if earlier and departure else ""

    def tell(is_over: bool = False) -> None:
        if mender.blockers:
            wording.state(report, model, mender.blockers, is_over=is_over)
            report.hints[0].explanation += first_look
            report.operator = describe_node(model, mender.blockers[0].node, sample.type, case.scene.program)
        budget.keep(report)

    symbolic = [name for name, kind in model.inputs.items() if any(isinstance(size, str) for size in kind.shape or "?")]
    shapes = {name: sample.values[name].shape for name in symbolic if is_real}
    mender = Mender(bench, sample, shapes, tell, (report.operator and report.operator.model_name) or "")
    mender.list_blockers()
    is_mended = mender.mend()
    if not mender.blockers:
        report.hints, report.operator = before.hints, before.operator
        return False
    tell(is_over=True)
    notify(report, *wording.limits(model, mender.survey.unchecked, is_real))
    if is_mended:
        _propose(case, budget, mender)
    add_reproducer(case, bench, mender.blockers[0], len(model.nodes))
    if not _is_proven(report) and not case.differs and not (is_mended and not report.hints[0].fix):
        _give_a_turn(report, on_module, budget)
    overrule(report)
    budget.keep(report)
    return True


def _has_another_cause(report: Report, job: Job) -> bool:
    """The import worked, and the failure is a known mistake or comes from a target that the trials do not use."""
    is_known = any(hint.fault == "user" and hint.confidence == "high" for hint in report.hints[:1])
    return is_known or bool(job.build and not runs_here(job.build))


def _is_proven(report: Report) -> bool:
    return any(hint.fix and hint.fix.status in ("runs", "matches") for hint in report.hints[:1])


def _give_a_turn(report: Report, search: Callable[[], None], budget: Budget) -> None:
    """The other search's conclusion stands only with a fix that works. The blockers stay listed."""
    ours = deepcopy(report)
    try:
        search()
    finally:
        report.operator, report.reduced = ours.operator, ours.reduced or report.reduced
        if _is_proven(report):
            report.hints[0].table = report.hints[0].table or [row[:-1] for row in ours.hints[0].table]
        else:
            report.hints, report.layer, report.notices = ours.hints, ours.layer, ours.notices
        budget.keep(report)


def _propose(case: Case, budget: Budget, mender: Mender) -> None:
    assert case.job and case.job.source  # noqa: PT018
    repairs, finding, source = mender.repairs, case.report.hints[0], case.job.source
    caveat = wording.caveat(mender.sample.model, repairs, is_pinned=bool(repairs.shapes))
    if mender.is_lossy:
        finding.explanation += " It also loses sizes or constants between nodes, which folding restores."
    if repairs.fold:  # it needs the sizes that only the importer was told
        repairs = replace(repairs, shapes={**given_shapes(source), **repairs.shapes})
    finding.fix = _fix(case.scene, source, repairs, caveat)
    if finding.fix:
        budget.keep(case.report)
        budget.say("Trying the fix")
        verify_fix(case, finding.fix, budget)
        if finding.fix.status == "runs":  # the cell may stop at the import
            finding.fix.outcome = (
                f"{finding.fix.outcome} Built in a trial, the model agrees with {mender.sample.model.reference}."
            )
    else:
        finding.explanation += (
            f" It is right after {wording.code(f'tvm_nbdebug.repair(model, {wording.arguments(repairs)})')}."
        )
    budget.keep(case.report)


def _fix(scene: Scene, source: Import, repairs: Repairs, caveat: str | None) -> Fix | None:
    """The user's own call to the importer, on a repaired copy."""
    call = call_at(scene.program, source.site)
    if not call or not (written := call.argument(0)) or isinstance(written, ast.Starred):
        return None
    arguments = [call.source.text_of(written), *wording.argument_list(repairs)]
    text = f"tvm_nbdebug.repair({', '.join(arguments)})"
    if len(text) > _LONGEST_LINE:
        margin = " " * call.source.statement_of(call.node).col_offset
        text = "".join(["tvm_nbdebug.repair(\n", *(f"{margin}    {item},\n" for item in arguments), f"{margin})"])
    made = fix(scene, call.source.replace(written, text), caveat=caveat)
    return made and replace(made, stopgap=bool(repairs.outside))
