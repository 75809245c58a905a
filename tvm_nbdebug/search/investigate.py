"""Investigate: isolates each failure in a small piece, finds a cure there, and tries the cures on the whole."""

import re
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import reduce

from tvm_nbdebug.dialects.devices import ILLEGAL_ADDRESS, needs_emulation, runs_here
from tvm_nbdebug.dialects.model import count_nodes
from tvm_nbdebug.dialects.module_program import ModuleProgram
from tvm_nbdebug.dialects.program import Program, Selection
from tvm_nbdebug.dialects.source_inputs import runnable
from tvm_nbdebug.dialects.source_program import SourceProgram, repairing
from tvm_nbdebug.dialects.tir.program import KernelProgram
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.fixes.repairs import repair_fix
from tvm_nbdebug.report import Fix, Operator
from tvm_nbdebug.search import causes, memory
from tvm_nbdebug.search.attempt import Goal, attempt
from tvm_nbdebug.search.blockers import Blockers, disputed, fails_without_passes, warmed_up
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.compare import Wrong, compare
from tvm_nbdebug.search.cutting import Cutter
from tvm_nbdebug.search.experiments import helpful_changes
from tvm_nbdebug.search.experiments.repairs import joined
from tvm_nbdebug.search.findings import CauseFound, Finding, HintConfirmed, Limit, NoCause, Reproducer
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.search.reduce import reproduce
from tvm_nbdebug.search.verify import try_fix, verify_hint, works
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import Failure
from tvm_nbdebug.trial.job import Change, Job
from tvm_nbdebug.trial.outcome import Outcome
from tvm_nbdebug.trial.reference import ModelError, Part
from tvm_nbdebug.usercode.code import EditOnly

_SECONDS = 60
#: A source model is built whole at least twice, and PyTorch's importer is slow.
_MODEL_SECONDS, _NODES_A_SECOND = 150, 4
#: A cure may uncover another failure, and that one's cure another.
_MOST_ROUNDS = 8
_MOST_WHOLE_BUILDS = 3
_STILL_ASSERTS = (
    "With it the model is right, but your assertion still fails. Its tolerance may be tighter than rounding allows: "
    "run the fix, and then `%tvmdebug compare`."
)
Findings = Generator[Finding, None, bool]


