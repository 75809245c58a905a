"""Experiments on passes: the user's own steps, and those that a build runs. Each yields the changes that helped."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import runs_here
from tvm_nbdebug.dialects.perform import build_with_hooks, loaded, lowered_precision, modules_of
from tvm_nbdebug.fixes import call_sites
from tvm_nbdebug.live.own_passes import is_own, is_tvms, users_function_in
from tvm_nbdebug.report import Experiment
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.arrays import is_finite
from tvm_nbdebug.trial.job import Change, Context, Job, Step
from tvm_nbdebug.trial.outcome import PassSeen
from tvm_nbdebug.trial.shrink import bisect
from tvm_nbdebug.usercode.user_call import call_at

#: Without a pass that only checks, its error goes and the fault stays.
_CHECK = re.compile(r"Verify|Check(?:er)?$")
_LOOP_OPTIMISATION = re.compile(r"Simplify|Subexpr|Unroll|Hoist|Partition|Narrow")
#: With more passes than this behind a level of optimisation, they are bisected.
_ONE_BY_ONE = 4
_MOST_STEPS = 6
_OWNER_SECONDS = 10


def broken_inside(inquiry: Inquiry) -> Iterator[Change]:
    """The pass of a build or a pipeline after which the module is first ill-formed. Relay checks that by itself."""
    if dialects.current().package != "relax" or inquiry.flaw or not dialects.current().is_model(inquiry.model.module):
        return
    found = trial(partial(_first_flaw_inside, inquiry.job), inquiry.budget, at_most=inquiry.goal.seconds / 2).value
    if not found or not (guilty := [seen for seen in _optional(inquiry) if seen.name == found[0]]):
        return
    (name, flaw), noticing = found, inquiry.baseline.failed_pass
    inquiry.budget.keep(Experiment(f"Check the module after each pass, as far as `{name}`", "fails", detail=flaw))
    change = disabling(inquiry, guilty)
    finding = f"The module is well-formed until `{name}` runs, and not after it: {flaw.rstrip('.')}."
    finding += f" `{noticing}` raises the error, but is not its cause." * bool(noticing and noticing != name)
    broken = replace(change, title=f"{name} leaves the module ill-formed", finding=f"{finding} {change.finding}")
    yield broken if inquiry.outcome_with(change, judged=True).passed else replace(broken, finding=finding, write=None)


def broken_by_a_step(inquiry: Inquiry) -> Iterator[Change]:
    """The first of the user's steps after which the module is ill-formed or ill-typed."""
    job = inquiry.job
    finished = job if job.build else replace(job, steps=job.steps[:-1])
    if not finished.steps or not (found := trial(partial(_first_flaw, finished), inquiry.budget).value):
        return
    step, flaw = job.steps[found[0]], found[1]
    inquiry.budget.keep(Experiment(f"Check the module after `{step.name}`", "fails", detail=flaw))
    finding = f"The module is well-formed until `{step.name}` runs, and not after it: {flaw.rstrip('.')}."
    change = replace(_without(inquiry, step), title=f"{step.name} leaves the module ill-formed", finding=finding)
    if inquiry.helps(change):
        yield replace(
            change, fault="user" if change.fault == "user" else "tvm", layer="graph-pass", blamed_pass=step.name
        )


def without_a_step(inquiry: Inquiry) -> Iterator[Change]:
    steps = [step for step in reversed(inquiry.job.steps) if step.name != "InferType"]
    lowering = (
        trial(partial(lowered_precision, inquiry.job), inquiry.budget).value if steps and inquiry.differs else None
    )
    overflows = bool(lowering) and not all(map(is_finite, inquiry.baseline.value or ()))
    for step in steps[:_MOST_STEPS]:
        change = _without(inquiry, step)
        # The user's own pass may have a mistake too, unless the values have overflowed.
        if lowering and step.name == lowering[0] and (is_tvms(step.name) or overflows):
            finding = f"`{step.name}` makes the model compute in {lowering[1]}, and without it the numbers are right."
            change = replace(
                change, title=f"{lowering[1]} is too narrow for this model", finding=finding, fault="unknown"
            )
        yield from filter(inquiry.helps, [change])


