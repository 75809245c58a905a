"""Does what a job asks, in this process. Only a trial calls it: any stage may raise or crash."""

import builtins
import linecache
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import needs_emulation
from tvm_nbdebug.dialects.model import open_model
from tvm_nbdebug.dialects.writing.imports import imports_for
from tvm_nbdebug.trial.job import Job, Step, Written

_NARROW = re.compile(r"float16|float8|int8")
#: Passes that are meant to change a model's inputs, or what a batch norm computes.
_REDEFINING = re.compile(r"^(L\w+TransformParams|BundleModelParams|DecomposeOps(ForTraining)?)$")


def perform(job: Job) -> list[Any] | None:
    """Import the source if there is no module, run the steps, build and run. Gives the outputs, if the job runs."""
    job = loaded(job)
    *_, module = modules_of(job)
    if not job.build:
        return None
    if job.run and job.run.lowered_by is not None:
        return outputs_of(None, replace(job, module=module))
    with dialects.current().entered(job.build.context):
        built = dialects.current().build(module, job.build)
        # The interpreter compiles as it runs.
        return outputs_of(built, replace(job, module=module)) if job.run else None


def loaded(job: Job) -> Job:
    """The job with a real module. The weights that Relay's importers return go to its build."""
    if isinstance(job.module, Written):
        return replace(job, module=evaluate(job.module.code, "mod", arrays=job.module.arrays))
    if job.module is not None or not job.source:
        return job
    source = job.source
    model = open_model(source.model).repaired(source.repairs).native if source.repairs else source.model
    result = resolve_name(source.function)(model, **source.options)
    module, params = result if isinstance(result, tuple) else (result, {})
    job = replace(job, module=module)
    return job.with_build(params=params) if job.build and params else job


def modules_of(job: Job) -> Iterator[Any]:
    """A loaded job's module, and that after each of its steps."""
    dialect, module = dialects.current(), job.module
    yield module
    for step in job.steps:
        transform = step.transform if step.position is None else dialect.tvm.transform.Sequential([step.transform])
        with dialect.entered(step.context):
            module = transform(dialect.copy(module))
        yield module


def outputs_of(built: Any, job: Job) -> list[Any]:
    """Run a build's result. The job's module is the one that was built."""
    from tvm_nbdebug.dialects.tir import emulation, running
    from tvm_nbdebug.trial.arrays import arrays_in

    assert job.build and job.run  # noqa: PT018
    if is_kernel(job):
        return running.kernel_outputs(built, job)
    if needs_emulation(job.build):
        return emulation.emulated_model(job.module, job.build, job.run.entry, inputs_of(job))
    return list(arrays_in(dialects.current().run(built, job.build, job.run.entry, inputs_of(job))))


def is_kernel(job: Job) -> bool:
    """Whether its module is TIR or a TE schedule, with no model around it."""
    if job.schedule or job.module is None or isinstance(job.module, Written):
        return bool(job.schedule)
    return not dialects.current().is_model(job.module)


def inputs_of(job: Job) -> dict[Any, Any]:
    """The run's inputs by the names and in the order of the module's parameters where they fit those."""
    assert job.run
    given = dict(job.run.inputs)
    bound: Mapping[str, Any] = job.build.params if job.build else {}
    names = [node.name or "" for node in dialects.current().inputs(job.module, job.run.entry)]
    names = [name for name in names if name not in bound]
    free = [name for name in names if name not in given]
    by_position = [value for key, value in given.items() if isinstance(key, int)]
    if len(set(names)) < len(names) or len(by_position) > len(free):
        return given
    named = given | dict(zip(free, by_position, strict=False))
    return {name: named[name] for name in names if name in named}


def evaluate(code: str, expression: str, /, **variables: Any) -> Any:
    """The value of an expression after some lines. Both are code that we wrote, with the usual imports."""
    code = "\n".join([*imports_for(f"{code}\n{expression}"), code, f"result = {expression}"])
    return run_as_main(code, "<written>.py", **variables)["result"]


def run_as_main(source: str | bytes, file: str, /, **variables: Any) -> dict[str, Any]:
    """Run a program as the module `__main__`. TVMScript and `multiprocessing` look for it there."""
    if isinstance(source, str):
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(variables, __file__=file, __builtins__=builtins)
    exec(compile(source, file, "exec"), vars(main))
    return vars(main)


def one_by_one(job: Job) -> Job:
    """The same job, with a step for each pass that a `Sequential` holds."""

    def split(step: Step) -> list[Step]:
        if step.position is not None or step.name != "sequential":  # one with a name is a pass of TVM's
            return [step]
        return [replace(step, transform=inner, position=index) for index, inner in enumerate(step.transform.passes)]

    return replace(job, steps=tuple(single for step in job.steps for single in split(step)))


def build_with_hooks(job: Job, **hooks: Callable[..., None]) -> None:
    """Take a job as far as its build under an instrument with these methods, whether or not that fails."""
    instrument = type("Hooks", (dialects.current().tvm.instrument.PassInstrument,), hooks)()
    with suppress(Exception):  # the job's own failure, or a hook's stop
        perform(job.until("build").with_context(partial(replace, instruments=(instrument,))))


def lowered_precision(job: Job) -> tuple[str, str] | None:
    """The first of the job's passes that makes it compute in a narrower dtype than before, and that dtype."""

    def dtypes(module: Any) -> set[str | None]:
        return {node.dtype for node in dialects.current().read(module).operators()}

    job = one_by_one(loaded(job))
    modules = modules_of(job)
    own = dtypes(next(modules))
    for step, module in zip(job.steps, modules, strict=True):
        if narrow := sorted(name for name in dtypes(module) - own if name and _NARROW.search(name)):
            return step.name, narrow[0]
    return None


def as_last_defined(job: Job) -> tuple[Job, str | None]:
    """A loaded job from after the last of TVM's passes that is meant to change its inputs or results, and that pass."""
    job = last = one_by_one(job)
    name = None
    if any(_REDEFINING.search(step.name) for step in job.steps):
        for done, (step, (before, after)) in enumerate(zip(job.steps, pairwise(modules_of(job)), strict=True), 1):
            if _redefines(step, before):
                last, name = replace(job, module=after, steps=job.steps[done:]), step.name
    return last, name


def _redefines(step: Step, module: Any) -> bool:
    if step.name == "DecomposeOps":  # it writes a batch norm as at inference, whatever that says
        return any(node.attributes.get("training") for node in dialects.current().read(module).operators())
    return bool(_REDEFINING.search(step.name))


def offline(work: Callable[..., Any], *arguments: Any) -> Any:
    """For a trial that makes builds of our own, for which old TVM would try to download tuning logs."""
    os.environ["TOPHUB_LOCATION"] = "NONE"
    return work(*arguments)
