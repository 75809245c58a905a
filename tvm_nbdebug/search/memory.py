"""Says what checking the memory of the user's kernels has shown."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tvm_nbdebug.dialects.tir.memory import MemoryCheck, check_memory, has_own_kernels
from tvm_nbdebug.live.kernels import empty_arguments, memory_fault
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.report import Comparison
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.expected_values import as_expected
from tvm_nbdebug.search.findings import CauseFound, Compared, Finding, Limit, MemoryChecked
from tvm_nbdebug.search.judged_run import JudgedRun
from tvm_nbdebug.search.wording import code, listed
from tvm_nbdebug.trial.arrays import is_finite
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Expectation
from tvm_nbdebug.trial.judge import judge

_MOST_NAMED = 3
_OF_THE_SCHEDULE = "The function has no such fault before it is scheduled."
_RACING_LOOP = " Check that no reduction axis is made parallel, or bound to a block."


def checked(case: Case, budget: Budget) -> MemoryCheck | None:
    """None if the job has no kernel of the user's."""
    job = case.job
    if not job or not job.run or not has_own_kernels(job):
        return None
    budget.say("Checking the memory of your kernels")
    empty = empty_arguments(case.scene.program, job.run.site) if job.run.inputs else set()
    outcome = trial(partial(check_memory, job, empty, case.is_about_numbers and not job.run.is_copied), budget)
    found: MemoryCheck | None = outcome.value
    if outcome.has_stopped or outcome.kind == "timed-out":
        budget.keep(Limit(f"The memory of your kernels could not be checked ({outcome.detail or 'it took too long'})."))
    return found if found and (found.kernels or found.unchecked) else None


def findings(case: Case, found: MemoryCheck) -> Iterator[Finding]:
    for name, phrases in list(found.unchecked.items())[:_MOST_NAMED]:
        yield Limit(f"Not checked in {code(name)}: {'; '.join(phrases)}.")
    if more := list(found.unchecked)[_MOST_NAMED:]:
        yield Limit(f"Parts of {count(len(more), 'more kernel')} were not checked.")
    if found.kernels:
        yield MemoryChecked([memory_fault(fault, case.scene.program) for fault in found.faults], _scope(found))
    if not found.faults:
        return
    first, is_scheduled = found.faults[0], found.is_the_schedules
    yield Compared(Comparison("differs" if case.is_about_numbers else "unchecked", "the kernel's logic, run in NumPy"))
    yield CauseFound(
        first.title,
        _OF_THE_SCHEDULE + _RACING_LOOP * (first.kind == "race") if is_scheduled else first.advice,
        "unknown" if is_scheduled else "user",
        is_proven=True,
        layer="tir" if is_scheduled else "user",
    )


def left_unwritten(found: MemoryCheck, run: JudgedRun, expectation: Expectation | None) -> list[Finding]:
    """The findings if a call has skipped elements of an output that held nothing, hold NaN, or are not as expected."""
    wanted = as_expected(run.actual, expectation)
    for kernel, buffer, output, mask, was_empty in found.unwritten:
        left = run.actual[output][mask]
        asked = (expectation.rtol, expectation.atol) if expectation else None
        is_asserted = wanted and wanted[output].shape == mask.shape
        is_missed = wanted and is_asserted and not judge(left, wanted[output][mask], asked=asked).agrees
        if was_empty or is_missed or not is_finite(left):
            first = f"{buffer}[{', '.join(map(str, np.argwhere(mask)[0]))}]"
            seen = f"It never writes {mask.sum():,} of the {mask.size:,} elements, of which the first is {code(first)}."
            advice = "Those keep whatever the array held. Check the loops' lengths, and the last tile."
            title = f"{code(kernel)} writes only part of {code(buffer)}"
            return [
                run.compared("unchecked", f"leaves part of {code(buffer)} unwritten."),
                CauseFound(title, f"{seen} {advice}", "user", layer="user"),
            ]
    return []


def _scope(found: MemoryCheck) -> str:
    names = [fault.kernel for fault in found.faults[:1]] or list(found.kernels)
    kernels = listed(list(map(code, names))) if len(names) <= _MOST_NAMED else f"{len(names):,} kernels"
    seeded = [sizes for name in names if (sizes := found.kernels[name]) is not None]
    arrays = "your arrays" if not seeded else "random arrays" if len(seeded) == len(names) else "yours or random arrays"
    made_up = ", ".join(dict.fromkeys(f"{name} = {size}" for sizes in seeded for name, size in sizes.items()))
    extent = f"{kernels}, on {arrays}{f' with `{made_up}`' * bool(made_up)}"
    return f"Memory was checked in {extent}." if found.faults else f"No memory fault was found in {extent}."
