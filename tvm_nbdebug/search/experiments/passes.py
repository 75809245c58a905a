"""Experiments on passes: the user's own steps, and those that a build runs. Each yields the changes that helped."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.perform import loaded, lowered_precision, modules_of
from tvm_nbdebug.fixes import call_sites
from tvm_nbdebug.live.own_passes import is_own
from tvm_nbdebug.report import Experiment
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.trial.job import Change, Context, Job, Step
from tvm_nbdebug.trial.outcome import PassSeen
from tvm_nbdebug.trial.shrink import bisect
from tvm_nbdebug.usercode.user_call import call_at

#: Passes that translate or check, without which a build is not the same build made with less care.
_ESSENTIAL = re.compile(
    r"^sequential$|InferType|Verify|Check|Lower|Legalize|Make|Flatten|Split|Annotate|Bind|Inject|Plan|Convert|Compact|"
    r"Attach|Label|Manifest|Inline|Lift|Rewrite$|^To\w+|[Pp]ipeline|^_|Filter|Dispatch|Remove|Unify|Codegen|^VM|Kill"
)
#: With more optional passes than this, they are bisected.
_ONE_BY_ONE = 4
_MOST_ALONE = 6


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
    for step in steps[:_MOST_ALONE]:
        change = _without(inquiry, step)
        if lowering and step.name == lowering[0]:  # precision that the user asked for is no defect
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


def without_a_pass(inquiry: Inquiry) -> Iterator[Change]:
    """The failing pass, the level of optimisation, and each pass that changed the graph."""
    passes = [seen for seen in _optional(inquiry) if not seen.name.startswith(("tir", "s_tir"))]
    failing = [seen for seen in passes if seen.name == inquiry.baseline.failed_pass]
    yield from filter(inquiry.helps, (disabling(inquiry, [seen]) for seen in failing))
    passes = [seen for seen in passes if seen not in failing]
    lowest = _lowest_level(inquiry)
    level_helps = lowest is not None and inquiry.helps(lowest)
    gated = [seen for seen in passes if seen.opt_level > 0] if level_helps else passes
    if len(gated) > _ONE_BY_ONE and inquiry.helps(disabling(inquiry, gated)):
        count = bisect(len(gated), lambda n: inquiry.helps(disabling(inquiry, gated[:n])))
        yield from filter(inquiry.helps, [disabling(inquiry, gated[count - 1 : count])] * (count > 1))
        yield disabling(inquiry, gated[:count])
    else:
        yield from filter(inquiry.helps, (disabling(inquiry, [seen]) for seen in gated[:_MOST_ALONE]))
    if lowest and level_helps:
        yield lowest


def without_a_loop_pass(inquiry: Inquiry) -> Iterator[Change]:
    passes = [seen for seen in _optional(inquiry) if seen.name.startswith(("tir", "s_tir"))]
    yield from filter(inquiry.helps, (disabling(inquiry, [seen]) for seen in reversed(passes[-_MOST_ALONE:])))


def _first_flaw(job: Job) -> tuple[int, str] | None:
    flaws = enumerate(map(dialects.current().flaw_in, modules_of(loaded(job))), -1)
    index, flaw = next(((index, flaw) for index, flaw in flaws if flaw), (-1, ""))
    return (index, flaw) if index >= 0 else None


def _without(inquiry: Inquiry, step: Step) -> Change:
    name, is_users = step.name, is_own(step.name, inquiry.scene.program)
    # What a pass makes may be right and still need more, such as a code generator for its partitions.
    is_its_doing = inquiry.differs or (not inquiry.job.build and step is inquiry.job.steps[-1])
    sound = "The module that it is given is well-formed, and TVM can compute its operators."
    needs = "The pass itself ends, and what it makes fails later: look at its arguments and at what must follow it."
    words = "" if is_users else sound if is_its_doing else needs
    return Change(
        f"Leave out `{name}`",
        lambda job: replace(job, steps=tuple(other for other in job.steps if other is not step)),
        f"{'Your pass ' * is_users}{name} {_harm(inquiry)}",
        f"Without `{name}`, the same model {_good(inquiry)}. {words}".strip(),
        "user" if is_users else "tvm" if is_its_doing else "unknown",
        "graph-pass" if is_its_doing else None,
        blamed_pass=name if is_its_doing else None,
        write=partial(call_sites.leave_out_pass, inquiry.scene, step.site, step.position),
        keeps_results=not is_users or inquiry.differs,
        caveat=f"`{name}` no longer runs, so the model lacks what that pass was to do.",
    )


def _optional(inquiry: Inquiry) -> list[PassSeen]:
    # Where fusion has a barrier of its own, nothing builds without its pass.
    own = {step.name for step in inquiry.job.steps} | ({"FuseOps"} if dialects.current().stop_fusion else set())
    seen = inquiry.baseline.passes or _passes_of_a_crash(inquiry)
    chosen = (s for s in seen if s.mattered and s.name not in own and not _ESSENTIAL.search(s.name.rpartition(".")[2]))
    return list({s.name: s for s in chosen}.values())


def _passes_of_a_crash(inquiry: Inquiry) -> list[PassSeen]:
    """A crash leaves only the name of the pass that was running."""
    name, job = inquiry.baseline.failed_pass, inquiry.job
    return [PassSeen(name, 0, True, len(job.steps) - (not job.build))] if name else []


def disabling(inquiry: Inquiry, passes: Sequence[PassSeen]) -> Change:
    names, job = [seen.name for seen in passes], inquiry.job
    stages: list[Any] = [*job.steps, *filter(None, [job.build])]
    where = [stages[min(index, len(stages) - 1)] for index in sorted({seen.stage for seen in passes})]
    quoted, are = ", ".join(f'"{name}"' for name in names), "are" if names[1:] else "is"
    return Change(
        f"`disabled_pass=[{quoted}]`",
        partial(Job.with_context, change=lambda c: replace(c, disabled_pass=(*c.disabled_pass, *names))),
        f"{' with '.join(names[-3:])} {_harm(inquiry)}",
        f"The same model {_good(inquiry)} when `{'`, `'.join(names)}` {are} switched off.",
        "tvm",
        "tir" if "tir" in names[-1].partition(".")[0] else "graph-pass",
        blamed_pass=names[-1],
        write=lambda: [call_sites.set_context(inquiry.scene, s.site, s.context, disable=names) for s in where],
    )


def _lowest_level(inquiry: Inquiry) -> Change | None:
    """Relay's virtual machine needs a level of 1."""
    build = inquiry.job.build
    level = int(bool(build and build.function in ("relay.vm.compile", "relay.create_executor")))
    if (
        not build
        or build.context.opt_level <= level
        or not any(s.opt_level > level for s in inquiry.baseline.passes or [_ANY])
    ):
        return None
    lowered: Context = replace(build.context, opt_level=level)
    return Change(
        f"`opt_level={level}`",
        lambda job: job.with_build(context=lowered),
        f"Optimising the model {_harm(inquiry)}",
        f"The same model {_good(inquiry)} at `opt_level={level}`, and no single pass accounts for that.",
        "tvm",
        write=partial(call_sites.set_context, inquiry.scene, build.site, build.context, opt_level=level),
        caveat="The whole model is optimised less, so it may be slower.",
    )


_ANY = PassSeen("", 3, True, 0)


def _harm(inquiry: Inquiry) -> str:
    return "changes the result" if inquiry.differs else "causes the failure"


def _good(inquiry: Inquiry) -> str:
    return "gives the right numbers" if inquiry.differs else "works"
