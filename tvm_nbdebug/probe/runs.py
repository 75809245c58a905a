"""Follows a built model to its executor, and records that one's runs."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import ref

from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.recording import top_site, user_site
from tvm_nbdebug.probe.snapshots import copies
from tvm_nbdebug.probe.watcher import this_thread
from tvm_nbdebug.trial.job import Job, Run

#: In elements, of a run's inputs and again of its outputs. What is past that is more likely a weight.
_MOST_COPIED = 1_000_000


def run(job: Job | None, entry: str, inputs: Mapping[Any, Any], call: Callable[[], Any], outputs: Any = None) -> Any:
    """Make a call that runs the model. Its outputs are what it returns, unless the executor holds them."""
    if not this_thread.watchers or (watcher := this_thread.watchers[-1]).is_in_stage:
        return call()
    ledger.last_run = None  # so that an earlier run is not taken for this one
    if not job:
        return call()
    given, has_inputs = copies(inputs.values(), _MOST_COPIED)
    started = Run(entry, dict(zip(inputs, given, strict=True)), site=user_site(), statement=top_site())
    with watcher.stage(replace(job, run=started)):
        result = call()
    (kept,), has_outputs = copies([result if outputs is None else outputs], _MOST_COPIED)
    has_outputs |= outputs is None  # what a call returns is new, and no later run writes to it
    unset = job.run.unset if job.run else ()
    watcher.recording.job = replace(
        job, run=replace(started, outputs=kept, is_copied=has_inputs and has_outputs, unset=unset)
    )
    ledger.ran(watcher.recording.job)
    return result


def keyed(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    """A call's inputs, by position and by name."""
    return dict[Any, Any](enumerate(args)) | kwargs


def make_executor(original: Callable[..., Any], executor: Any, /, *args: Any, **kwargs: Any) -> None:
    """An `__init__` that is given a build's result, or a library that was opened just before."""
    original(executor, *args, **kwargs)
    built, opened = next(iter([*args, *kwargs.values()])), ledger.take_opened()
    ledger.hand(executor, job := ledger.job_of(built) or opened)
    ledger.last_run, ledger.executor = (ledger.last_run, ref(executor)) if job else (None, None)


def export_library(original: Callable[..., Any], built: Any, /, file_name: Any, *args: Any, **kwargs: Any) -> Any:
    result = original(built, file_name, *args, **kwargs)
    job, version = ledger.job_of(built), _version_of(file_name)
    ledger.exported = (version, job) if job and version else None
    return result


def load_module(original: Callable[..., Any], /, path: Any, *args: Any, **kwargs: Any) -> Any:
    result = original(path, *args, **kwargs)
    exported, job = ledger.exported or (None, None)
    ledger.opened.add(job if _version_of(path) == exported else None)
    return result


def _version_of(path: Any) -> object:
    """What stays when a file is renamed, and changes when it is replaced."""
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
