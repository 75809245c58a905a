"""Which of the models that a fix has built stands for the one that failed. A cell may also build a baseline."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import builds_model, target_text
from tvm_nbdebug.dialects.perform import is_kernel, modules_of
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.recording import Call
from tvm_nbdebug.trial.job import Job


def fixed_model(failed: Job | None, scene: Scene) -> tuple[Any, Job | None]:
    """What was built, and its job with the module as it was built and with the fix's own run of it."""
    builds = [(call, job) for call, job in reversed(scene.recording.builds) if _is_of_a_model(call, job)]
    if builds:
        call, job = max(builds, key=partial(_likeness, failed)) if failed and builds[1:] else builds[0]
        ran = next((ran for ran in reversed(ledger.runs) if ran.build is job.build), None)
        return call.result, replace(job, module=call.module or job.module, run=ran.run if ran else None)
    ran = scene.recording.job  # it may only run what an earlier cell built
    if ran and ran is ledger.last_run and ran.build and builds_model(ran.build) and not is_kernel(ran):
        *_, module = modules_of(ran)
        return None, replace(ran, module=module)
    return None, None


def _is_of_a_model(call: Call, job: Job) -> bool:
    return bool(job.build and builds_model(job.build) and dialects.current().is_model(call.module or job.module))


def _likeness(failed: Job, build: tuple[Call, Job]) -> tuple[float, ...]:
    """By their operators, then by the user's passes, then by the build's settings."""
    job = build[1]
    ours, theirs = _operators(failed), _operators(job)
    passes = {step.name for step in failed.steps} & {step.name for step in job.steps}
    settings = _settings(failed) & _settings(job)
    return (ours & theirs).total() / ((ours | theirs).total() or 1), len(passes), len(settings)


def _settings(job: Job) -> set[object]:
    return {target_text(job.build.target), job.build.context.opt_level} if job.build else set()


def _operators(job: Job) -> Counter[str]:
    dialect = dialects.current()
    nodes = dialect.read(job.module).operators() if dialect.is_model(job.module) else ()
    return Counter(node.label for node in nodes)
