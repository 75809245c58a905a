"""AutoTVM configs that do not fit their schedules."""

import math
import re
from dataclasses import dataclass
from itertools import count
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.fixes.edits import lines, top_statement, with_passes
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.hints.clues import statement
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.stack import LiveFrame
from tvm_nbdebug.usercode.code import Offer

#: Mobile GPUs run out of registers well below their nominal limit, so proposals stay under this too.
_MOST_THREADS = 64
_FITTING_CONTEXT = '''
    import math
    from tvm import autotvm
    from tvm.autotvm.task.space import FallbackConfigEntity, SplitEntity

    class FittedConfig(FallbackConfigEntity):
        """Gives each split as many factors as its schedule declared."""

        threads = {threads}

        def __setitem__(self, knob, entity):
            space = self.space_map.get(knob)
            if isinstance(entity, SplitEntity) and space is not None and len(entity.size) != space.num_output:
                inner = math.gcd(entity.size[-1], space.product)
                threads = math.gcd(self.threads.get(knob, 1), space.product // inner)
                entity = SplitEntity([-1, *([1] * space.num_output + [threads, inner])[1 - space.num_output :]])
            super().__setitem__(knob, entity)

    class FittedFallback(autotvm.FallbackContext):
        def _query_inside(self, target, workload):
            return self.memory.setdefault((str(target), workload), FittedConfig())
'''


@dataclass
class _Split:
    """A knob whose value has another number of factors than the schedule declared."""

    knob: str
    declared: int
    length: int
    factors: list[int]
    threads: int = 1

    @property
    def inner(self) -> int:
        return math.gcd(self.factors[-1], self.length)

    @property
    def proposed(self) -> list[int]:
        return [-1, *([1] * self.declared + [self.threads, self.inner])[1 - self.declared :]]


@live_rule("fallback-does-not-fit", "fallback-config")
def fallback_does_not_fit(evidence: Evidence, scene: Scene) -> Advice | None:
    """AutoTVM's fallback config gives a split another number of factors than the schedule declared.

    The hint shows each such knob. Its fix builds under a fallback whose factors divide the axes and fit the target's
    thread limit.
    """
    live, splits = _misfits(scene)
    limit = _thread_limit(scene)
    _share_threads(splits, min(limit or 1, _MOST_THREADS))
    first, used = splits[0], math.prod(split.threads for split in splits)
    on_gpu = f" and use {used} of the target's {limit} threads" if limit else ""
    return Advice(
        "AutoTVM's fallback config does not fit this schedule",
        f"No tuning record matches this workload, so the fallback was used. The schedule declares {first.declared} "
        f"factors for `{first.knob}`, but the fallback sets {len(first.factors)}. The proposed tiles divide their "
        f"axes{on_gpu}.",
        fault="tvm" if live.module.startswith("tvm.") else "user",
        table=[
            ["knob", "axis length", "declared", "fallback", "proposed"],
            *([s.knob, str(s.length), f"{s.declared} factors", str(s.factors), str(s.proposed)] for s in splits),
        ],
        fix=_fit(scene, splits),
        frame=live.frame,
    )


@live_rule("fallback-other-layout", "fallback-config")
def fallback_other_layout(evidence: Evidence, scene: Scene) -> Advice | None:
    """The fallback that does not fit belongs to an NHWC schedule, and the NCHW one has its own."""
    live, node = _misfits(scene)[0], need(scene.culprit)
    need(node.attributes.get("data_layout") == "NHWC" and live.module.startswith("tvm.topi."))
    convert = f"relay.transform.ConvertLayout({literal({node.label: ['NCHW', 'default']})})"
    return Advice(
        "Or convert the layout to NCHW",
        f"This fallback is the NHWC schedule's. `ConvertLayout` moves {code(node.label)} to the NCHW schedule, which "
        "has its own; the model's inputs and outputs stay NHWC.",
        fault="tvm",
        confidence="medium",
        fix=offer(scene, with_passes(scene, "relay.transform.InferType()", convert)),
        frame=live.frame,
    )


@live_rule("record-does-not-fit", "fallback-config")
def record_does_not_fit(evidence: Evidence, scene: Scene) -> Advice | None:
    """A tuning record lacks a knob that the schedule reads, or splits it differently: it is from another TVM."""
    live, config = _configured(scene, "ConfigEntity")
    knob = need(re.search(r"\[[\"'](\w+)[\"']\]", statement(live.frame)))
    knobs = vars(config)["_entity_map"]
    need(knob[1] in knobs or knob[1] in map(str, need(scene.error).args))
    problem = f"sets it to `{knobs[knob[1]]}`" if knob[1] in knobs else "does not have it"
    return Advice(
        f"The tuning record's `{knob[1]}` does not fit this schedule",
        f"`{live.frame.function}` reads `{knob[1]}`, and the record that was applied {problem}. The log was made for "
        "another version of this schedule. Tune the workload again, or build without that log.",
        table=[["knob", "record"], *([name, str(value)] for name, value in knobs.items())],
        frame=live.frame,
    )


def _configured(scene: Scene, kind: str) -> tuple[LiveFrame, Any]:
    """The innermost frame of a schedule that failed while it held a config of this class, and the config."""
    need(isinstance(scene.error, KeyError | ValueError | IndexError))
    frames = (live for live in reversed(scene.stack) if ".autotvm." not in live.module)
    held = ((live, value) for live in frames for value in live.locals.values() if type(value).__name__ == kind)
    return need(next((pair for pair in held if pair[0].frame.function != "<module>"), None))


def _misfits(scene: Scene) -> tuple[LiveFrame, list[_Split]]:
    """The frame that uses a fallback config, and that config's misfit splits, the one that it read first."""
    live, config = _configured(scene, "FallbackConfigEntity")
    spaces = {knob: space for knob, space in config.space_map.items() if hasattr(space, "product")}
    splits = [_Split(knob, s.num_output, int(s.product), [*map(int, config[knob].size)]) for knob, s in spaces.items()]
    splits = need([split for split in splits if len(split.factors) != split.declared])
    return live, sorted(splits, key=lambda split: split.knob not in statement(live.frame))


def _thread_limit(scene: Scene) -> int | None:
    targets = [group[-1].target for group in scene.recording.lowered[-1:]] or [scene.target]
    limit = getattr(targets[0], "attrs", {}).get("max_num_threads")
    return None if limit is None else int(limit)


def _share_threads(splits: list[_Split], limit: int) -> None:
    """Give the split with the fewest threads its next prime factor, for as long as they all fit."""
    growing = [split for split in splits if split.declared > 2]
    while growing:
        split = min(growing, key=lambda split: split.threads)
        rest = split.length // split.inner // split.threads
        factor = next(n for n in count(2) if rest % n == 0) if rest > 1 else limit + 1
        if math.prod(other.threads for other in splits) * factor <= limit:
            split.threads *= factor
        else:
            growing.remove(split)


def _fit(scene: Scene, splits: list[_Split]) -> Offer:
    if scene.module is None or not (top := top_statement(scene)):
        return None
    source, failed = top
    classes = lines(_FITTING_CONTEXT).format(threads=literal({split.knob: split.threads for split in splits}))
    # Outermost, so that tuning records which the statement applies still come first.
    return offer(scene, source.insert_before(failed, f"{classes}\n"), source.enclose(failed, "with FittedFallback():"))
