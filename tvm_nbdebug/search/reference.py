"""What a job should give: the outputs of its model, built with as little optimisation as TVM allows."""

import os
import platform
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.perform import inputs_of, loaded, modules_of, perform
from tvm_nbdebug.dialects.writing.writer import SYMBOLIC_SIZE
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Build, Job, Run

PLAIN = "unoptimised on LLVM"


def plain_outputs(job: Job, budget: Budget, *, keep_steps: bool = False) -> list[Any] | None:
    """On the inputs of the job's run. Its passes are left out, but for any that give the model other inputs.

    None if no plain build of it works.
    """
    for build in dialects.current().plain_builds:
        outcome = trial(_perform_offline, budget, prepare=partial(_plain, job, build, keep_steps))
        if outcome.passed or outcome.kind == "invalid":
            return outcome.value  # type: ignore[no-any-return]
    return None


def _plain(job: Job, build: Build, keep_steps: bool) -> Job:
    job = loaded(job)
    *earlier, module = modules_of(job)
    if not keep_steps:
        module = next((other for other in earlier if signature(other) == signature(module)), module)
    plain = Job(module=module, build=replace(build, params=job.build.params if job.build else {}), run=job.run)
    wanted = {name for name, *_ in signature(module)} - set(plain.build.params if plain.build else ())
    if len(inputs_of(plain)) < len(wanted):
        raise ValueError("the run does not give this model all of its inputs")
    return plain


def _perform_offline(job: Job) -> list[Any] | None:
    os.environ["TOPHUB_LOCATION"] = "NONE"  # or old TVM looks for tuning logs for this build of ours
    return perform(job)


def signature(module: Any) -> list[tuple[str, Any, Any]]:
    """The name, shape and dtype of each input. Sizes that are not fixed are all alike."""
    inputs = dialects.current().inputs(module)
    return [(n.name or "", n.shape and [s if isinstance(s, int) else None for s in n.shape], n.dtype) for n in inputs]


def seeded_runs(module: Any, build: Build) -> Iterator[Run]:
    """First with both signs, and then with positive numbers only, which suit a variance and a logarithm."""
    import numpy as np

    dialect = dialects.current()
    free = [node for node in dialect.inputs(module) if node.name not in build.params]
    if any(node.shape is None for node in free):  # Relay infers the types of weights
        graph = dialect.read(module)
        free = [graph.find(node.expr) or node for node in free]
    for is_signed in (True, False) if all(node.shape is not None and node.dtype for node in free) else ():
        random, inputs = np.random.default_rng(0), list[Any]()
        for node in free:
            sizes = [size if isinstance(size, int) else SYMBOLIC_SIZE for size in node.shape or ()]
            is_weight = bool(inputs) and len(sizes) > 1
            spread = 1 / np.sqrt(max(np.prod(sizes) / max(*sizes, 1), 1)) if is_weight else 1
            values = random.uniform(-spread if is_weight or is_signed else 0.1, spread, sizes)
            whole = random.integers(0 if is_signed else 1, 2, sizes)  # which suit an index
            inputs.append(np.asarray(values if "float" in (node.dtype or "") else whole, node.dtype))
        yield Run(dialect.entry(module)[0], dict(enumerate(inputs)))


def runs_here(build: Build) -> bool:
    """Whether it makes a model for this machine's own processor."""
    target = target_text(build.context.target if build.target is None else build.target) or "llvm"
    triple = re.search(r"mtriple=(\w+)", target)
    is_ours = not triple or triple[1] == platform.machine()
    return builds_model(build) and target.split()[0] == "llvm" and is_ours and not re.search("mcpu|mattr", target)


def builds_model(build: Build) -> bool:
    return build.function in ("relay.build", "relay.vm.compile", "relay.create_executor", "relax.build", "tvm.compile")
