"""Which of the models that a fix has built stands for the one that failed. A cell may also build a baseline."""

from collections import Counter
from dataclasses import replace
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
        call, job = _most_like(failed, builds) if failed and builds[1:] else builds[0]
        ran = next((ran for ran in reversed(ledger.runs) if ran.build is job.build), None)
        return call.result, replace(job, module=call.module or job.module, run=ran.run if ran else None)
    ran = scene.recording.job  # it may only run what an earlier cell built
    if ran and ran is ledger.last_run and ran.build and builds_model(ran.build) and not is_kernel(ran):
        *_, module = modules_of(ran)
        return None, replace(ran, module=module)
    return None, None


def _is_of_a_model(call: Call, job: Job) -> bool:
    return bool(job.build and builds_model(job.build) and dialects.current().is_model(call.module or job.module))


def _most_like(failed: Job, builds: list[tuple[Call, Job]]) -> tuple[Call, Job]:
    """By their operators, then by the user's passes, then by the build's settings."""
    operators, passes, settings = _operators(failed), {step.name for step in failed.steps}, _settings(failed)

    def likeness(job: Job) -> tuple[float, ...]:
        own = _operators(job)
        share = (operators & own).total() / ((operators | own).total() or 1)
        return share, len(passes & {step.name for step in job.steps}), len(settings & _settings(job))

    return max(builds, key=lambda build: likeness(build[1]))


def _settings(job: Job) -> set[object]:
    return {target_text(job.build.target), job.build.context.opt_level} if job.build else set()


def _operators(job: Job) -> Counter[str]:
    dialect = dialects.current()
    nodes = dialect.read(job.module).operators() if dialect.is_model(job.module) else ()
    return Counter(node.label for node in nodes)
