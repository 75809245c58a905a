"""What may make a Relay module faster."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from textwrap import indent
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.processor import for_this_processor, target_of
from tvm_nbdebug.dialects.relay.configs import best_record
from tvm_nbdebug.dialects.writing.calls import value_text
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.search.profile.builds import seconds_by_kernel
from tvm_nbdebug.search.profile.contest import Contest
from tvm_nbdebug.search.profile.plan import BuildPlan
from tvm_nbdebug.search.profile.table import workloads_of

_HIGHEST_LEVEL = 3
_OTHER_LAYOUT = {"NCHW": "NHWC", "NHWC": "NCHW"}
#: Of the time, for a kernel whose configs are worth a search. And how long that search may take.
_LEAST_SHARE, _SECONDS_EACH = 0.05, 12
_TUNE = """\
def build_tuned(mod, params=None, trials=64, log="tuning.log"):
    hot = [
{workloads}    ]
    measure = autotvm.measure_option(autotvm.LocalBuilder(), autotvm.LocalRunner(number=4))
    for name, *arguments in hot:
        task = autotvm.task.create(name, arguments, {target})
        callbacks = [autotvm.callback.progress_bar(trials), autotvm.callback.log_to_file(log)]
        autotvm.tuner.RandomTuner(task).tune(min(trials, len(task.config_space)), measure, callbacks=callbacks)
    with autotvm.apply_history_best(log):
{build}"""


def plans(contest: Contest) -> Iterator[tuple[str, BuildPlan]]:
    """Each with its label. A later one builds on the best so far."""
    job, dialect = contest.original.original, dialects.current()
    assert job.build
    target, is_model = target_of(job.build), dialect.is_model(job.module)
    own, level = for_this_processor(target), _HIGHEST_LEVEL if job.build.context.opt_level < _HIGHEST_LEVEL else None
    level = level if is_model else None
    # Either can undo the other's gain, so each is tried alone too.
    if own and level:
        yield f"This processor's instructions and `opt_level={level}`", BuildPlan(own, level)
    yield from [("This processor's instructions", BuildPlan(own))] if own else []
    yield from [(f"`opt_level={level}`", BuildPlan(opt_level=level))] if level else []
    if not is_model:
        return
    layouts = {node.attributes["data_layout"] for node in dialect.read(job.module).operators("nn.conv2d")}
    for layout in sorted(_OTHER_LAYOUT[layout] for layout in layouts & _OTHER_LAYOUT.keys()):
        converted = dialect.convert_layout("nn.conv2d", layout, "default")
        yield f"{_base(contest)}, with convolutions in {layout}", replace(contest.best.plan, transform=converted)
    if records := tuple(_better_records(contest, contest.best.plan.target or target)):
        label = f"{_base(contest)}, with other configs for {count(len(records), 'workload')}"
        yield label, replace(contest.best.plan, records=records)


def tuning_cell(contest: Contest) -> str | None:
    """Code that gives AutoTVM the hot workloads, and then makes the best build so far with its records."""
    plan, build = contest.best.plan, contest.original.original.build
    if not build or not (workloads := _hot_workloads(contest)):
        return None
    faster = replace(plan, records=()).as_function(build).code
    return _TUNE.format(
        workloads="".join(f"        {workload!r},\n" for workload in workloads),
        target=value_text(plan.target or target_of(build)),
        build=indent(faster.partition("params=None):\n")[2], "    "),
    )


def _base(contest: Contest) -> str:
    return "Your build" if contest.best is contest.original else "The best so far"


def _better_records(contest: Contest, target: Any) -> Iterator[str]:
    """The hottest workloads first, each alone."""
    for workload in _hot_workloads(contest) if contest.has_time else ():
        if contest.has_time:
            contest.budget.say(f"Timing configs for {workload[0]}")
            seconds = min(_SECONDS_EACH, contest.budget.left / 3)
            if record := contest.run(partial(best_record, workload, target, seconds)).value:
                yield record


def _hot_workloads(contest: Contest) -> list[tuple[Any, ...]]:
    """Those of the best build so far that are on fallback configs."""
    if not (measured := contest.measure_best()):
        return []
    guessed = [workload for workload in measured.workloads if workload.is_fallback]
    hottest = [name for name, s in seconds_by_kernel(measured.calls).items() if s >= _LEAST_SHARE * measured.seconds]
    calls = (next(call for call in measured.calls if call.name == name) for name in hottest)
    return list(dict.fromkeys(workload.arguments for call in calls for workload in workloads_of(call, guessed)))
