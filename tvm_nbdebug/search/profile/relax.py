"""What may make a Relax module or a TIR function faster."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.perform import is_kernel
from tvm_nbdebug.dialects.processor import for_this_processor, target_of, vector_bits
from tvm_nbdebug.dialects.relax import schedule
from tvm_nbdebug.dialects.relax.schedule.functions import has_functions
from tvm_nbdebug.dialects.relax.schedule.partial_sums import row_reductions
from tvm_nbdebug.dialects.relax.schedule.search import best_tile
from tvm_nbdebug.dialects.tir.reading import functions_in
from tvm_nbdebug.dialects.writing.calls import own_settings, value_text
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.search.profile.builds import seconds_by_kernel
from tvm_nbdebug.search.profile.contest import Contest
from tvm_nbdebug.search.profile.plan import BuildPlan

_FUSED = 'relax.get_pipeline("zero")({})'
#: A run that takes longer goes to the likeliest cure at once.
_QUICK_SECONDS = 0.5
#: Of the time, for a kernel whose tiles are worth a search.
_LEAST_SHARE = 0.02
_WORTH_TUNING = 0.05
_TUNE = """\
def build_tuned(mod, trials=64, folder="tuning_logs"):
    from tvm.s_tir import meta_schedule as ms

    target = {target}
    hot = {names}
    builder = ms.builder.LocalBuilder(timeout_sec=300)  # a worker's imports alone can take the default 30 s
    with target:
        mod = relax.get_pipeline("zero")(mod)
        ms.relax_integration.tune_relax(mod, {{}}, target, folder, trials * len(hot), trials, hot, builder=builder)
        mod = relax.transform.MetaScheduleApplyDatabase(folder)(mod)
    return tvm.compile(tvm_nbdebug.schedule(mod, vector_bits={bits}), target)"""


def plans(contest: Contest) -> Iterator[tuple[str, BuildPlan]]:
    """Each with its label. A later one builds on the best so far."""
    job = contest.original.original
    assert job.build
    target = target_of(job.build)
    if contest.measured.threads is None:
        transform = f"tvm_nbdebug.schedule({{}}, gpu={value_text(target)})"
        yield "Fusion, and DLight's schedules", BuildPlan(transform=transform)
        return
    own = for_this_processor(target)
    simple = [("This processor's instructions", BuildPlan(own))] if own else []
    simple += [("Fusion", BuildPlan(transform=_FUSED))] if len(contest.measured.calls) > 1 else []
    is_quick = contest.measured.seconds < _QUICK_SECONDS
    yield from simple if is_quick else ()
    scheduled = BuildPlan(own, vector_bits=vector_bits(own or target))
    what = "Tiled and vectorised loops" if is_kernel(job) else "Fusion, with tiled and vectorised loops"
    yield what + ", for this processor" * bool(own), scheduled
    kernels = contest.original.built.kernels.values()
    gains = ["polynomials for `exp`, `sigmoid`, `erf` and `tanh`"] * any(map(has_functions, kernels))
    gains += ["rows summed in vectors"] * any(any(row_reductions(kernel)) for kernel in kernels)
    if gains:
        yield f"The same, with {', and '.join(gains)}", replace(scheduled, fast_math=True)
    if contest.best.plan.vector_bits is None:
        yield from () if is_quick else simple
    elif tiles := dict(_better_tiles(contest, own or target)):
        label = f"The best so far, with other tiles for {count(len(tiles), 'kernel')}"
        yield label, replace(contest.best.plan, tiles=tiles)


def tuning_cell(contest: Contest) -> str | None:
    """Code that gives MetaSchedule the hot kernels, and our schedules the rest."""
    plan, build = contest.best.plan, contest.original.original.build
    if not build or plan.vector_bits is None or not (measured := contest.measure_best()):
        return None
    names = [name for name, s in seconds_by_kernel(measured.calls).items() if s >= _WORTH_TUNING * measured.seconds]
    target = plan.target or target_of(build)
    target = type(target)(own_settings(target) | {"num-cores": measured.threads}, target.host)
    return _TUNE.format(names=literal(names), target=value_text(target), bits=plan.vector_bits) if names else None


def _better_tiles(contest: Contest, target: Any) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The hottest kernels first, each alone."""
    if not contest.has_time or not (measured := contest.measure_best()):
        return
    module = contest.original.built.job.module
    module = schedule.fused(schedule.as_module(module))
    kernels, constants = functions_in(module), schedule.constant_operands(module)
    for name, seconds in seconds_by_kernel(measured.calls).items():
        if name in kernels and seconds >= _LEAST_SHARE * measured.seconds and contest.has_time:
            contest.budget.say(f"Timing tiles for {name}")
            shapes = next(call.shapes for call in measured.calls if call.name == name)
            if tile := contest.run(partial(best_tile, kernels[name], constants.get(name, ()), shapes, target)).value:
                yield name, tile