def seconds_for(job: Job | None, *, is_slow: bool) -> float:
    """The default time limit. `is_slow` is for a hang, or a cell that has to run again."""
    nodes = count_nodes(job.source.model) if job and job.source else 0
    return max(_MODEL_SECONDS, nodes // _NODES_A_SECOND) if nodes or is_slow else _SECONDS


def investigate(case: Case, budget: Budget, *, repairs: bool = True) -> Iterator[Finding]:
    """A source model is tried first, and then its module. Without `repairs`, its blockers are only named."""
    wrong = None
    if _has_faulted(case) and (checked := memory.checked(case, budget)) and checked.faults:
        yield from memory.findings(case, checked)
        return
    is_compared = case.has_source_model and case.report.layer == "frontend" and case.report.is_wrong and repairs
    if case.is_about_numbers and not is_compared and not (wrong := (yield from compare(case, budget))):
        return
    blocked: CauseFound | None = None
    if source := (yield from _source_program(case, budget, wrong)):
        investigation = Investigation(case, budget, source, wrong.culprit if wrong else None)
        yield from investigation.run(repairs=repairs)
        if investigation.inquiries:
            if case.is_about_numbers or (
                investigation.is_cured and (not investigation.fix or works(investigation.fix))
            ):
                return
            found = causes.conclusion(investigation.inquiries)
            blocked = replace(found, fix=None) if isinstance(found, CauseFound) else None
    if wrong and not source:
        investigation = Investigation(case, budget, wrong.program, wrong.culprit)
    else:
        investigation = Investigation(case, budget, case.module_program(case.job) if case.job else None)
    for finding in investigation.run():
        if not blocked or not isinstance(finding, CauseFound | NoCause | Reproducer):
            yield finding
        elif isinstance(finding, CauseFound) and works(finding.fix):  # only that can take the place of the blockers
            yield replace(finding, operator=None, table=[row[:-1] for row in blocked.table])


def _has_faulted(case: Case) -> bool:
    """Whether the process has crashed, or a GPU has refused an address."""
    error = case.report.error
    return case.report.origin == "crash" or bool(error and re.search(ILLEGAL_ADDRESS, error.message))


def _source_program(case: Case, budget: Budget, wrong: Wrong | None) -> Generator[Finding, None, SourceProgram | None]:
    job = case.job
    if (
        not job
        or not case.has_source_model
        or case.report.stopped_after
        or (wrong and not wrong.program.is_source_model)
    ):
        return None
    # The import worked, and the failure is a known mistake or comes from a target that cannot run here.
    # An operator that does not build may be the importer's making, whatever a rule says of it.
    is_known = any(
        hint.fault == "user" and hint.confidence == "high" and (hint.fix or job.run or not case.report.operator)
        for hint in case.hints[:1]
    )
    if not case.is_about_numbers and job.module is not None and (is_known or (job.build and not runs_here(job.build))):
        return None
    budget.say("Running the model in its own framework")
    try:
        program = (
            wrong.program if wrong and isinstance(wrong.program, SourceProgram) else runnable(job, case.scene.variables)
        )
    except ModelError as refusal:
        yield Limit(f"The source model could not be run, so its nodes were not tried: {refusal}")
        return None
    case.is_valid = True
    return warmed_up(program, budget)


class Investigation:
    """Of one program. `inquiries` are into its failures, and `whole` is its latest trial as a whole."""

    def __init__(self, case: Case, budget: Budget, program: Program | None, culprit: Part | None = None) -> None:
        self._case, self._budget, self._program, self._culprit = case, budget, program, culprit
        self.inquiries: list[Inquiry] = []
        self.whole: Outcome | None = None
        self.fix: Fix | None = None
        #: The cures as an edit for the user to make, where no cell can make them safely.
        self.edit: Fix | None = None
        self.is_cured = False

    def run(self, *, repairs: bool = True) -> Iterator[Finding]:
        case, program = self._case, self._program
        if isinstance(program, SourceProgram):
            yield from self._find_blockers(program, only_one=not repairs)
        elif program and (inquiry := self._isolated(program, case.goal(program), self._culprit)):
            self.inquiries.append(inquiry)
            yield causes.conclusion(self.inquiries)
        elif not (yield from self._confirm_a_hint()):
            yield _nothing_to_vary(case, program)
        if self.inquiries and repairs:
            self.is_cured = yield from self._cure(list(self.inquiries), 0)
            if not self.is_cured and not self.inquiries[0].program.is_source_model:
                yield from self._confirm_a_hint()
            yield from self._reproduce(self.inquiries[0])

    def _find_blockers(self, program: SourceProgram, *, only_one: bool) -> Iterator[Finding]:
        blockers = Blockers(self._case, self._budget, program)
        for found in (
            blockers.among([self._culprit] if self._culprit else self._case.suspects(program)),
            blockers.others(),
        ):
            for blocker in filter(fails_without_passes, found):
                self.inquiries.append(blocker)
                self.inquiries.sort(key=lambda inquiry: program.model.positions[inquiry.culprits[0]])
                yield causes.conclusion(self.inquiries)
            if only_one and (self.inquiries or self._culprit):
                break
        if not self.inquiries and (inquiry := self._isolated(program, Goal(), None)) and fails_without_passes(inquiry):
            inquiry.narrow()
            self.inquiries.append(inquiry)
            yield causes.conclusion(self.inquiries)
        if self.inquiries or not self._case.report.is_wrong:
            limits = [f"These nodes could not be tried alone: {causes.named(blockers.unchecked)}."] * bool(
                blockers.unchecked
            )
            limits += filter(None, [program.model.unavailable_repairs, *disputed(self.inquiries, self._budget)])
            if not program.is_fed_by_user:
                limits.append("You gave no input arrays that fit the model, so it was tried on random ones.")
            yield from map(Limit, limits)

    def _isolated(
        self, program: Program, goal: Goal, culprit: Part | None, known: Operator | None = None
    ) -> Inquiry | None:
        """None if the program does not fail that way again."""
        assert self._program
        case = self._case
        inquiry = Inquiry(case, self._budget, self._program, program, goal, program)
        if isinstance(program, ModuleProgram):
            inquiry.culprits = (
                [culprit] if culprit else case.suspects(program, known)[:1] if known or not self.inquiries else []
            )
            cutter = Cutter(program, goal, self._budget, case.tolerance)
            if cutter.start(next(iter(inquiry.culprits), None)):
                cutter.shrink(thoroughly=False)
                inquiry.cutter, inquiry.piece = cutter, cutter.best or program
        else:
            self.whole = inquiry.baseline
            if self.whole.is_compared and isinstance(program, SourceProgram) and (resized := program.resized()):
                return self._isolated(resized, goal, culprit)
        if not goal(inquiry.baseline):
            return None
        inquiry.goal = Goal(inquiry.baseline.failure, seconds=goal.seconds)
        return inquiry

    def _cure(self, pending: list[Inquiry], rounds: int) -> Findings:
        """Whether cures for these, with the earlier ones, were found to work on the whole program."""
        *others, last = pending
        for inquiry in pending:
            inquiry.earlier = self.inquiries[: self.inquiries.index(inquiry)]
        for inquiry in others:
            inquiry.cure, inquiry.is_over = next(helpful_changes(inquiry), None), True
            yield causes.conclusion(self.inquiries)
        whole_builds = 0
        for change in helpful_changes(last):
            last.cure = change if change.is_fix else None
            self.fix = self._fix() if all(inquiry.cure for inquiry in self.inquiries) else None
            yield causes.conclusion(self.inquiries, self.fix)
            if not last.earlier and not change.repairs and (yield from self._confirm_a_hint(last, change)):
                return True
            if not all(inquiry.cure for inquiry in others):
                return False
            if not last.cure:
                continue
            is_right, following = self._on_the_whole(last, may_go_on=rounds < _MOST_ROUNDS)
            yield causes.conclusion(self.inquiries, self.fix, self.edit if is_right else None, is_proven=is_right)
            if is_right:
                return True
            if following:
                self.inquiries.append(following)
                return (yield from self._cure([following], rounds + 1))
            if (whole_builds := whole_builds + 1) == _MOST_WHOLE_BUILDS:
                break
        last.cure, last.is_over = None, True
        self.fix = self._fix() if last.earlier and all(inquiry.cure for inquiry in last.earlier) and rounds else None
        yield causes.conclusion(
            self.inquiries,
            self.fix and replace(self.fix, status="failed", outcome="It gets further, and stops at another failure."),
        )
        return False

    def _changes(self) -> list[Change]:
        if self.inquiries[0].program.is_source_model:
            return [repairing(joined(self.inquiries))]
        return [inquiry.cure for inquiry in self.inquiries if inquiry.cure]

    def _fix(self) -> Fix | None:
        case, changes, program = self._case, self._changes(), self._program
        if isinstance(program, SourceProgram):
            source = case.job.source if case.job else None
            return repair_fix(case.scene, source, program.model, changes[0].repairs) if source else None
        caveat = " ".join(dict.fromkeys(filter(None, (change.caveat for change in changes)))) or None
        edits = [(change.write and change.write()) or None for change in changes]
        offered = offer(case.scene, edits, caveat=caveat, alters_results=not all(c.keeps_results for c in changes))
        self.edit = offered.edit if isinstance(offered, EditOnly) else None
        return offered if isinstance(offered, Fix) else None

    def _on_the_whole(self, last: Inquiry, *, may_go_on: bool) -> tuple[bool, Inquiry | None]:
        """Whether the cures work, and else the inquiry into what they uncover. The fix is tried, or else the job."""
        assert self._program
        case, budget, program, changes = self._case, self._budget, self._program, self._changes()
        count = sum(bool(inquiry.cure) for inquiry in self.inquiries)
        label = f"The whole {program.noun} with {f'these {count} changes' if count > 1 else 'that change'}"
        together = Change(label, lambda job: reduce(lambda job, change: change.apply(job), changes, job))
        failure, known, fails_its_assertion = None, None, False
        budget.say(f"Trying that on the whole {program.noun}")
        if self.fix:
            report = try_fix(case, self.fix, budget, label).report
            if report and report.error and not report.comparison:
                failure, known = Failure.of(report), report.operator
            fails_its_assertion = bool(last.differs and report and report.error and report.comparison)
        status = self.fix.status if self.fix else "suggested"
        # A cell may stop at its import, so that running it shows nothing of a repair's results.
        if status == "matches" or (status == "runs" and not program.is_source_model):
            return True, None
        if (status == "suggested" or fails_its_assertion) and not program.is_source_model:
            judge = Judge(program, budget, case.tolerance) if last.differs else None
            outcome = attempt(program.job, budget, label, last.goal, change=together, judge=judge)
            if outcome.passed and outcome.is_compared and self.fix and fails_its_assertion:
                self.fix.outcome = _STILL_ASSERTS
            if outcome.passed:
                return True, None
            failure = outcome.failure if outcome.has_stopped else None
        if not program.is_source_model and not (failure and may_go_on):
            return False, None
        try:
            following = self._isolated(
                program.changed(together.apply(program.job)),
                Goal(failure if not program.is_source_model else None),
                None,
                known,
            )
        except InapplicableError:
            return False, None
        is_right = program.is_source_model and bool(self.whole and self.whole.passed) and status != "failed"
        if is_right and self.fix and self.whole and self.whole.is_compared and isinstance(program, SourceProgram):
            self.fix.outcome = f"{self.fix.outcome} Built in a trial, the model agrees with {program.model.name}."
        return is_right, following if may_go_on else None

    def _confirm_a_hint(self, inquiry: Inquiry | None = None, change: Change | None = None) -> Findings:
        """Whether a rule's fix works.

        If an experiment has a fix too, the rule's is tried only if it is confident and alters the results no more.
        """
        for index, hint in enumerate(self._case.hints):
            if not hint.fix:
                continue
            alters_more = change and hint.fix.alters_results and change.keeps_results and change.keeps_operators
            if change and change.is_fix and (hint.confidence != "high" or alters_more):
                continue
            if hint.fix.status == "suggested" and not hint.fix.outcome:
                self._budget.say("Trying the fix that a hint suggests")
                yield verify_hint(self._case, index, self._budget)
            if works(hint.fix):
                found = HintConfirmed(index)
                if inquiry and change:
                    found.addition = f"By experiment: {change.finding[0].lower()}{change.finding[1:]}"
                    found.operator = None if self._case.report.operator else causes.operator_of(inquiry, change)
                yield found
                return True
        return False

    def _reproduce(self, inquiry: Inquiry) -> Iterator[Finding]:
        is_kernel = isinstance(inquiry.program, KernelProgram)
        if is_kernel and inquiry.job.build and needs_emulation(inquiry.job.build):  # no script could be tried
            return
        if not (selection := inquiry.piece.selection or (is_kernel and Selection(tuple(inquiry.program.parts)))):
            return
        cutter = inquiry.cutter
        if not cutter or not isinstance(inquiry.program, ModuleProgram):  # those have been cut down already
            self._budget.say("Writing a reproducer")
            cutter = Cutter(inquiry.program, inquiry.goal, self._budget, self._case.tolerance)
            cutter.job = cutter.job.until(inquiry.stage if inquiry.program.is_source_model else "run")
            if not is_kernel:
                cutter.adopt(selection)
            elif not cutter.start_from(inquiry.program.selections(selection.parts)):  # first without the user's arrays
                return
            cutter.shrink(thoroughly=False)
        yield from reproduce(self._case, self._budget, inquiry.program, cutter, inquiry.goal)


def _nothing_to_vary(case: Case, program: Program | None) -> NoCause:
    if not program:
        reason = "Investigate varies a module's passes, build and run, and this failure arose outside all of those."
    elif case.is_about_numbers and isinstance(program, SourceProgram):
        reason = "No node was shown to be wrong when it was built alone, nor the model with every optimisation off."
    elif case.is_about_numbers:
        reason = "Built and run again in a trial, it could not be shown to be wrong, so there was nothing to vary."
    else:
        reason = (
            "The same module, passes and build do not fail when they are run again on their own, so the failure "
            "depends on something else, such as an instrument, a file or a board."
        )
    return NoCause(
        "The cause of the difference is not known" if case.is_about_numbers else "No experiment could be made", reason
    )
