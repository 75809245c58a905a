"""Reads each tuner's results as they come, and which workloads a build looks up in records. It changes neither."""

import os
import re
import sys
from collections.abc import Callable
from functools import cache, partial, wraps
from importlib import import_module
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from tvm_nbdebug.dialects import has_relay
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.probe.calls import Probe, harmless
from tvm_nbdebug.probe.recording import Lookup, user_site
from tvm_nbdebug.trace.tuning.records import autotvm_task, sketch_task
from tvm_nbdebug.trace.tuning.trials import MEASURED, RUN_FAILED, RUN_TIMEOUT, Trials, numbered_outcome, worded_outcome

#: The files that each of the user's `ApplyHistoryBest` contexts has read. TVM itself forgets the trials that failed.
_logs: "WeakKeyDictionary[Any, list[Path]]" = WeakKeyDictionary()


def install(probe: Probe) -> None:
    package = "tvm.meta_schedule" if has_relay() else "tvm.s_tir.meta_schedule"
    tune = partial(_tune_with_reader, probe, package)
    probe.wrap(f"{package}.task_scheduler.task_scheduler", "TaskScheduler.tune", tune)
    probe.notes("MetaScheduleApplyDatabase", "tvm.relax.transform.transform", "MetaScheduleApplyDatabase")
    probe.notes("rpc.upload", "tvm.rpc.client", "RPCSession.upload")
    if has_relay():
        probe.notes("compile_relay", f"{package}.relay_integration", "compile_relay")
        probe.wrap("tvm.autotvm.measure.measure", "create_measure_batch", partial(_read_batches, probe))
        probe.patches.after_import("tvm.auto_scheduler.measure", lambda _: _read_runners(probe))
        for module, look_up in (("tvm.autotvm.task", _autotvm_lookup), ("tvm.auto_scheduler", _sketch_lookup)):
            probe.wrap(f"{module}.dispatcher", "ApplyHistoryBest.load", partial(_note_logs, probe))
            probe.wrap(f"{module}.dispatcher", "DispatchContext.query", partial(_query, probe, look_up))


def _trials(probe: Probe, runner: str) -> Trials:
    trials = probe.recording.tuning = probe.recording.tuning or Trials()
    trials.site, trials.is_local = user_site(), "local" in runner.lower()
    return trials


def _read_batches(probe: Probe, original: Callable[..., Any], task: Any, option: Any) -> Any:
    measure, trials = original(task, option), _trials(probe, type(option["runner"]).__name__)

    @wraps(measure)
    def measure_and_read(inputs: Any) -> Any:
        results = measure(inputs)
        harmless(_add_autotvm, trials, task, results)
        return results

    return measure_and_read


def _add_autotvm(trials: Trials, task: Any, results: Any) -> None:
    name, target = autotvm_task(task.name, task.args)[0], str(target_text(task.target))
    for result in results:
        outcome = numbered_outcome(result.error_no)
        if outcome == RUN_TIMEOUT and "TimeoutError" not in type(result.costs[-1]).__name__:
            outcome = RUN_FAILED  # AutoTVM gives the time-out's number to any exception of a runner's worker
        if "timed out" in outcome:  # its traceback is that of the wait
            trials.add(name, outcome, f"Timeout, killed after {result.all_cost} seconds", target)
        elif expired := outcome != MEASURED and re.search(r"Your ([\d.]+)s session has expired", str(result.costs[0])):
            trials.add(name, RUN_TIMEOUT, f"Timeout, killed after {expired[1]} seconds", target)  # by the RPC server
        else:
            trials.add(name, outcome, "" if outcome == MEASURED else str(result.costs[0]), target)


def _read_runners(probe: Probe) -> None:
    """C++ finds the auto-scheduler's runners by name. Their results include the builder's errors."""
    tvm = sys.modules["tvm"]

    def run(original: Callable[..., Any], name: str, inputs: Any, *rest: Any) -> Any:
        results = original(inputs, *rest)
        harmless(_add_sketches, _trials(probe, name), inputs, results)
        return results

    for name in ("auto_scheduler.local_runner.run", "auto_scheduler.rpc_runner.run"):
        original = tvm.get_global_func(name)
        tvm.register_func(name, partial(run, original, name), override=True)
        probe.patches.callback(tvm.register_func, name, original, True)


def _add_sketches(trials: Trials, inputs: Any, results: Any) -> None:
    for given, result in zip(inputs, results, strict=True):
        task, outcome = given.task, numbered_outcome(int(result.error_no))
        words = f"Timeout, killed after {result.all_cost:.1f} seconds" if "timed out" in outcome else result.error_msg
        trials.add(
            str(task.desc) or sketch_task(str(task.workload_key)), outcome, str(words), str(target_text(task.target))
        )


def _tune_with_reader(probe: Probe, package: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if "measure_callbacks" in kwargs and (reader := harmless(lambda: _reader_class(package)())):
        reader._inst.trials = _trials(probe, type(kwargs.get("runner")).__name__)
        kwargs["measure_callbacks"] = [reader, *kwargs["measure_callbacks"]]
    return original(*args, **kwargs)


@cache
def _reader_class(package: str) -> Any:
    def apply(reader: Any, scheduler: Any, task_id: int, _: Any, built: Any, ran: Any) -> None:
        harmless(lambda: _add_candidates(reader.trials, scheduler.tasks_[task_id].ctx, built, ran))

    base = import_module(f"{package}.measure_callback").PyMeasureCallback
    derive = import_module(f"{package}.builder.local_builder").derived_object
    return derive(type("ResultReader", (base,), {"apply": apply}))


def _add_candidates(trials: Trials, task: Any, built: Any, ran: Any) -> None:
    for build, run in zip(built, ran, strict=True):
        error = str(build.error_msg or run.error_msg or "")
        outcome = worded_outcome(error, bool(build.error_msg)) if error else MEASURED
        trials.add(str(task.task_name), outcome, error, str(target_text(task.target)))


def _note_logs(probe: Probe, original: Callable[..., Any], context: Any, records: Any, *rest: Any, **more: Any) -> Any:
    given = records if isinstance(records, list | tuple) else [records]
    paths = [Path(item).absolute() for item in given if isinstance(item, str | os.PathLike)]
    if paths and not probe.watcher.is_compiling:  # a build loads TopHub's records itself
        _logs.setdefault(context, []).extend(paths)
    return original(context, records, *rest, **more)


def _query(probe: Probe, look_up: Callable[..., Any], original: Callable[..., Any], context: Any, *args: Any) -> Any:
    if context in _logs and probe.watcher.is_compiling and (found := harmless(look_up, context, *args)):
        task, workload, is_found = found
        lookups = probe.recording.lookups
        if is_found or workload not in lookups:  # one implementation with a record is enough
            lookups[workload] = Lookup(task, str(target_text(args[0])), _logs[context], is_found)
    return original(context, *args)


def _autotvm_lookup(context: Any, target: Any, workload: Any) -> tuple[str, str, bool]:
    return *autotvm_task(workload[0], workload[1:]), context._query_inside(target, workload) is not None


def _sketch_lookup(context: Any, target: Any, key: str, is_complex: bool, _: Any, name: str) -> Any:
    """Simple operators are not tuned."""
    is_plain = type(context).__name__ == "ApplyHistoryBest"  # `ApplyHistoryBestOrSample` tunes when it is asked
    return is_complex and is_plain and (str(name), str(key), context._query_inside(target, key, name) is not None)