def with_the_target(inquiry: Inquiry) -> Iterator[Change]:
    """Some passes read the target from `with target:`. A variable may hold the one that was meant."""
    job, scene = inquiry.job, inquiry.scene
    held = {name: value for name, value in scene.variables.items() if type(value).__name__ == "Target"}
    step = job.steps[-1] if job.steps and not job.build and job.steps[-1].context.target is None else None
    for name, target in list(held.items())[-1:] if step else ():
        call = call_at(scene.program, job.steps[-1].site)
        change = Change(
            f"Run the pass under `with {name}:`",
            partial(Job.with_context, change=partial(replace, target=target)),
            "The pass needs a current target",
            f"The pass works under `with {name}:`, and fails outside it.",
            "user",
            write=partial(call.source.enclose, call.node, f"with {name}:") if call else None,
        )
        yield from filter(inquiry.helps, [change])


def without_a_likely_pass(inquiry: Inquiry) -> Iterator[Change]:
    """The failing pass; and the level of optimisation, with the passes behind it."""
    passes = [seen for seen in _optional(inquiry) if not _is_tir(seen.name)]
    failing = [seen for seen in _optional(inquiry) if seen.name == inquiry.baseline.failed_pass]
    yield from inquiry.sweep((disabling(inquiry, [seen]) for seen in failing), "passes")
    if not (lowest := _lowest_level(inquiry)) or not inquiry.helps(lowest, judged=True):
        return
    # Relay builds nothing without that one, and in Relax it is not behind a level.
    gated = [seen for seen in passes if seen.opt_level > 0 and seen not in failing and seen.name != "FuseOps"]
    if len(gated) > _ONE_BY_ONE and inquiry.helps(disabling(inquiry, gated)):
        count = bisect(len(gated), lambda n: inquiry.helps(disabling(inquiry, gated[:n])))
        yield from filter(inquiry.helps, [disabling(inquiry, gated[count - 1 : count])] * (count > 1))
        yield disabling(inquiry, gated[:count])
    else:
        yield from inquiry.sweep((disabling(inquiry, [seen]) for seen in gated), "passes")
    yield lowest


def without_a_wrong_rewrite(inquiry: Inquiry) -> Iterator[Change]:
    """For wrong numbers. Changing an operator also stops a pass from matching it, so the passes are tried first."""
    return without_a_graph_pass(inquiry) if inquiry.differs else iter(())


def without_a_graph_pass(inquiry: Inquiry) -> Iterator[Change]:
    return _without_each(inquiry, [seen for seen in _optional(inquiry) if not _is_tir(seen.name)])


def without_a_loop_pass(inquiry: Inquiry) -> Iterator[Change]:
    """The last first: the early ones translate, and the late ones optimise."""
    return _without_each(inquiry, [seen for seen in reversed(_optional(inquiry)) if _is_tir(seen.name)])


def with_its_owner(inquiry: Inquiry, change: Change) -> Change:
    """A pass that runs the user's Python is not shown to be TVM's defect, whatever it is called."""
    if change.fault != "tvm" or not (name := change.blamed_pass):
        return change
    found = trial(partial(users_function_in, name, inquiry.job), inquiry.budget, at_most=_OWNER_SECONDS).value
    if not found:
        return change
    finding = f"{change.finding} That pass runs `{found}`, which is your own code."
    return replace(change, finding=finding, fault="unknown" if is_tvms(name) else "user")


def _without_each(inquiry: Inquiry, passes: list[PassSeen]) -> Iterator[Change]:
    tried = {change.label for change in (*inquiry.ruled_out, *inquiry.helpful)}
    untried = [seen for seen in passes if seen.name != inquiry.baseline.failed_pass and not inquiry.is_slow]
    changes = (disabling(inquiry, [seen]) for seen in untried)
    return inquiry.sweep((change for change in changes if change.label not in tried), "passes of the build")


def _first_flaw_inside(job: Job) -> tuple[str, str] | None:
    dialect, found = dialects.current(), list[tuple[str, str]]()

    def run_after_pass(_: object, module: Any, info: Any) -> None:
        if not dialect.is_model(module):
            return
        if flaw := dialect.flaw_in(module):
            found.append((str(info.name), flaw))
            raise InapplicableError

    build_with_hooks(job, run_after_pass=run_after_pass)
    return next(iter(found), None)


def _first_flaw(job: Job) -> tuple[int, str] | None:
    flaws = enumerate(map(dialects.current().flaw_in, modules_of(loaded(job))), -1)
    index, flaw = next(((index, flaw) for index, flaw in flaws if flaw), (-1, ""))
    return (index, flaw) if index >= 0 else None


