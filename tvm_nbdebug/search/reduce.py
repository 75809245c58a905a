"""Reduce: shrinks a failure to a short script, and shows that only if it fails in the same way on its own."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.module_program import ModuleProgram
from tvm_nbdebug.dialects.perform import is_kernel, run_as_main
from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.dialects.source_inputs import runnable
from tvm_nbdebug.dialects.tir.program import KernelProgram
from tvm_nbdebug.live.scheduling import failed_scheduling
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.report import Element, Reduced
from tvm_nbdebug.search.attempt import Goal, attempt, note, trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.conclude import ARRAYS_FILE
from tvm_nbdebug.search.cutting import Cutter
from tvm_nbdebug.search.findings import Finding, Limit, Reproducer
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.search.script import script_of
from tvm_nbdebug.trial import InapplicableError, TrialError
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.reference import ModelError

SECONDS = 600
#: In characters. The script is saved in the notebook.
_LONGEST_SCRIPT = 100_000
_NO_MODULE = (
    "there is no module to reduce: this failure did not arise in an operator's construction, or in a pass, a build or "
    "a run of an IRModule"
)
_NEEDS_THIS_KERNEL = (
    "the reduced script does not fail the same way in a fresh process: the failure depends on something else in this "
    "session, such as a registered function, a module of yours or a file"
)


def reduce(case: Case, budget: Budget) -> Iterator[Finding]:
    """Each better script is handed over at once."""
    refusal = _NO_MODULE
    if case.scene.module is not None and not case.job:
        raise TrialError("the call that failed was not watched: run its cell again under %%tvmdebug")
    if case.report.comparison and case.report.comparison.faults and not case.report.error:
        raise TrialError("a memory fault raises nothing, so no script can show it: the report has its line")
    budget.say("Looking for the failure")
    for program in filter(None, _programs(case)):

        def improved(piece: Program, program: Program = program) -> None:
            with suppress(InapplicableError):
                if not case.is_about_numbers:
                    script, arrays = script_of(piece, case.scene)
                    budget.keep(Reproducer(_reduced(program, piece, script), False, arrays))

        cutter = Cutter(program, case.goal(program), budget, case.tolerance, improved)
        refusal = "the model does not fail the same way when it is written as a script"
        if cutter.start(next(iter(case.suspects(program)), None), case.origin(program)):
            cutter.shrink(thoroughly=True)
            if not (refusal := (yield from reproduce(case, budget, program, cutter, case.goal(program)))):
                return
            yield Reproducer(None)
    raise TrialError(refusal)


def reproduce(
    case: Case, budget: Budget, program: Program, cutter: Cutter, goal: Goal
) -> Generator[Finding, None, str]:
    """Yields the best piece as a script, or returns why there is none. It reads real values only if it must."""
    assert cutter.best and cutter.best.selection  # noqa: PT018
    selection = cutter.best.selection
    *_, with_values = program.selections(selection.parts)
    scripts = set[str]()
    for values in (selection.values, with_values.values)[: 1 + program.is_source_model]:
        try:
            piece = program.piece(replace(selection, values=values), cutter.job)
            script, arrays = script_of(
                piece, case.scene, _wrong_elements(case, piece, budget) if goal.failure == DIFFERS else None
            )
        except InapplicableError:
            return "the failure needs what a script cannot hold, such as an object of yours"
        if len(script) > _LONGEST_SCRIPT:
            return f"the smallest script has {count(piece.size, program.unit[:-1])}, and is too long"
        if script not in scripts and _fails_on_its_own(script, arrays, goal, budget):
            yield Reproducer(_reduced(program, piece, script), arrays=arrays)
            yield from [Limit("Reduce counts schedule primitives here, not operators.")] * (
                program.unit == "primitives" and bool(program.parts)
            )
            return ""
        scripts.add(script)
    return _NEEDS_THIS_KERNEL


def _programs(case: Case) -> Iterator[Program | None]:
    """The module that the failing call was given needs no earlier pass, but hides the one that broke it."""
    job, scene, dialect = case.job, case.scene, dialects.current()
    if (scheduling := failed_scheduling(scene)) and scheduling.primitives:
        yield KernelProgram(job or Job(), scheduling)
    elif job and job.run and is_kernel(job):
        yield KernelProgram(job)
    if job and case.has_source_model and (job.module is None or case.report.layer == "frontend"):
        with suppress(ModelError):
            yield runnable(job, scene.variables)
    if not job or job.module is None:
        if scene.culprit and (scene.culprit.inputs or scene.culprit.expr is not None):  # it failed in the making
            yield ModuleProgram(Job(), scene.graph)
        return
    last = () if job.build else job.steps[-1:]
    is_whole = isinstance(scene.module, dialect.tvm.IRModule) and not job.run and job.steps != last
    if is_whole and not dialect.flaw_in(scene.module):
        yield case.module_program(replace(job, module=scene.module, steps=last))
    yield case.module_program(job)


def _wrong_elements(case: Case, piece: Program, budget: Budget) -> list[tuple[int, Element]]:
    if piece.written().check:
        return []
    actual = attempt(piece.job, budget, "The cut-down model, for the values that its reproducer asserts").value or []
    measured = Judge(piece, budget, case.tolerance).measure(actual)
    found = measured.expected.differences(actual, case.tolerance) if measured and measured.expected else []
    wrong = [(index, difference.worst[0]) for index, difference in enumerate(found) if difference.worst]
    return wrong[:1]


def _fails_on_its_own(script: str, arrays: tuple[Any, ...], goal: Goal, budget: Budget) -> bool:
    budget.say("Checking the script in a fresh process")
    outcome = trial(partial(_run, script, arrays), budget, at_most=goal.seconds * 1.5, fresh=True)
    if outcome.failure and outcome.failure.place == "assert_array_compare":
        outcome = replace(outcome, kind="differs", failure=DIFFERS, detail="")
    note(budget, "The reproducer, in a fresh process", outcome, goal)
    return goal(outcome)


def _run(script: str, arrays: tuple[Any, ...]) -> None:
    np.savez(ARRAYS_FILE, *arrays)
    run_as_main(script, "<reduced>.py")


def _reduced(program: Program, piece: Program, script: str) -> Reduced:
    return Reduced(piece.size, script, original_operators=max(program.size, piece.size))
