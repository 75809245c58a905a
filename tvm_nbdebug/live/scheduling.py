"""The schedule that a failure arose in."""

import inspect

from tvm_nbdebug.dialects.literal import UnwritableError
from tvm_nbdebug.dialects.tir.schedules import call_text, primitives
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.trial.job import Scheduling


def failed_scheduling(scene: Scene) -> Scheduling | None:
    """The schedule of the build that failed, or the one to which a primitive could not be added."""
    if scene.job or not scene.stack:
        return scene.job.schedule if scene.job else scene.scheduling
    calls = (live for live in scene.stack if live.module.endswith("schedule.schedule") and "self" in live.locals)
    live = next(calls, None)
    if not live or (original := ledger.original_of(schedule := live.locals["self"])) is None:
        return None
    parameters = list(inspect.signature(getattr(schedule, live.frame.function)).parameters.values())
    given = {
        "*" if p.kind is p.VAR_POSITIONAL else p.name: live.locals[p.name]
        for p in parameters
        if live.locals[p.name] is not p.default
    }
    try:
        return Scheduling(original, (*primitives(schedule), call_text(schedule, live.frame.function, given)))
    except UnwritableError:
        return None