def _without(inquiry: Inquiry, step: Step) -> Change:
    name, is_users = step.name, is_own(step.name, inquiry.scene.program)
    # What a pass makes may be right and still need more, such as a code generator for its partitions.
    is_its_doing = inquiry.differs or (not inquiry.job.build and step is inquiry.job.steps[-1])
    needs = "The pass succeeds, but its output fails later. Check its arguments, and whether another must follow it."
    words = "" if is_users or is_its_doing else needs
    return Change(
        f"Leave out `{name}`",
        lambda job: replace(job, steps=tuple(other for other in job.steps if other.transform is not step.transform)),
        f"{'Your pass ' * is_users}{name} {_harm(inquiry)}",
        f"Without `{name}`, the same model {_good(inquiry)}. {words}".strip(),
        "user" if is_users else "tvm" if is_its_doing else "unknown",
        "graph-pass" if is_its_doing else None,
        blamed_pass=name if is_its_doing else None,
        write=partial(call_sites.leave_out_pass, inquiry.scene, step.site, step.position, name),
        keeps_results=not is_users or inquiry.differs,
        caveat=f"`{name}` no longer runs, so the model lacks what that pass was to do.",
    )


def _optional(inquiry: Inquiry) -> list[PassSeen]:
    """Any that did something may be left out. Where no trial can run the result, a loop pass must only optimise."""
    build, own = inquiry.job.build, {step.name for step in inquiry.job.steps}
    is_testable = not build or runs_here(build) or inquiry.job.run
    chosen = (
        seen
        for seen in inquiry.baseline.passes
        if seen.mattered and seen.name not in own and not _CHECK.search(seen.name) and not inquiry.flaw
        if is_testable or seen.opt_level > 0 or not _is_tir(seen.name) or _LOOP_OPTIMISATION.search(seen.name)
    )
    return list({seen.name: seen for seen in chosen}.values())


def _is_tir(name: str) -> bool:
    return name.startswith(("tir", "s_tir"))


def disabling(inquiry: Inquiry, passes: Sequence[PassSeen]) -> Change:
    names, job = [seen.name for seen in passes], inquiry.job
    stages: list[Any] = [*job.steps, *filter(None, [job.build])]
    where = [stages[min(index, len(stages) - 1)] for index in sorted({seen.stage for seen in passes})]
    are = "are" if names[1:] else "is"
    return Change(
        f"Without `{'`, `'.join(names)}`",
        partial(Job.with_context, change=lambda c: replace(c, disabled_pass=(*c.disabled_pass, *names))),
        f"{' with '.join(names[-3:])} {_harm(inquiry)}",
        f"The same model {_good(inquiry)} when `{'`, `'.join(names)}` {are} switched off.",
        "tvm",
        "tir" if _is_tir(names[-1]) else "graph-pass",
        blamed_pass=names[-1],
        write=lambda: [call_sites.set_context(inquiry.scene, s.site, s.context, disable=names) for s in where],
        tests=f"without {' '.join(names)}",
    )


def _lowest_level(inquiry: Inquiry) -> Change | None:
    """Relay's virtual machine needs a level of 1."""
    build = inquiry.job.build
    level = int(bool(build and build.function in ("relay.vm.compile", "relay.create_executor")))
    if not build or build.context.opt_level <= level or not any(s.opt_level > level for s in inquiry.baseline.passes):
        return None
    lowered: Context = replace(build.context, opt_level=level)
    return Change(
        f"`opt_level={level}`",
        lambda job: job.with_build(context=lowered),
        f"Optimising the model {_harm(inquiry)}",
        f"The same model {_good(inquiry)} at `opt_level={level}`.",
        "tvm",
        write=partial(call_sites.set_context, inquiry.scene, build.site, build.context, opt_level=level),
        caveat="The whole model is optimised less, so it may be slower.",
        tests="opt_level",
    )


def _harm(inquiry: Inquiry) -> str:
    return "changes the result" if inquiry.differs else "makes it slow" if inquiry.is_slow else "causes the failure"


def _good(inquiry: Inquiry) -> str:
    return "gives the right numbers" if inquiry.differs else "ends in time" if inquiry.is_slow else "works"
