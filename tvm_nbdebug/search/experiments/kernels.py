"""Experiments on a kernel that gives other numbers than its logic: on its schedule, and on TVM's lowering of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from tvm_nbdebug.dialects.devices import is_for_gpu
from tvm_nbdebug.dialects.perform import loaded, modules_of
from tvm_nbdebug.dialects.tir.lowering import changing_stages
from tvm_nbdebug.dialects.tir.program import rescheduled
from tvm_nbdebug.dialects.tir.reading import kind_of
from tvm_nbdebug.dialects.tir.rewriting import with_truncating_division
from tvm_nbdebug.dialects.tir.running import unscheduled
from tvm_nbdebug.fixes import call_sites
from tvm_nbdebug.fixes.schedules import leave_out_primitives
from tvm_nbdebug.report import Fault
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.experiments import passes
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.wording import code
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.job import Change, Job
from tvm_nbdebug.trial.outcome import PassSeen
from tvm_nbdebug.trial.shrink import bisect

#: With the first the user vouches for the schedule, and with the second for what TVM only passes on.
_VOUCHED = re.compile(r"sch\.unsafe_|disable_predication=True|assume_injective_transform=True")
_PASSED_ON = re.compile(r"sch\.(annotate|tensorize|set_scope|set_axis_separator)")
_SLOWER = "The kernel may be slower without it."


def without_a_primitive(inquiry: Inquiry) -> Iterator[Change]:
    """Bisects for the first primitive that makes the result wrong, and leaves it out, alone or with all later ones."""
    parts = inquiry.program.parts
    if not parts or not inquiry.helps(Change("Without your schedule", partial(_keeping, ()))):
        return
    inquiry.narrow()
    (part,) = inquiry.culprits
    number, line = parts.index(part), part.attributes["line"]
    so_far = " ".join(earlier.attributes["line"] for earlier in parts[: number + 1])
    fault: Fault = "unknown" if _VOUCHED.search(so_far) or _PASSED_ON.search(so_far) else "tvm"
    fault = "user" if _VOUCHED.search(line) else fault
    words = [f"The results first go wrong with schedule primitive {number + 1} of {len(parts)}, {code(line)}."]
    words.append(
        "TVM accepted it, so it should not have changed the result."
        if fault == "tvm"
        else "The schedule uses a primitive or an option that TVM does not check, so check that it is valid here."
    )
    if (name := _first_wrong_pass(inquiry)) is not None:
        words.append(f"The scheduled function's own logic is still right, and {code(name)} lowers it wrongly.")
    found = Change("", _same, f"The primitive {part.kind} changes the result", " ".join(words), fault, "tir")
    yield found
    for dropped in dict.fromkeys([(number,), tuple(range(number, len(parts)))]):
        later = " and the primitives after it" * (len(dropped) > 1)
        kept = [n for n in range(len(parts)) if n not in dropped]
        if any(parts[n].kind == "bind" for n in dropped):  # what is left would be no kernel for a GPU
            continue
        if edits := leave_out_primitives(inquiry.scene, inquiry.last_site, [p.kind for p in parts], dropped):
            label = f"Leave out {code(part.kind)}{later}"
            yield replace(found, label=label, apply=partial(_keeping, kept), write=edits.copy, caveat=_SLOWER)


def without_a_te_schedule(inquiry: Inquiry) -> Iterator[Change]:
    """It keeps no trace. TE checks few of its primitives, so whose fault that is stays open."""
    if kind_of(inquiry.job.module) == "Schedule" and not inquiry.helps(_lowered_by(0, "As it is scheduled")):
        words = "The same function gives other numbers with your schedule than without it."
        if inquiry.helps(Change("Without your schedule, run in NumPy", _default_schedule)):
            yield Change("", _same, "The schedule changes the result", words, layer="tir")


def lowered_otherwise(inquiry: Inquiry) -> Iterator[Change]:
    """Without the pass after which the function's logic is first wrong, or with less for that pass to do."""
    if (name := _first_wrong_pass(inquiry)) is None:
        return
    words = f"Run in NumPy, the function is right as it enters {code(name)}, and wrong as it leaves."
    fault: Fault = "tvm"
    if "Vectorize" in name and not inquiry.program.parts:
        fault, words = (
            "unknown",
            f"{words} TVM takes your word that no iteration of a vectorized loop needs another's result.",
        )
    found = Change("", _same, f"{name} changes the result", words, fault, "tir", blamed_pass=name)
    if not inquiry.helpful:
        yield found
    without = passes.disabling(inquiry, [PassSeen(name, 0, True, len(inquiry.job.steps))])
    division = Change(
        "Spell `//` and `%` with `truncdiv`",
        _truncating,
        finding="It is the pass's rewriting of an integer `floordiv`, `floormod` or `ceildiv` that goes wrong.",
        write=partial(call_sites.wrap_module, inquiry.scene, inquiry.last_site, "tvm_nbdebug.truncating_division({})"),
    )
    for change in filter(inquiry.helps, [division] if "LowerIntrin" in name else [without]):
        first = inquiry.helpful[0]
        finding = f"{first.finding} {change.finding if change is division else ''}".strip()
        yield replace(first, label=change.label, apply=change.apply, finding=finding, write=change.write)


def in_the_generated_code(inquiry: Inquiry) -> Iterator[Change]:
    if not inquiry.helpful and inquiry.helps(_lowered_by(-1, "As it is lowered")):
        words = (
            "Run in NumPy, the lowered function is right. The compiled code is not, so the fault is in code generation."
        )
        yield Change("", _same, "The generated code changes the result", words, layer="codegen")


@lru_cache(maxsize=1)
def _first_wrong_pass(inquiry: Inquiry) -> str | None:
    """None unless the function is shown to be right before it, and wrong after it."""
    names: list[str] = trial(partial(_stage_names, inquiry.job), inquiry.budget).value or []
    kinds: dict[int, str] = {}

    def is_wrong(count: int) -> bool:
        if count not in kinds:
            kinds[count] = inquiry.outcome_with(_lowered_by(count, f"After {code(names[count])}")).kind
        return kinds[count] == "differs"

    # The interpreter may lack what the last pass has made of an intrinsic.
    last = next((count for count in range(len(names))[:-3:-1] if is_wrong(count)), 0)
    if not last or is_wrong(0):
        return None
    count = bisect(last, is_wrong)
    return names[count] if not is_wrong(count - 1) and kinds[count - 1] == "passed" else None


def _stage_names(job: Job) -> list[str]:
    assert job.build
    *_, module = modules_of(loaded(job))
    return [stage.name for stage in changing_stages(module, job.build)]


def _lowered_by(count: int, label: str) -> Change:
    return Change(
        f"{label}, run in NumPy", lambda job: replace(job, run=job.run and replace(job.run, lowered_by=count))
    )


def _keeping(numbers: Sequence[int], job: Job) -> Job:
    assert job.schedule
    job = rescheduled(job, [line for number, line in enumerate(job.schedule.primitives) if number in numbers])
    return _lowered_by(-1, "").apply(job) if not numbers and job.build and is_for_gpu(job.build) else job


def _default_schedule(job: Job) -> Job:
    return _lowered_by(0, "").apply(replace(job, module=unscheduled(job)))


def _truncating(job: Job) -> Job:
    job = loaded(job)
    if kind_of(job.module) == "Schedule":
        raise InapplicableError("it is no TIR function yet")
    return replace(job, module=with_truncating_division(job.module))


def _same(job: Job) -> Job:
    return job
